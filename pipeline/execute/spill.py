"""Holds a stage off the device, in memory or on disk, and gives back any excerpt of it.

Arrays here are (rows, planes, width, channels).
"""

import io
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ..base.errors import RenderError
from ..base.region import Region, X, Y
from ..plan.footprint import SPILL_COLUMN
from ..plan.template import Stage
from .ring import runs_of_rows


def empty_rows(stage: Stage, width: int, height: int) -> np.ndarray:
    return np.empty((height, stage.planes, width, stage.layout.channels), stage.layout.element)


def _scratch_file(folder: Path) -> io.FileIO:
    """It has no name, so even a killed run leaves nothing behind.

    It is not mapped, since mapped pages would count as this process's memory.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=folder, buffering=0)
    except OSError:
        return tempfile.TemporaryFile(buffering=0)


class Spill:
    """The latest rows of a region of one stage, off the device. They lie as in a `Ring`."""

    def __init__(
        self,
        stage: Stage,
        window: Region,
        region: Region,
        rows: int,
        folder: Path | None,
        cleanup: ExitStack,
    ) -> None:
        """It is on disk if there is a `folder`."""
        self._window, self._rows = window, max(1, rows)
        self._stage, self._region, self._folder = stage, region, folder
        if folder is None:
            self._pixels = empty_rows(stage, region.width, self._rows)
            return
        with self._disk_errors():
            self._file = cleanup.enter_context(_scratch_file(folder))

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RenderError(
                f"cannot spill to {self._folder}: {error.strerror}; raise --memory, or choose "
                "another disk with --cache-dir"
            ) from None

    def _columns(self, x0: int, x1: int, slot: int, plane: int) -> Iterator[tuple[int, int]]:
        """Seeks to a plane of a row in each column that the span touches, and yields its span."""
        planes = self._stage.planes
        for left in range(x0 - x0 % SPILL_COLUMN, x1, SPILL_COLUMN):
            right = min(left + SPILL_COLUMN, self._region.width)
            before = left * self._rows * planes + (right - left) * (slot * planes + plane)
            self._file.seek(before * self._stage.layout.pixel_bytes)
            yield left, right

    def write(self, top: int, rows: np.ndarray) -> None:
        for first, slot, count in runs_of_rows(self._region.y0, self._rows, top, top + len(rows)):
            run = rows[first - top :][:count]
            if self._folder is None:
                self._pixels[slot : slot + count] = run
                continue
            with self._disk_errors():
                for left, right in self._columns(0, self._region.width, slot, 0):
                    data = np.ascontiguousarray(run[:, :, left:right]).reshape(-1).view(np.uint8)
                    while data.size:
                        data = data[self._file.write(data.data) :]

    def read(self, wanted: Region, planes: range, out: np.ndarray) -> None:
        """What lies past the far side of the window comes from its near side.

        Only a single row can be had without all its planes.
        """
        window, held = self._window, self._region
        shifts = (
            (0, window.size[axis]) if wanted.span(axis)[1] > window.span(axis)[1] else (0,)
            for axis in (X, Y)
        )
        for dx, dy in itertools.product(*shifts):
            if part := wanted & held.shifted(dx, dy):
                columns = out[:, :, part.x0 - wanted.x0 : part.x1 - wanted.x0]
                for first, slot, count in runs_of_rows(held.y0 + dy, self._rows, *part.span(Y)):
                    run = columns[first - wanted.y0 :][:count]
                    self._fill(run, part.x0 - dx - held.x0, slot, planes.start)

    def _fill(self, out: np.ndarray, x0: int, slot: int, plane: int) -> None:
        height, planes, width, channels = out.shape
        if self._folder is None:
            out[:] = self._pixels[slot : slot + height, plane : plane + planes, x0 : x0 + width]
            return
        # A few rows at a time, so that a narrow excerpt does not bring in far more than itself.
        step = max(1, height * min(width, SPILL_COLUMN) // SPILL_COLUMN)
        with self._disk_errors():
            for y in range(0, height, step):
                rows = out[y : y + step]
                for left, right in self._columns(x0, x0 + width, slot + y, plane):
                    column = np.empty((len(rows), planes, right - left, channels), out.dtype)
                    self._file.readinto(column.reshape(-1).view(np.uint8).data)
                    low, high = max(left, x0), min(right, x0 + width)
                    rows[:, :, low - x0 : high - x0] = column[:, :, low - left : high - left]
