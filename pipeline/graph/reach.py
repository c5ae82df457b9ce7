"""Which part of its input a node needs for a part of itself."""

import math
from dataclasses import dataclass
from typing import Protocol

from ..base.region import Region, X, Y


class Reach(Protocol):
    """A rule, as plain data, so that two frames' rules can be compared."""

    def needs(self, wanted: Region) -> Region:
        """`wanted` is not empty, and may pass the node's window."""


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Within:
    """Only what lies in a region."""

    region: Region

    def needs(self, wanted: Region) -> Region:
        return wanted & self.region


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Warped:
    """The pixels round `matrix * (p - centre) + centre`."""

    matrix: tuple[float, float, float, float]  # row by row
    centre: tuple[float, float]
    margin: int

    def needs(self, wanted: Region) -> Region:
        (a, b, c, d), (centre_x, centre_y) = self.matrix, self.centre
        corners = [(x - centre_x, y - centre_y) for x in wanted.span(X) for y in wanted.span(Y)]
        xs = [a * x + b * y + centre_x for x, y in corners]
        ys = [c * x + d * y + centre_y for x, y in corners]
        low, high = (math.floor(min(xs)), math.floor(min(ys))), map(math.ceil, (max(xs), max(ys)))
        return Region(*low, *high).grown(self.margin)
