"""Finishes a layer's content: its mask, scale, rotation and opacity, and its place."""

from ...shaders.compiler.records import record
from ..base.errors import located
from ..base.region import Region
from ..graph.makers import derived, framed, half_up, shifted
from ..graph.nodes import Node, Sheet, floats
from ..job.layer import Layer
from ..picture.context import Context, Matte
from ..picture.picture import Picture
from .content import clipped, context_within
from .masking import level_of
from .placement import Shift, nudged, off_canvas, redrawn, shift_of, turned, wrapped


@record(eq=False)
class Placed:
    """A layer as it lies on the canvas."""

    sheet: Sheet
    # With the sheet's node, and its extras in their places.
    picture: Picture
    # The part of the canvas where it may show.
    extent: Region
    # Whether it leaves none of the canvas transparent.
    is_solid: bool


def in_box(layer: Layer, content: Picture, context: Context) -> Picture:
    """All that a name stands for, but the place."""
    matte = _matte(layer, content, context)
    if layer.is_turned and not layer.makes_room:
        content = clipped(content, context)
    picture = turned(layer, _masked_in_box(layer, content, matte), context)
    node = _faded(layer, picture.node)
    if matte and matte.is_on_canvas:
        matte = off_canvas(matte, layer, picture, context, is_turned_yet=True)
        node = _masked(layer, node, matte)
    return picture if node is picture.node else picture.but(node, has_alpha=True)


def placed(layer: Layer, content: Picture, context: Context) -> Placed:
    canvas, box = context.canvas.box, content.display
    matte, shift = _matte(layer, content, context), shift_of(layer, content, context)
    wraps = layer.wrap and any(context.canvas.wrap)
    if not layer.makes_room:
        content = content.but(framed(content.node, box)) if wraps else clipped(content, context)
    picture = turned(layer, _masked_in_box(layer, content, matte), context)
    node = _faded(layer, redrawn(layer, picture, shift, context) or nudged(picture.node, shift))
    _tell_if_cut_off(layer, picture, shift, context)
    has_alpha = picture.has_alpha or node is not picture.node
    node = shifted(node, *shift.whole, shift.moves)
    # Extra channels move by whole pixels.
    to = half_up(shift.x), half_up(shift.y)
    extras = [e._replace(node=shifted(e.node, *to, shift.moves)) for e in picture.extras]
    if wraps:
        with located(layer.where.child("wrap")):
            node = wrapped(node, False, context)
            extras = [e._replace(node=wrapped(e.node, not e.space, context)) for e in extras]
    if matte and matte.is_on_canvas:
        node, has_alpha = _masked(layer, node, matte._replace(moves=True)), True
    with located(layer.where.child("blend_space")):
        space, convert = context.space(layer.blend_space), context.colors.convert
        there, back = convert(context.working, space), convert(space, context.working)
    moves = shift.moves or layer.changes_shape
    return Placed(
        Sheet(node, layer.blend, there, back, moves),
        picture.but(node, display=canvas, extras=tuple(extras), has_alpha=has_alpha),
        canvas if moves else node.window & canvas,
        not has_alpha and box.shifted(*shift.whole).covers(canvas),
    )


def _tell_if_cut_off(layer: Layer, picture: Picture, shift: Shift, context: Context) -> None:
    """Text that moves may well be meant to leave the canvas."""
    lettered = picture.lettered
    if not lettered or lettered.grows or shift.moves or layer.wrap or layer.beyond:
        return
    if not context.canvas.box.grown(1).covers(lettered.ink.shifted(*shift.whole)):
        context.inputs.notify(
            f"the text of {layer.where.key} is cut off at the edge of the canvas; set its width, "
            "lines, font_size or at so that it fits"
        )


def _matte(layer: Layer, content: Picture, context: Context) -> Matte | None:
    if not layer.mask or layer.beyond:
        return None
    return context.pictures.matte(layer.mask, content.display, context_within(layer, context))


def _masked_in_box(layer: Layer, content: Picture, matte: Matte | None) -> Picture:
    """A mask that covers the layer's box goes wherever the layer goes."""
    if matte is None or matte.is_on_canvas:
        return content
    return content.but(_masked(layer, content.node, matte), has_alpha=True)


def _masked(layer: Layer, node: Node, matte: Matte) -> Node:
    assert layer.mask
    return derived(node, "mask", "fade", level_of(layer.mask, matte, node.window), opaque=False)


def _faded(layer: Layer, node: Node) -> Node:
    if layer.opacity == 1 and "opacity" not in layer.animated:
        return node
    return derived(node, "opacity", "fade", floats(layer.opacity), opaque=False)
