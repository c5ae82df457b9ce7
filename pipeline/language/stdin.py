"""The image on standard input, as a file, since readers seek."""

import atexit
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import BinaryIO

from ..base.errors import JobError


def standard_input() -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise JobError('the path "-" is standard input, but nothing is piped in')
    if not (path := _spooled(sys.stdin.buffer)).stat().st_size:
        raise JobError('the path "-" is standard input, which is empty or has given the job')
    return path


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
