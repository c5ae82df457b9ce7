from typing import Annotated

from ..graph.makers import framed, shifted
from ..graph.mapping import mapped, relative
from ..language.values import Length, Point, Range
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.scaling import resized
from .map_op import MapOp

Neutral = Annotated[float, Range(-65536, 65536)]


class Displace(MapOp, frozen=True):
    """Reads each pixel from as far away as a map says. The map is stretched to the picture, and
    moves nothing where it is transparent."""

    amount: Length | Point
    """A pixel reads (R, G) less `center`, times this, to its right and below it."""
    center: Neutral | tuple[Neutral, Neutral] = 0.5
    """The value that moves nothing."""

    def follow(self, picture: Picture, map: Picture, filter: str, context: Context) -> Picture:
        node, box = picture.padded(), picture.display
        if map.display.size != box.size:
            map = resized(map, box.size, "auto", context.edges(None))
        laid = shifted(map.node, box.x0 - map.display.x0, box.y0 - map.display.y0)
        if isinstance(self.amount, Length):
            amount = (context.length(self.amount),) * 2
        else:
            amount = context.point(self.amount)
        center = self.center if isinstance(self.center, tuple) else (self.center, self.center)
        mapping, edges = relative(center, amount), context.edges(self.edge)
        return picture.but(
            mapped("displace", node, framed(laid, node.window), mapping, filter, edges)
        )
