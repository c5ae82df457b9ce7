"""Writes a NumPy tensor with a batch axis of 1."""

from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ..header import Header


class NpyWriter:
    """Writes a `.npy` file, with its channels last or first."""

    def __init__(self, path: Path, header: Header) -> None:
        (width, height), layout = header.window.size, header.layout
        self._planar = header.channels_first
        shape = (
            (layout.channels, height, width) if self._planar else (height, width, layout.channels)
        )
        description = npy.dtype_to_descr(np.dtype(layout.element))
        self._file = path.open("wb")
        npy.write_array_header_1_0(
            self._file, {"descr": description, "fortran_order": False, "shape": (1, *shape)}
        )
        self._next = self._file.tell()
        self._plane_bytes = width * height * layout.element_bytes

    def write(self, rows: np.ndarray) -> None:
        planes = np.moveaxis(rows, 2, 0) if self._planar else rows[np.newaxis]
        for i, plane in enumerate(planes):
            self._file.seek(self._next + i * self._plane_bytes)
            self._file.write(np.ascontiguousarray(plane).data)
        self._next += planes[0].nbytes

    def finish(self) -> None:
        self._file.close()

    close = finish
