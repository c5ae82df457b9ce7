"""Reads a plain EXR's channels as planes, which is how the file and the kernels both hold them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import deflate
import numpy as np

from ..errors import RenderError
from .codecs import Codecs
from .decoding import ELEMENTS, FileRows
from .exr_chunks import CHUNK_HEAD

# Less than this is not worth handing to another thread.
_TASK_BYTES = 1 << 18


class PlaneReader:
    def __init__(self, rows: FileRows, codecs: Codecs) -> None:
        assert rows.planes
        self.rows, self.chunks = rows, rows.planes.chunks
        self.starts = np.array([self.chunks.starts[name] for name in rows.planes.names], np.int64)
        self.element = np.dtype(ELEMENTS[rows.channels.type])
        self.plane_bytes = self.chunks.window.width * self.element.itemsize
        # The exponent's bits, in two halves or a float.
        self.exponent = 0x7C007C00 if self.element.itemsize == 2 else 0x7F800000
        self._codecs, self._path = codecs, rows.decoder.storage.path
        # A chunk that the last call did not use up: its index, its data and whether it is raw.
        self._kept: tuple[int, np.ndarray, bool] | None = None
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
        indices = self.chunks.covering(first, first + len(out))
        step = -(-_TASK_BYTES // (self.chunks.rows * self.chunks.row_bytes))
        tasks = [indices[i : i + step] for i in range(0, len(indices), step)]
        kept, self._kept = self._kept, None
        if any(list(self._codecs.map(partial(self._fill, first, out, kept), tasks))):
            pixels = np.moveaxis(out[:, :, : self.chunks.window.width, 0], 1, 2)
            self.rows.decoder.tally(pixels[:, :, self._distinct()])
            self.rows.check_finite(first, pixels)

    def _distinct(self) -> list[int]:
        return list({int(start): i for i, start in enumerate(self.starts)}.values())

    def _fill(
        self, first: int, out: np.ndarray, kept: tuple[int, np.ndarray, bool] | None, indices: range
    ) -> bool:
        """Returns whether a value may not be finite."""
        chunks, routines, flagged = self.chunks, self._codecs.routines("exr"), 0
        offsets = chunks.offsets[indices.start : indices.stop + 1].tolist()
        stored = np.empty(offsets[-1] - offsets[0], np.uint8)
        if not (kept and range(kept[0], kept[0] + 1) == indices):
            self.read_stored(indices, stored)
        for index, start, end in zip(indices, offsets, offsets[1:], strict=False):
            if kept and kept[0] == index:
                _, data, is_raw = kept
            else:
                data, is_raw = self._inflated(index, stored[start - offsets[0] : end - offsets[0]])
            top, bottom = chunks.span(index)
            low, high = max(top, first), min(bottom, first + len(out))
            flagged |= routines.call(
                "copy_planes",
                *(data, 0 if is_raw else data.size // 2, low - top, high - low, chunks.row_bytes),
                *(self.starts, len(self.starts), self.plane_bytes, self.exponent),
                *(out[low - first], out[0, 0].nbytes),
            )
            if high < bottom:
                self._kept = index, data, is_raw
        return bool(flagged)

    def _inflated(self, index: int, stored: np.ndarray) -> tuple[np.ndarray, bool]:
        top, bottom = self.chunks.span(index)
        size, data = (bottom - top) * self.chunks.row_bytes, stored[CHUNK_HEAD.size :]
        row, length = CHUNK_HEAD.unpack_from(stored.data)
        if row == top and length <= data.size:
            # A chunk that deflate would not shrink is stored as it is.
            if length == size:
                return data[:size], True
            try:
                data = np.frombuffer(deflate.zlib_decompress(data[:length].data, size), np.uint8)
            except deflate.DeflateError:
                data = data[:0]
            if data.size == size and self.chunks.compression != "none":
                self._codecs.routines("exr").call("undo_differences", data, size)
                return data, False
        raise RenderError(
            f"cannot read {self._path}: rows {top} to {bottom - 1} are damaged or cut short"
        )

    def close(self) -> None:
        self._file.close()
