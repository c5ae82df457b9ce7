"""Digests of files' bytes."""

import io
import os
import threading
import time
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import xxhash

from .errors import RenderError

# A file that is written twice within this long may keep its times.
_TICK_NS = 2 * 10**9
_LEAST_BYTES, _MOST_BYTES = 1 << 16, 1 << 24


class _ReadBuffer(threading.local):
    """The block that one thread reads files into, and the size that it should have."""

    size = 1 << 20
    block = memoryview(b"")


_buffer = _ReadBuffer()


def allow_memory(size: int) -> None:
    """For this thread's reads. Large ones wait for the interpreter's lock less often."""
    _buffer.size = min(max(size, _LEAST_BYTES), _MOST_BYTES)


def pieces(file: io.FileIO, count: int = 1 << 62) -> Iterator[memoryview]:
    """Up to `count` bytes from where the file stands. Each lasts until the next is asked for."""
    if len(_buffer.block) != _buffer.size:
        _buffer.block = np.empty(_buffer.size, np.uint8).data
    while count > 0 and (size := file.readinto(_buffer.block[:count])):
        yield _buffer.block[:size]
        count -= size


def file_digest(path: Path) -> str:
    """A still that every frame uses is read once."""
    try:
        found = path.stat()
        if time.time_ns() - found.st_ctime_ns < _TICK_NS:
            return _digest.__wrapped__(path, found.st_size)
        return _digest(path, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)
    except OSError as error:
        raise RenderError(f"cannot read {path}: {error.strerror}") from None


@lru_cache(256)
def _digest(path: Path, size: int, *version: int) -> str:
    with path.open("rb", buffering=0) as file:
        digest = xxhash.xxh3_128()
        for data in pieces(file, size):
            digest.update(data)
    return digest.hexdigest()


@cache
def source_digest(package: Path) -> str:
    """Of the code in one of the project's folders, whatever its line ends."""
    digest = xxhash.xxh3_128()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".wgsl", ".lark", ".cu")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(file.read().replace(b"\r", b""))
    return digest.hexdigest()
