from typing import Annotated

import numpy as np

from ..base.region import Region, X, Y
from ..graph.matrices import centre_of, pinned, placement
from ..language.values import Point, Range
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.scaling import FilterName, filter_named
from ..picture.warping import transformed
from .base import Move, Wrap

Factor = Annotated[float, Range(-65536, 65536)]
Row = tuple[float, float, float]
_PLACING = ("translate", "scale", "rotate", "pivot")


class Transform(Move, frozen=True):
    """Scales, turns and then moves the picture; or applies a matrix to it; or pins its corners."""

    translate: Point | None = None
    """Right and down."""
    scale: Factor | tuple[Factor, Factor] | None = None
    """A negative factor mirrors."""
    rotate: float | None = None
    """Degrees, clockwise."""
    pivot: Point | None = None
    """Of `scale` and `rotate`, from the top left. Default: the centre."""
    matrix: tuple[Row, Row, Row] | None = None
    """By rows. It takes the column (x, y, 1) of a source pixel to the result, in device pixels,
    with y down and pixel centres at halves. oiiotool's `--warp` takes its transpose."""
    corners: tuple[Point, Point, Point, Point] | None = None
    """Where the display window's top left, top right, bottom left and bottom right go."""
    filter: FilterName = "auto"
    """As for [`resize`](ops.md#resize)."""
    makes_room = True

    def __post_init__(self) -> None:
        is_placed = any(getattr(self, key) is not None for key in _PLACING)
        if is_placed + bool(self.matrix) + bool(self.corners) > 1:
            raise self.error("", "give translate, scale, rotate and pivot; or matrix; or corners")

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        return False, False

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self._moved(picture, context, filter_named(self.filter))

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self._moved(data, context, "nearest")

    def _moved(self, picture: Picture, context: Context, filter: str) -> Picture:
        animated = not self.animated.isdisjoint((*_PLACING, "matrix", "corners"))
        perspective = not self.animated.isdisjoint(("matrix", "corners"))
        return transformed(picture, self._matrix(picture, context), filter, animated, perspective)

    def _matrix(self, picture: Picture, context: Context) -> np.ndarray:
        box = picture.display

        def placed(point: Point) -> tuple[float, float]:
            offset = context.point(point)
            return box.x0 + offset[X], box.y0 + offset[Y]

        if self.matrix:
            return np.array(self.matrix)
        if self.corners:
            return pinned(box, [placed(corner) for corner in self.corners])
        scale = 1.0 if self.scale is None else self.scale
        return placement(
            scale if isinstance(scale, tuple) else (scale, scale),
            self.rotate or 0.0,
            placed(self.pivot) if self.pivot else centre_of(box),
            context.point(self.translate) if self.translate else (0, 0),
            picture.pixel_aspect,
        )
