from ..base.region import Region
from ..graph.makers import flat
from ..language.values import BLACK, CLEAR, Color
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Fill, picture_of


class Solid(Fill, frozen=True):
    """One colour."""

    color: Color = BLACK
    """It covers the layer."""

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        color = context.color(self.color, context.working)
        box = Region.of_size(*size or context.size)
        return picture_of(flat(box, color, self.color.opaque), context)


class Nothing(Solid, frozen=True):
    """Transparent: a place for ops such as `text`."""

    color: Color = CLEAR
