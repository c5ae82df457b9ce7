"""Writes the pixels of an EXR as zip, zips or none. OpenImageIO writes the header.

Its Python module is slower, and takes rows of one type only, though no type holds both a float and
a 32-bit ID.
"""

import struct
from pathlib import Path

import deflate
import numpy as np

from .blocks import Blocks
from .codecs import Codecs
from .exr_chunks import BLOCK_ROWS, CHUNK_HEAD, attributes
from .general import GeneralWriter
from .header import Header

# OpenEXR's own.
_DEFAULT_LEVEL = 4
_TASK_BYTES = 1 << 18


class ExrWriter:
    def __init__(self, path: Path, header: Header, codecs: Codecs) -> None:
        name, _, level = (header.compression or "zip").partition(":")
        self._level = None if name == "none" else min(max(int(level or _DEFAULT_LEVEL), 1), 9)
        self._codecs, self._block_rows, self._next = codecs, BLOCK_ROWS[name], header.window.y0
        self._width, self._pixel_bytes = header.window.width, header.record.itemsize
        fields = dict(header.record.fields or {})
        order = sorted(fields, key=str.encode)
        self._fields = np.array([(fields[n][1], fields[n][0].itemsize) for n in order], np.int64)
        self._blocks, self._offsets = Blocks(self._block_rows), list[int]()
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

    def _emit(self, blocks: list[np.ndarray]) -> None:
        step = -(-_TASK_BYTES // (self._block_rows * self._width * self._pixel_bytes))
        tasks = [blocks[i : i + step] for i in range(0, len(blocks), step)]
        for chunks in self._codecs.map(lambda task: list(map(self._chunk, task)), tasks):
            for data in chunks:
                self._offsets.append(self._end)
                self._end += self._file.write(CHUNK_HEAD.pack(self._next, len(data)))
                self._end += self._file.write(data)
                self._next += self._block_rows

    def _chunk(self, lines: np.ndarray) -> memoryview:
        """One that would grow is stored as it is."""
        routines, raw = self._codecs.routines("exr"), np.empty(lines.size, np.uint8)
        shape = lines.strides[0], len(lines), self._width, self._pixel_bytes
        routines.call("make_planes", lines, *shape, self._fields, len(self._fields), raw)
        if self._level is None:
            return raw.data
        differences = np.empty_like(raw)
        routines.call("take_differences", raw, raw.size, differences)
        packed = deflate.zlib_compress(differences.data, self._level)
        return memoryview(packed) if len(packed) < raw.size else raw.data

    def finish(self) -> None:
        self._emit(self._blocks.rest())
        self._file.seek(self._table)
        self._file.write(np.array(self._offsets, "<u8").data)
        self._file.close()

    def close(self) -> None:
        self._file.close()
