"""Names a file while it is being written, and clears those that killed runs left behind.

A writer holds a lock on its file, which the system lets go however the process ends.
"""

import contextlib
import os
import platform
import random
import re
import sys
import time
import zlib
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_NAME = re.compile(r"\..*\.(?P<host>[0-9a-f]{8})-[0-9a-f]{12}\.tmp", re.DOTALL)
_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
# Some network file systems keep locks to one machine, or have none. There, age must tell.
_IDLE_SECONDS = 3600
_chance = random.Random()


class Temporary:
    def __init__(self, beside: Path) -> None:
        self._lock: int | None = None
        while True:
            self.path = beside.with_name(
                f".{beside.name[:50]}.{_HOST}-{_chance.getrandbits(48):012x}.tmp"
            )
            try:
                self._lock = os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)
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
        os.replace(self.path, final)
        self._release()

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()
        with contextlib.suppress(OSError):
            self._release()


def clear_leftovers(folder: Path) -> None:
    try:
        names = [found for name in os.listdir(folder) if (found := _NAME.fullmatch(name))]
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
