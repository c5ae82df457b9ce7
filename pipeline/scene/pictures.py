"""Builds the pictures of a frame: each one once, and only if the last frame's does not hold."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from ..base.errors import JobError, Problems, located
from ..base.memo import Memo
from ..base.region import Region
from ..color.space import RAW
from ..fills.group import LayerGroup
from ..fills.plate import Plate
from ..graph.blending import Mode
from ..graph.makers import shared, shifted, transparent
from ..graph.nodes import Colored, Sheet
from ..job.layer import Layer, first_plate, inputs_within
from ..language.values import Table
from ..picture.channels import channel_of
from ..picture.context import Context, Matte
from ..picture.inputs import Inputs
from ..picture.keys import BELOW, Mask, PictureKey
from ..picture.picture import Picture
from .composite import composited, drawn_over
from .content import content, content_keys
from .layers import Placed, in_box, placed
from .recall import Built, Recall

Size = tuple[int, int]
_LUMINANCE = "luminance"


class _Same:
    """A table as a key that only that very object matches."""

    def __init__(self, table: Layer) -> None:
        self.table = table

    def __hash__(self) -> int:
        return id(self.table)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.table is self.table


class PictureBuilder:
    """What `Context.pictures` is. It keeps nothing of a frame but in the memo."""

    def __init__(self, memo: Memo) -> None:
        self._memo = memo

    def led_by(self, layers: Sequence[Layer], context: Context) -> Context:
        """The context of a job with no viewport, whose first image or array sets the canvas."""
        if not (chain := first_plate(layers)):
            raise JobError("nothing sets the size; add a [viewport] with size = [width, height]")
        # Within a group that has a size, nothing leads.
        sized = (
            i for i, layer in enumerate(chain) if isinstance(layer.fill, LayerGroup) and layer.size
        )
        leaders = frozenset(layer.where for layer in chain[: next(sized, len(chain)) + 1])
        context = context.but(canvas=context.canvas._replace(leaders=leaders))
        # From the inside out, for the same reason as in `_stacked`.
        for depth, layer in reversed(list(enumerate(chain))):
            if layer.where in leaders:
                own = context.but(inputs=inputs_within(chain[:depth], context.inputs))
                box = self._content(layer, own).display
        return context.on(box, context.wrap)

    def composite(self, layers: Sequence[Layer], context: Context) -> Picture:
        """The job's own layers. Under a viewport, none passes on its metadata."""
        leader = next(iter(first_plate(layers)), None) if context.canvas.leaders else None
        return self._stacked(layers, leader, leader, context, Problems())

    def grouped(self, layers: Sequence[Layer], size: Size | None, context: Context) -> Picture:
        carrier = next(iter(first_plate(layers)), None)
        if size is None:
            assert carrier
            context = context.on(self._content(carrier, context).display, context.wrap)
            return self._stacked(layers, carrier, carrier, context, None)
        if size != context.canvas.box.size or size != context.size:
            context = context.on(Region.of_size(*size), context.spanned(size))
        return self._stacked(layers, None, carrier, context, None)

    def boxed(self, key: PictureKey, size: Size | None, raw: bool, context: Context) -> Picture:
        if key.name and raw:
            _tell_if_converted(key, _for_canvas(context))
        if key.name or key.layer.where in context.canvas.leaders:
            return self._named(key.layer, context)
        own = context.but(working=RAW) if raw else context
        # An image has a size of its own, and would be stretched to any other.
        size = None if isinstance(key.layer.fill, Plate) else size
        return self._once("boxed", _boxed, key.layer, own, size, False)

    def matte(self, mask: Mask, box: Region, context: Context) -> Matte:
        name, layer = mask.picture.name, mask.picture.layer
        if name or layer.target or layer.at or layer.anchor or layer.size:
            own = _for_canvas(context) if name else _for_canvas(context).but(working=RAW)
            matte = self._once("matte", self._matte_on_canvas, layer, own)
            to = 0, 0
        else:
            own = context.but(working=RAW, wrap=context.spanned(box.size))
            matte = Matte(self._once("mask", _boxed, layer, own, box.size, True), False)
            to = box.x0 - matte.picture.display.x0, box.y0 - matte.picture.display.y0
        picture, node = matte.picture, matte.picture.node
        if mask.channel is not None and mask.channel != _LUMINANCE:
            with located(mask.where.child("channel")):
                node = channel_of(picture, mask.channel)
        has_alpha = picture.has_own_alpha and mask.channel is None
        return matte._replace(
            picture=picture.but(shifted(node, *to), has_alpha=has_alpha, extras=())
        )

    def drawn(self, key: PictureKey, over: Picture, context: Context) -> Picture:
        own = _for_canvas(context.on(over.display, context.wrap))
        there = None if key.layer.beyond else self._once("drawn", self._placed, key.layer, own)
        return drawn_over(over, key.layer, there, own)

    def _stacked(
        self,
        layers: Sequence[Layer],
        leader: Layer | None,
        carrier: Layer | None,
        context: Context,
        problems: Problems | None,
    ) -> Picture:
        """With `problems`, it goes on after a layer fails, so that all are told at once."""
        ordered = sorted(layers, key=lambda layer: layer.priority)
        # From the bottom up, or a job with many would pass Python's limit on recursion.
        for group in reversed(list(_composites_under(ordered))):
            self._named(group, context)
        recall, carried = Recall(self._memo, context), None
        sheets: list[Placed | Mode] = []
        for layer in ordered:
            try:
                if layer.beyond and layer is not carrier:
                    sheets.append(layer.blend)
                    continue
                there = recall(layer.where, self._placed, layer)
                sheets.append(layer.blend if layer.beyond else there)
                carried = there if layer is carrier else carried
            except JobError as error:
                if problems is None:
                    raise
                problems.found += error.problems
        if problems:
            problems.raise_any()
        top = ordered[-1].where if ordered else None
        canvas = self._content(leader, context) if leader else recall(("canvas", top), _empty)
        picture = recall(("composite", top), composited, canvas, sheets, carried)
        context.credits.note("composite", Table(), picture)
        return picture

    def _named(self, layer: Layer, context: Context) -> Picture:
        """The same picture for all who use it on one canvas."""
        if layer.where in context.canvas.leaders:
            context = context.on(self._content(layer, context).display, context.wrap)
        return self._once("named", self._shared, layer, _for_canvas(context))

    def _shared(self, layer: Layer, context: Context) -> Picture:
        with located(layer.where):
            own = self._content(layer, context)
            picture = in_box(layer, own, context)
        picture = picture.but(shared(picture.node), artwork=picture.artwork)
        _credit(layer, own, picture, context)
        return picture

    def _matte_on_canvas(self, layer: Layer, context: Context) -> Matte:
        """What its place leaves bare is black, which does not count as having alpha."""
        own = self._content(layer, context)
        with located(layer.where):
            there = placed(layer, own, context)
        _tell_if_centred(layer, own.display, context)
        fades = layer.opacity != 1 or "opacity" in layer.animated or layer.mask is not None
        picture = there.picture.but(
            shared(there.picture.node), has_alpha=own.has_own_alpha or fades
        )
        _credit(layer, own, picture, context)
        return Matte(picture, True, there.sheet.moves)

    def _placed(self, layer: Layer, context: Context) -> Placed:
        with located(layer.where):
            own = self._content(layer, context)
            there = placed(layer, own, context)
        _credit(layer, own, there.picture, context, there.sheet)
        return there

    def _content(self, layer: Layer, context: Context) -> Picture:
        """A layer that only moves or fades keeps its content, and those who name it share it."""
        if layer.where in context.canvas.leaders:
            # It sets the canvas, so it is the same on any.
            bare = _for_canvas(context.on(Region.of_size(1, 1), (False, False)))
            return self._once("leading", content, layer, bare, True, None, False)
        if layer.name:
            return self._once("content", self._own_content, layer, context)
        return self._own_content(layer, context)

    def _own_content(self, layer: Layer, context: Context) -> Picture:
        recall = Recall(self._memo, context)
        return recall(("own", layer.where), content, content_keys(layer), False, None, False)

    def _once(
        self, kind: str, build: Callable[..., Built], layer: Layer, context: Context, *given: Any
    ) -> Built:
        """`build(layer, *given, context)`."""
        variant: Hashable = kind, context.size, context.scale, context.wrap, context.working, given

        def make(inputs: Inputs) -> Built:
            recall = Recall(self._memo, context.but(inputs=inputs))
            return recall((layer.where, variant, inputs.is_retimed), build, layer, *given)

        return context.inputs.once((_Same(layer), variant, context.canvas), make)


