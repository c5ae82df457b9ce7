"""Brings a run's first inputs into the system's cache, while the run waits for something else."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from ..base.digests import pieces

_MOST_BYTES = 1 << 30


@contextmanager
def reading_ahead(paths: Iterable[str]) -> Iterator[None]:
    """Until the block ends. Nothing is kept of what is read, so it cannot change a result."""
    stop = threading.Event()
    thread = threading.Thread(target=_read, args=(paths, stop), name="reading ahead", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _read(paths: Iterable[str], stop: threading.Event) -> None:
    left = _MOST_BYTES
    for path in paths:
        if left <= 0 or stop.is_set():
            return
        # The frame that needs the file tells of any error. A pipe would lose what is read of it.
        with suppress(OSError):
            if os.path.isfile(path):
                with open(path, "rb", buffering=0) as file:
                    for data in pieces(file, left):
                        left -= len(data)
                        if stop.is_set():
                            return
