"""Builds a viewport's picture from its layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..base.errors import JobError, Problems, located
from ..base.region import Region, X, Y
from ..color.space import RAW
from ..fills.image import Image
from ..graph.blending import over
from ..graph.makers import derived, framed, half_up, shifted, transparent
from ..graph.nodes import PIXEL, Edge, Formula, Node, Sampled, call, floats, ints
from ..job.schema import Layer
from ..language.values import Length
from ..ops.base import Op
from ..picture.context import Context
from ..picture.picture import Picture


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
        context = replace(context, size=picture.display.size) if follow else context
        before, picture = picture.display, op.run(picture, context)
        if any(context.wrap):
            context = replace(context, wrap=op.wrap_after(context.wrap, before, picture.display))
    return picture


def first_image(layers: Sequence[Layer]) -> Layer | None:
    return next((layer for layer in layers if isinstance(layer.fill, Image)), None)


def composite(layers: Sequence[Layer], context: Context, has_viewport: bool) -> Picture:
    """With no viewport, the first image layer sets the canvas."""
    leader = None if has_viewport else first_image(layers)
    box = Region.of_size(*context.size)
    canvas = Picture(transparent(box), box, context.working, True)
    canvas = canvas.but(pixels_per_metre=context.pixels_per_metre)
    if leader:
        assert isinstance(leader.fill, Image)
        own = replace(context, size=leader.fill.read(context).display.size)
        canvas = _content(leader, own, follow=True)
        context = replace(context, size=canvas.display.size)
    elif not has_viewport:
        raise JobError("nothing sets the size; add a [viewport] with size = [width, height]")
    problems, placed = Problems(), []
    for layer in sorted(layers, key=lambda layer: layer.priority):
        with problems.gathering(), located(layer.where):
            picture = canvas if layer is leader else _content(layer, context, follow=False)
            if layer is not leader:
                picture = picture.but(_within_box(picture))
            placed.append((layer, _placed(layer, picture, canvas.display, context)))
    problems.raise_any()
    window = canvas.node.window
    for layer, picture in placed:
        window |= canvas.display if "at" in layer.animated else picture.node.window & canvas.display
    node: Node | None = None
    for layer, picture in placed:
        moving = "at" in layer.animated
        with located(layer.where.child("blend_space")):
            space, convert = context.space(layer.blend_space), context.colors.convert
            conversions = convert(context.working, space), convert(space, context.working)
        # Over nothing, every blend mode gives the layer itself.
        if node is None:
            node = framed(picture.node, window, moving)
        else:
            node = over(node, picture.node, layer.blend, conversions, moving)
    solid = any(not p.has_alpha and p.display.covers(canvas.display) for _, p in placed)
    extras = next((picture.extras for layer, picture in placed if layer is leader), ())
    return canvas.but(node, has_alpha=not solid, extras=extras)


def _content(layer: Layer, context: Context, follow: bool) -> Picture:
    """The fill after its ops, in the working space."""
    with located(layer.where):
        size = context.whole_size(layer.size) if layer.size else None

        def made(context: Context) -> Picture:
            return run_ops(layer.ops, layer.fill.make(size, context), context, follow)

        # Only the ops' result shows whether the layer spans the viewport, and so has a seam.
        picture = made(context)
        if (wrap := _spanned(picture.display.size, context)) != context.wrap:
            picture = made(replace(context, wrap=wrap))
        return context.converted(picture, context.working).but(space_chosen=False)


def _spanned(size: tuple[int, int], context: Context) -> tuple[bool, bool]:
    x, y = (context.wrap[axis] and size[axis] == context.size[axis] for axis in (X, Y))
    return x, y


def _within_box(picture: Picture) -> Node:
    return framed(picture.node, picture.node.window & picture.display or picture.display)


def _placed(layer: Layer, picture: Picture, canvas: Region, context: Context) -> Picture:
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
        picture_around = Sampled(node, lambda wanted: wanted.grown(1), (Edge.BLACK, Edge.BLACK))
        apply = call("nudge", picture_around, PIXEL, floats(*fractions))
        window = node.window._replace(x1=node.window.x1 + 1, y1=node.window.y1 + 1)
        node = Formula(window, False, "sub-pixel shift", apply)
    has_alpha = picture.has_alpha or node is not picture.node
    # Extra channels move by whole pixels.
    to = dx + half_up(fractions[X]), dy + half_up(fractions[Y])
    extras = tuple(e._replace(node=shifted(e.node, *to, moving)) for e in picture.extras)
    node = shifted(node, dx, dy, moving)
    return picture.but(node, display=box.shifted(dx, dy), has_alpha=has_alpha, extras=extras)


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
            raw = replace(context, working=RAW, wrap=_spanned(box.size, context))
            mask = layer.mask.fill.as_mask(box.size, raw)
        laid = shifted(mask.node, box.x0 - mask.display.x0, box.y0 - mask.display.y0)
        level = call("mask_level", framed(laid, node.window), mask.has_alpha)
        node = derived(node, "mask", "fade", level, opaque=False)
    if layer.opacity != 1 or "opacity" in layer.animated:
        node = derived(node, "opacity", "fade", floats(layer.opacity), opaque=False)
    return node
