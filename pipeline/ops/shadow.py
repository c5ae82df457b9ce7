import math

from ..base.errors import located
from ..base.limits import MAX_SIGMA
from ..base.region import X, Y
from ..graph.gaussian import blurred, gaussian_reach
from ..graph.makers import derived, shared
from ..graph.nodes import PIXEL, Edge, Sampled, call, floats, ints
from ..graph.reach import Margins
from ..language.values import Color, Length, Point
from ..picture.context import Context
from ..picture.picture import Picture
from .spread import spread_of
from .surround import Surround, grown, open_edges, silhouette

_HALF_BLACK = Color.parse([0, 0, 0, 0.5])


class Shadow(Surround, frozen=True):
    """Puts the picture over its own alpha, blurred, moved by `offset`, and in `color`."""

    offset: Point = (Length(), Length())
    """Right and down."""
    sigma: Length | Point = Length(4.0)
    """Of the blur. CSS's blur radius for a box is twice this."""
    color: Color = _HALF_BLACK
    """Its alpha is the shadow's strength."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        picture = picture.but(shared(picture.node))
        sigmas, edges = spread_of(self, "sigma", MAX_SIGMA, context), open_edges(context)
        shape = silhouette(self.inside(picture, edges))
        across, down = (0 if edges[a] == Edge.WRAP else gaussian_reach(sigmas[a]) for a in (X, Y))
        spread = grown(shape.window, across, down)
        soft = blurred(shape, sigmas, edges, "sigma" in self.animated, spread)
        with located(self.where.child("offset")):
            x, y = context.point(self.offset)
            dx, dy = math.floor(x), math.floor(y)
            reached = spread.shifted(dx, dy) | spread.shifted(math.ceil(x), math.ceil(y))
            base = self.with_room(picture, edges, reached)
        behind = Sampled(soft, Margins(dx + 1, dy + 1, -dx, -dy), edges)
        cast = call("moved_by", behind, PIXEL, ints(dx, dy), floats(x - dx, y - dy))
        color = floats(*context.color(self.color, picture.space))
        node = derived(base, "shadow", "over_shadow", cast, color, opaque=base.opaque)
        return picture.but(node, has_alpha=picture.has_alpha or not node.opaque)
