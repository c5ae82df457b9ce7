"""Runs a list of ops, with each op's mask lined up with the picture as that op finds it."""

from collections.abc import Callable, Sequence

from ..graph.makers import transparent
from ..job.layer import Layer
from ..ops.base import Op
from ..picture.context import Context, Matte
from ..picture.picture import Picture
from .masking import mixed
from .placement import off_canvas

# Brings a matte from the canvas to a picture.
Align = Callable[[Matte, Picture, Context], Matte]


def run_layer_ops(
    ops: Sequence[Op], layer: Layer, picture: Picture, leads: bool, context: Context
) -> tuple[Picture, Context]:
    """If the layer `leads`, the canvas is the picture as each op finds it."""

    def align(matte: Matte, picture: Picture, context: Context) -> Matte:
        return off_canvas(matte, layer, picture, context, is_turned_yet=False)

    for op in ops:
        if leads:
            context = context.on(picture.display, context.wrap)
        picture, context = _run(op, picture, align, context)
    return picture, context


def run_output_ops(
    ops: Sequence[Op],
    layer: Layer | None,
    picture: Picture,
    context: Context,
    drops_alpha: Callable[[Picture], bool],
) -> Picture:
    """`layer` is the table of the picture, unless that is the composite.

    Alpha that will be dropped goes before an op encodes the picture, while light still adds up.
    """
    first = picture
    # The ops that have changed the picture's size, which a mask must undergo too.
    sizing: list[tuple[Op, Context]] = []

    def align(matte: Matte, picture: Picture, context: Context) -> Matte:
        if layer:
            matte = off_canvas(matte, layer, first, context, is_turned_yet=True)
        alone = matte.picture.but(display=first.display, pixel_aspect=first.pixel_aspect)
        for op, earlier in sizing:
            alone = op.apply(alone.but(is_aov=True), earlier)
        return matte._replace(picture=alone.but(has_alpha=matte.picture.has_alpha))

    if layer:
        context = context.but(wrap=context.spanned(picture.display.size))
    for op in ops:
        if op.encodes and drops_alpha(picture):
            picture = picture.over_black()
        before, given = picture.display, context.but(size=picture.display.size)
        picture, context = _run(op, picture, align, given)
        if picture.display != before:
            sizing.append((op, given))
    return picture


def _run(op: Op, picture: Picture, align: Align, context: Context) -> tuple[Picture, Context]:
    """The result, and the context for the next op."""
    result = op.run(picture, context)
    if op.mask or op.mix != 1 or "mix" in op.animated:
        matte = context.pictures.matte(op.mask, picture.display, context) if op.mask else None
        if matte and matte.is_on_canvas:
            # An op that makes room needs its mask there too.
            both = transparent(picture.node.window | result.node.window)
            matte = align(matte, picture.but(both), context)
        result = mixed(op, picture, result, matte, context)
    context.credits.note("op", op, result, picture)
    if any(context.wrap):
        context = context.but(wrap=op.wrap_after(context.wrap, picture.display, result.display))
    return result, context
