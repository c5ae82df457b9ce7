"""Lends a worker to each thread that calls a prepared job."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..execute.worker import Worker


class Lender:
    """Keeps workers between calls, and closes them when it is closed or collected."""

    def __init__(self, new_worker: Callable[[], Worker], current: Callable[[], Any]) -> None:
        """`current` is their device's."""
        self.new_worker, self._current = new_worker, current
        self._idle: list[Worker] = []
        self._process = os.getpid()
        self._close = weakref.finalize(self, _close_all, self._idle, current)
        self._close.atexit = False

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @contextmanager
    def worker(self) -> Iterator[Worker]:
        if self._process != os.getpid():
            # A forked process has the workers, but not their threads.
            self._process = os.getpid()
            self._idle.clear()
        try:
            worker = self._idle.pop()
            worker.forget_failures()
        except IndexError:
            worker = self.new_worker()
        try:
            yield worker
        finally:
            self._idle.append(worker)
            if not self.is_open:
                _close_all(self._idle, self._current)

    def close(self) -> None:
        """A worker that is out is closed when it comes back."""
        self._close()


def _close_all(workers: list[Worker], current: Callable[[], Any]) -> None:
    with current(), suppress(IndexError):
        while True:
            workers.pop().close()
