"""Text files as people save them, and names as people type them."""

import codecs
import re
import sys
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from .errors import JobError
from .limits import MAX_JOB_BYTES

# On Linux, its real path is that of the file which standard input is taken from.
STANDARD_INPUT = Path("/dev/stdin")


def read_bytes(path: Path, most: int = MAX_JOB_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            return _read(file, str(path), most)
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None


def read_standard_input() -> bytes:
    if sys.stdin is None:
        raise JobError("cannot read standard input: it is closed")
    try:
        return _read(sys.stdin.buffer, "standard input", MAX_JOB_BYTES)
    except OSError as error:
        raise JobError(f"cannot read standard input: {error.strerror}") from None


def _read(file: BinaryIO, name: str, most: int) -> bytes:
    # In pieces, as one read would set aside the whole limit; a pipe has no size to ask.
    data = bytearray()
    while len(data) <= most and (piece := file.read(1 << 20)):
        data += piece
    if len(data) > most:
        raise JobError(f"{name} is larger than {most} bytes")
    return bytes(data)


def wide_encoding(data: bytes) -> str | None:
    """Without a byte order mark, UTF-16 shows by the zero in its first character."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(0, 0, 2))


def decode_text(data: bytes) -> str:
    """Text as editors save it: with a byte order mark, as UTF-16, or with any line ends."""
    try:
        text = data.decode(wide_encoding(data) or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise JobError(f"line {line} is not UTF-8; save the file as UTF-8 text") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def utf8(name: str) -> str:
    """The name itself, for a library that takes nothing but UTF-8."""
    try:
        name.encode()
    except UnicodeEncodeError:
        raise JobError(f"the name {name} is not UTF-8") from None
    return name


@lru_cache(4096)
def plain(name: str) -> str:
    """Names of fills, ops, modes and filters ignore case, hyphens and underscores."""
    return re.sub(r"[-_]", "", name.strip().lower())
