"""Puts placed layers over one another."""

from collections.abc import Iterable, Sequence

from ..graph.blending import Mode, is_opaque, over_nothing, stacked
from ..graph.makers import framed
from ..graph.nodes import Sheet
from ..job.layer import Layer
from ..picture.context import Context
from ..picture.picture import Extra, Picture
from .layers import Placed


def composited(
    canvas: Picture, stack: Sequence[Placed | Mode], carrier: Placed | None, context: Context
) -> Picture:
    """The `carrier` passes on its metadata and extra channels.

    `stack` runs from the bottom. Of a layer that is outside its `frames`, it has only the blend.
    """
    layers = [layer for layer in stack if isinstance(layer, Placed)]
    window, is_solid = canvas.node.window, False
    if not window.covers(canvas.display):
        for layer in layers:
            window |= layer.extent
    for layer in layers:
        is_solid = is_opaque(layer.sheet.mode, is_solid, layer.is_solid)
    return canvas.but(
        over_nothing([layer.sheet for layer in layers], window),
        has_alpha=not is_solid,
        has_gaps=is_solid and not _is_always_solid(False, stack),
        metadata=carrier.picture.metadata if carrier else {},
        extras=_extras(carrier, layers),
    )


def _is_always_solid(is_solid: bool, stack: Iterable[Placed | Mode]) -> bool:
    """In the other frames too, given whether the backdrop is."""
    for layer in stack:
        if isinstance(layer, Placed):
            covers = layer.is_solid and not layer.picture.has_gaps
            is_solid = is_opaque(layer.sheet.mode, is_solid, covers)
        else:
            is_solid = is_opaque(layer, is_solid, False)
    return is_solid


def _extras(carrier: Placed | None, layers: Iterable[Placed]) -> tuple[Extra, ...]:
    """The other layers' channels are there for whoever names them. The first of a name counts."""
    extras = list(carrier.picture.extras if carrier else ())
    taken = {name for extra in extras for name in extra.names}
    for layer in layers:
        for extra in layer.picture.extras:
            if taken.isdisjoint(extra.names):
                taken.update(extra.names)
                is_kept = extra.is_fourth or extra.is_asked_for
                extras.append(extra if is_kept else extra._replace(is_spare=True))
    return tuple(extras)


def drawn_over(picture: Picture, layer: Layer, there: Placed | None, context: Context) -> Picture:
    """Blended in the picture's space, unless the layer names another.

    Outside the layer's `frames`, nothing is `there`.
    """
    was_solid = not (picture.has_alpha or picture.has_gaps)
    has_gaps = not _is_always_solid(was_solid, [there or layer.blend])
    if there is None:
        return picture.but(has_gaps=has_gaps and not picture.has_alpha)
    node = context.converted(there.picture.but(extras=()), picture.space).node
    space, convert = picture.space, context.colors.convert
    if layer.blend_space.lower() != "working":
        space = context.space(layer.blend_space)
    steps = convert(picture.space, space), convert(space, picture.space)
    sheet = Sheet(node, layer.blend, *steps, there.sheet.moves)
    backdrop = framed(picture.node, picture.node.window | there.extent)
    is_solid = is_opaque(layer.blend, not picture.has_alpha, there.is_solid)
    return picture.but(
        stacked(backdrop, [sheet]), has_alpha=not is_solid, has_gaps=is_solid and has_gaps
    )
