"""What a layer holds in its own box: its fill, after its ops, with its corners and border."""

from msgspec.structs import replace

from ..base.errors import located
from ..base.region import Region, X, Y
from ..fills.group import LayerGroup
from ..fills.plate import Plate
from ..graph.makers import derived, framed, transparent
from ..graph.nodes import PIXEL, Apply, Numbers, call, floats, ints
from ..job.layer import Layer, first_plate, inputs_within
from ..job.timecodes import with_later_timecode
from ..language.values import Length
from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Picture
from ..picture.scaling import resized
from .op_chains import run_layer_ops

_CONTENT_KEYS = frozenset({"fill", "frames", "frame", "ops", "size", "radius", "border"})


def content_keys(layer: Layer) -> Layer:
    """The layer without the keys that only place it, so that one that moves keeps its content."""
    if any(op.mask for op in layer.ops):
        return replace(layer, opacity=1.0)
    keys = {key: getattr(layer, key) for key in _CONTENT_KEYS}
    return Layer(**keys, where=layer.where, animated=layer.animated & _CONTENT_KEYS)


def content(
    layer: Layer, leads: bool, size: tuple[int, int] | None, is_mask: bool, context: Context
) -> Picture:
    """In the working space. A layer that `leads` sets the canvas. `size` is a default."""
    with located(layer.where):
        context = context_within(layer, context)
        if leads and (layer.size or isinstance(layer.fill, Plate)):
            chain = first_plate([layer])
            plate = chain[-1].fill
            assert isinstance(plate, Plate)
            own = context.but(inputs=inputs_within(chain, context.inputs))
            context = context.on(plate.read(own).display, context.wrap)
        size = context.whole_size(layer.size) if layer.size else size

        def made(context: Context) -> Picture:
            filled = _filled(layer, leads, size, is_mask, context)
            context.credits.note("fill", layer, filled)
            return _after_ops(layer, filled, leads, context)

        # Only the ops' result shows whether the layer spans the viewport, and so has a seam.
        picture = made(context)
        if (wrap := context.spanned(picture.display.size)) != context.wrap:
            picture = made(context.but(wrap=wrap))
        if layer.beyond:
            return _absent(picture, layer.beyond, context)
        return picture.but(has_gaps=True) if layer.frames else picture


def context_within(layer: Layer, context: Context) -> Context:
    """For its fill, its ops and its mask."""
    frame = layer.content_frame
    return context if frame is None else context.but(inputs=context.inputs.at(frame))


def _absent(nearest: Picture, beyond: int, context: Context) -> Picture:
    """Outside its `frames`, a layer has the windows and metadata of the nearest, and no pixels."""
    return nearest.but(
        transparent(nearest.node.window),
        has_alpha=True,
        extras=tuple(e._replace(node=transparent(e.node.window)) for e in nearest.extras),
        metadata=with_later_timecode(nearest.metadata, beyond, context.clock),
    )


def _filled(
    layer: Layer, leads: bool, size: tuple[int, int] | None, is_mask: bool, context: Context
) -> Picture:
    fill = layer.fill
    if isinstance(fill, LayerGroup) and leads:
        return context.pictures.grouped(fill.layers, size, context)
    if not isinstance(fill, PictureKey):
        return fill.as_mask(size, context) if is_mask and size else fill.make(size, context)
    picture = context.picture(fill)
    if size is None or not layer.size:
        return picture

    def stretched(part: Picture, is_data: bool) -> Picture:
        return resized(part, size, "nearest" if is_data else "auto", context.edges(None))

    return picture.with_each(stretched)


def _after_ops(layer: Layer, picture: Picture, leads: bool, context: Context) -> Picture:
    """The layer gets its outline before the first op that may pass it."""
    ops = layer.ops
    inside = next((index for index, op in enumerate(ops) if op.makes_room), len(ops))
    picture, context = run_layer_ops(ops[:inside], layer, picture, leads, context)
    if leads:
        context = context.on(picture.display, context.wrap)
    if inside == len(ops):
        return _outlined(layer, _in_working_space(picture, context), context)
    if not replace(layer, ops=ops[:inside]).makes_room:
        picture = clipped(picture, context)
    picture = _outlined(layer, picture, context)
    picture, _ = run_layer_ops(ops[inside:], layer, picture, leads, context)
    return _in_working_space(picture, context)


def _in_working_space(picture: Picture, context: Context) -> Picture:
    return context.converted(picture, context.working).but(space_chosen=False)


def clipped(picture: Picture, context: Context) -> Picture:
    """A layer that spans the canvas keeps its overscan, to fill in when it moves. An inset not."""
    box = picture.display
    for axis in (X, Y):
        if box.size[axis] >= context.size[axis]:
            box = box.with_span(axis, *picture.node.window.span(axis))
    visible = picture.node.window & box
    return picture.but(framed(picture.node, visible or picture.display))


def _outlined(layer: Layer, picture: Picture, context: Context) -> Picture:
    """With its corners rounded, and its border."""
    border, box = layer.border, picture.display
    if layer.radius == Length() and "radius" not in layer.animated and not border:
        return picture
    corners = [layer.radius] * 4 if isinstance(layer.radius, Length) else layer.radius
    with located(layer.where.child("radius")):
        radii = [context.length(corner) for corner in corners]
    if min(radii) < 0 and "radius" not in layer.animated:
        raise layer.error("radius", "cannot be negative")
    radii = [min(max(radius, 0), min(box.size) / 2) for radius in radii]
    outer = _coverage(box, radii, 0.0)
    if border is None:
        node = framed(picture.node, box) if layer.makes_room else picture.node
        return picture.but(derived(node, "radius", "fade", outer, opaque=False), has_alpha=True)
    with located(border.where.child("width")):
        width = context.length(border.width)
    if width < 0 and "width" not in border.animated:
        raise border.error("width", "cannot be negative")
    inner, color = (
        _coverage(box, radii, floats(max(width, 0))),
        context.color(border.color, picture.space),
    )
    is_square = not any(radii) and "radius" not in layer.animated
    node = framed(picture.node, box)
    opaque = is_square and node.opaque
    node = derived(node, "border", "bordered", floats(*color), outer, inner, opaque=opaque)
    return picture.but(node, has_alpha=picture.has_alpha or not is_square)


def _coverage(box: Region, radii: list[float], inset: Numbers | float) -> Apply:
    corner, size = ints(*box.corner), ints(*box.size)
    return call("rounded", PIXEL, corner, size, floats(*radii), inset)
