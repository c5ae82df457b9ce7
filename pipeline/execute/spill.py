"""Holds a stage off the device, in memory or on disk, and gives back any rectangle of it.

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
from ..plan.footprint import pitch_of
from ..plan.template import Stage

# The picture is stored in upright strips this wide, so that a tall, narrow piece is cheap too.
_STRIP = 256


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
    """A region of one stage, off the device."""

    def __init__(
        self, stage: Stage, window: Region, region: Region, folder: Path | None, cleanup: ExitStack
    ) -> None:
        """It is on disk if there is a `folder`."""
        self._window = window
        self._stage, self._region, self._folder = stage, region, folder
        if folder is None:
            self._pixels = empty_rows(stage, *region.size)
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

    def _strips(self, x0: int, x1: int, y: int) -> Iterator[tuple[int, int]]:
        """Seeks to row `y` of each strip that the span touches, and yields the strip's span."""
        region = self._region
        for left in range(x0 - x0 % _STRIP, x1, _STRIP):
            right = min(left + _STRIP, region.width)
            self._file.seek((left * region.height + (right - left) * y) * self._stage.pixel_bytes)
            yield left, right

    def write(self, first_row: int, rows: np.ndarray) -> None:
        y = first_row - self._region.y0
        if self._folder is None:
            self._pixels[y : y + len(rows)] = rows
            return
        with self._disk_errors():
            for left, right in self._strips(0, self._region.width, y):
                data = np.ascontiguousarray(rows[:, :, left:right]).reshape(-1).view(np.uint8)
                while data.size:
                    data = data[self._file.write(data.data) :]

    def read(self, wanted: Region) -> np.ndarray:
        """With padded rows. What lies past the far side of the window comes from its near side."""
        out = empty_rows(self._stage, pitch_of(wanted.width), wanted.height)
        window, held = self._window, self._region
        for dx, dy in itertools.product((0, window.width), (0, window.height)):
            if part := wanted & held.shifted(dx, dy):
                into = part.shifted(-wanted.x0, -wanted.y0)
                view = out[slice(*into.span(Y)), :, slice(*into.span(X))]
                self._fill(view, part.shifted(-dx - held.x0, -dy - held.y0))
        return out

    def _fill(self, out: np.ndarray, part: Region) -> None:
        if self._folder is None:
            out[:] = self._pixels[slice(*part.span(Y)), :, slice(*part.span(X))]
            return
        # A few rows at a time, so that a narrow window does not bring in far more than itself.
        step = max(1, part.height * min(part.width, _STRIP) // _STRIP)
        with self._disk_errors():
            for y in range(0, part.height, step):
                for left, right in self._strips(part.x0, part.x1, part.y0 + y):
                    strip = empty_rows(self._stage, right - left, min(step, part.height - y))
                    self._file.readinto(strip.reshape(-1).view(np.uint8).data)
                    x0, x1 = max(left, part.x0), min(right, part.x1)
                    out[y : y + step, :, x0 - part.x0 : x1 - part.x0] = strip[
                        :, :, x0 - left : x1 - left
                    ]
