"""Finishes a TIFF that OpenImageIO has written.

Its writer has no way to take our XMP. And every few seconds it saves a draft of its directory,
which stays in the file, so that the bytes would depend on how long the writing took.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_XMP_TAG, _BYTE, _BIG_TIFF = 700, 1, 43
# The bytes of one value, by the number of its type.
_SIZES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
# The tags of the offsets and of the sizes: of strips, and of tiles.
_CHUNK_TAGS = (273, 279), (324, 325)
# These lead to other directories, of which the writer is asked for none.
_POINTER_TAGS = frozenset({330, 34665, 34853})


def finish_tiff(path: Path, xmp: bytes) -> None:
    with path.open("r+b") as file:
        try:
            tiff = _Tiff(file)
            if xmp:
                tiff.add_xmp(xmp)
            tiff.clear_unused()
        except (struct.error, ValueError, KeyError):
            raise OSError("the file is not whole, or is too large for a TIFF") from None


class _Directory(NamedTuple):
    """One picture's entries by their tags, where they lie, and where the next picture's do."""

    start: int
    end: int
    entries: dict[int, bytes]
    following: int


class _Tiff:
    """The structure of an open file, which may be a BigTIFF."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, head = file, file.read(4)
        self._order = "<" if head[:2] == b"II" else ">"
        is_big = struct.unpack(f"{self._order}2xH", head)[0] == _BIG_TIFF
        count, offset = "QQ" if is_big else "HI"
        self._count, self._offset, self._entry = (
            struct.Struct(self._order + codes) for codes in (count, offset, f"HH2{offset}")
        )

    def _read(self, form: struct.Struct) -> int:
        return int(form.unpack(self._file.read(form.size))[0])

    def _directories(self) -> Iterator[_Directory]:
        self._file.seek(self._offset.size)
        start = self._read(self._offset)
        while start:
            self._file.seek(start)
            entries = [self._file.read(self._entry.size) for _ in range(self._read(self._count))]
            by_tag = {self._entry.unpack(entry)[0]: entry for entry in entries}
            following = self._read(self._offset)
            yield _Directory(start, self._file.tell(), by_tag, following)
            start = following

    def add_xmp(self, xmp: bytes) -> None:
        """Appends it, and a copy of the first directory with it, and points the file at that."""
        file, first = self._file, next(self._directories())
        # Values and directories start at even offsets.
        file.write(bytes(file.seek(0, os.SEEK_END) % 2))
        entry = self._entry.pack(_XMP_TAG, _BYTE, len(xmp), file.tell())
        entries = first.entries | {_XMP_TAG: entry}
        file.write(xmp + bytes(len(xmp) % 2))
        pointer = self._offset.pack(file.tell())
        file.write(self._count.pack(len(entries)))
        file.write(b"".join(entries[tag] for tag in sorted(entries)))
        file.write(self._offset.pack(first.following))
        file.seek(self._offset.size)
        file.write(pointer)

    def _numbers(self, entry: bytes) -> np.ndarray:
        _, type, count, place = self._entry.unpack(entry)
        data = entry[-self._offset.size :]
        if count * _SIZES[type] > len(data):
            self._file.seek(place)
            data = self._file.read(count * _SIZES[type])
        return np.frombuffer(data, f"{self._order}u{_SIZES[type]}", count).astype(np.int64)

    def _spans(self, directory: _Directory) -> Iterator[np.ndarray]:
        """The start and the end of all that it uses, as rows."""
        yield np.array([[directory.start, directory.end]])
        for entry in directory.entries.values():
            _, type, count, place = self._entry.unpack(entry)
            if (size := count * _SIZES.get(type, 1)) > self._offset.size:
                yield np.array([[place, place + size]])
        for tags in _CHUNK_TAGS:
            if tags[0] in directory.entries:
                starts, sizes = (self._numbers(directory.entries[tag]) for tag in tags)
                yield np.stack([starts, starts + sizes], 1)

    def clear_unused(self) -> None:
        """Puts zeros in the place of all that no directory leads to."""
        directories = list(self._directories())
        if any(_POINTER_TAGS.intersection(each.entries) for each in directories):
            return
        head = np.array([[0, 2 * self._offset.size]])
        spans = np.concatenate([head, *(s for each in directories for s in self._spans(each))])
        spans = spans[np.argsort(spans[:, 0])]
        gaps = np.stack([np.maximum.accumulate(spans[:-1, 1]), spans[1:, 0]], 1)
        for start, end in gaps[gaps[:, 0] < gaps[:, 1]].tolist():
            self._file.seek(start)
            self._file.write(bytes(end - start))
