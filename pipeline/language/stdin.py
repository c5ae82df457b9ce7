"""The pictures on standard input, as files, since readers seek."""

import atexit
import itertools
import mmap
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import BinaryIO

from ..base.errors import JobError
from .concatenation import later_starts


def standard_input() -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise JobError('the path "-" is standard input, but nothing is piped in')
    if not (path := _spooled(sys.stdin.buffer)).stat().st_size:
        raise JobError('the path "-" is standard input, which is empty or has given the job')
    return path


def piped_pictures() -> list[Path]:
    """A file for each picture that was piped in, as far as its format shows where it ends."""
    return _split(standard_input())


@cache
def _split(whole: Path) -> list[Path]:
    try:
        with whole.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if not (starts := later_starts(data)):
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