def _tell_if_converted(key: PictureKey, context: Context) -> None:
    """For a key that wants numbers, not colours."""
    chain = first_plate([key.layer])
    if not chain or not isinstance(plate := chain[-1].fill, Plate) or plate.space is not None:
        return
    own = context.but(inputs=inputs_within(chain, context.inputs))
    if isinstance(plate.read(own).node, Colored):
        context.inputs.notify(
            f"{key.where.key} takes {key.name} after a conversion to {context.working.name}; "
            f'give {chain[-1].where.key} space = "raw" to use its values as they are'
        )


def _tell_if_centred(mask: Layer, box: Region, context: Context) -> None:
    """An image of another size than the canvas was most likely meant to line up with it."""
    canvas = context.canvas.box
    if box.size != canvas.size and not (mask.at or mask.anchor or mask.size):
        context.inputs.notify(
            f"the mask {mask.where.key} is {box.width}x{box.height}, and is centred on a canvas "
            f"of {canvas.width}x{canvas.height}; give it size to stretch it, or at or anchor"
        )


def _credit(
    layer: Layer, given: Picture, result: Picture, context: Context, *sheets: Sheet
) -> None:
    viewport = context.canvas.viewport_index
    context.credits.note_layer(layer, viewport, result, given, *sheets)


def _for_canvas(context: Context) -> Context:
    """Without what a layer, a mask or an op has changed."""
    canvas = context.canvas
    return context.but(size=canvas.box.size, wrap=canvas.wrap, working=canvas.working)


def _boxed(layer: Layer, size: Size | None, is_mask: bool, context: Context) -> Picture:
    with located(layer.where):
        return in_box(layer, content(layer, False, size, is_mask, context), context)


def _empty(context: Context) -> Picture:
    box, density = context.canvas.box, context.pixels_per_metre
    return Picture(transparent(box), box, context.working, True, pixels_per_metre=density)


def _composites_under(layers: Sequence[Layer]) -> Iterator[Layer]:
    """The `@below` that the bottom layer shows, then the one at the bottom of that, and so on."""
    while layers:
        fill = min(layers, key=lambda layer: layer.priority).fill
        if not isinstance(fill, PictureKey) or fill.name != BELOW:
            return
        yield fill.layer
        layers = fill.layer.fill.layers
