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
    """[A picture of positions](ops.md#maps), in R and G."""
    filter: FilterName = "auto"
    """As for [`resize`](ops.md#resize)."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""

    @abstractmethod
    def follow(self, picture: Picture, map: Picture, filter: str, context: Context) -> Picture: ...

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self.follow(picture, self._map(picture, context), filter_named(self.filter), context)

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self.follow(data, self._map(data, context), "nearest", context)

    def _map(self, picture: Picture, context: Context) -> Picture:
        self._refuse_two_channels(context)
        with located(self.where.child("map")):
            return context.picture(self.map, picture.display.size, raw=True)

    def _refuse_two_channels(self, context: Context) -> None:
        """Unless an op sorts them out, red and green would both be the first of them."""
        layer = self.map.layer
        while layer.target and not any(op.uses_channels for op in layer.ops):
            layer = layer.target
        if any(op.uses_channels for op in layer.ops):
            return
        # Fills are declared above ops. Only an array has a name, and only an image channels.
        name, picked = (getattr(layer.fill, key, None) for key in ("name", "channels"))
        shape = context.inputs.array(name) if name else None
        if shape and shape.channels == 2:
            raise self.error(
                "map", "two channels are read as grey and alpha; give the array a third, of zeros"
            )
        if isinstance(picked, tuple) and len(picked) == 2:
            x, y = picked
            raise self.error(
                "map",
                "two channels are read as grey and alpha; for red and green, set "
                f'channels = ["{x}", "{y}", "{y}"]',
            )
