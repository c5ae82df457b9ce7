"""Rectangles of pixels."""

from typing import NamedTuple

X, Y = 0, 1


class Region(NamedTuple):
    """From (x0, y0) up to, but not including, (x1, y1)."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def of_size(cls, width: int, height: int, x: int = 0, y: int = 0) -> "Region":
        return cls(x, y, x + width, y + height)

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def corner(self) -> tuple[int, int]:
        return self.x0, self.y0

    @property
    def area(self) -> int:
        return self.width * self.height if self else 0

    def __bool__(self) -> bool:
        return self.x1 > self.x0 and self.y1 > self.y0

    def __and__(self, other: "Region") -> "Region":
        x0, y0, x1, y1 = other
        common = Region(max(self.x0, x0), max(self.y0, y0), min(self.x1, x1), min(self.y1, y1))
        return common or EMPTY

    def __or__(self, other: "Region") -> "Region":
        """The box round both."""
        if not (self and other):
            return self or other
        x0, y0, x1, y1 = other
        return Region(min(self.x0, x0), min(self.y0, y0), max(self.x1, x1), max(self.y1, y1))

    def __str__(self) -> str:
        place = "" if self.corner == (0, 0) else f"{self.x0:+}{self.y0:+}"
        return f"{self.width}x{self.height}{place}"

    def covers(self, other: "Region") -> bool:
        x0, y0, x1, y1 = other
        is_inside = self.x0 <= x0 and self.y0 <= y0 and x1 <= self.x1 and y1 <= self.y1
        return is_inside or not other

    def span(self, axis: int) -> tuple[int, int]:
        return self[axis], self[axis + 2]

    def with_span(self, axis: int, low: int, high: int) -> "Region":
        if axis == X:
            return Region(low, self.y0, high, self.y1)
        return Region(self.x0, low, self.x1, high)

    def shifted(self, dx: int, dy: int) -> "Region":
        return Region(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def grown(self, by: int) -> "Region":
        return Region(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)


EMPTY = Region(0, 0, 0, 0)
