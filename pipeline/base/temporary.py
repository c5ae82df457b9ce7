"""Writes a file under a temporary name, and clears those that killed runs left behind.

A writer holds a lock on its file, which the system lets go however the process ends.
"""

import contextlib
import io
import os
import platform
import random
import re
import shutil
import stat
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .errors import RenderError

if sys.platform != "win32":
    import fcntl

TEMPORARY_NAME = re.compile(r"\..*\.(?P<host>[0-9a-f]{8})-[0-9a-f]{12}\.tmp", re.DOTALL)
_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
# Some network file systems keep locks to one machine, or have none. There, age must tell.
_IDLE_SECONDS = 3600
_DESCRIPTORS = Path("/proc/self/fd")
_chance = random.Random()


class Temporary:
    """An empty file beside another, to be filled and then renamed to it.

    It takes the mode and the group of the file that it replaces.
    """

    def __init__(self, beside: Path) -> None:
        self._lock: int | None = None
        self._replaced = _status_of_file(beside)
        # What replaces a private file is private while it is written, too.
        mode = (self._replaced.st_mode & 0o666) | 0o600 if self._replaced else 0o666
        while True:
            self.path = _name_beside(beside)
            try:
                self._lock = os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_RDWR, mode)
            except FileExistsError:
                continue
            if sys.platform == "win32":
                # An open file can be neither removed nor renamed there.
                self._release()
                return
            with contextlib.suppress(OSError):
                fcntl.flock(self._lock, fcntl.LOCK_EX)
            # Another run may have cleared it before it was locked.
            if self.path.exists():
                return
            self._release()

    def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    def rename(self, final: Path) -> None:
        if self._replaced and sys.platform != "win32":
            # A user may not be in the group, and some file systems have no modes.
            with contextlib.suppress(OSError):
                os.chown(self.path, -1, self._replaced.st_gid)
            with contextlib.suppress(OSError):
                os.chmod(self.path, self._replaced.st_mode & 0o777)
        os.replace(self.path, final)
        self._release()

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()
        with contextlib.suppress(OSError):
            self._release()


class TemporaryInMemory:
    """An empty file in memory, which has a path all the same. Only Linux has these."""

    def __init__(self) -> None:
        self._file = memory_file()
        self.path = _DESCRIPTORS / str(self._file.fileno())

    @staticmethod
    def is_possible() -> bool:
        return hasattr(os, "memfd_create") and _DESCRIPTORS.is_dir()

    def remove(self) -> None:
        self._file.close()


@contextlib.contextmanager
def replacing(final: Path, as_folder: bool = False) -> Iterator[Path]:
    """Gives an empty file or folder to fill, which takes the name `final` if nothing is raised.

    A folder cannot replace one that another process has made meanwhile, so that one stays.
    """
    if as_folder:
        (folder := _name_beside(final)).mkdir()
        try:
            yield folder
            if not final.is_dir():
                os.replace(folder, final)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return
    temporary = Temporary(final)
    try:
        yield temporary.path
        temporary.rename(final)
    finally:
        temporary.remove()


def write_named(path: Path, data: bytes) -> None:
    """Writes a report or the like, which may go to a device or a pipe.

    A file that has other hard links is replaced, since they may be inputs.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if (status := _status_of_file(path)) and status.st_nlink > 1:
        with replacing(Path(os.path.realpath(path))) as temporary:
            temporary.write_bytes(data)
    else:
        path.write_bytes(data)


@contextlib.contextmanager
def _temporary_folder_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""
        raise RenderError(
            f"cannot write to the temporary folder{folder}: {error.strerror}; make room there, "
            "or set TMPDIR"
        ) from None


def temporary_folder() -> Path:
    """The system's."""
    with _temporary_folder_errors():
        return Path(tempfile.gettempdir())


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder in the system's, which goes when the block ends."""
    with _temporary_folder_errors():
        folder = tempfile.TemporaryDirectory(prefix="tensor-render-", ignore_cleanup_errors=True)
    with folder as name:
        yield Path(name)


@contextlib.contextmanager
def scratch_file(name: str, data: bytes) -> Iterator[Path]:
    """A file that holds `data` until the block ends, for a library that takes only paths."""
    with scratch_folder() as folder:
        with _temporary_folder_errors():
            (folder / name).write_bytes(data)
        yield folder / name


def memory_file() -> BinaryIO:
    """An empty file in memory, which on Linux has a descriptor."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("tensor-render"), "r+b")
    return io.BytesIO()


def remove(path: Path) -> None:
    """Removes a file or a folder, if it is still there. Nobody finds half of a folder."""
    with contextlib.suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path.rename(_name_beside(path)))
        else:
            path.unlink()


def _name_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{_HOST}-{_chance.getrandbits(48):012x}.tmp")


def _status_of_file(path: Path) -> os.stat_result | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def clear_leftovers(folder: Path) -> None:
    try:
        names = [found for name in os.listdir(folder) if (found := TEMPORARY_NAME.fullmatch(name))]
    except OSError:
        return
    for name in names:
        with contextlib.suppress(OSError):
            _remove_if_abandoned(folder / name[0], name["host"] == _HOST)


def _remove_if_abandoned(path: Path, is_local: bool) -> None:
    is_idle = time.time() - path.stat().st_mtime > _IDLE_SECONDS
    if not (is_local or is_idle):
        return
    if sys.platform == "win32":
        path.unlink()
        return
    with open(os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError) or not is_idle:
                return
        path.unlink()
