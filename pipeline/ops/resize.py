from typing import Annotated

from ..base.limits import checked_size
from ..base.region import Region
from ..graph.adjoints import transposed
from ..graph.makers import flat, half_up
from ..graph.nodes import Node
from ..language.values import BLACK, Above, Color, Fixed, Range, Side, Size
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.scaling import FilterName, Fit, boxed, filter_named, fitted
from .base import Move, Wrap

Factor = Annotated[float, Above(0), Range(0, 65536), Fixed]


class Resize(Move, frozen=True):
    """To one of `size`, `scale`, `width` or `height`. A data window scales with the picture."""

    size: Size | None = None
    """In device pixels."""
    scale: Annotated[Factor | tuple[Factor, Factor], Fixed] | None = None
    """A factor, or one for each axis."""
    width: Side | None = None
    """In device pixels. The shape is kept."""
    height: Side | None = None
    """In device pixels. The shape is kept."""
    fit: Fit = "stretch"
    """`contain` is no larger than `size`, `letterbox` the same with bars, and `cover` cropped.
    These three undo a pixel aspect."""
    background: Color = BLACK
    """The bars."""
    filter: FilterName = "auto"
    """`auto` is Lanczos3 kept within the range of the pixels under its main lobe, so a highlight
    gets no ring. `bilinear` is `triangle`, and `bicubic` is `catmull-rom`."""

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        same_shape = before.width * after.height == before.height * after.width
        return wrap if same_shape or self.fit in ("stretch", "contain") else (False, False)

    def __post_init__(self) -> None:
        if sum(map(bool, (self.size, self.scale, self.width or self.height))) != 1:
            raise self.error("", "give one of size, scale, width or height")

    def _size(self, width: int, height: int) -> tuple[int, int]:
        if self.size or (self.width and self.height):
            return self.size or (self.width or 0, self.height or 0)
        scale = self.scale or (self.width / width if self.width else (self.height or 0) / height)
        x, y = scale if isinstance(scale, tuple) else (scale, scale)
        return checked_size(max(1, half_up(width * x)), max(1, half_up(height * y)))

    def move_data(self, data: Picture, context: Context) -> Picture:
        size = self._size(*data.display.size)
        data = fitted(data, size, self.fit, "nearest", context.edges(None))
        return boxed(data, size) if self.fit == "letterbox" else data

    def apply(self, picture: Picture, context: Context) -> Picture:
        size, filter = self._size(*picture.display.size), filter_named(self.filter)
        picture = fitted(picture, size, self.fit, filter, context.edges(None))
        if self.fit != "letterbox":
            return picture
        if picture.is_aov:
            return boxed(picture, size)
        color = context.color(self.background, picture.space)
        return boxed(picture, size, flat(Region.of_size(*size), color, self.background.opaque))

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        if self.fit == "letterbox" and any(context.color(self.background, after.space)[:3]):
            raise self.error("background", "bars that are not black are not linear in the picture")
        return transposed(weights, after.node, before.node)[0]
