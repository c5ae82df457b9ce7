"""Text files as people save them, and names as people type them."""

import codecs
import re
from functools import lru_cache
from pathlib import Path

from .errors import JobError
from .limits import MAX_JOB_BYTES


def read_bytes(path: Path, most: int = MAX_JOB_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # In pieces, as one read would set aside the whole limit; a pipe has no size to ask.
            data = bytearray()
            while len(data) <= most and (piece := file.read(1 << 20)):
                data += piece
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        raise JobError(f"{path} is larger than {most} bytes")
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


@lru_cache(4096)
def plain(name: str) -> str:
    """Names of fills, ops, modes and filters ignore case, hyphens and underscores."""
    return re.sub(r"[-_]", "", name.strip().lower())
