from typing import ClassVar

from ..base.limits import MAX_DISC_RADIUS, MAX_SQUARE_RADIUS
from ..graph.extremes import Extreme
from ..picture.context import Context
from ..picture.picture import Picture
from .ranking import Ranking
from .spread import spread_of


class Erode(Ranking, frozen=True):
    """Gives each premultiplied channel its lowest value within `radius`. NaN is passed over."""

    takes_highest: ClassVar[bool] = False

    def apply(self, picture: Picture, context: Context) -> Picture:
        is_disc, animated = self.shape == "disc", "radius" in self.animated
        radii = spread_of(
            self, "radius", MAX_DISC_RADIUS if is_disc else MAX_SQUARE_RADIUS, context
        )
        if max(radii) == 0 and not animated:
            return picture
        label = "dilate" if self.takes_highest else "erode"
        extreme = Extreme(label, self.takes_highest, animated)
        node, edges = picture.padded(), context.edges(self.edge)
        if is_disc:
            return picture.but(extreme.in_disc(node, radii, edges, node.window))
        return picture.but(extreme.in_square(node, radii, edges))
