"""Reads a plain EXR's channels as planes, which is how the file and the kernels both hold them."""

from functools import partial

import numpy as np

from .chunk_file import ChunkFile, Planes
from .decoding import ELEMENTS, RowDecoder
from .source import FileSource


class PlaneReader:
    """One source's planes of an open file. `decoder` only counts what is not finite."""

    def __init__(self, source: FileSource, file: ChunkFile, decoder: RowDecoder) -> None:
        self._source, self._decoder, self.file, self.chunks = source, decoder, file, file.chunks
        names = [source.file.image.names[index] for index in source.channels.indices]
        self.element = np.dtype(ELEMENTS[source.channels.type])
        self.starts = np.array([self.chunks.starts[name] for name in names], np.int64)
        self.plane_bytes = self.chunks.window.width * self.element.itemsize
        # The exponent's bits, in two halves or a float.
        self.exponent = 0x7C007C00 if self.element.itemsize == 2 else 0x7F800000
        self._planes = Planes(self.starts, self.plane_bytes, self.exponent)
        # Those of its planes in which no other reader counts.
        self._counted = [
            i for i, name in enumerate(names) if source.is_picture and file.claim(name)
        ]
        # A chunk that the last call did not use up: its index, and its data inflated.
        self._kept: tuple[int, np.ndarray] | None = None

    def fill(self, first: int, out: np.ndarray) -> None:
        """`out` is contiguous, as (rows, planes, padded width, 1)."""
        width, planes = self.chunks.window.width, out
        if out.itemsize < self.element.itemsize:
            planes = np.empty((len(out), len(self.starts), width, 1), self.element)
        is_alone = not (self.file.is_shared or self.chunks.needs_library)
        flagged = (self._inflate if is_alone else self._copy)(first, planes)
        if flagged and self._source.is_picture:
            pixels = np.moveaxis(planes.view(self.element)[:, :, :width, 0], 1, 2)
            self._decoder.tally(pixels[:, :, self._counted])
            self._source.check_finite(first, pixels)
        if planes is not out:
            # Each of a value's two words has a plane.
            for word in (0, 1):
                out[:, word::2, :width, 0] = planes.view(np.uint16)[..., word]

    def _copy(self, first: int, out: np.ndarray) -> bool:
        """From the rows that the file keeps for all. Returns whether a value may not be finite."""

        def copy(run: tuple[int, np.ndarray]) -> int:
            top, rows = run
            low, high = max(first, top), min(first + len(out), top + len(rows))
            wanted = rows, 0, low - top, high - low
            return self.file.call("copy_planes", wanted, self._planes, out[low - first :])

        return any(list(self.file.codecs.map(copy, self.file.runs(first, first + len(out)))))

    def _inflate(self, first: int, out: np.ndarray) -> bool:
        """Straight into `out`. Returns whether a value may not be finite."""
        chunks, end, flagged = self.chunks, first + len(out), 0
        indices = chunks.covering(first, end)
        if self._kept and self._kept[0] == indices[0]:
            (top, bottom), data = chunks.span(indices[0]), self._kept[1]
            odd = (bottom - top) * chunks.row_bytes // 2
            wanted = data, odd, first - top, min(bottom, end) - first
            flagged = self.file.call("copy_planes", wanted, self._planes, out)
            indices = indices[1:]
        tasks = self.file.tasks(indices)
        return any([*self.file.codecs.map(partial(self._fill, first, out), tasks), flagged])

    def _fill(self, first: int, out: np.ndarray, indices: range) -> bool:
        flagged, last = self.file.inflate(indices, self._planes, first, out)
        if last is not None and first + len(out) < self.chunks.span(indices[-1])[1]:
            self._kept = indices[-1], last
        return flagged
