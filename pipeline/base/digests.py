"""Digests of files' bytes."""

import io
import os
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import xxhash

from .errors import RenderError

_LEAST_BYTES = 1 << 16
# Small reads stay in the cache. Large ones wait for the interpreter's lock less often, which
# matters more the more processors there are.
_MOST_BYTES = min(max((os.cpu_count() or 1) - 1, 1), 16) << 20


class _ReadBuffer(threading.local):
    """The block that one thread reads files into, and the size that it should have."""

    size = 1 << 20
    block = memoryview(b"")


_buffer = _ReadBuffer()
_digesting_source = threading.Lock()


def allow_memory(size: int) -> None:
    """For this thread's reads."""
    _buffer.size = min(max(size, _LEAST_BYTES), _MOST_BYTES)


def pieces(file: io.FileIO, count: int = 1 << 62) -> Iterator[memoryview]:
    """Up to `count` bytes from where the file stands. Each lasts until the next is asked for."""
    if len(_buffer.block) != _buffer.size:
        _buffer.block = np.empty(_buffer.size, np.uint8).data
    while count > 0 and (size := file.readinto(_buffer.block[:count])):
        yield _buffer.block[:size]
        count -= size


def bytes_digest(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def file_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    try:
        # Up to its size, since a device may never end.
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            for data in pieces(file, size):
                digest.update(data)
    except OSError as error:
        raise RenderError(f"cannot read {path}: {error.strerror}") from None
    return digest.hexdigest()


def source_digest(package: Path) -> str:
    """Of the code in one of the project's folders, whatever its line ends."""
    # A run's first frames all ask at once, and would each read hundreds of files.
    with _digesting_source:
        return _source_digest(package)


@cache
def _source_digest(package: Path) -> str:
    digest = xxhash.xxh3_128()
    for folder, folders, names in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith((".py", ".wgsl", ".lark", ".cu", ".h")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(file.read().replace(b"\r", b""))
    return digest.hexdigest()
