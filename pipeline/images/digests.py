"""Digests of files' bytes."""

import io
import time
from functools import lru_cache
from pathlib import Path

import xxhash

from ..errors import RenderError

BLOCK_BYTES = 1 << 20
# A file that is written twice within this long may keep its times.
_TICK_NS = 2 * 10**9


def absorb(digest: xxhash.xxh3_128, file: io.FileIO, count: int = 1 << 62) -> None:
    """Up to `count` bytes from where the file stands."""
    block = memoryview(bytearray(BLOCK_BYTES))
    while count and (size := file.readinto(block[:count])):
        digest.update(block[:size])
        count -= size


def file_digest(path: Path) -> str:
    """A still that every frame uses is read once."""
    try:
        found = path.stat()
        if time.time_ns() - found.st_ctime_ns < _TICK_NS:
            return _digest.__wrapped__(path)
        return _digest(path, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except OSError as error:
        raise RenderError(f"cannot read {path}: {error.strerror}") from None


@lru_cache(256)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb", buffering=0) as file:
        absorb(digest := xxhash.xxh3_128(), file)
    return digest.hexdigest()
