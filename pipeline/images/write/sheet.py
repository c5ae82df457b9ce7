"""Lays frames side by side in one picture, as a sprite or contact sheet."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...base.region import Region
from ..header import Header, Writer


def sheet_header(header: Header) -> Header:
    """That of the whole sheet, given a frame's."""
    assert header.film
    (width, height), (columns, rows) = header.window.size, header.film.grid or (1, 1)
    window = Region.of_size(columns * width, rows * height)
    return replace(header, window=window, display=window, film=None)


class SheetWriter:
    """A `FilmWriter` that fills rows of cells from the top left, and holds one row."""

    def __init__(self, header: Header, open: Callable[[Header], Writer]) -> None:
        assert header.film
        self._columns, self._rows = header.film.grid or (1, 1)
        (width, height), (element, channels) = header.window.size, header.layout
        self._cells = np.zeros((height, self._columns, width, channels), element)
        self._count = 0
        self._writer = open(sheet_header(header))

    def write(self, planes: Sequence[np.ndarray]) -> None:
        self._add(planes[0])

    def _add(self, pixels: np.ndarray | int) -> None:
        self._cells[:, self._count % self._columns] = pixels
        self._count += 1
        if self._count % self._columns == 0:
            self._writer.write(self._cells.reshape(len(self._cells), -1, self._cells.shape[3]))

    def finish(self) -> None:
        while self._count < self._columns * self._rows:
            self._add(0)
        self._writer.finish()

    def close(self) -> None:
        self._writer.close()
