"""Finds the chunks of a plain EXR: one part, in scanlines, as zip, zips, none, PIZ or DWA."""

import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...base.region import Region

BLOCK_ROWS = {"none": 1, "zips": 1, "zip": 16}
# Those that `exr_core.py` decodes.
_LIBRARY_ROWS = {"piz": 32, "dwaa": 32, "dwab": 256}
_ROWS = BLOCK_ROWS | _LIBRARY_ROWS
# A chunk starts with its first row and its size.
CHUNK_HEAD = struct.Struct("<iI")
_COMPRESSIONS = {0: "none", 2: "zips", 3: "zip", 4: "piz", 8: "dwaa", 9: "dwab"}
_MAGIC, _LONG_NAMES = b"\x76\x2f\x31\x01", 0x400
_TYPES = {0: "uint", 1: "half", 2: "float"}
_LONGEST_NAME = 255


class Chunks(NamedTuple):
    """Where a plain EXR's chunks lie in the file, and where each channel lies in their rows."""

    window: Region
    compression: str
    # By channel: where it begins in a row.
    starts: dict[str, int]
    row_bytes: int
    # Of each chunk in the file, and then the file's size.
    offsets: np.ndarray

    @property
    def rows(self) -> int:
        return _ROWS[self.compression]

    @property
    def needs_library(self) -> bool:
        return self.compression in _LIBRARY_ROWS

    def span(self, index: int) -> tuple[int, int]:
        first = self.window.y0 + index * self.rows
        return first, min(first + self.rows, self.window.y1)

    def covering(self, first: int, end: int) -> range:
        top = self.window.y0
        return range((first - top) // self.rows, -((top - end) // self.rows))


def numbers_in(data: np.ndarray, type: str) -> np.ndarray:
    """A view of the number of that type which starts at each byte, since no chunk is aligned."""
    return np.ndarray(len(data) - np.dtype(type).itemsize + 1, type, data, strides=(1,))


def attributes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yields each name and size with the file at the value, and leaves it after the header."""
    at = file.seek(8)
    while (head := file.read(2 * _LONGEST_NAME + 6))[0]:
        name, type, rest = head.split(b"\0", 2)
        (size,) = struct.unpack_from("<I", rest)
        at = file.seek(at + len(name) + len(type) + 6)
        yield name, size
        at = file.seek(at + size)
    file.seek(at + 1)


def find_chunks(path: Path, window: Region, types: Mapping[str, str]) -> Chunks | None:
    """None for any other file, and for one whose chunks are out of order or out of place.

    The window and the channels' types are as OpenImageIO read them. Routines get sizes from both
    readings of the header and check no bounds, so it is None too if the two readings could differ.
    """
    try:
        with path.open("rb", buffering=1 << 15) as file:
            magic, version = struct.unpack("<4sI", file.read(8))
            if magic != _MAGIC or version & ~_LONG_NAMES != 2:
                return None
            wanted = (b"channels", b"compression", b"dataWindow")
            values = [(name, file.read(size)) for name, size in attributes(file) if name in wanted]
            if len(found := dict(values)) != len(values):
                return None
            compression = _COMPRESSIONS[found[b"compression"][0]]
            x0, y0, x1, y1 = struct.unpack("<4i", found[b"dataWindow"])
            count = -(-window.height // _ROWS[compression])
            table = file.read(8 * count) + os.fstat(file.fileno()).st_size.to_bytes(8, "little")
            offsets, end_of_table = np.frombuffer(table, "<i8", count + 1), file.tell()
            starts, row_bytes = _planes(found[b"channels"], window.width, types)
    except (OSError, LookupError, ValueError, struct.error):
        return None
    sizes = np.diff(offsets) - CHUNK_HEAD.size
    fit = sizes.min() > 0 and sizes.max() <= row_bytes * _ROWS[compression]
    if not fit or offsets[0] != end_of_table or window != Region(x0, y0, x1 + 1, y1 + 1):
        return None
    return Chunks(window, compression, starts, row_bytes, offsets)


def _planes(channels: bytes, width: int, types: Mapping[str, str]) -> tuple[dict[str, int], int]:
    starts, row_bytes, at, before = {}, 0, 0, b""
    while channels[at]:
        name = channels[at : channels.index(0, at)]
        type, *sampling = struct.unpack_from("<i4x2i", channels, at + len(name) + 1)
        if sampling != [1, 1] or name <= before:
            raise ValueError("subsampled or out of order")
        if _TYPES[type] != types[name.decode()]:
            raise ValueError("another type")
        starts[name.decode()] = row_bytes
        row_bytes += width * (2 if _TYPES[type] == "half" else 4)
        at, before = at + len(name) + 17, name
    if len(starts) != len(types):
        raise ValueError("other channels")
    return starts, row_bytes
