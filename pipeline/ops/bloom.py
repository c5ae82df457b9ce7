from typing import Annotated

from ..base.limits import MAX_SIGMA
from ..base.region import X, Y
from ..graph.gaussian import blurred, gaussian_reach
from ..graph.makers import derived, framed, shared
from ..graph.nodes import Edge, floats
from ..language.values import Length, Point, Range
from ..picture.context import Context
from ..picture.picture import Picture
from .base import EdgeKey
from .spread import spread_of
from .surround import Edges, Surround, grown, open_edges


class Bloom(Surround, frozen=True):
    """Adds `amount` times a blur of the light above `threshold`. Alpha stays as it is."""

    threshold: Annotated[float, Range(0)] = 1.0
    """Only what each premultiplied channel has above it gives light. NaN and infinity give none."""
    sigma: Length | Point = Length(8.0)
    """Of the blur."""
    amount: Annotated[float, Range(0)] = 1.0
    """How much is added. Beyond a shape, it is light with no coverage."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges). Only `black` makes room."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        picture = picture.but(shared(picture.node))
        sigmas, edges = spread_of(self, "sigma", MAX_SIGMA, context), self._edges(picture, context)
        inside = self.inside(picture, edges)
        base = self.with_room(picture, edges, grown(inside.window, *map(gaussian_reach, sigmas)))
        # As opaque as its blur, so that the further passes of a wider one need no other kernels.
        threshold, opaque = floats(self.threshold), Edge.BLACK not in edges
        bright = derived(inside, "highlights", "light_above", threshold, opaque=opaque)
        glow = blurred(bright, sigmas, edges, "sigma" in self.animated, base.window)
        glow, amount = framed(glow, base.window), floats(self.amount)
        return picture.but(derived(base, "bloom", "add_light", glow, amount, opaque=base.opaque))

    def _edges(self, picture: Picture, context: Context) -> Edges:
        """An opaque picture that fills the canvas is a view of a scene that goes on beyond it."""
        fills_canvas = all(picture.display.size[axis] >= context.size[axis] for axis in (X, Y))
        if self.edge or (fills_canvas and not picture.has_alpha):
            return context.edges(self.edge)
        return open_edges(context)
