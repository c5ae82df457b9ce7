"""A plain EXR that is open for reading, and whose chunks are decoded once for all its readers."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import RenderError
from ..codecs import libdeflate
from ..codecs.blocks import blocks_a_task
from ..codecs.exr_chunks import CHUNK_HEAD, Chunks
from ..codecs.exr_core import CoreFile, Undecodable
from ..codecs.tools import Codecs


class Planes(NamedTuple):
    """Some planes of each row; see `copy_planes`."""

    starts: np.ndarray
    plane_bytes: int
    exponent: int


class ChunkFile:
    """It is open while it has readers. They go in step, so it keeps only the rows of one band."""

    def __init__(self, path: Path, chunks: Chunks, codecs: Codecs) -> None:
        self.chunks, self.codecs, self._path = chunks, codecs, path
        self.is_shared, self._readers = False, 0
        self._claimed: set[str] = set()
        # Runs of whole rows, as an uncompressed file would hold them, by the chunks that they are.
        self._runs: dict[range, np.ndarray] = {}
        self._seeking = threading.Lock()
        self._core: CoreFile | None = None

    @contextmanager
    def reading(self) -> Iterator["ChunkFile"]:
        if self._readers:
            self.is_shared = True
        else:
            self._open()
        self._readers += 1
        try:
            yield self
        finally:
            self._readers -= 1
            if not self._readers:
                self._runs = {}
                (self._core or self._file).close()

    def _open(self) -> None:
        if not self.chunks.needs_library:
            with self._errors():
                self._file = self._path.open("rb", buffering=0)
            return
        try:
            self._core = CoreFile(self._path, self.chunks)
        except Undecodable:
            raise RenderError(f"cannot read {self._path}: OpenEXR cannot open it") from None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RenderError(f"cannot read {self._path}: {error.strerror}") from None

    def _damage(self, index: int) -> RenderError:
        top, bottom = self.chunks.span(index)
        return RenderError(
            f"cannot read {self._path}: rows {top} to {bottom - 1} are damaged or cut short"
        )

    def claim(self, channel: str) -> bool:
        """Returns whether this is the first claim on it."""
        is_first = channel not in self._claimed
        self._claimed.add(channel)
        return is_first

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

    def tasks(self, indices: range) -> list[range]:
        chunk_bytes = self.chunks.rows * self.chunks.row_bytes
        step = blocks_a_task(len(indices), chunk_bytes, self.codecs.threads)
        return [indices[i : i + step] for i in range(0, len(indices), step)]

    def call(
        self, routine: str, lead: Sequence[int | np.ndarray], planes: Planes, out: np.ndarray
    ) -> int:
        """A routine that ends as `copy_planes` does. `out` starts with (rows, planes)."""
        shape = self.chunks.row_bytes, planes.starts, len(planes.starts), planes.plane_bytes
        into = planes.exponent, out, out[0, 0].nbytes
        return self.codecs.routines("exr").call(routine, *lead, *shape, *into)

    def inflate(
        self, indices: range, planes: Planes, first: int, out: np.ndarray
    ) -> tuple[bool, np.ndarray | None]:
        """What those chunks have of the rows of `out`, which start at `first`.

        Returns whether a value may not be finite, and the last chunk inflated if it was deflated.
        """
        chunks, end = self.chunks, first + len(out)
        offsets = chunks.offsets[indices.start : indices.stop + 1]
        top, (last, bottom) = chunks.span(indices[0])[0], chunks.span(indices[-1])
        self.read_stored(indices, stored := np.empty(offsets[-1] - offsets[0], np.uint8))
        scratch, low = np.empty(chunks.rows * chunks.row_bytes, np.uint8), max(first, top)
        inflate = 0 if chunks.compression == "none" else libdeflate.address("zlib_decompress")
        with libdeflate.state() as state:
            source = inflate, state, stored, offsets, len(indices), top, bottom - top, chunks.rows
            wanted = scratch, low - top, end - top
            result = self.call("read_chunks", (*source, *wanted), planes, out[low - first :])
        if damaged := result >> 1:
            raise self._damage(indices[damaged - 1])
        _, length = CHUNK_HEAD.unpack_from(stored.data, offsets[-2] - offsets[0])
        return bool(result), None if length == (bottom - last) * chunks.row_bytes else scratch

    def forget_above(self, row: int) -> None:
        index = self.chunks.covering(row, row + 1).start
        self._runs = {some: rows for some, rows in self._runs.items() if index < some.stop}
        for some in [some for some in self._runs if some.start < index]:
            # Copied, so that the rest of the run is freed.
            rows = self._runs.pop(some)[(index - some.start) * self.chunks.rows :]
            self._runs[range(index, some.stop)] = rows.copy()

    def runs(self, first: int, end: int) -> list[tuple[int, np.ndarray]]:
        """The runs of whole rows that have those rows, each after the number of its first."""
        wanted = self.chunks.covering(first, end)
        if not any(some.start <= wanted.start <= some.stop for some in self._runs):
            # So there is never a gap between them.
            self._runs = {}
        start = max([wanted.start, *(some.stop for some in self._runs)])
        tasks = self.tasks(range(start, wanted.stop))
        self._runs.update(zip(tasks, self.codecs.map(self._decoded, tasks), strict=True))
        return [
            (self.chunks.span(some.start)[0], rows)
            for some, rows in self._runs.items()
            if some.start < wanted.stop and wanted.start < some.stop
        ]

    def _decoded(self, indices: range) -> np.ndarray:
        chunks = self.chunks
        top, bottom = chunks.span(indices[0])[0], chunks.span(indices[-1])[1]
        rows = np.empty((bottom - top, 1, chunks.row_bytes), np.uint8)
        if not self._core:
            self.inflate(indices, Planes(np.zeros(1, np.int64), chunks.row_bytes, 0), top, rows)
            return rows
        with self._core.decoding() as pipeline:
            for place, index in enumerate(indices):
                try:
                    self._core.decode(pipeline, index, rows[place * chunks.rows :][: chunks.rows])
                except Undecodable:
                    raise self._damage(index) from None
        return rows
