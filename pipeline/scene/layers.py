"""Builds a viewport's picture from its layers."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from ..base.errors import JobError, Problems, located
from ..base.memo import Memo
from ..base.region import Region, X, Y
from ..color.space import RAW
from ..fills.base import Fill
from ..fills.plate import Plate
from ..graph.blending import stacked
from ..graph.makers import derived, framed, half_up, shifted, transparent
from ..graph.nodes import PIXEL, Edge, Formula, Node, Sampled, Sheet, call, floats, ints
from ..graph.reach import Margins
from ..job.schema import Layer, Reference
from ..language.values import Length, Point
from ..ops.base import Op
from ..picture.context import Context
from ..picture.picture import Extra, Picture
from ..picture.scaling import resized
from .recall import Recall


def run_ops(
    ops: Sequence[Op],
    picture: Picture,
    context: Context,
    follow: bool,
    drops_alpha: Callable[[Picture], bool] = lambda picture: False,
) -> Picture:
    """With `follow`, percentages refer to the picture as each op finds it.

    Alpha that will be dropped goes before an op encodes the picture, while light still adds up.
    """
    for op in ops:
        if op.encodes and drops_alpha(picture):
            picture = picture.over_black()
        context = context.but(size=picture.display.size) if follow else context
        before, picture = picture.display, op.run(picture, context)
        if any(context.wrap):
            context = context.but(wrap=op.wrap_after(context.wrap, before, picture.display))
    return picture


def first_plate(layers: Sequence[Layer]) -> Layer | None:
    return next((layer for layer in layers if isinstance(layer.source, Plate)), None)


@dataclass(frozen=True, eq=False)
class _Placed:
    """A layer as it lies on the canvas."""

    sheet: Sheet
    # The part of the canvas where it may show.
    extent: Region
    # Whether it leaves none of the canvas transparent.
    is_solid: bool
    extras: tuple[Extra, ...]


def composite(
    layers: Sequence[Layer], context: Context, has_viewport: bool, memo: Memo, within: Hashable
) -> Picture:
    """With no viewport, the first image or array sets the canvas."""
    leader = None if has_viewport else first_plate(layers)
    if leader:
        canvas = Recall(memo, context, within)("canvas", _leading_content, leader)
        context = context.but(size=canvas.display.size)
    elif has_viewport:
        canvas = Recall(memo, context, within)("canvas", _empty_canvas)
    else:
        raise JobError("nothing sets the size; add a [viewport] with size = [width, height]")
    recall, problems, placed = Recall(memo, context, within), Problems(), []
    extras: tuple[Extra, ...] = ()
    for index, layer in sorted(enumerate(layers), key=lambda pair: pair[1].priority):
        try:
            if layer is leader:
                placed.append(recall(index, _placed, layer, canvas, canvas.display))
                extras = placed[-1].extras
            else:
                placed.append(recall(index, _built, layer, canvas.display, memo, (within, index)))
        except JobError:
            with problems.gathering(), located(layer.where):
                raise
    problems.raise_any()
    return recall("composite", _composited, canvas, placed, extras)


def _composited(
    canvas: Picture, placed: Sequence[_Placed], extras: tuple[Extra, ...], context: Context
) -> Picture:
    window = canvas.node.window
    if not window.covers(canvas.display):
        for layer in placed:
            window |= layer.extent
    bottom, *sheets = [layer.sheet for layer in placed]
    # Over nothing, every blend mode gives the layer itself.
    node = stacked(framed(bottom.node, window, bottom.moves), sheets)
    if not any(extra.is_fourth for extra in extras):
        fourths = [extra for layer in placed for extra in layer.extras if extra.is_fourth]
        extras = (*extras, *fourths[:1])
    return canvas.but(node, has_alpha=not any(layer.is_solid for layer in placed), extras=extras)


def _empty_canvas(context: Context) -> Picture:
    box, density = Region.of_size(*context.size), context.pixels_per_metre
    return Picture(transparent(box), box, context.working, True, pixels_per_metre=density)


def _leading_content(layer: Layer, context: Context) -> Picture:
    plate = layer.source
    assert isinstance(plate, Plate)
    with located(layer.where):
        own = context.but(size=plate.read(context).display.size)
        return _content(layer.fill, layer.ops, layer.size, True, own)


def _built(layer: Layer, canvas: Region, memo: Memo, within: Hashable, context: Context) -> _Placed:
    """A layer that only moves or fades keeps its content."""
    recall = Recall(memo, context, within)
    picture = recall("content", _content_in_box, layer.fill, layer.ops, layer.size)
    return _placed(layer, picture, canvas, context)


def _content_in_box(
    fill: Fill | Reference, ops: Sequence[Op], size: Point | None, context: Context
) -> Picture:
    picture = _content(fill, ops, size, False, context)
    # A layer that spans the canvas has its overscan, to fill in when it moves. An inset has not.
    box = picture.display
    for axis in (X, Y):
        if box.size[axis] >= context.size[axis]:
            box = box.with_span(axis, *picture.node.window.span(axis))
    visible = picture.node.window & box
    return picture.but(framed(picture.node, visible or picture.display))


def _content(
    fill: Fill | Reference, ops: Sequence[Op], size: Point | None, follow: bool, context: Context
) -> Picture:
    """The fill after its ops, in the working space."""
    whole_size = context.whole_size(size) if size else None

    def made(context: Context) -> Picture:
        if isinstance(fill, Reference):
            return run_ops(ops, _referred(fill, whole_size, follow, context), context, follow)
        return run_ops(ops, fill.make(whole_size, context), context, follow)

    # Only the ops' result shows whether the layer spans the viewport, and so has a seam.
    picture = made(context)
    if (wrap := _spanned(picture.display.size, context)) != context.wrap:
        picture = made(context.but(wrap=wrap))
    return context.converted(picture, context.working).but(space_chosen=False)


def _referred(
    reference: Reference, size: tuple[int, int] | None, follow: bool, context: Context
) -> Picture:
    """The layer alone, in its own box, stretched to `size`."""
    layer = reference.layer
    assert layer
    with located(layer.where):
        picture = _content(layer.fill, layer.ops, layer.size, follow, context)
        node = _shaped(
            layer, picture, context.but(size=picture.display.size) if follow else context
        )
    picture = picture.but(node, has_alpha=picture.has_alpha or node is not picture.node)
    if size is None:
        return picture

    def stretched(part: Picture, is_data: bool) -> Picture:
        return resized(part, size, "nearest" if is_data else "auto", context.edges(None))

    return picture.with_each(stretched)


def _spanned(size: tuple[int, int], context: Context) -> tuple[bool, bool]:
    x, y = (context.wrap[axis] and size[axis] == context.size[axis] for axis in (X, Y))
    return x, y


def _placed(layer: Layer, picture: Picture, canvas: Region, context: Context) -> _Placed:
    node, box = _shaped(layer, picture, context), picture.display
    position = [float((canvas.size[axis] - box.size[axis]) // 2) for axis in (X, Y)]
    moving = "at" in layer.animated
    if layer.at:
        # A fixed layer stays crisp unless the job asks for a fraction of a pixel.
        pairs = zip(context.point(layer.at), layer.at, strict=True)
        position = [p if moving or given.pixels % 1 else half_up(p) for p, given in pairs]
    dx, dy = (math.floor(position[a]) + canvas.corner[a] - box.corner[a] for a in (X, Y))
    fractions = [p % 1 for p in position]
    if moving or any(fractions):
        picture_around = Sampled(node, Margins.all_round(1), (Edge.BLACK, Edge.BLACK))
        apply = call("nudge", picture_around, PIXEL, floats(*fractions))
        window = node.window._replace(x1=node.window.x1 + 1, y1=node.window.y1 + 1)
        node = Formula(window, False, "sub-pixel shift", apply)
    has_alpha = picture.has_alpha or node is not picture.node
    # Extra channels move by whole pixels.
    to = dx + half_up(fractions[X]), dy + half_up(fractions[Y])
    extras = tuple(e._replace(node=shifted(e.node, *to, moving)) for e in picture.extras)
    node = shifted(node, dx, dy, moving)
    with located(layer.where.child("blend_space")):
        space, convert = context.space(layer.blend_space), context.colors.convert
        there, back = convert(context.working, space), convert(space, context.working)
    return _Placed(
        Sheet(node, layer.blend, there, back, moving),
        canvas if moving else node.window & canvas,
        not has_alpha and box.shifted(dx, dy).covers(canvas),
        extras,
    )


def _shaped(layer: Layer, picture: Picture, context: Context) -> Node:
    """With the corners, mask and opacity applied."""
    node, box = picture.node, picture.display
    if layer.radius != Length() or "radius" in layer.animated:
        radius = context.length(layer.radius)
        if radius < 0 and "radius" not in layer.animated:
            raise layer.error("radius", "cannot be negative")
        radius = min(max(radius, 0), min(box.size) / 2)
        coverage = call("rounded", PIXEL, ints(*box.corner), ints(*box.size), floats(radius))
        node = derived(node, "radius", "fade", coverage, opaque=False)
    if layer.mask:
        with located(layer.mask.fill.where):
            raw = context.but(working=RAW, wrap=_spanned(box.size, context))
            mask = layer.mask.fill.as_mask(box.size, raw)
        laid = shifted(mask.node, box.x0 - mask.display.x0, box.y0 - mask.display.y0)
        level = call("mask_level", framed(laid, node.window), mask.has_alpha)
        node = derived(node, "mask", "fade", level, opaque=False)
    if layer.opacity != 1 or "opacity" in layer.animated:
        node = derived(node, "opacity", "fade", floats(layer.opacity), opaque=False)
    return node
