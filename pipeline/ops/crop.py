from typing import Annotated

from ..base.region import Region
from ..graph.adjoints import transposed
from ..graph.makers import framed, half_up, shifted
from ..graph.nodes import Node
from ..language.values import Fixed, Point
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Move, Wrap


class Crop(Move, frozen=True):
    """Cuts out a rectangle, which becomes the whole picture."""

    size: Annotated[Point, Fixed]
    """Beyond the picture it is transparent."""
    at: Point | None = None
    """Its top left corner. Default: centred."""

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        return wrap[0] and after.width == before.width, wrap[1] and after.height == before.height

    def apply(self, picture: Picture, context: Context) -> Picture:
        box, display = Region.of_size(*context.whole_size(self.size)), picture.display
        x, y = (display.width - box.width) // 2, (display.height - box.height) // 2
        if self.at:
            x, y = map(half_up, context.point(self.at))
        moving = "at" in self.animated
        dx, dy = -display.x0 - x, -display.y0 - y
        node = framed(shifted(picture.node, dx, dy, moving), box, moving)
        inside = not moving and display.shifted(dx, dy).covers(box)
        return picture.moved(node, not inside, display=box)

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        return transposed(weights, after.node, before.node)[0]
