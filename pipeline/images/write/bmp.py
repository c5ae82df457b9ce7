"""Writes a BMP with alpha. OpenImageIO's header calls that byte spare, and readers drop it."""

import struct
from pathlib import Path

import numpy as np

from ..header import Header

_FILE_HEADER, _INFO_HEADER = struct.Struct("<2sI4xI"), struct.Struct("<I2i2H2I2i8x4I4s48x")
_BIT_FIELDS = 3
_MASKS = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)


class BmpWriter:
    """Writes a 32-bit BMP of version 4, whose rows run from the bottom up."""

    def __init__(self, path: Path, header: Header) -> None:
        width, height = header.window.size
        start, size = _FILE_HEADER.size + _INFO_HEADER.size, 4 * width * height
        if start + size >= 1 << 32:
            raise OSError("a BMP holds at most 4 GB")
        density = [min(round(d), 2**31 - 1) for d in header.pixels_per_metre or (0, 0)]
        shape = (_INFO_HEADER.size, width, height, 1, 32, _BIT_FIELDS, size, *density)
        self._file = path.open("wb")
        self._file.write(_FILE_HEADER.pack(b"BM", start + size, start))
        self._file.write(_INFO_HEADER.pack(*shape, *_MASKS, b"sRGB"[::-1]))
        self._at = start + size

    def write(self, rows: np.ndarray) -> None:
        self._at -= rows.nbytes
        self._file.seek(self._at)
        self._file.write(rows[::-1, :, [2, 1, 0, 3]].tobytes())

    def finish(self) -> None:
        self._file.close()

    close = finish
