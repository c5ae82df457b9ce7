"""Writes a multi-part EXR.

OpenImageIO takes one part after another, but a frame's parts come side by side. So each is written
as a file of its own, and their chunks are then put behind one set of headers as they are.
"""

import contextlib
import io
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ...base.digests import pieces
from ...base.temporary import Temporary
from ..codecs.exr_chunks import CHUNK_HEAD, attributes
from ..header import Header, Writer

_MULTI_PART, _ONE_TILED_PART = 0x1000, 0x200
# A later part may have these only if the first has the same.
_SHARED = (b"chromaticities", b"timeCode")
_OF_PARTS = (b"name", b"type", b"chunkCount")
_INT = struct.Struct("<i")


class _OnePart(NamedTuple):
    """What a one-part file holds before its chunks."""

    magic: bytes
    flags: int
    # Each one whole, by its name.
    attributes: dict[bytes, bytes]
    # Where each chunk starts, and where the last ends.
    offsets: np.ndarray


class MultiPartWriter:
    """Writes a file whose header has a part's name. `parts` has the writer of each."""

    def __init__(
        self, path: Path, header: Header, open_part: Callable[[Path, Header], Writer]
    ) -> None:
        self._path, self._headers = path, header.all_parts
        self._files: list[Temporary] = []
        self.parts: list[Writer] = []
        try:
            for each in self._headers:
                self._files.append(Temporary(path))
                self.parts.append(open_part(self._files[-1].path, each))
        except BaseException:
            self.close()
            raise

    def write(self, rows: np.ndarray) -> None:
        self.parts[0].write(rows)

    def finish(self) -> None:
        for writer in self.parts:
            writer.finish()
        parts = [_read_front(file.path) for file in self._files]
        with self._path.open("wb") as joined:
            self._write_front(joined, parts)
            for index, (part, file) in enumerate(zip(parts, self._files, strict=True)):
                with file.path.open("rb", buffering=0) as single:
                    for data in _numbered_chunks(single, part.offsets, index):
                        joined.write(data)
                file.remove()

    def _write_front(self, joined: BinaryIO, parts: list[_OnePart]) -> None:
        flags = _MULTI_PART
        for part in parts:
            flags |= part.flags & ~_ONE_TILED_PART
        joined.write(parts[0].magic + _INT.pack(flags))
        for part, header in zip(parts, self._headers, strict=True):
            for name, whole in part.attributes.items():
                conflicts = name in _SHARED and whole != parts[0].attributes.get(name)
                if not (conflicts or name in _OF_PARTS):
                    joined.write(whole)
            joined.write(_attribute("name", "string", header.part.encode()))
            kind = b"tiledimage" if header.tile else b"scanlineimage"
            joined.write(_attribute("type", "string", kind))
            joined.write(_attribute("chunkCount", "int", _INT.pack(len(part.offsets) - 1)) + b"\0")
        joined.write(b"\0")
        # Each chunk gains its part's number.
        sizes = np.concatenate([np.diff(part.offsets) + _INT.size for part in parts])
        starts = joined.tell() + 8 * len(sizes) + np.cumsum(sizes) - sizes
        joined.write(starts.astype("<i8").tobytes())

    def close(self) -> None:
        for part in self.parts:
            with contextlib.suppress(OSError):
                part.close()
        for file in self._files:
            file.remove()


def _attribute(name: str, type: str, value: bytes) -> bytes:
    return f"{name}\0{type}\0".encode() + _INT.pack(len(value)) + value


def _read_front(path: Path) -> _OnePart:
    with path.open("rb") as file:
        ends = {name: file.tell() + size for name, size in attributes(file)}
        table = file.tell()
        # The first chunk follows the table.
        first = int.from_bytes(file.read(8), "little")
        file.seek(0)
        front = file.read(first)
        size = os.fstat(file.fileno()).st_size
    whole, start = {}, 8
    for name, end in ends.items():
        whole[name], start = front[start:end], end
    offsets = np.append(np.frombuffer(front, "<i8", offset=table), size)
    if np.diff(offsets).min() <= CHUNK_HEAD.size:
        raise OSError("a part is not whole")
    return _OnePart(front[:4], _INT.unpack_from(front, 4)[0], whole, offsets)


def _numbered_chunks(
    file: io.FileIO, offsets: np.ndarray, part: int
) -> Iterator[bytes | memoryview]:
    file.seek(offsets[0])
    for size in np.diff(offsets).tolist():
        yield _INT.pack(part)
        yield from pieces(file, size)
