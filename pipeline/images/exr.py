"""Writes the pixels of an EXR whose channels differ in type.

OpenImageIO's Python module takes rows of one type only, and no type holds both a float and a
32-bit ID. The library still writes the header.
"""

import struct
import zlib
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from .general import GeneralWriter
from .header import Header

BLOCK_ROWS = {"none": 1, "zips": 1, "zip": 16}
_MAGIC_AND_VERSION_BYTES = 8
_DEFAULT_LEVEL = 4


def _header_length(data: bytes) -> int:
    at = _MAGIC_AND_VERSION_BYTES
    while data[at]:
        # A name, a type, and the size of the value.
        at = data.index(0, data.index(0, at) + 1) + 1
        at += 4 + struct.unpack_from("<I", data, at)[0]
    return at + 1


def _deflated(raw: np.ndarray, level: int) -> bytes:
    """Even bytes, then odd ones, as differences. A block that would grow is stored as it is."""
    shuffled = np.concatenate([raw[0::2], raw[1::2]])
    shuffled[1:] = np.diff(shuffled) + np.uint8(128)
    packed = zlib.compress(shuffled.data, level)
    return packed if len(packed) < raw.size else raw.tobytes()


class MixedExrWriter:
    def __init__(self, path: Path, header: Header, pool: Executor) -> None:
        name, _, level = (header.compression or "zip").partition(":")
        self._level = None if name == "none" else min(max(int(level or _DEFAULT_LEVEL), 1), 9)
        self._pool, self._block_rows, self._next = pool, BLOCK_ROWS[name], header.window.y0
        self._names = sorted((name for name, _ in header.channels), key=str.encode)
        self._record = header.record
        self._waiting: list[np.ndarray] = []
        self._offsets: list[int] = []
        GeneralWriter(path, header).close()
        data, table_bytes = path.read_bytes(), 8 * -(-header.window.height // self._block_rows)
        try:
            self._table = _header_length(data)
        except (IndexError, ValueError, struct.error):
            # The library lost the end of the header. A write of our own will say why.
            with path.open("ab") as file:
                file.write(bytes(1 << 16))
            raise OSError("the header is not whole") from None
        self._file = path.open("r+b")
        self._file.seek(self._table + table_bytes)

    def write(self, rows: np.ndarray) -> None:
        pixels = np.ascontiguousarray(rows).view(self._record)[..., 0]
        planes = [np.ascontiguousarray(pixels[name]).view(np.uint8) for name in self._names]
        self._waiting += list(np.concatenate(planes, 1))
        self._emit(len(self._waiting) - len(self._waiting) % self._block_rows)

    def _emit(self, count: int) -> None:
        lines, step = self._waiting[:count], self._block_rows
        self._waiting = [line.copy() for line in self._waiting[count:]]
        blocks = [
            self._pool.submit(self._block, lines[i : i + step]) for i in range(0, count, step)
        ]
        for block in blocks:
            data = block.result()
            self._offsets.append(self._file.tell())
            self._file.write(struct.pack("<iI", self._next, len(data)))
            self._file.write(data)
            self._next += step

    def _block(self, lines: list[np.ndarray]) -> bytes:
        raw = np.concatenate(lines)
        return raw.tobytes() if self._level is None else _deflated(raw, self._level)

    def finish(self) -> None:
        self._emit(len(self._waiting))
        self._file.seek(self._table)
        self._file.write(np.array(self._offsets, "<u8").data)
        self._file.close()

    def close(self) -> None:
        self._file.close()
