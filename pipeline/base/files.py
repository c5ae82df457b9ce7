"""The files that a run reads, each in one version.

A file that every frame uses is pinned: it is loaded once, and the run keeps to that version. One
that belongs to a single frame is loaded when that frame is built.
"""

import os
import stat
import threading
import weakref
from collections.abc import Callable, Container, Hashable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from ...shaders.compiler.records import record
from .errors import RenderError

Content = TypeVar("Content")


class Version(NamedTuple):
    """What the system changes when a file is written or replaced."""

    size: int
    inode: int
    modified_ns: int
    changed_ns: int


def version_of(path: Path) -> Version | None:
    """None if there is no such file."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISFIFO(found.st_mode):
        # Reading a pipe is what changes it.
        return Version(0, found.st_ino, 0, 0)
    return Version(found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


def why_absent(path: Path) -> str:
    """For a path that leads to no file."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return f"{path} does not exist"
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    return f"{path} is not a file"


def verify(path: Path, version: Version | None) -> None:
    found = version_of(path)
    if found != version:
        what = "changed" if found else "was removed"
        raise RenderError(f"{path} {what} while it was in use; run again once it is whole")


@record(eq=False)
class Snapshot(Generic[Content]):
    """What was made of one version of a file."""

    path: Path
    version: Version | None
    content: Content
    is_pinned: bool

    def is_current(self) -> bool:
        return version_of(self.path) == self.version


class Lookout:
    """Is told what a run looks at on the disk, even if that fails. This one ignores it all."""

    def note(self, path: Path, is_pinned: bool = True) -> None:
        """The file is about to be read, or is missing."""

    def note_answer(
        self, folder: Path, how: Hashable, answer: object, ask: Callable[[], object]
    ) -> None:
        """The run has asked something of a folder. `ask` does so afresh."""

    def note_outputs(self, real_paths: Container[str]) -> None:
        """The run is about to write these."""


NO_LOOKOUT = Lookout()


class Files:
    """One run's view of the disk. Threads may share it."""

    def __init__(self, lookout: Lookout = NO_LOOKOUT) -> None:
        self.lookout = lookout
        self._pinned: dict[Hashable, Snapshot[Any]] = {}
        # Only while a graph uses them, so that all who read a file in one frame get one object.
        self._passing = weakref.WeakValueDictionary[Hashable, Snapshot[Any]]()
        self._lock = threading.Lock()
        # The real paths of those that no key names: job files, and LUTs behind a reference.
        self.indirect: set[str] = set()

    def load(
        self, path: Path, how: Hashable, make: Callable[[], Content], pinned: bool
    ) -> Snapshot[Content]:
        """`make` reads the file, and `how` tells it from other ways to read the same one."""
        if pinned and (path, how) in self._pinned:
            return self._pinned[path, how]
        self.lookout.note(path, pinned)
        version = version_of(path)
        if not pinned and (known := self._passing.get((path, how, version))):
            return known
        snapshot = Snapshot(path, version, make(), pinned)
        verify(path, version)
        with self._lock:
            if pinned:
                return self._pinned.setdefault((path, how), snapshot)
            return self._passing.setdefault((path, how, version), snapshot)

    def note_indirect(self, path: Path) -> None:
        """Records a file that a library has read on behalf of another."""
        self.lookout.note(path)
        self.indirect.add(os.path.realpath(path))
        self._pinned.setdefault((path, "indirect"), Snapshot(path, version_of(path), None, True))

    def survey(self, path: Path, how: Hashable, make: Callable[[], Content]) -> Content:
        """What `make` finds at a path, once for the run, whatever is written there meanwhile."""
        if (path, how) not in self._pinned:
            self._pinned[path, how] = Snapshot(path, version_of(path), make(), True)
        return self._pinned[path, how].content

    def exists(self, path: Path) -> bool:
        """As it was when the run first asked."""
        self.lookout.note(path, is_pinned=False)
        return self.survey(path, "was there", lambda: os.path.exists(path))

    def names_in(self, folder: Path) -> list[str]:
        """Sorted. A link to nothing is left out, and a folder that cannot be listed is empty."""
        return self.survey(folder, "names", lambda: _names_in(folder))

    def have_changed(self) -> bool:
        """Whether a new run would find anything otherwise than this one has pinned it."""
        return not all(snapshot.is_current() for snapshot in list(self._pinned.values()))


def _names_in(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(e.name for e in entries if not e.is_symlink() or os.path.exists(e.path))
    except (OSError, ValueError):
        return []
