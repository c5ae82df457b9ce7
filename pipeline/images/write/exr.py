"""Writes the pixels of an EXR as zip, zips or none. OpenImageIO writes the header.

Its Python module is slower, and takes rows of one type only, though no type holds both a float and
a 32-bit ID.
"""

import itertools
import struct
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..codecs import huffman, libdeflate
from ..codecs.blocks import BlockCutter, as_lines
from ..codecs.exr_chunks import BLOCK_ROWS, CHUNK_HEAD, attributes
from ..codecs.tools import Codecs
from ..header import Header
from .general import GeneralWriter

# OpenEXR's own.
_DEFAULT_LEVEL = 4


def _fields(header: Header) -> np.ndarray:
    """As `make_planes` takes them. The file has its channels in the order of their names."""
    record = dict(header.record.fields or {})
    plane, fields = 0, []
    for name in sorted(record, key=str.encode):
        type, place, *_ = record[name]
        fields.append((place, type.itemsize, plane))
        plane += type.itemsize * header.window.width
    return np.array(fields, np.int64)


def fields_by_part(header: Header, part_bytes: Mapping[int, int]) -> dict[int, np.ndarray]:
    """Each within its part. `part_bytes` has how much of a pixel each part is, in order."""
    fields, start, found = _fields(header), 0, {}
    for part, size in part_bytes.items():
        own = fields[(start <= fields[:, 0]) & (fields[:, 0] < start + size)]
        assert own[:, 1].sum() == size
        found[part], start = own - (start, 0, 0), start + size
    return found


class PlaneJoiner:
    """Makes the file's rows of planes from parts of its pixels, which are never put together."""

    def __init__(self, header: Header, part_bytes: Mapping[int, int], codecs: Codecs) -> None:
        self._fields, self._codecs, self._count = fields_by_part(header, part_bytes), codecs, 0
        self._planes = np.empty((0, header.window.width * header.record.itemsize), np.uint8)

    def add(self, rows: np.ndarray, part: int) -> np.ndarray | None:
        """Gives the band once all its parts have come. It lasts until the next call."""
        lines, fields, width = as_lines(rows), self._fields[part], rows.shape[1]
        if len(self._planes) < len(lines):
            self._planes = np.empty((len(lines), self._planes.shape[1]), np.uint8)
        self._codecs.routines("exr_out").call(
            *("make_planes", lines, lines.strides[0], len(lines), width, lines.shape[1] // width),
            *(fields, len(fields), self._planes, self._planes.shape[1]),
        )
        self._count = (self._count + 1) % len(self._fields)
        return None if self._count else self._planes[: len(lines)]


class ExrWriter:
    """Writes a scanline EXR, compressing its chunks in parallel."""

    def __init__(self, path: Path, header: Header, codecs: Codecs) -> None:
        name, _, level = (header.compression or "zip").partition(":")
        self._level = None if name == "none" else min(max(int(level or _DEFAULT_LEVEL), 1), 9)
        # A job that names a level gets libdeflate's own work at that level.
        self._packs_grain = not level
        self._codecs, self._block_rows, self._next = codecs, BLOCK_ROWS[name], header.window.y0
        self._pixel_bytes, self._fields = header.record.itemsize, _fields(header)
        self._blocks, self._offsets = BlockCutter(self._block_rows, codecs.threads), list[int]()
        GeneralWriter(path, header).close()
        try:
            with path.open("rb") as file:
                list(attributes(file))
                self._table = file.tell()
        except (IndexError, ValueError, struct.error):
            # The library lost the end of the header. A write of our own will say why.
            with path.open("ab") as file:
                file.write(bytes(1 << 16))
            raise OSError("the header is not whole") from None
        self._file = path.open("r+b")
        self._end = self._file.seek(self._table + 8 * -(-header.window.height // self._block_rows))

    def write(self, rows: np.ndarray) -> None:
        """It also takes what a `PlaneJoiner` gives, for all the rows or for none."""
        if rows.ndim == 2:
            # Such a row is copied as if it were one channel of halves.
            self._pixel_bytes, self._fields = 2, np.array([(0, 2, 0)], np.int64)
        self._emit(self._blocks.cut(rows))

    def write_chunks(self, data: np.ndarray, ends: list[int], rows: int) -> None:
        """The next rows, as whole chunks that were made elsewhere, and where each ends."""
        self._append(data, ends)
        self._next += rows

    def _emit(self, runs: list[np.ndarray]) -> None:
        *tops, self._next = itertools.accumulate(map(len, runs), initial=self._next)
        for data, ends in self._codecs.map(self._chunks, list(zip(runs, tops, strict=True))):
            self._append(data, ends)

    def _append(self, data: np.ndarray, ends: list[int]) -> None:
        self._offsets += (self._end + start for start in (0, *ends[:-1]))
        self._end += self._file.write(data[: ends[-1]].data)

    def _chunks(self, run: tuple[np.ndarray, int]) -> tuple[np.ndarray, list[int]]:
        (lines, top), rows = run, self._block_rows
        width = lines.shape[1] // self._pixel_bytes
        ends = np.empty(-(-len(lines) // rows), np.int64)
        out = np.empty(lines.size + CHUNK_HEAD.size * len(ends), np.uint8)
        deflate = libdeflate.address("deflate_compress") if self._level else 0
        work = np.empty(2, huffman.WORK) if self._packs_grain else 0
        with libdeflate.state(self._level) as state:
            self._codecs.routines("exr_out").call(
                *("write_chunks", deflate, state, libdeflate.address("adler32"), work),
                *(lines, lines.strides[0], len(lines), len(ends)),
                *(rows, width, self._pixel_bytes, self._fields, len(self._fields)),
                *(np.empty(lines[:rows].size, np.uint8), top, out, ends),
            )
        return out, ends.tolist()

    def finish(self) -> None:
        self._emit(self._blocks.rest())
        self._file.seek(self._table)
        self._file.write(np.array(self._offsets, "<u8").data)
        self._file.close()

    def close(self) -> None:
        self._file.close()
