"""The table of a layer, which is also that of a named picture."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from ..base.errors import Problems, Where, located
from ..fills.base import Fill
from ..fills.group import LayerGroup
from ..fills.plate import Plate
from ..fills.registry import FILLS
from ..graph.blending import Mode
from ..language.decoder import Decoder, keys_of
from ..language.presets import with_preset
from ..language.values import BLACK, Color, Fixed, Length, Point, Range, Table
from ..picture.anchors import Anchor
from ..picture.inputs import Inputs
from ..picture.keys import Mask, PictureKey
from .op_list import Ops, kind_of
from .timing import LayerTime, Retime, Showing

_TURNING_KEYS = frozenset({"scale", "rotate", "pivot"})
_TIMED_KEYS = ("ops", "mask")
Factor = Annotated[float, Range(-65536, 65536)]


class Border(Table, frozen=True):
    """A line inside a layer's edge."""

    width: Length = Length(1)
    """It lies inside the edge, and follows the corners."""
    color: Color = BLACK
    """It is drawn over the layer."""


class Layer(Table, frozen=True):
    """A fill, what is done to it, and how it is put on the canvas."""

    fill: Fill | PictureKey
    """[What it starts from](fills.md). The fill's keys stand among the layer's."""
    name: str = ""
    """For [`"@NAME"`](compositing.md#names), and for `--set`."""
    visible: bool = True
    """With `false` it is not drawn, but can still be used by its name."""
    frames: Showing | None = None
    """[When it is drawn](job-format.md#frames-and-frame)."""
    frame: Retime | None = None
    """[Which frame it shows](job-format.md#frames-and-frame): a slip, a hold or a retime."""
    ops: Ops = Ops()
    """[What is done](ops.md) to the fill."""
    at: Point | None = None
    """The top left corner. Default: centred, on whole pixels. A fixed position snaps to device
    pixels unless it is written with a fraction of a pixel; a keyframed one moves smoothly."""
    anchor: Anchor | None = None
    """That point of the layer goes to that point of the canvas, and `at` shifts it from there,
    right and down."""
    size: Annotated[Point, Fixed] | None = None
    """Default: an image's own size in layout pixels, else the viewport's."""
    radius: Length | tuple[Length, Length, Length, Length] = Length()
    """Antialiased rounded corners. Four go clockwise from the top left."""
    border: Border | None = None
    """`{ width = 1, color = "#000" }`: a line over the layer, inside its edge and following its
    corners."""
    opacity: Annotated[float, Range(0, 1)] = 1.0
    """Multiplies colour and alpha."""
    mask: Mask | None = None
    """[Where it shows](compositing.md#masks)."""
    scale: Factor | tuple[Factor, Factor] = 1.0
    """Nothing is clipped, and a keyframed scale may pass through 0."""
    rotate: float = 0.0
    """Degrees, clockwise."""
    pivot: Point | None = None
    """Of `scale` and `rotate`, from the layer's corner, with percentages of the layer. Default: its
    centre."""
    wrap: bool = False
    """What leaves one edge of a wrapped axis enters at the other."""
    priority: float = 0.0
    """Higher is on top. Ties keep the file's order."""
    blend: Mode = "normal"
    """[How it meets what is below](compositing.md#blends)."""
    blend_space: str = "working"
    """The space that `blend` works in."""

    @classmethod
    def from_job(
        cls, raw: Any, decoder: Decoder, where: Where, also: Sequence[str] = ()
    ) -> "Layer":
        """The fill's keys stand among the layer's own. `also` names keys that others read."""
        section = with_preset("layer", raw, decoder)
        frames, frame, placing, decoder = LayerTime.of(section, decoder)
        word = decoder.value(str, section.get("fill", ""), section.place("fill"))
        # A name has no keys of its own.
        kind = Table if word.startswith("@") else kind_of("fill", FILLS, section, decoder)
        problems, fill = Problems(), None
        with problems.gathering():
            fill = decoder.table(kind, section, where, also=[*keys_of(cls), "preset", *also])
            if kind is Table:
                with located(place := section.place("fill")):
                    fill = PictureKey.named(word.removeprefix("@"), place)
        keys = keys_of(cls)
        given: dict[str, Any] = {"fill": fill, "frames": frames, "frame": frame}
        for key in filter(section.__contains__, _TIMED_KEYS if frame else ()):
            given[key] = None
            with problems.gathering():
                given[key] = decoder.value(keys[key].type, section[key], section.place(key))
        with problems.gathering():
            layer = placing.table(cls, section.part(keys), where, **given)
        problems.raise_any()
        return layer

    @property
    def target(self) -> "Layer | None":
        """The picture that its fill names."""
        return self.fill.layer if isinstance(self.fill, PictureKey) else None

    @property
    def beyond(self) -> int:
        """How many frames after the nearest of its `frames` this one is. It is drawn only at 0."""
        return self.frames.beyond if self.frames else 0

    @property
    def content_frame(self) -> int | None:
        """The frame at which its fill, ops and mask are taken, if that is not its user's."""
        if self.frame:
            return self.frame.number
        return self.frames.nearest if self.frames else None

    @property
    def is_turned(self) -> bool:
        """Whether it is scaled or rotated, in any frame."""
        is_animated = not _TURNING_KEYS.isdisjoint(self.animated)
        return is_animated or self.scale not in (1, (1, 1)) or self.rotate % 360 != 0

    @property
    def makes_room(self) -> bool:
        """Whether its fill, after its ops, is meant to pass its box."""
        target = self.target
        is_inherited = target is not None and (target.is_turned or target.makes_room)
        is_own = isinstance(self.fill, Fill) and self.fill.makes_room
        return is_inherited or is_own or any(op.makes_room for op in self.ops)

    @property
    def changes_shape(self) -> bool:
        """Whether its scale, its rotation or the room that it takes may differ between frames."""
        target = self.target
        is_inherited = target is not None and target.changes_shape
        grows = any(op.makes_room and op.animated for op in self.ops)
        return is_inherited or grows or not _TURNING_KEYS.isdisjoint(self.animated)


def chains_in(layers: Sequence[Layer]) -> Iterator[tuple[Layer, ...]]:
    """For each fill that they show, in order: the layers that lead to it, by names and groups."""
    pending: list[tuple[Layer, ...]] = [(layer,) for layer in reversed(layers)]
    seen = set[int]()
    while pending:
        layer = (chain := pending.pop())[-1]
        if id(layer) in seen:
            continue
        seen.add(id(layer))
        if isinstance(layer.fill, LayerGroup):
            pending += [(*chain, inner) for inner in reversed(layer.fill.layers)]
        elif layer.target:
            pending.append((*chain, layer.target))
        else:
            yield chain


def inputs_within(chain: Sequence[Layer], inputs: Inputs) -> Inputs:
    """Those for the content of the last of these layers, each of which shows the next."""
    for layer in reversed(chain):
        if layer.content_frame is not None:
            return inputs.at(layer.content_frame)
    return inputs


def first_plate(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """The chain that leads to the first image or array, or none."""
    return next((chain for chain in chains_in(layers) if isinstance(chain[-1].fill, Plate)), ())
