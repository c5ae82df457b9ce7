"""Reads the usual 10-bit DPX."""

from pathlib import Path

import numpy as np

from ...base.errors import RenderError
from ..codecs.dpx_words import Words, unpacked


class DpxInput:
    """Gives rows as OpenImageIO's `ImageInput` does."""

    def __init__(self, path: Path, words: Words, width: int) -> None:
        self._path, self._words, self._width = path, words, width

    def read_scanlines(
        self, part: int, level: int, first: int, end: int, z: int, low: int, high: int, type: str
    ) -> np.ndarray:
        assert type == "uint16"
        words = np.empty((end - first) * self._width, self._words.type)
        try:
            with self._path.open("rb") as file:
                file.seek(self._words.offset + first * self._width * words.itemsize)
                size = file.readinto(words.view(np.uint8).data)
        except OSError as error:
            raise RenderError(f"cannot read {self._path}: {error.strerror}") from None
        if size < words.nbytes:
            raise RenderError(f"cannot read {self._path}: the file is cut short")
        return unpacked(words).reshape(-1, self._width, 3)[..., low:high]

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        pass
