from ..base.limits import MAX_SIGMA
from ..graph.adjoints import transposed
from ..graph.gaussian import blurred
from ..graph.makers import framed
from ..graph.nodes import Node
from ..language.values import Length, Point
from ..picture.context import Context
from ..picture.picture import Picture
from .base import EdgeKey, Op
from .spread import spread_of


class Blur(Op, frozen=True):
    """A normalised Gaussian blur."""

    sigma: Length | Point
    """Above 8 pixels it runs on a pyramid, at a cost that does not grow with sigma."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""
    changes_aovs = True

    def apply(self, picture: Picture, context: Context) -> Picture:
        return picture.but(self.blurred(picture.padded(), context))

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        # A Gaussian is symmetric, but its edges and its pyramid are not.
        return transposed(weights, after.node, before.node)[0]

    def blurred(self, node: Node, context: Context) -> Node:
        sigmas = spread_of(self, "sigma", MAX_SIGMA, context)
        soft = blurred(node, sigmas, context.edges(self.edge), "sigma" in self.animated)
        return framed(soft, node.window)
