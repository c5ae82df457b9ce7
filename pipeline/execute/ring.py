"""Holds a stage's latest rows on the device."""

from collections.abc import Iterator
from typing import NamedTuple

from ...backends.device import Buffer
from ..base.region import Region
from ..plan.footprint import pitch_of

# The words that tell a kernel what a buffer holds; see `Picture` in `pictures.wgsl`.
View = tuple[int, ...]


def view_of(region: Region, period: tuple[int, int] = (0, 0), pitch: int | None = None) -> View:
    size = max(1, region.width), max(1, region.height)
    return *region.corner, *period, *size, pitch or pitch_of(region.width)


class Ring(NamedTuple):
    """A buffer that holds row y of a region at (y - first row) modulo `rows`."""

    buffer: Buffer
    region: Region
    rows: int
    pitch: int

    def view(self, end: int) -> View:
        """While `end` is the row after the last one that has been, or is being, written."""
        region, rows = self.region, self.rows
        origin = end - 1 - (end - 1 - region.y0) % rows
        return view_of(Region.of_size(region.width, rows, region.x0, origin), (0, rows), self.pitch)

    def pieces(self, first: int, end: int) -> Iterator[tuple[int, int, int]]:
        return runs_of_rows(self.region.y0, self.rows, first, end)


def runs_of_rows(top: int, rows: int, first: int, end: int) -> Iterator[tuple[int, int, int]]:
    """For each unbroken run in a ring of `rows`: its first row, its place and its height."""
    while first < end:
        slot = (first - top) % rows
        count = min(end - first, rows - slot)
        yield first, slot, count
        first += count
