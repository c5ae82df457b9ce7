"""OpenImageIO's settings belong to the whole process, so ours last only as long as our work."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import OpenImageIO as oiio


class _Settings:
    """The settings that the host had, while any of our calls is under way."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: dict[str, int] = {}

    @contextmanager
    def changed(self, settings: dict[str, int]) -> Iterator[None]:
        with self._lock:
            self._users += 1
            for name, value in settings.items():
                self._before.setdefault(name, oiio.get_int_attribute(name))
                oiio.attribute(name, value)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                while self._before and not self._users:
                    oiio.attribute(*self._before.popitem())


_SETTINGS = _Settings()


def any_size() -> AbstractContextManager[None]:
    """Lifts a limit that guards against reading a whole picture at once, which we never do."""
    return _SETTINGS.changed({"limits:imagesize_MB": 0})


def library_threads(count: int) -> AbstractContextManager[None]:
    # For OpenEXR, -1 means no threads of its own.
    return _SETTINGS.changed({"threads": count, "exr_threads": -1 if count == 1 else count})
