from ..base.region import X, Y
from ..graph.gaussian import blurred
from ..graph.makers import framed
from ..graph.nodes import Node
from ..language.values import Length, Point
from ..picture.context import Context
from ..picture.picture import Picture
from .base import EdgeKey, Op


class Blur(Op, frozen=True):
    """Gaussian blur."""

    sigma: Length | Point
    edge: EdgeKey | None = None
    changes_aovs = True

    def apply(self, picture: Picture, context: Context) -> Picture:
        return picture.but(self.blurred(picture.padded(), context))

    def blurred(self, node: Node, context: Context) -> Node:
        sigma = self.sigma
        sigmas = (context.length(sigma),) * 2 if isinstance(sigma, Length) else context.point(sigma)
        animated = "sigma" in self.animated
        if animated:
            sigmas = (max(0.0, sigmas[X]), max(0.0, sigmas[Y]))
        soft = blurred(node, (sigmas[X], sigmas[Y]), context.edges(self.edge), animated)
        return framed(soft, node.window)
