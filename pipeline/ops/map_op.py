"""What the ops that follow a map have in common."""

from abc import abstractmethod

from ..base.errors import located
from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Picture
from ..picture.scaling import FilterName, filter_named
from .base import EdgeKey, Move


class MapOp(Move, frozen=True, kw_only=True):
    """An op that reads each pixel from where a map's red and green say."""

    map: PictureKey
    filter: FilterName = "auto"
    edge: EdgeKey | None = None

    @abstractmethod
    def follow(self, picture: Picture, map: Picture, filter: str, context: Context) -> Picture: ...

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self.follow(picture, self._map(picture, context), filter_named(self.filter), context)

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self.follow(data, self._map(data, context), "nearest", context)

    def _map(self, picture: Picture, context: Context) -> Picture:
        picked = getattr(self.map.layer.fill, "channels", None)
        if isinstance(picked, tuple) and len(picked) == 2:
            x, y = picked
            raise self.error(
                "map",
                "two channels are read as grey and alpha; for red and green, set "
                f'channels = ["{x}", "{y}", "{y}"]',
            )
        with located(self.where.child("map")):
            return context.picture(self.map, picture.display.size, raw=True)
