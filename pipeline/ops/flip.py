from typing import Literal

from ..graph.nodes import Node
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.turning import turned
from .base import Move


class Flip(Move, frozen=True):
    """Swaps left and right (`x`), or top and bottom (`y`)."""

    axis: Literal["x", "y", "xy"]

    def apply(self, picture: Picture, context: Context) -> Picture:
        return turned(picture, False, "x" in self.axis, "y" in self.axis)

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        return self.apply(after.but(weights), context).node
