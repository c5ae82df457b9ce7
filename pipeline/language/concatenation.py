"""Finds where each picture begins in a stream of several files of one format."""

import mmap
import re
import struct
from collections.abc import Iterator
from typing import Literal

# By how a stream starts, what lies where one of its files ends and the next begins.
_JOINS = {
    rb"\x89PNG": rb"IEND\xaeB`\x82(?=\x89PNG\r\n\x1a\n)",
    rb"\xff\xd8": rb"\xff\xd9(?=\xff\xd8\xff)",
    rb"\xff\x4f\xff\x51": rb"\xff\xd9(?=\xff\x4f\xff\x51)",
    rb"GIF8": rb"\0;(?=GIF8[79]a)",
}
# Beginnings that are too long to be met by chance.
_BEGINNINGS = (
    # An EXR's signature, version and flags, and the name and type of its first attribute.
    rb"v/1\x01\x02[\x00-\x1f]\0\0[ -~]{1,255}\0\w{1,31}\0",
    rb"#\?(?:RADIANCE|RGBE)\n",
    # The first box of JPEG 2000.
    rb"\0\0\0\x0cjP  \r\n\x87\n",
    # SGI, up to the least value, which is 0.
    rb"(?s)\x01\xda[\0\x01][\x01\x02]\0[\x01-\x03]....\0[\x01-\x04]\0\0\0\0",
)
# TGA has no signature but this, at its end.
_TGA_FOOTER = b"TRUEVISION-XFILE.\0"
_PNM_HEADER = re.compile(rb"P([56fF])\s+(\d{1,7})\s+(\d{1,7})\s+(-?\d{1,5}(?:\.\d*)?)\s")
# By its signature, where a file states its own length, in what order of bytes, and what it omits.
_LENGTHS: dict[bytes, tuple[int, Literal["little", "big"], int]] = {
    b"BM": (2, "little", 0),
    b"RIFF": (4, "little", 8),
    b"SDPX": (16, "big", 0),
    b"XPDS": (16, "little", 0),
    b"\x80\x2a\x5f\xd7": (20, "big", 0),
}
# The index of a JPEG that brings further pictures of its own, such as a gain map.
_MULTI_PICTURE = re.compile(rb"\xff\xe2..MPF\0(II|MM)", re.DOTALL)

_TIFF = re.compile(rb"II\*\0|MM\0\*|II\+\0\x08\0\0\0|MM\0\+\0\x08\0\0")
# By a field's type, the bytes in one value.
_TIFF_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8), 1))
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
# The tags that hold the offsets of strips, tiles and a thumbnail, and those of their lengths.
_TIFF_BLOCKS = {273: 279, 324: 325, 513: 514}
# Those that point to further directories: sub-pictures, Exif, GPS and interoperability.
_TIFF_DIRECTORIES = (330, 34665, 34853, 40965)
_MOST_PADDING = 16


def later_starts(data: mmap.mmap) -> list[int]:
    """Where each file but the first begins, as far as the format shows that."""
    for signature, join in _JOINS.items():
        if re.match(signature, data):
            starts = [found.end() for found in re.finditer(join, data)]
            return [] if starts and _MULTI_PICTURE.search(data, 0, starts[0]) else starts
    for beginning in map(re.compile, _BEGINNINGS):
        if beginning.match(data):
            return [found.start() for found in beginning.finditer(data, 1)]
    if _TIFF.match(data):
        return list(_later_tiffs(data))
    if data[-len(_TGA_FOOTER) :] == _TGA_FOOTER:
        return [found.end() for found in re.finditer(re.escape(_TGA_FOOTER), data)][:-1]
    starts, start = [], 0
    while length := _stated_length(data[start : start + 64]):
        start += length
        if data[start : start + 2] != data[:2]:
            break
        starts.append(start)
    return starts


def _stated_length(head: bytes) -> int:
    """Of the file that begins so; 0 if it does not say."""
    if pnm := _PNM_HEADER.match(head):
        kind, width, height, largest = pnm.groups()
        element = 4 if kind in b"fF" else 2 if float(largest) > 255 else 1
        return pnm.end() + int(width) * int(height) * (3 if kind in b"6F" else 1) * element
    for signature, (at, order, omitted) in _LENGTHS.items():
        if head.startswith(signature):
            return int.from_bytes(head[at : at + 4], order) + omitted
    return 0


def _later_tiffs(data: mmap.mmap) -> Iterator[int]:
    """Pixels can hold the short signature, so the search starts after all that a file uses."""
    end = _tiff_end(data, 0)
    while end is not None:
        for found in _TIFF.finditer(data, end):
            # One that follows at once counts even if it is cut short, so that it is reported.
            following = _tiff_end(data, found.start())
            if following is not None or found.start() <= end + _MOST_PADDING:
                yield found.start()
                end = following
                break
        else:
            return


def _tiff_end(data: mmap.mmap, start: int) -> int | None:
    """Past the last byte that its directories point to; None if it is no whole TIFF."""
    order, is_big = "<" if data[start] == ord("I") else ">", b"+" in data[start + 2 : start + 4]
    word, counter = (8, 8) if is_big else (4, 2)
    end, has_pixels = 0, False

    def numbers(at: int, size: int, count: int = 1) -> tuple[int, ...]:
        return struct.unpack_from(f"{order}{count}{_UNSIGNED[size]}", data, start + at)

    try:
        pending, seen = list(numbers(word, word)), {0}
        while pending:
            if (directory := pending.pop()) in seen:
                continue
            seen.add(directory)
            first, step = directory + counter, 4 + 2 * word
            last = first + numbers(directory, counter)[0] * step
            pending += numbers(last, word)
            end, fields = max(end, last + word), {}
            for entry in range(first, last, step):
                (tag, type), (count, offset) = numbers(entry, 2, 2), numbers(entry + 4, word, 2)
                size = _TIFF_SIZES.get(type, 0)
                at = offset if size * count > word else entry + 4 + word
                end = max(end, at + size * count)
                if size and tag in (*_TIFF_BLOCKS, *_TIFF_BLOCKS.values(), *_TIFF_DIRECTORIES):
                    fields[tag] = numbers(at, size, count)
            for offsets, lengths in _TIFF_BLOCKS.items():
                blocks = zip(fields.get(offsets, ()), fields.get(lengths, ()), strict=False)
                end = max([end, *map(sum, blocks)])
                has_pixels |= offsets in fields
            pending += (offset for tag in _TIFF_DIRECTORIES for offset in fields.get(tag, ()))
    except (struct.error, OverflowError):
        return None
    return start + end if has_pixels and start + end <= len(data) else None
