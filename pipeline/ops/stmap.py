from ..base.region import Region
from ..graph.mapping import absolute, mapped
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Wrap
from .map_op import MapOp


class StMap(MapOp, frozen=True):
    """Reads the picture where a map says: R and G run 0 to 1 across its display window, from the
    bottom left. The result has the map's windows."""

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        return False, False

    def follow(self, picture: Picture, map: Picture, filter: str, context: Context) -> Picture:
        mapping, edges = absolute(picture.display), context.edges(self.edge)
        node = mapped("stmap", picture.padded(), map.node, mapping, filter, edges)
        return picture.but(node, display=map.display)
