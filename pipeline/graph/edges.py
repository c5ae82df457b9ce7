"""What reading beyond a window touches within it."""

from ..base.region import EMPTY, Region, X, Y
from .nodes import Edge


def after_edges(window: Region, edges: tuple[Edge, Edge], region: Region) -> Region:
    """The part of `window` that reading `region` touches. A wrapped span may pass its far side."""
    if not region:
        return EMPTY
    for axis, edge in enumerate(edges):
        (low, high), (first, end) = region.span(axis), window.span(axis)
        if edge == Edge.WRAP:
            start = first + (low - first) % (end - first)
            low, high = start, start + high - low
        elif edge == Edge.CLAMP:
            low, high = min(max(low, first), end - 1), max(min(high, end), first + 1)
        else:
            low, high = max(low, first), min(high, end)
        region = region.with_span(axis, low, high)
    return region or EMPTY


def row_after_edge(span: tuple[int, int], edge: Edge, y: int) -> int:
    """The row within `span` that is read for `y`. Beyond a black edge, any will do."""
    first, end = span
    return first + (y - first) % (end - first) if edge == Edge.WRAP else min(max(y, first), end - 1)


def at_most_once(window: Region, box: Region) -> Region:
    """A span that is as long as the window's, or goes further round it, becomes the window's."""
    for axis in (X, Y):
        if box and box.size[axis] >= window.size[axis]:
            box = box.with_span(axis, *window.span(axis))
    return box
