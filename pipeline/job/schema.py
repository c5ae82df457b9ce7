"""A job's tables. Fills and ops declare their own keys."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

from ..base.errors import JobError, Problems, Where, located, suggestion
from ..base.limits import MAX_OPS, MAX_SIDE
from ..base.sizes import parse_bytes
from ..base.text import plain
from ..fills.base import Fill
from ..fills.registry import FILLS
from ..graph.blending import Mode
from ..images.conventions import Alpha
from ..language.decoder import Decoder, keys_of
from ..language.frames import Frames
from ..language.presets import built_in, with_preset
from ..language.source import Section
from ..language.values import Above, Fixed, Length, Point, Range, Size, Table
from ..language.variables import Pattern
from ..ops.base import Op
from ..ops.registry import OPS


def _kind(key: str, known: Mapping[str, Any], section: Section, decoder: Decoder) -> Any:
    if key not in section:
        raise JobError(f"{key} is required: choose from {', '.join(known)}")
    return known[decoder.choice(list(known), section[key], section.place(key))]


class Ops(tuple[Op, ...]):
    """A list of ops, with its presets expanded."""

    @classmethod
    def from_job(
        cls, raw: Any, decoder: Decoder, where: Where, within: tuple[str, ...] = ()
    ) -> "Ops":
        ops: list[Op] = []
        problems = Problems()
        for i, item in enumerate(raw if isinstance(raw, list) else [raw]):
            with problems.gathering(), located(place := where.child(i)):
                item = decoder.value(Any, item, place) if isinstance(item, str) else item
                if isinstance(item, str):
                    ops += cls._preset(item, decoder, place, within)
                else:
                    kind = _kind("op", OPS, decoder.section(item, place), decoder)
                    ops.append(decoder.table(kind, item, place, also=["op"]))
            if len(ops) > MAX_OPS:
                raise JobError(f"a list may hold at most {MAX_OPS} ops")
        problems.raise_any()
        return cls(ops)

    @classmethod
    def _preset(cls, name: str, decoder: Decoder, where: Where, within: tuple[str, ...]) -> "Ops":
        if name in within:
            raise JobError(f"the preset {name} contains itself")
        lists = {key: look["ops"] for key, look in built_in("ops").items()} | dict(decoder.presets)
        found = [key for key in lists if plain(key) == plain(name)]
        if not found:
            is_op = plain(name) in OPS
            hint = f'for the op, write {{ op = "{name}" }}' if is_op else suggestion(name, lists)
            raise JobError(f"there is no preset {name}: {hint}")
        return cls.from_job(lists[found[-1]], decoder, where, (*within, name))


class Mask(NamedTuple):
    """A fill whose alpha or luminance hides part of a layer."""

    fill: Fill

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Mask":
        section = with_preset("layer", decoder.section(raw, where), decoder)
        kind = _kind("fill", FILLS, section, decoder)
        return cls(decoder.table(kind, section, where, also=["fill", "preset"]))


class Reference(Table, frozen=True):
    """`"@NAME"` as a fill: that picture or layer alone, with its ops, mask and opacity."""

    name: str
    # Decoding leaves it open, and `names.resolved` fills it in.
    layer: "Layer | None" = None


class Layer(Table, frozen=True):
    """A fill, what is done to it, and how it is put on the canvas."""

    fill: Fill | Reference
    name: str = ""
    visible: bool = True
    ops: Ops = Ops()
    at: Point | None = None
    size: Annotated[Point, Fixed] | None = None
    radius: Length = Length()
    opacity: Annotated[float, Range(0, 1)] = 1.0
    mask: Mask | None = None
    priority: float = 0.0
    blend: Mode = "normal"
    blend_space: str = "working"

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Layer":
        """The fill's keys stand among the layer's own."""
        section = with_preset("layer", raw, decoder)
        word = decoder.value(str, section.get("fill", ""), section.place("fill"))
        # A reference has no keys of its own.
        kind = Table if word.startswith("@") else _kind("fill", FILLS, section, decoder)
        problems, fill = Problems(), None
        with problems.gathering():
            fill = decoder.table(kind, section, where, also=[*keys_of(cls), "preset"])
            if kind is Table:
                fill = Reference(word.removeprefix("@"), where=section.where)
        with problems.gathering():
            layer = decoder.table(cls, section.part(keys_of(cls)), where, fill=fill)
        problems.raise_any()
        return layer

    @property
    def chain(self) -> list["Layer"]:
        """Itself, and the pictures that it stands for, in turn."""
        layers = [self]
        while isinstance(fill := layers[-1].fill, Reference) and fill.layer:
            layers.append(fill.layer)
        return layers

    @property
    def source(self) -> Fill | Reference:
        """The fill that its pixels come from, through any names."""
        return self.chain[-1].fill


class Viewport(Table, frozen=True):
    """A canvas, and the screen or wall that it stands for."""

    size: Size
    name: str = ""
    scale: Annotated[float, Above(0), Range(0, 1024), Fixed] = 1.0
    physical: Annotated[Point, Fixed] | None = None
    space: str | None = None
    latent: Size | None = None
    wrap: Literal["x", "y", "xy"] | None = None

    def __post_init__(self) -> None:
        if any(side.metres <= 0 for side in self.physical or ()):
            raise self.error("physical", 'expected two lengths above 0 with units, as ["4m", "2m"]')

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Viewport":
        return decoder.table(cls, with_preset("viewport", raw, decoder), where, also=["preset"])


class Output(Table, frozen=True):
    """A file for each frame, and what is done to the composite for it."""

    path: Pattern
    name: str = ""
    ops: Ops = Ops()
    space: str | None = None
    depth: Literal[8, 10, 12, 16, "half", "float"] | None = None
    channels: Literal["rgb", "rgba", "all"] = "all"
    alpha: Alpha | None = None
    compression: str | None = None
    dither: bool | Literal["ordered", "blue-noise"] = False
    split: Size | None = None
    viewports: str | tuple[str, ...] | None = None
    frames: Frames = Frames()
    layout: Literal["nhwc", "nchw"] = "nhwc"

    def __post_init__(self) -> None:
        if self.path.is_standard_input:
            raise self.error("path", "for standard output, drop this key and run with --stdout png")

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Output":
        return decoder.table(cls, with_preset("output", raw, decoder), where, also=["preset"])


class Rate(Fraction):
    """Frames a second."""

    @classmethod
    def parse(cls, raw: Any) -> Fraction:
        text = "".join(str(raw).split())
        if re.fullmatch(r"\d{1,9}(\.\d+|/[1-9]\d{0,8})?", text) and Fraction(text):
            return Fraction(text)
        raise JobError(f'expected a rate above 0, such as 25 or "24000/1001", not {raw!r}')


class Bytes(int):
    """An amount of memory."""

    parse = staticmethod(parse_bytes)


class RenderDefaults(Table, frozen=True):
    """The `[render]` table: defaults for the flags of the same names."""

    backend: Literal["auto", "cuda", "wgpu", "gpu", "cpu"] | None = None
    memory: Bytes | None = None
    tile: Annotated[int, Range(1, MAX_SIDE)] | None = None
    threads: Annotated[int, Range(1, 1024)] | None = None


class ColorSettings(Table, frozen=True):
    """The `[color]` table."""

    config: Any = None
    working: str | None = None
    context: dict[str, str] = {}
    file_rules: bool = False


class Settings(Table, frozen=True):
    """The keys that hold for the whole job."""

    version: Literal[1] = 1
    frames: Frames | None = None
    fps: Rate = Rate(24)
    duration: Any = None
    loop: bool = False
    color: ColorSettings = ColorSettings()
    render: RenderDefaults = RenderDefaults()
