"""A path from the command line, which names one file or a sequence of them."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..base.errors import JobError
from ..base.files import Files, why_absent
from ..language.clock import Clock
from ..language.frames import Frames
from ..language.paths import Pattern
from ..language.variables import Namespace


def split_on_disk(text: str) -> tuple[str, str]:
    """The start of a path that exists, in which nothing is a field, and the rest."""
    text = start = os.path.expanduser(text)
    while start and not os.path.lexists(start) and os.path.dirname(start) != start:
        start = os.path.dirname(start)
    return start, text[len(start) :]


class FileSet:
    """The files of a path, as they are on the disk now."""

    def __init__(self, text: str) -> None:
        self.text = text
        start, rest = split_on_disk(text)
        if start and not rest:
            self._pattern = Pattern((start,), 0, Clock())
        elif text == "-":
            raise JobError("only convert reads a picture from standard input; give a file")
        else:
            try:
                self._pattern = Pattern.parse(
                    "{start}" + rest, Namespace({"start": start}), Clock()
                )
            except JobError as error:
                raise JobError(f"{text!r} is no file, and no sequence: {error}") from None
        self.is_sequence = self._pattern.uses("frame")
        self.frames = self._pattern.frames_on_disk(Files()) if self.is_sequence else []
        if self.is_sequence and not self.frames:
            raise JobError(f"no file matches {text}")
        if not self.is_sequence and not os.path.isfile(self.first):
            raise JobError(why_absent(self.first))

    @property
    def first(self) -> Path:
        return self.at(self.frames[0] if self.frames else 0)

    def at(self, frame: int) -> Path:
        return self._pattern.at(frame)

    def gaps(self) -> Iterator[range]:
        """The runs of frames that are missing. A UDIM set is meant to have some, so it has none."""
        for before, after in zip(self.frames, self.frames[1:], strict=False):
            if after > before + 1 and not self._pattern.is_udim:
                yield range(before + 1, after)

    def files(self, wanted: Frames | None) -> Iterator[tuple[int | None, Path]]:
        """Each file that is wanted, with its frame if it is one of a sequence."""
        if not self.is_sequence:
            yield None, self.first
        for frame in wanted.among(self.frames) if wanted else self.frames:
            yield frame, self.at(frame)
