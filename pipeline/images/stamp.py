"""The text that tells `--resume` what a file was made from, and whether it is still whole.

It reads `tensor-render 1 FINGERPRINT CHECKSUM`. A writer puts it in the header with a checksum of
zeros, and sealing fills in that of the file's other bytes. For a format with no room for it, the
cache gets an entry named after both.
"""

import contextlib
import io
import re
import uuid
import zlib
from pathlib import Path
from typing import Literal

import xxhash

from ..base.digests import pieces
from ..base.store import Store, StoreKey
from .header import FINGERPRINT_KEY

Staleness = Literal["missing", "changed", "damaged"]
_BLANK = "0" * 16
_HAVE_ROOM = ("png", "exr", "tif", "tiff", "tx", "dpx", "jpg", "jpeg", "mov", "mp4", "mkv", "webm")


def blank_stamp(fingerprint: str) -> str:
    return f"tensor-render 1 {fingerprint} {_BLANK}"


# What a film holds until its last frame has come.
PENDING_STAMP = blank_stamp("0" * 32)


def restamp(path: Path, extension: str, stamp: str) -> None:
    """Puts the stamp in the place of `PENDING_STAMP`, if the file holds that."""
    with path.open("r+b", buffering=0) as file:
        if (place := _find(file, extension, PENDING_STAMP)) is not None:
            file.seek(place + len(_BLANK) - len(stamp))
            file.write(stamp.encode())


def is_stamp(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(r"tensor-render \d+ [0-9a-f]{32} ", value))


def seal(path: Path, extension: str, stamp: str, cache_folder: Path | None) -> None:
    with path.open("r+b", buffering=0) as file:
        if (place := _find(file, extension, stamp)) is not None:
            ending = _ending(file, extension, stamp, place)
            file.seek(place)
            file.write(ending)
        elif cache_folder:
            key = _key_of(file, stamp)
            # Without it the picture is still sound, and is only rendered again.
            with contextlib.suppress(OSError):
                Store(cache_folder).mark(key)


def staleness(
    path: Path, extension: str, stamp: str | None, cache_folder: Path
) -> Staleness | None:
    """None if the file is whole, and was made from what `stamp` stands for."""
    try:
        with path.open("rb", buffering=0) as file:
            if stamp is None:
                return "changed"
            if (place := _find(file, extension, stamp)) is None:
                return None if Store(cache_folder).find(_key_of(file, stamp)) else "changed"
            ending = _ending(file, extension, stamp, place)
            file.seek(place)
            return None if file.read(len(ending)) == ending else "damaged"
    except (FileNotFoundError, NotADirectoryError):
        return "missing"
    except OSError:
        return "damaged"


def _find(file: io.FileIO, extension: str, stamp: str) -> int | None:
    """Where the checksum begins. A TIFF's header is at its end, and an EXR's may be long."""
    mark, start, size = stamp.removesuffix(_BLANK).encode(), 0, 1 << 14
    while extension in _HAVE_ROOM:
        block = file.read(size)
        if (at := block.find(mark)) >= 0:
            return start + at + len(mark)
        if len(block) <= len(mark):
            break
        start, size = start + len(block) - len(mark), 1 << 20
        file.seek(start)
    return None


def _ending(file: io.FileIO, extension: str, stamp: str, place: int) -> bytes:
    """The checksum; in a PNG, with its chunk's CRC."""
    crc_bytes = 4 if extension == "png" else 0
    file.seek(0)
    digest, start, after = xxhash.xxh3_128(), 0, place + len(_BLANK) + crc_bytes
    for data in pieces(file):
        digest.update(data[: max(0, place - start)])
        digest.update(data[max(0, after - start) :])
        start += len(data)
    checksum = digest.hexdigest()[: len(_BLANK)]
    chunk = f"tEXt{FINGERPRINT_KEY}\0{stamp.removesuffix(_BLANK)}{checksum}"
    return checksum.encode() + zlib.crc32(chunk.encode()).to_bytes(4)[:crc_bytes]


def _key_of(file: io.FileIO, stamp: str) -> StoreKey:
    file.seek(0)
    digest = xxhash.xxh3_128(stamp.encode())
    for data in pieces(file):
        digest.update(data)
    return StoreKey("fingerprint", uuid.UUID(bytes=digest.digest()))
