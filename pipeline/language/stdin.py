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
from typing import BinaryIO

from ..base.errors import JobError

# Where one PNG or JPEG ends and the next begins.
_JOINS = {
    b"\x89P": re.compile(rb"IEND\xaeB`\x82(?=\x89PNG\r\n\x1a\n)"),
    b"\xff\xd8": re.compile(rb"\xff\xd9(?=\xff\xd8\xff)"),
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
    """A file for each PNG or JPEG that was piped in. Anything else is one picture."""
    return _split(standard_input())


@cache
def _split(whole: Path) -> list[Path]:
    try:
        with whole.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            join = _JOINS.get(data[:2])
            starts = [found.end() for found in join.finditer(data)] if join else []
            if not starts or _MULTI_PICTURE.search(data, 0, starts[0]):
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
