"""The pictures on standard input, as files, since readers seek."""

import atexit
import itertools
import mmap
import re
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import BinaryIO, Literal

from ..base.errors import JobError

# Where one PNG or JPEG ends and the next begins.
_JOINS = {
    b"\x89P": re.compile(rb"IEND\xaeB`\x82(?=\x89PNG\r\n\x1a\n)"),
    b"\xff\xd8": re.compile(rb"\xff\xd9(?=\xff\xd8\xff)"),
}
# An EXR's signature, version and flags, and the name and type of its first attribute.
_EXR_START = re.compile(rb"v/1\x01\x02[\x00-\x1f]\0\0[ -~]{1,255}\0\w{1,31}\0")
_PNM_HEADER = re.compile(rb"P([56])\s+(\d{1,7})\s+(\d{1,7})\s+(\d{1,5})\s")
# By its signature, where a file states its own length, in what order of bytes, and what it omits.
_LENGTHS: dict[bytes, tuple[int, Literal["little", "big"], int]] = {
    b"BM": (2, "little", 0),
    b"RIFF": (4, "little", 8),
    b"SDPX": (16, "big", 0),
    b"XPDS": (16, "little", 0),
}
# The index of a JPEG that brings further pictures of its own, such as a gain map.
_MULTI_PICTURE = re.compile(rb"\xff\xe2..MPF\0(II|MM)", re.DOTALL)


def standard_input() -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise JobError('the path "-" is standard input, but nothing is piped in')
    if not (path := _spooled(sys.stdin.buffer)).stat().st_size:
        raise JobError('the path "-" is standard input, which is empty or has given the job')
    return path


def piped_pictures() -> list[Path]:
    """A file for each picture that was piped in, as far as its format shows where it ends."""
    return _split(standard_input())


def _stated_length(head: bytes) -> int:
    """Of the file that begins so; 0 if it does not say."""
    if pnm := _PNM_HEADER.match(head):
        kind, width, height, largest = map(int, pnm.groups())
        return pnm.end() + width * height * (3 if kind == 6 else 1) * (2 if largest > 255 else 1)
    for signature, (at, order, omitted) in _LENGTHS.items():
        if head.startswith(signature):
            return int.from_bytes(head[at : at + 4], order) + omitted
    return 0


def _later_starts(data: mmap.mmap) -> list[int]:
    """Where each picture but the first begins."""
    if join := _JOINS.get(data[:2]):
        starts = [found.end() for found in join.finditer(data)]
        return [] if starts and _MULTI_PICTURE.search(data, 0, starts[0]) else starts
    if _EXR_START.match(data):
        return [found.start() for found in _EXR_START.finditer(data, 1)]
    starts, start = [], 0
    while length := _stated_length(data[start : start + 64]):
        start += length
        if data[start : start + 2] != data[:2]:
            break
        starts.append(start)
    return starts


@cache
def _split(whole: Path) -> list[Path]:
    try:
        with whole.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if not (starts := _later_starts(data)):
                return [whole]
            paths = [whole.with_name(f"{whole.name} {i + 1}") for i in range(len(starts) + 1)]
            spans = itertools.pairwise((0, *starts, len(data)))
            for path, (start, end) in zip(paths, spans, strict=True):
                path.write_bytes(data[start:end])
    except OSError as error:
        raise JobError(f"cannot keep a copy of standard input: {error.strerror}") from None
    return paths


def was_read() -> bool:
    return bool(_spooled.cache_info().currsize)


@cache
def _spooled(stream: BinaryIO) -> Path:
    try:
        path = Path(tempfile.mkdtemp(prefix="tensor-render-"), "standard input")
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
    except OSError as error:
        raise JobError(f"cannot keep a copy of standard input: {error.strerror}") from None
    return path
