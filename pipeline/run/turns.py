"""Lets frames that are rendered side by side go on one at a time, in order."""

import threading

from ..base.errors import Cancelled

_POLL_SECONDS = 0.05


class Postponed(Exception):
    """The frame must follow one that is waiting for memory."""


class Turns:
    """Counts from 0. A frame waits on its own worker, so no more wait than there are workers."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._changed = threading.Condition()
        self._next, self._over = 0, set[int]()
        self._postponed: set[int] = set()

    def wait(self, turn: int) -> None:
        """Returns once all earlier turns have finished."""
        with self._changed:
            while self._next < turn and not self._stop.is_set():
                if self._next in self._postponed:
                    raise Postponed
                self._changed.wait(_POLL_SECONDS)
        if self._stop.is_set():
            raise Cancelled

    def finished(self, turn: int) -> None:
        """Records that the turn has ended, whether or not it failed."""
        with self._changed:
            if turn >= self._next:
                self._over.add(turn)
            while self._next in self._over:
                self._over.remove(self._next)
                self._next += 1
            self._changed.notify_all()

    def postponed(self, turn: int) -> None:
        """Records that its frame waits for memory, so that later ones must not wait for it."""
        with self._changed:
            self._postponed.add(turn)
            self._changed.notify_all()

    def resumed(self) -> None:
        self._postponed.clear()
