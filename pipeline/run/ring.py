"""Holds a stage's latest rows on the device."""

import numpy as np

from ...backends.device import Buffer, Queue
from ..plan.footprint import pitch_of
from ..region import Region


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
        self.buffer, self._region, self._rows = buffer, region, max(1, rows)
        # The row after the last one that has been, or is being, written.
        self.end = region.y0 + 1

    def view(self) -> tuple[int, ...]:
        region, rows = self._region, self._rows
        origin = self.end - 1 - (self.end - 1 - region.y0) % rows
        return view_of(Region.of_size(region.width, rows, region.x0, origin), (0, rows))

    def upload(self, queue: Queue, first_row: int, rows: np.ndarray) -> None:
        """`rows` is (rows, planes, width, channels)."""
        if padding := pitch_of(rows.shape[2]) - rows.shape[2]:
            rows = np.pad(rows, ((0, 0), (0, 0), (0, padding), (0, 0)))
        self.end = first_row + len(rows)
        slot = (first_row - self._region.y0) % self._rows
        for at, part in ((slot, rows[: self._rows - slot]), (0, rows[self._rows - slot :])):
            if len(part):
                queue.upload(self.buffer, at * part[0].nbytes, np.ascontiguousarray(part))
