"""What `erode`, `dilate` and `median` share."""

from typing import Literal

from ..language.values import Length, Point
from .base import EdgeKey, Op


class Ranking(Op, frozen=True):
    """An op that gives each channel one of the values that it has within `radius`."""

    radius: Length | Point = Length(1.0)
    """A pixel counts if its centre lies within the shape."""
    shape: Literal["square", "disc"] = "square"
    """Of the neighbourhood."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""
    changes_aovs = True
