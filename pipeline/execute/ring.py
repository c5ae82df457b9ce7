"""Holds a stage's latest rows on the device."""

from collections.abc import Iterator

from ...backends.device import Buffer
from ..base.region import Region
from ..plan.footprint import pitch_of


def view_of(region: Region, period: tuple[int, int] = (0, 0)) -> tuple[int, ...]:
    """The words that tell a kernel what a buffer holds; see `Picture` in `pictures.wgsl`."""
    return (
        *region.corner,
        *period,
        max(1, region.width),
        max(1, region.height),
        pitch_of(region.width),
    )


class Ring:
    """Row y is at (y - first row) modulo `rows`."""

    def __init__(self, buffer: Buffer, region: Region, rows: int) -> None:
        self.buffer, self.region, self.rows = buffer, region, max(1, rows)
        # The row after the last one that has been, or is being, written.
        self.end = region.y0 + 1

    def view(self) -> tuple[int, ...]:
        region, rows = self.region, self.rows
        origin = self.end - 1 - (self.end - 1 - region.y0) % rows
        return view_of(Region.of_size(region.width, rows, region.x0, origin), (0, rows))

    def pieces(self, first: int, end: int) -> Iterator[tuple[int, int, int]]:
        """For each unbroken run of those rows: its first, its place and its height."""
        while first < end:
            slot = (first - self.region.y0) % self.rows
            yield first, slot, (count := min(end - first, self.rows - slot))
            first += count
