"""The files that runs have looked at, for a program that renders again when one changes.

It asks each path for its version, and takes no events from the system. So it follows a save by
rename, a link that is moved and a file that comes later, and it works on a network drive.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass
from pathlib import Path

from .files import Lookout, Version, version_of

# A long sequence is gone through by this many files a look.
_FRAMES_A_LOOK = 250


@dataclass
class _Watched:
    """A path, and what it was last found to be."""

    path: Path
    version: Version | None
    # For a folder: the question that a run has asked of it. Its other contents do not matter.
    ask: Callable[[], object] | None = None
    answer: object = None

    def has_changed(self) -> bool:
        """Since this was last asked."""
        before, self.version = self.version, version_of(self.path)
        if self.ask is None or before == self.version:
            return before != self.version
        answer, self.answer = self.answer, self.ask()
        return answer != self.answer


class Watchlist(Lookout):
    """Paths, each as it was when it was first noted or last looked at. Threads may share it."""

    def __init__(self) -> None:
        self._outputs: Container[str] = ()
        self._known: set[Hashable] = set()
        self._pinned: list[_Watched] = []
        self._of_frames: deque[_Watched] = deque()
        self._lock = threading.Lock()

    def note(self, path: Path, is_pinned: bool = True) -> None:
        if (path, is_pinned) not in self._known:
            self._add((path, is_pinned), _Watched(path, version_of(path)), is_pinned)

    def note_answer(
        self, folder: Path, how: Hashable, answer: object, ask: Callable[[], object]
    ) -> None:
        # With no version, the first look asks again.
        self._add((folder, how), _Watched(folder, None, ask, answer), is_pinned=True)

    def note_outputs(self, real_paths: Container[str]) -> None:
        self._outputs = real_paths

    def _add(self, key: Hashable, watched: _Watched, is_pinned: bool) -> None:
        with self._lock:
            if key not in self._known:
                self._known.add(key)
                (self._pinned if is_pinned else self._of_frames).append(watched)

    @property
    def pinned_files(self) -> list[Path]:
        with self._lock:
            return [watched.path for watched in self._pinned if watched.ask is None]

    def look(self) -> list[Path]:
        """Those that have changed, among the pinned ones and the next few of the others."""
        with self._lock:
            count = min(_FRAMES_A_LOOK, len(self._of_frames))
            due = [*self._pinned, *(self._of_frames[i] for i in range(count))]
            self._of_frames.rotate(-count)
        changed = (watched.path for watched in due if watched.has_changed())
        return [path for path in changed if os.path.realpath(path) not in self._outputs]
