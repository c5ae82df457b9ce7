"""Writes the pixels of a 10-bit DPX. OpenImageIO writes the header, for a picture of one row."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...base.region import Region
from ..codecs.dpx_words import HEIGHTS_AT, SIZE_AT, find_words, packed
from ..header import Header
from .general import GeneralWriter


class DpxWriter:
    """Writes RGB, row by row, where the library would hold the whole picture."""

    def __init__(self, path: Path, header: Header) -> None:
        width, height = header.window.size
        one_row = GeneralWriter(path, replace(header, window=Region.of_size(width, 1)))
        try:
            one_row.write(np.zeros((1, width, 3), np.uint16))
            one_row.finish()
        finally:
            one_row.close()
        words = find_words(path, (width, 1))
        assert words
        self._type, self._file = words.type, path.open("r+b")
        size = words.offset + 4 * header.window.area
        for place, number in ({SIZE_AT: size % 2**32} | dict.fromkeys(HEIGHTS_AT, height)).items():
            self._file.seek(place)
            self._file.write(np.array(number, words.type).tobytes())
        self._file.seek(words.offset)

    def write(self, rows: np.ndarray) -> None:
        self._file.write(packed(rows.reshape(-1, 3), self._type).data)

    def finish(self) -> None:
        self._file.close()

    close = finish
