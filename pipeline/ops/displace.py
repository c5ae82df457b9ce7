from typing import Annotated

from ..base.errors import located
from ..graph.makers import framed, shifted
from ..graph.mapping import mapped, relative
from ..language.values import Length, Point, Range
from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Picture
from ..picture.scaling import FilterName, filter_named, resized
from .base import EdgeKey, Move

Neutral = Annotated[float, Range(-65536, 65536)]


class Displace(Move, frozen=True):
    """Reads each pixel from as far away as a map's red and green say."""

    map: PictureKey
    amount: Length | Point
    center: Neutral | tuple[Neutral, Neutral] = 0.5
    filter: FilterName = "auto"
    edge: EdgeKey | None = None

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self._displaced(picture, context, filter_named(self.filter))

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self._displaced(data, context, "nearest")

    def _displaced(self, picture: Picture, context: Context, filter: str) -> Picture:
        node, box = picture.padded(), picture.display
        with located(self.where.child("map")):
            map = context.picture(self.map, box.size, raw=True)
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
