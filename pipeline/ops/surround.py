"""What `bloom`, `shadow` and `outline` share."""

from ..base.limits import checked_size
from ..base.region import Region, X, Y
from ..graph.makers import derived, framed
from ..graph.nodes import Edge, Node
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op

Edges = tuple[Edge, Edge]


class Surround(Op, frozen=True):
    """An op that adds something round what a picture shows, and so beyond its box."""

    makes_room = True

    def inside(self, picture: Picture, edges: Edges) -> Node:
        """The picture, over the span at whose ends the edge rules apply."""
        window, display = picture.node.window, picture.display
        for axis in (X, Y):
            if edges[axis] == Edge.WRAP:
                window = window.with_span(axis, *display.span(axis))
            elif edges[axis] == Edge.CLAMP:
                window = window.with_span(axis, *(window | display).span(axis))
        return framed(picture.node, window)

    def with_room(self, picture: Picture, edges: Edges, reached: Region) -> Node:
        """The picture, padded to hold `reached` too along each axis that has nothing beyond it."""
        window = picture.node.window | self.inside(picture, edges).window
        for axis in (X, Y):
            if edges[axis] == Edge.BLACK:
                window = window.with_span(axis, *(window | reached).span(axis))
        checked_size(*window.size)
        return framed(picture.node, window, bool(self.animated) and Edge.BLACK in edges)


def open_edges(context: Context) -> Edges:
    """Nothing lies beyond a picture, unless it wraps."""
    x, y = (Edge.WRAP if wraps else Edge.BLACK for wraps in context.wrap)
    return x, y


def silhouette(node: Node) -> Node:
    """The node's alpha, from 0 to 1, as black."""
    return derived(node, "silhouette", "silhouette", opaque=False)


def grown(region: Region, across: int, down: int) -> Region:
    return Region(region.x0 - across, region.y0 - down, region.x1 + across, region.y1 + down)
