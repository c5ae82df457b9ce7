"""An SVG at its own size, behind the methods of OpenImageIO's reader that we call."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import JobError, RenderError
from ...base.limits import MAX_SIDE, MAX_SVG_BYTES, check_drawn
from ...base.region import Region
from ...base.text import read_bytes
from ..settings import oiio
from ..svg.document import SvgDocument
from ..svg.tree import parsed, size_of


class SvgInput:
    """For its header, and for the commands that read files. A layer draws it as artwork."""

    def __init__(self, path: Path) -> None:
        self._path, data = path, read_bytes(path, MAX_SVG_BYTES)
        try:
            size = size_of(parsed(data))
        except JobError as error:
            raise RenderError(f"cannot read {path}: {error}") from None
        self._exact = size or SvgDocument(path).size
        self._size = [min(max(math.floor(side + 0.5), 1), MAX_SIDE + 1) for side in self._exact]

    @cached_property
    def _pixels(self) -> np.ndarray:
        check_drawn(str(self._path), *self._size)
        stretch = np.diag([*np.divide(self._size, self._exact), 1])
        return SvgDocument(self._path).drawn(stretch, Region.of_size(*self._size))

    def format_name(self) -> str:
        return "svg"

    def seek_subimage(self, part: int, level: int) -> bool:
        return part == level == 0

    def spec(self, part: int = 0, level: int = 0) -> Any:
        return oiio.ImageSpec(*self._size, 4, "uint8")

    def read_scanlines(
        self, part: int, level: int, first: int, end: int, z: int, low: int, high: int, type: str
    ) -> np.ndarray:
        rows = self._pixels[first:end, :, low:high]
        return rows / np.float32(255) if type == "float" else np.ascontiguousarray(rows)

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        """It keeps no file open."""
