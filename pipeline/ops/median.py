from ..base.limits import MAX_MEDIAN_RADIUS
from ..graph.extremes import half_widths
from ..graph.makers import reread
from ..graph.nodes import PIXEL, Edge, Formula, Sampled, Stored, call, ints
from ..graph.reach import Margins
from ..picture.context import Context
from ..picture.picture import Picture
from .ranking import Ranking
from .spread import spread_of

# The most values that `median_of_few` can take.
_FEW = 25


class Median(Ranking, frozen=True):
    """Gives each premultiplied channel its middle value within `radius`. NaN counts as highest."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        radii = spread_of(self, "radius", MAX_MEDIAN_RADIUS, context)
        rows = half_widths(radii, self.shape == "disc")
        count, animated = int((2 * rows + 1).sum()), "radius" in self.animated
        if count == 1 and not animated:
            return picture
        node, edges = picture.padded(), context.edges(self.edge)
        if isinstance(node, Stored):
            # Unpacked once, and not at every tap.
            node = reread(node)
        across, down = int(rows.max()), len(rows) // 2
        around = Sampled(node, Margins(across, down, across, down), edges)
        if rows.tolist() == [1, 1, 1] and not animated:
            apply = call("median_of_nine", around, PIXEL)
        elif rows.tolist() == [2] * 5 and not animated:
            apply = call("median_of_twenty_five", around, PIXEL)
        else:
            function = "median_of_few" if count <= _FEW and not animated else "median_of_rows"
            apply = call(function, around, PIXEL, rows, ints(count // 2))
        opaque = node.opaque and Edge.BLACK not in edges
        return picture.but(Formula(node.window, opaque, "median", apply))
