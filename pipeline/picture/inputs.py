"""All that a picture is made from besides its tables: the frame, files, and arrays from Python.

A fill or an op asks for these here and nowhere else. Each question is noted, and that is how a
layer that has been built is known to hold for another frame.
"""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.environment import Environment
from ..base.files import Content, Files, Snapshot
from ..base.text import read_bytes
from ..images.conventions import Alpha
from ..language.paths import Pattern

if TYPE_CHECKING:
    from ..images.read.library import ImageNodes


class ArrayShape(NamedTuple):
    """What a graph needs to know of an array from Python."""

    width: int
    height: int
    channels: int
    element: str


class Notice(NamedTuple):
    """A text for the report, and whether it is also shown."""

    text: str
    is_shown: bool


class Made(NamedTuple):
    """Something that several parts of one frame use, and what making it has asked for."""

    value: Any
    used: "Dependencies"


@dataclass
class Dependencies:
    """What the building of something has asked for, and told."""

    frame: int | None = None
    files: Files | None = None
    snapshots: list[Snapshot[Any]] = field(default_factory=list)
    arrays: dict[str, ArrayShape | None] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    made: dict[Hashable, Made] = field(default_factory=dict)
    # It rests on how the run has gone so far, and so holds for no other frame.
    is_volatile: bool = False
    # An image with `missing = "skip"` has no file in this frame.
    is_skipped: bool = False
    # An image has channels but no picture, so the graph must be searched for a use of that.
    lacks_picture: bool = False

    def __bool__(self) -> bool:
        return self != _NONE


_NONE = Dependencies()


class Inputs:
    """One frame's inputs, and the `Dependencies` of whoever holds this object."""

    def __init__(
        self,
        frame: int,
        files: Files,
        arrays: Mapping[str, ArrayShape] | None = None,
        environment: Environment | None = None,
    ) -> None:
        """With no environment, they serve only for reading headers, and show no notice."""
        self._frame, self._files, self._arrays = frame, files, arrays or {}
        self._environment = environment
        # Whether the frame is one that a layer has chosen; and one that the holder's table states.
        self.is_retimed = self._is_frame_stated = False
        self._made: dict[Hashable, Made] = {}
        self.used = Dependencies()

    def apart(self) -> "Inputs":
        """The same inputs, with dependencies of their own."""
        inputs = Inputs(self._frame, self._files, self._arrays, self._environment)
        inputs._made, inputs.is_retimed = self._made, self.is_retimed
        return inputs

    def at(self, frame: int) -> "Inputs":
        """For a layer's content, which is taken at a frame that the layer's table holds."""
        inputs = self.apart()
        inputs._frame, inputs.used = frame, self.used
        inputs.is_retimed = inputs._is_frame_stated = True
        return inputs

    def once(self, key: Hashable, make: "Callable[[Inputs], Content]") -> Content:
        """The same object for all who ask in this frame, so that its graph is there only once."""
        key = (key, self._frame) if self.is_retimed else key
        if key not in self._made:
            own = self.apart()
            value, used = make(own), own.used
            # Where uses branch and meet again, these lists would double at each step.
            used.snapshots = list(dict.fromkeys(used.snapshots))
            used.notices = list(dict.fromkeys(used.notices))
            self._made[key] = Made(value, used)
        made = self.used.made[key] = self._made[key]
        self.adopt(made.used)
        found: Content = made.value
        return found

    def still_give(self, used: Dependencies) -> bool:
        """Whether these would answer all those questions alike. If so, they will from now on."""
        return (
            not used.is_volatile
            and used.frame in (None, self._frame)
            and used.files in (None, self._files)
            and all(snapshot.is_pinned or snapshot.is_current() for snapshot in used.snapshots)
            and all(self._arrays.get(name) == shape for name, shape in used.arrays.items())
            and all(self._made.setdefault(k, m).value is m.value for k, m in used.made.items())
        )

    def adopt(self, other: Dependencies) -> None:
        """Takes on the dependencies of a part, and tells its notices."""
        used = self.used
        if other.frame is not None and not self._is_frame_stated:
            used.frame = other.frame
        used.files = used.files or other.files
        used.snapshots += other.snapshots
        used.arrays |= other.arrays
        used.made |= other.made
        used.is_volatile |= other.is_volatile
        used.is_skipped |= other.is_skipped
        used.lacks_picture |= other.lacks_picture
        for notice in other.notices:
            self._tell(notice)

    @property
    def frame(self) -> int:
        """The frame at which to take a layer's content: the job's, unless a layer says another."""
        if not self._is_frame_stated:
            self.used.frame = self._frame
        return self._frame

    @property
    def environment(self) -> Environment:
        assert self._environment
        self.used.is_volatile = True
        return self._environment

    @property
    def steady_environment(self) -> Environment:
        """For work that comes out the same wherever it is done, and however the run has gone."""
        assert self._environment
        return self._environment

    @property
    def files(self) -> Files:
        self.used.files = self._files
        return self._files

    def array(self, name: str) -> ArrayShape | None:
        self.used.arrays[name] = self._arrays.get(name)
        return self._arrays.get(name)

    def load(
        self,
        pattern: Pattern,
        how: Hashable,
        make: Callable[[Path], Content],
        frame: int | None = None,
    ) -> Content:
        """What `make` reads from the pattern's file, or from that of another frame."""
        path = pattern.path if frame is None else pattern.at(frame)
        snapshot = self.files.load(path, how, lambda: make(path), pinned=not pattern.varies)
        self.used.snapshots.append(snapshot)
        return snapshot.content

    def exists(self, pattern: Pattern, frame: int) -> bool:
        return self.load(pattern, "exists", os.path.exists, frame)

    def bytes_of(self, pattern: Pattern) -> bytes:
        return self.load(pattern, "bytes", read_bytes)

    def image(
        self,
        pattern: Pattern,
        part: int | str = 0,
        channels: str | Sequence[str] | None = None,
        frame: int | None = None,
        alpha: Alpha | None = None,
        use_profile: bool = True,
    ) -> "ImageNodes":
        from ..images.read.library import FileNodes

        return self.load(pattern, "image", FileNodes, frame).image(
            part, channels, alpha, use_profile
        )

    def side_file(self, path: Path, how: Hashable, make: Callable[[Path], Content]) -> Content:
        """What `make` reads from a file that another file names. It may differ in each frame."""
        snapshot = self.files.load(path, how, lambda: make(path), pinned=False)
        self.files.indirect.add(os.path.realpath(path))
        self.used.snapshots.append(snapshot)
        return snapshot.content

    def notify(self, text: str) -> None:
        self._tell(Notice(text, is_shown=True))

    def assume(self, text: str) -> None:
        """For the report alone."""
        self._tell(Notice(text, is_shown=False))

    def _tell(self, notice: Notice) -> None:
        self.used.notices.append(notice)
        if self._environment is None:
            return
        if notice.is_shown:
            self._environment.recorder.notify(notice.text)
        else:
            self._environment.recorder.assume(notice.text)
