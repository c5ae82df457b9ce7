"""Writes the pixels of an EXR as zip, zips or none. OpenImageIO writes the header.

Its Python module is slower, and takes rows of one type only, though no type holds both a float and
a 32-bit ID.
"""

import itertools
import struct
from pathlib import Path

import numpy as np

from ..codecs import huffman, libdeflate
from ..codecs.blocks import BlockCutter
from ..codecs.exr_chunks import BLOCK_ROWS, CHUNK_HEAD, attributes
from ..codecs.tools import Codecs
from ..header import Header
from .general import GeneralWriter

# OpenEXR's own.
_DEFAULT_LEVEL = 4


class ExrWriter:
    """Writes a scanline EXR, compressing its chunks in parallel."""

    def __init__(self, path: Path, header: Header, codecs: Codecs) -> None:
        name, _, level = (header.compression or "zip").partition(":")
        self._level = None if name == "none" else min(max(int(level or _DEFAULT_LEVEL), 1), 9)
        # A job that names a level gets libdeflate's own work at that level.
        self._packs_grain = not level
        self._codecs, self._block_rows, self._next = codecs, BLOCK_ROWS[name], header.window.y0
        self._width, self._pixel_bytes = header.window.width, header.record.itemsize
        fields = dict(header.record.fields or {})
        order = sorted(fields, key=str.encode)
        self._fields = np.array([(fields[n][1], fields[n][0].itemsize) for n in order], np.int64)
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
        self._emit(self._blocks.cut(rows))

    def _emit(self, runs: list[np.ndarray]) -> None:
        *tops, self._next = itertools.accumulate(map(len, runs), initial=self._next)
        for data, ends in self._codecs.map(self._chunks, list(zip(runs, tops, strict=True))):
            self._offsets += (self._end + start for start in (0, *ends[:-1]))
            self._end += self._file.write(data[: ends[-1]].data)

    def _chunks(self, run: tuple[np.ndarray, int]) -> tuple[np.ndarray, list[int]]:
        (lines, top), rows = run, self._block_rows
        ends = np.empty(-(-len(lines) // rows), np.int64)
        out = np.empty(lines.size + CHUNK_HEAD.size * len(ends), np.uint8)
        deflate = libdeflate.address("deflate_compress") if self._level else 0
        work = np.empty(2, huffman.WORK) if self._packs_grain else 0
        with libdeflate.state(self._level) as state:
            self._codecs.routines("exr_out").call(
                *("write_chunks", deflate, state, libdeflate.address("adler32"), work),
                *(lines, lines.strides[0], len(lines), len(ends)),
                *(rows, self._width, self._pixel_bytes, self._fields, len(self._fields)),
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
