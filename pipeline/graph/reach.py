"""Which part of its input a node needs for a part of itself."""

import math
from typing import NamedTuple, Protocol

from ...shaders.compiler.records import record
from ..base.region import EMPTY, Region, X, Y

# It covers any window, and its sides fit a kernel's integers.
EVERYWHERE = Region(-(1 << 30), -(1 << 30), 1 << 30, 1 << 30)


class Reach(Protocol):
    """A rule, as plain data, so that two frames' rules can be compared."""

    def needs(self, wanted: Region) -> Region:
        """`wanted` is not empty, and may pass the node's window."""


class Picks(NamedTuple):
    """Some rows of a stage, and the same planes of each."""

    rows: range
    planes: slice = slice(None)


class Sparse:
    """A reach of which one row reads only a few rows, far apart.

    Of a spill, such a row is given just those. See `is_picked` in `pictures.wgsl`.
    """

    def picks(self, wanted: Region) -> Picks:
        """`wanted` is one row high."""
        raise NotImplementedError


@record
class Margins:
    """So many more pixels on each side."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    @classmethod
    def all_round(cls, margin: int) -> "Margins":
        return cls(margin, margin, margin, margin)

    def needs(self, wanted: Region) -> Region:
        x0, y0, x1, y1 = wanted
        return Region(x0 - self.left, y0 - self.top, x1 + self.right, y1 + self.bottom)


NO_MARGINS = Margins()


@record
class Strided:
    """A block of pixels for each pixel, counted from the origin, and `left` more beside it."""

    width: int
    height: int
    left: int = 0

    def needs(self, wanted: Region) -> Region:
        (x0, y0, x1, y1), width, height = wanted, self.width, self.height
        return Region(x0 * width - self.left, y0 * height, x1 * width, y1 * height)


@record
class SomeRows:
    """Of each `period` rows from the origin, the first `count`."""

    count: int
    period: int

    def needs(self, wanted: Region) -> Region:
        rows = (divmod(row, self.count) for row in (wanted.y0, wanted.y1 - 1))
        first, last = (runs * self.period + rest for runs, rest in rows)
        return wanted.with_span(Y, first, last + 1)


@record
class Within:
    """Only what lies in a region."""

    region: Region

    def needs(self, wanted: Region) -> Region:
        return wanted & self.region


@record
class Permuted:
    """The pixels at `signs * p + offset`, where p has x and y swapped if `swap`."""

    offset: tuple[int, int]
    signs: tuple[int, int]
    swap: bool

    def needs(self, wanted: Region) -> Region:
        x0, x1 = self._span(X, *wanted.span(Y if self.swap else X))
        y0, y1 = self._span(Y, *wanted.span(X if self.swap else Y))
        return Region(x0, y0, x1, y1)

    def _span(self, axis: int, low: int, high: int) -> tuple[int, int]:
        offset = self.offset[axis]
        if self.signs[axis] > 0:
            return offset + low, offset + high
        return offset - high + 1, offset - low + 1


@record
class Whole:
    """Every pixel, for a function that may read anywhere."""

    def needs(self, wanted: Region) -> Region:
        return EVERYWHERE


# Homogeneous coordinates: x and y are yet to be divided by the third.
_Corner = tuple[float, float, float]


@record
class Projected:
    """The pixels round where a matrix takes each pixel, as far as they lie in the input's window.

    Whole coordinates lie between pixels. A point whose third coordinate is negative needs nothing.
    """

    rows: tuple[tuple[float, ...], ...]  # 3x3
    margin: int
    window: Region

    def needs(self, wanted: Region) -> Region:
        if not self.window:
            return EMPTY
        x0, y0, x1, y1 = wanted
        outline = [self._moved(x, y) for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
        left, top, right, bottom = self.window.grown(self.margin)
        for side in ((1, 0, -left), (0, 1, -top), (-1, 0, right), (0, -1, bottom)):
            outline = _clipped(outline, side)
        xs = [x / w for x, _, w in outline if w > 0]
        ys = [y / w for _, y, w in outline if w > 0]
        if not xs:
            return EMPTY
        low, high = map(math.floor, (min(xs), min(ys))), map(math.ceil, (max(xs), max(ys)))
        return Region(*low, *high).grown(self.margin)

    def _moved(self, x: int, y: int) -> _Corner:
        across, down, depth = (a * x + b * y + c for a, b, c in self.rows)
        return across, down, depth


def _clipped(outline: list[_Corner], side: _Corner) -> list[_Corner]:
    """The part of a convex outline whose dot product with `side` is not negative."""
    heights = [side[0] * x + side[1] * y + side[2] * w for x, y, w in outline]
    kept = []
    for i, (corner, height) in enumerate(zip(outline, heights, strict=True)):
        if (height < 0) != (heights[i - 1] < 0):
            share = height / (height - heights[i - 1])
            x, y, w = (a + share * (b - a) for a, b in zip(corner, outline[i - 1], strict=True))
            kept.append((x, y, w))
        if height >= 0:
            kept.append(corner)
    return kept
