"""Adds to a finished TIFF the tags that OpenImageIO's writer has no way to take."""

import os
import struct
from collections.abc import Mapping
from pathlib import Path

XMP_TAG = 700
_BYTES = 1
_BIG_TIFF = 43


def add_tags(path: Path, tags: Mapping[int, bytes]) -> None:
    """Appends the values, and a copy of the first directory with them, and points the file at it.

    Each value is longer than the 8 bytes that an entry would hold itself.
    """
    with path.open("r+b") as file:
        head = file.read(16)
        order = "<" if head[:2] == b"II" else ">"
        is_big = struct.unpack_from(f"{order}H", head, 2)[0] == _BIG_TIFF
        count, offset = (struct.Struct(order + code) for code in ("QQ" if is_big else "HI"))
        entry = struct.Struct(f"{order}HH2{offset.format[1]}")
        file.seek(offset.unpack_from(head, offset.size)[0])
        old = [file.read(entry.size) for _ in range(count.unpack(file.read(count.size))[0])]
        entries, next_directory = {entry.unpack(e)[0]: e for e in old}, file.read(offset.size)
        # Values and directories start at even offsets.
        file.write(bytes(file.seek(0, os.SEEK_END) % 2))
        try:
            for tag, data in tags.items():
                entries[tag] = entry.pack(tag, _BYTES, len(data), file.tell())
                file.write(data + bytes(len(data) % 2))
            pointer = offset.pack(file.tell())
        except struct.error:
            raise OSError("a TIFF of this kind holds at most 4 GB") from None
        file.write(count.pack(len(entries)))
        file.write(b"".join(entries[tag] for tag in sorted(entries)) + next_directory)
        file.seek(offset.size)
        file.write(pointer)
