"""Writes pixels and nothing else, as ffmpeg's rawvideo reads them."""

from pathlib import Path

import numpy as np


class RawWriter:
    """Writes a file of bare little-endian samples."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")

    def write(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).data)

    def finish(self) -> None:
        self._file.close()

    close = finish
