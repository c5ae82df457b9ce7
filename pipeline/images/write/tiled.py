"""Writes a tiled EXR or TIFF, and its mip-map, a row of tiles at a time.

Both formats take one level after another. So while a level is written, the next one waits in a
temporary file, as floats, and no rounding adds up.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...base.temporary import Temporary
from ..header import Header
from ..settings import oiio
from .general import GeneralWriter
from .mipmap import Halver, Samples, Size, level_sizes


def tiled_overhead(header: Header) -> int:
    """A row of tiles is held here and in the library, and as floats while it is halved."""
    assert header.tile
    pixels = (header.window.width + header.tile[0]) * header.tile[1]
    floats = len(header.channels) + (3 if header.straight else 0)
    return pixels * 4 * floats * (6 if header.mipmap else 3)


class _NextLevel:
    """A smaller level, which is made as the rows of the larger one pass."""

    def __init__(self, beside: Path, larger: Size) -> None:
        self._halver, self._temporary = Halver(larger), Temporary(beside)
        self._row_shape: tuple[int, ...] = ()

    def add(self, larger_rows: np.ndarray) -> None:
        rows = self._halver.halve(larger_rows)
        self._row_shape = rows.shape[1:]
        with self._temporary.path.open("ab") as file:
            file.write(rows.tobytes())

    def bands(self, height: int) -> Iterator[np.ndarray]:
        with self._temporary.path.open("rb") as file:
            while data := file.read(4 * height * int(np.prod(self._row_shape))):
                yield np.frombuffer(data, np.float32).reshape(-1, *self._row_shape)

    def remove(self) -> None:
        self._temporary.remove()


class TiledWriter(GeneralWriter):
    """Writes a file whose header has a `tile`."""

    def __init__(self, path: Path, header: Header) -> None:
        assert header.tile
        super().__init__(path, header)
        self._tile, self._level = header.tile, 0
        self._sizes = level_sizes(header.window.size)[: None if header.mipmap else 1]
        names, element = [name for name, _ in header.channels], header.layout.element
        self._samples = Samples(names, "float32" if header.is_mixed else element, header.straight)
        # The row of tiles that is being gathered, and how many rows it has so far.
        self._band: np.ndarray | None = None
        self._held = 0
        # Of the level that is being written, if that is not the first, and of the next.
        self._spools: dict[int, _NextLevel] = {}

    def write(self, rows: np.ndarray) -> None:
        while len(rows):
            room = self._tile[1] - self._held
            some, rows = self._as_one_type(rows[:room]), rows[room:]
            if self._band is None:
                height = min(self._tile[1], self._spec.height)
                self._band = np.empty((height, *some.shape[1:]), some.dtype)
            self._band[self._held : self._held + len(some)] = some
            self._held += len(some)
            is_last = self._next + self._held == self._spec.y + self._spec.height
            if self._held == self._tile[1] or is_last:
                band, self._held = self._band[: self._held], 0
                self._write_band(band)
                if self._header.mipmap:
                    self._pass_down(self._samples.to_average(band))

    def _write_band(self, band: np.ndarray) -> None:
        spec, first, self._next = self._spec, self._next, self._next + len(band)
        if self._header.extension == "exr":
            area = spec.x, spec.x + spec.width, first, self._next, 0, 1
            self._check(self._file.write_tiles(*area, band))
            return
        # Given several tiles of a TIFF, the library's bytes would depend on its threads.
        for x in range(0, spec.width, spec.tile_width):
            pixels = band[:, x : x + spec.tile_width]
            tile = np.zeros((spec.tile_height, spec.tile_width, spec.nchannels), band.dtype)
            tile[: len(pixels), : pixels.shape[1]] = pixels
            self._check(self._file.write_tile(x, first, 0, tile))

    def _pass_down(self, values: np.ndarray) -> None:
        if (below := self._level + 1) < len(self._sizes):
            if below not in self._spools:
                self._spools[below] = _NextLevel(self._path, self._sizes[self._level])
            self._spools[below].add(values)

    def finish(self) -> None:
        self._band = None
        for level in range(1, len(self._sizes)):
            self._start_level(level)
            for values in self._spools[level].bands(self._tile[1]):
                self._write_band(self._samples.to_store(values))
                self._pass_down(values)
            self._spools.pop(level).remove()
        super().finish()

    def _start_level(self, level: int) -> None:
        spec = oiio.ImageSpec(self._spec)
        spec.width, spec.height = spec.full_width, spec.full_height = self._sizes[level]
        # The stamp and the profile are the whole file's.
        for name in ("Software", "ICCProfile") if self._header.extension != "exr" else ():
            spec.erase_attribute(name)
        self._spec, self._level, self._next = spec, level, spec.y
        self._check(self._file.open(str(self._path), spec, self._appending()))

    def _appending(self) -> str:
        return "AppendMIPLevel" if self._file.supports("mipmap") else "AppendSubimage"

    def _read_end(self, file: Any) -> Any:
        spec = self._spec
        if not file.seek_subimage(0, self._level):
            return None
        x = spec.x + (spec.width - 1) // spec.tile_width * spec.tile_width
        y = spec.y + (spec.height - 1) // spec.tile_height * spec.tile_height
        area = x, spec.x + spec.width, y, spec.y + spec.height, 0, 1
        return file.read_tiles(0, self._level, *area, 0, spec.nchannels, "float")

    def close(self) -> None:
        for spool in self._spools.values():
            spool.remove()
        super().close()
