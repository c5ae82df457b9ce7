"""Resizes a picture, and fits it into a box."""

import math
from typing import Literal

from ..base.limits import checked_size
from ..base.region import Region, X, Y
from ..graph.makers import framed, half_up, shifted
from ..graph.matrices import scaling, translation
from ..graph.nodes import Edge, Node, Patched
from ..graph.resampling import FILTERS, resampled, taps_for
from .picture import Picture

Fit = Literal["stretch", "contain", "letterbox", "cover"]
FilterName = Literal[
    "auto", "nearest", "box", "triangle", "bilinear", "catmull-rom", "bicubic", "mitchell",
    "lanczos3", "blackman-harris", "gaussian",
]  # fmt: skip
_ALIASES = {"bilinear": "triangle", "bicubic": "catmull-rom"}
Edges = tuple[Edge, Edge]
# Beyond this, the input rows that the pass along y holds are better narrow.
_STEEP_SHRINK = 4


def filter_named(name: FilterName) -> str:
    return _ALIASES.get(name, name)


def resized(picture: Picture, size: tuple[int, int], filter: str, edges: Edges) -> Picture:
    """The display window becomes `size`, at the origin; the data window scales with it."""
    display, density = picture.display, picture.pixels_per_metre
    density = density and (
        density[X] * size[X] / display.width,
        density[Y] * size[Y] / display.height,
    )
    artwork = None
    if picture.artwork and filter == "auto":
        stretch = scaling(size[X] / display.width, size[Y] / display.height)
        artwork = picture.artwork.moved(stretch, size)
    node = (artwork.node() if artwork else None) or _resampled(picture, size, filter, edges)
    box = Region.of_size(*size)
    return picture.but(node, display=box, pixels_per_metre=density, artwork=artwork)


def _resampled(picture: Picture, size: tuple[int, int], filter: str, edges: Edges) -> Node:
    node, display = picture.padded(), picture.display
    name = "lanczos3" if filter == "auto" else filter
    # The pass along x gathers, which is slow, so it runs where there are fewer rows.
    y_first = size[Y] < display.height <= _STEEP_SHRINK * size[Y]
    data = picture.node.window
    for axis in (Y, X) if y_first else (X, Y):
        origin, inputs, outputs = display.corner[axis], display.size[axis], size[axis]
        # The filter may spread the data into the black round it, but not beyond the picture.
        margin = (
            math.ceil(FILTERS[name].radius * max(1, outputs / inputs)) if name in FILTERS else 0
        )
        low, high = _scaled(data.span(axis), origin, inputs, outputs)
        first, end = _scaled(node.window.span(axis), origin, inputs, outputs)
        span = max(low - margin, first), min(high + margin, end)
        checked_size(span[1] - span[0], 1)
        if inputs == outputs and filter in ("auto", "nearest", "box", "triangle", "lanczos3"):
            node = shifted(node, *((0, -origin) if axis else (-origin, 0)))
        else:
            taps = taps_for(name, span, inputs, outputs, origin)
            node = resampled("resize", node, axis, taps, edges[axis], filter == "auto")
    return node


def _scaled(span: tuple[int, int], origin: int, inputs: int, outputs: int) -> tuple[int, int]:
    return (span[0] - origin) * outputs // inputs, -((origin - span[1]) * outputs // inputs)


def fitted(picture: Picture, size: tuple[int, int], fit: Fit, filter: str, edges: Edges) -> Picture:
    """Any fit but `stretch` gives square pixels. `letterbox` is `contain`, until it is `boxed`."""
    if fit == "stretch":
        return resized(picture, size, filter, edges)
    shape = (picture.exact_size[X] * picture.pixel_aspect, picture.exact_size[Y])
    scale = (max if fit == "cover" else min)(size[X] / shape[X], size[Y] / shape[Y])
    inner = checked_size(*(max(1, half_up(side * scale)) for side in shape))
    result = resized(picture, inner, filter, edges)
    result = result.but(pixel_aspect=1.0)
    return boxed(result, size) if fit == "cover" else result


def boxed(picture: Picture, size: tuple[int, int], bars: Node | None = None) -> Picture:
    """The display window centred in a box, without its overscan. Bars default to transparent."""
    box, display = Region.of_size(*size), picture.display
    at = ((size[X] - display.width) // 2, (size[Y] - display.height) // 2)
    node = shifted(framed(picture.node, display), at[X] - display.x0, at[Y] - display.y0)
    if bars is None or node.window.covers(box):
        is_whole = box.covers(node.window) and display.covers(picture.node.window)
        artwork = picture.artwork.moved(translation(*at), size) if picture.artwork else None
        return picture.moved(
            framed(node, box),
            not node.window.covers(box),
            display=box,
            artwork=artwork if is_whole else None,
        )
    node = Patched(box, bars.opaque and node.opaque, bars, node)
    return picture.but(node, display=box, has_alpha=picture.has_alpha or not bars.opaque)
