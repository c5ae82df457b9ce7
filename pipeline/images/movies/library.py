"""Imports the packages of the `video` extra, and opens files with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ....backends.errors import Unavailable


def video_package(name: str = "av") -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise Unavailable(f"movies need the package {name}; install tensor-render[video]") from None


@contextmanager
def as_os_errors() -> Iterator[None]:
    """FFmpeg's errors are of many classes."""
    av = video_package()
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise OSError(0, "FFmpeg ran out of memory") from None
        raise OSError(0, error.strerror) from None


@contextmanager
def opened_media(path: Path) -> Iterator[Any]:
    """That file alone: a playlist cannot lead FFmpeg to other files, or to the network."""
    settings = {"options": {"protocol_whitelist": "none"}, "metadata_errors": "replace"}
    with path.open("rb") as file, as_os_errors(), video_package().open(file, **settings) as media:
        yield media
