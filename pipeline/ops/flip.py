from typing import Literal

from ..graph.nodes import Node
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.turning import turned
from .base import Move


class Flip(Move, frozen=True):
    """Mirrors the picture."""

    axis: Literal["x", "y", "xy"]
    """`x` swaps left and right, `y` top and bottom, and `xy` both."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        return turned(picture, False, "x" in self.axis, "y" in self.axis)

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        return self.apply(after.but(weights), context).node
