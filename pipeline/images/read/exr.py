"""Reads a plain EXR's channels as planes, which is how the file and the kernels both hold them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ...base.errors import RenderError
from ..codecs import libdeflate
from ..codecs.blocks import blocks_a_task
from ..codecs.exr_chunks import CHUNK_HEAD
from ..codecs.tools import Codecs
from .decoding import ELEMENTS, RowDecoder
from .source import FileSource


class PlaneReader:
    """A plain EXR that is open for reading. `decoder` only counts what is not finite."""

    def __init__(self, source: FileSource, decoder: RowDecoder, codecs: Codecs) -> None:
        assert source.planes
        self._source, self._decoder, self.chunks = source, decoder, source.planes.chunks
        self.starts = np.array([self.chunks.starts[name] for name in source.planes.names], np.int64)
        self.element = np.dtype(ELEMENTS[source.channels.type])
        self.plane_bytes = self.chunks.window.width * self.element.itemsize
        # The exponent's bits, in two halves or a float.
        self.exponent = 0x7C007C00 if self.element.itemsize == 2 else 0x7F800000
        self._codecs, self._path = codecs, decoder.storage.path
        # A chunk that the last call did not use up: its index, and its data inflated.
        self._kept: tuple[int, np.ndarray] | None = None
        self._seeking = threading.Lock()
        with self._errors():
            self._file = self._path.open("rb", buffering=0)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RenderError(f"cannot read {self._path}: {error.strerror}") from None

    def read_stored(self, indices: range, out: np.ndarray) -> None:
        """Those chunks, as they lie in the file."""
        at, rest = int(self.chunks.offsets[indices.start]), out.data
        with self._errors():
            while rest and (count := self._read_at(at, rest)):
                at, rest = at + count, rest[count:]
        if rest:
            raise RenderError(f"{self._path} changed while it was being read")

    def _read_at(self, at: int, out: memoryview) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [out], at)
        with self._seeking:
            self._file.seek(at)
            return self._file.readinto(out) or 0

    def fill(self, first: int, out: np.ndarray) -> None:
        """`out` is contiguous, as (rows, planes, padded width, 1)."""
        chunks, end, flagged = self.chunks, first + len(out), False
        indices = chunks.covering(first, end)
        if self._kept and self._kept[0] == indices[0]:
            (top, bottom), data = chunks.span(indices[0]), self._kept[1]
            rows = (bottom - top) * chunks.row_bytes // 2, first - top, min(bottom, end) - first
            flagged, indices = bool(self._call("copy_planes", data, *rows, out=out)), indices[1:]
        step = blocks_a_task(len(indices), chunks.rows * chunks.row_bytes, self._codecs.threads)
        tasks = [indices[i : i + step] for i in range(0, len(indices), step)]
        if any([*self._codecs.map(partial(self._fill, first, out), tasks), flagged]):
            pixels = np.moveaxis(out[:, :, : chunks.window.width, 0], 1, 2)
            self._decoder.tally(pixels[:, :, self._distinct()])
            self._source.check_finite(first, pixels)

    def _distinct(self) -> list[int]:
        return list({int(start): i for i, start in enumerate(self.starts)}.values())

    def _call(self, routine: str, *arguments: int | np.ndarray, out: np.ndarray) -> int:
        shape = self.chunks.row_bytes, self.starts, len(self.starts), self.plane_bytes
        into = self.exponent, out, out[0, 0].nbytes
        return self._codecs.routines("exr").call(routine, *arguments, *shape, *into)

    def _fill(self, first: int, out: np.ndarray, indices: range) -> bool:
        """Returns whether a value may not be finite."""
        chunks, end = self.chunks, first + len(out)
        offsets = chunks.offsets[indices.start : indices.stop + 1]
        top, (last, bottom) = chunks.span(indices[0])[0], chunks.span(indices[-1])
        self.read_stored(indices, stored := np.empty(offsets[-1] - offsets[0], np.uint8))
        scratch, low = np.empty(chunks.rows * chunks.row_bytes, np.uint8), max(first, top)
        inflate = 0 if chunks.compression == "none" else libdeflate.address("zlib_decompress")
        with libdeflate.state() as state:
            source = inflate, state, stored, offsets, len(indices), top, bottom - top, chunks.rows
            wanted = scratch, low - top, end - top
            result = self._call("read_chunks", *source, *wanted, out=out[low - first :])
        if damaged := result >> 1:
            top, bottom = chunks.span(indices[damaged - 1])
            raise RenderError(
                f"cannot read {self._path}: rows {top} to {bottom - 1} are damaged or cut short"
            )
        _, length = CHUNK_HEAD.unpack_from(stored.data, offsets[-2] - offsets[0])
        if end < bottom and length != (bottom - last) * chunks.row_bytes:
            self._kept = indices[-1], scratch
        return bool(result)

    def close(self) -> None:
        self._file.close()
