from ..base.errors import located
from ..base.region import Region
from ..graph.mapping import absolute, mapped
from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Picture
from ..picture.scaling import FilterName, filter_named
from .base import EdgeKey, Move, Wrap


class StMap(Move, frozen=True):
    """Reads the picture where a map's red and green say. The result has the map's windows."""

    map: PictureKey
    filter: FilterName = "auto"
    edge: EdgeKey | None = None

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        return False, False

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self._mapped(picture, context, filter_named(self.filter))

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self._mapped(data, context, "nearest")

    def _mapped(self, picture: Picture, context: Context, filter: str) -> Picture:
        with located(self.where.child("map")):
            map = context.picture(self.map, picture.display.size, raw=True)
        mapping, edges = absolute(picture.display), context.edges(self.edge)
        node = mapped("stmap", picture.padded(), map.node, mapping, filter, edges)
        return picture.but(node, display=map.display)
