"""OpenImageIO, which is loaded when it is first used.

Its settings belong to the whole process, so ours last only as long as our work.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class _Settings:
    """Our settings and those that the host had, while any of our calls is under way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._waiting: dict[str, int] = {}
        self._before: dict[str, int] = {}

    @contextmanager
    def changed(self, settings: dict[str, int]) -> Iterator[None]:
        with self._lock:
            self._users += 1
            self._waiting |= settings
        try:
            if "OpenImageIO" in sys.modules:
                self.library()
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._waiting.clear()
                    while self._before:
                        sys.modules["OpenImageIO"].attribute(*self._before.popitem())

    def library(self) -> Any:
        """With the settings that have waited for it."""
        import OpenImageIO

        with self._lock:
            while self._waiting:
                name, value = self._waiting.popitem()
                self._before.setdefault(name, OpenImageIO.get_int_attribute(name))
                OpenImageIO.attribute(name, value)
        return OpenImageIO


class _OnDemand:
    """Stands for the module. A job that reads no image and writes PNG never loads it."""

    def __getattr__(self, name: str) -> Any:
        # Kept here, so that a frame's calls do not come this way.
        vars(self)[name] = found = getattr(_SETTINGS.library(), name)
        return found


_SETTINGS = _Settings()
oiio: Any = _OnDemand()


def any_size() -> AbstractContextManager[None]:
    """Lifts a limit that guards against reading a whole picture at once, which we never do."""
    return _SETTINGS.changed({"limits:imagesize_MB": 0})


def library_threads(count: int) -> AbstractContextManager[None]:
    # For OpenEXR, -1 means no threads of its own.
    return _SETTINGS.changed({"threads": count, "exr_threads": -1 if count == 1 else count})
