"""Keeps work from frame to frame, and from run to run."""

from collections.abc import Hashable
from typing import Any


class Memo:
    """The last thing made at each place in a job, and what it was made from.

    One thing a place, so that it is no larger than the job. Threads may share it.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def find(self, place: Hashable, given: object) -> Any:
        """None unless the last one was made from something equal to `given`."""
        kept = self._kept.get(place)
        return kept[1] if kept and kept[0] == given else None

    def keep(self, place: Hashable, given: object, made: Any) -> None:
        self._kept[place] = given, made
