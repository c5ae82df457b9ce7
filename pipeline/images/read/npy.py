"""A NumPy array, behind the methods of OpenImageIO's reader that we call."""

import math
import threading
import tokenize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ...base.errors import RenderError
from ...base.limits import MAX_SIDE
from ..settings import oiio

NPY_MARK = b"\x93NUMPY"
_TYPES = {"uint8": "uint8", "uint16": "uint16", "float16": "half", "float32": "float"}
_TYPES |= {"bool": "uint8", "float64": "float"}
_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}
_SHAPES = "(height, width) or (height, width, 1 to 4 channels), with or without a batch axis of 1"
# NumPy parses a header with `ast`, which in early releases of Python 3.11 and 3.12 now and then
# raises SystemError if two threads use it at once.
parsing_header = threading.Lock()


class NpyInput:
    """It reads only the rows that are asked for, and never a pickle."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            shape, self._type = self._read_header()
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        self._is_planar = len(shape) == 3 and shape[2] not in _NAMES
        self._shape = (*shape[1:], shape[0]) if self._is_planar else (*shape, 1)[:3]

    def _read_header(self) -> tuple[tuple[int, ...], np.dtype]:
        with parsing_header, self._path.open("rb") as file:
            is_first = npy.read_magic(file) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            stored, self._is_transposed, type = read(file)
            self._start = file.tell()
        if type.name not in _TYPES:
            raise ValueError(f"it holds {type.name}; expected {', '.join(_TYPES)}")
        shape = stored[1:] if len(stored) == 4 and stored[0] == 1 else stored
        has_channels = len(shape) == 3 and (shape[2] in _NAMES or shape[0] in _NAMES)
        if not (has_channels or len(shape) == 2) or not all(0 < n <= MAX_SIDE for n in shape):
            raise ValueError(f"its shape is {stored}; expected {_SHAPES}")
        if self._path.stat().st_size < self._start + math.prod(shape) * type.itemsize:
            raise ValueError("the file is cut short")
        return shape, type

    def format_name(self) -> str:
        return "npy"

    def seek_subimage(self, part: int, level: int) -> bool:
        return part == level == 0

    def spec(self, part: int = 0, level: int = 0) -> Any:
        height, width, channels = self._shape
        spec = oiio.ImageSpec(width, height, channels, _TYPES[self._type.name])
        spec.channelnames = list(_NAMES[channels])
        return spec

    def read_scanlines(
        self, part: int, level: int, first: int, end: int, z: int, low: int, high: int, type: str
    ) -> np.ndarray:
        try:
            rows = self._rows(first, end)[..., low:high]
        except OSError as error:
            raise RenderError(f"cannot read {self._path}: {error.strerror}") from None
        if rows.dtype == bool:
            rows = rows * np.uint8(255)
        if type == "float" and rows.dtype.kind == "u":
            return rows / np.float32(np.iinfo(rows.dtype).max)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(rows, {"half": "f2", "float": "f4"}.get(type, type))

    def _rows(self, first: int, end: int) -> np.ndarray:
        """Not through a mapping, with which a file that shrinks would end the process."""
        height, width, channels = self._shape
        # The file is so many runs of all the rows, and a row has so many samples in each.
        if self._is_transposed:
            runs, samples = (width, channels) if self._is_planar else (channels * width, 1)
        else:
            runs, samples = (channels, width) if self._is_planar else (1, width * channels)
        rows = np.empty((runs, end - first, samples), self._type)
        with self._path.open("rb") as file:
            for index, run in enumerate(rows):
                file.seek(self._start + (index * height + first) * samples * self._type.itemsize)
                if file.readinto(run.view(np.uint8).data) != run.nbytes:
                    raise RenderError(f"{self._path} changed while it was being read")
        if not self._is_transposed:
            return rows.transpose(1, 2, 0) if self._is_planar else rows.reshape(-1, width, channels)
        return rows.transpose(1, 0, 2) if self._is_planar else rows.reshape(channels, width, -1).T

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        """It keeps no file open."""
