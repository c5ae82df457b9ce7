"""Paths, with the frame's place in them."""

import bisect
import glob
import os
import re
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

from ...shaders.compiler.records import record
from ..base.errors import JobError
from ..base.files import Files
from .arithmetic import Line
from .clock import Clock
from .stdin import standard_input
from .variables import (
    FIELD,
    FRAME_IN_PATH,
    PATH_FIELDS,
    SURROUNDINGS,
    Field,
    Namespace,
    pieces_of,
    result_of,
)

_IN_PATH = re.compile(FIELD + r"|(?P<hashes>#+)|%(?P<printf>0\d{1,2})?d|(?P<udim><UDIM>|<udim>)")
# The numbers of the tiles of a texture.
UDIMS = range(1001, 10000)
_STANDARD_INPUT = "-"


def _slashed(text: str) -> str:
    if re.search(r"[\x00-\x1f]", text):
        raise JobError(
            f"{str(text)!r} holds a control character: in double quotes, backslashes start "
            "escapes. Use forward slashes, or single quotes"
        )
    return text.replace("\\", "/")


def local_path(text: str) -> str:
    """A path as typed on any system, with `~` expanded."""
    path = _slashed(text)
    if os.name != "nt" and re.match(r"[A-Za-z]:/|\\\\", text[:2] + path[2:]):
        raise JobError(f"{text} is on a Windows drive or share, which this system does not have")
    return os.path.expanduser(path)


def _with_names_on_disk(start: str, rest: list[str | Field]) -> tuple[str | Field, ...]:
    """A `#` or `%d` is part of a name, and no frame field, if that name exists."""
    while rest and isinstance(rest[0], Field) and _is_name(start + rest[0].mark, rest):
        start += rest[0].mark
        rest = rest[1:]
        while rest and isinstance(rest[0], str):
            start, rest = start + rest[0], rest[1:]
    return (start, *rest)


def _is_name(path: str, pieces: list[str | Field]) -> bool:
    """`path` ends in the mark of the first piece. The other pieces go on from there."""
    if not (isinstance(pieces[0], Field) and pieces[0].mark):
        return False
    before, mark_end = path.removesuffix(pieces[0].mark), len(path)
    for piece in pieces[1:]:
        if isinstance(piece, Field):
            # The rest of the name varies, so any file that begins this way will do.
            return any(glob.iglob(glob.escape(path) + "*"))
        name, slash, _ = piece.partition("/")
        path += name
        if slash:
            break
    return os.path.exists(path) and not _is_numbered(before, path[mark_end:])


def _is_numbered(before: str, after: str) -> bool:
    """Whether a name on the disk has a number between the two. In `#2`, the number follows."""
    if after[:1].isdigit():
        return False
    names = glob.iglob(f"{glob.escape(before)}[0-9]*{glob.escape(after)}")
    return any(name[len(before) : len(name) - len(after)].isdigit() for name in names)


@record
class Pattern:
    """A path, which may depend on the frame and on an output's panel."""

    pieces: tuple[str | Field, ...]
    # The frame that it was decoded for, or 0 if that makes no difference.
    frame: int
    clock: Clock
    # As the job has it.
    written: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str, namespace: Namespace, clock: Clock) -> "Pattern":
        first, *rest = pieces_of(text, _IN_PATH, namespace, PATH_FIELDS)
        while rest and isinstance(rest[0], str):
            first = f"{first}{rest.pop(0)}"
        if not (first or rest):
            raise JobError("the path is empty")
        if first == _STANDARD_INPUT and not rest:
            return cls((_STANDARD_INPUT,), 0, clock)
        namespace.read.append(SURROUNDINGS)
        folder = getattr(text, "folder", Path())
        start = os.path.join(folder if folder != Path() else "", local_path(str(first)))
        rest = [piece if isinstance(piece, Field) else _slashed(piece) for piece in rest]
        pattern = cls(_with_names_on_disk(start, rest), 0, clock, text)
        if not pattern.varies:
            return pattern
        fields = (p for p in pattern.pieces if isinstance(p, Field) and p.uses("frame"))
        if pattern.is_udim and not all(field.is_udim for field in fields):
            raise JobError(
                "<UDIM> counts as the frame, so a path cannot have both; "
                "write {udim}, and run with --each udim=1001,1002"
            )
        namespace.read.append(FRAME_IN_PATH)
        return cls(pattern.pieces, namespace.values.get("frame", 0), clock, text)

    @property
    def is_standard_input(self) -> bool:
        return self.pieces == (_STANDARD_INPUT,)

    def fixed_folder(self) -> Path:
        """The deepest folder that no variable names; if one begins the path, that no frame does."""
        lead = local_path(_IN_PATH.split(self.written, 1)[0])
        start = os.path.join(getattr(self.written, "folder", ""), lead) if lead else self.pieces[0]
        return Path(os.path.dirname(str(start)))

    def as_written(self, path: Path) -> str:
        """One of its paths, from the folder of the job file if the job gives it so."""
        folder = getattr(self.written, "folder", Path())
        is_relative = path.is_relative_to(folder) and not os.path.isabs(local_path(self.written))
        return (path.relative_to(folder) if is_relative else path).as_posix()

    def uses(self, name: str) -> bool:
        return any(isinstance(piece, Field) and piece.uses(name) for piece in self.pieces)

    @property
    def is_udim(self) -> bool:
        """Whether its frames are the tiles of a texture."""
        return any(isinstance(piece, Field) and piece.is_udim for piece in self.pieces)

    @property
    def has_arithmetic(self) -> bool:
        """If so, `frame_in` cannot tell a path's frame."""
        return any(isinstance(piece, Field) and piece.calculation for piece in self.pieces)

    @property
    def numbering(self) -> Line | None:
        """How the first number in a path follows from the frame, if that can be reversed."""
        first = next((p for p in self.pieces if isinstance(p, Field) and p.uses("frame")), None)
        line = first.calculation.line("frame") if first and first.calculation else Line(1, 0)
        return line if line and line.slope else None

    @property
    def varies(self) -> bool:
        """Whether it differs from frame to frame."""
        return self.uses("frame") or self.uses("timecode")

    def at(self, frame: int, **panel: int) -> Path:
        return standard_input() if self.is_standard_input else Path(self.text_at(frame, **panel))

    def text_at(self, frame: int, **panel: int) -> str:
        return "".join(
            [p if isinstance(p, str) else self._filled(p, frame, panel) for p in self.pieces]
        )

    def _filled(self, field: Field, frame: int, panel: Mapping[str, int]) -> str:
        if field.calculation:
            return result_of(field.calculation, {**panel, "frame": frame}, field.spec)
        if field.name == "frame":
            return format(frame, field.spec)
        if field.name == "timecode":
            return format(self.clock.timecode(frame), field.spec)
        return format(Namespace(panel).value(field.name), field.spec)

    @property
    def path(self) -> Path:
        return self.at(self.frame)

    def __str__(self) -> str:
        return "standard input" if self.is_standard_input else "".join(map(str, self.pieces))

    def frame_in(self, rest: str) -> int | None:
        """The frame of one of its paths, given all that follows the first piece; else None."""
        shape = "".join(
            re.escape(p) if isinstance(p, str) else r"( *[-+]?\d+|[\d:]+)" for p in self.pieces[1:]
        )
        found = re.fullmatch(shape, rest)
        if not found:
            return None
        names = (piece.name for piece in self.pieces if isinstance(piece, Field))
        pairs = zip(names, found.groups(), strict=True)
        numbers = {
            name: int(text) for name, text in pairs if ":" not in text and name != "timecode"
        }
        frame = numbers.pop("frame", None)
        is_exact = frame is not None and self.text_at(frame, **numbers) == f"{self.pieces[0]}{rest}"
        return frame if is_exact else None

    def frames_on_disk(self, files: Files) -> list[int]:
        """Sorted, as they were when the run first asked."""
        folder = Path(os.path.dirname(str(self.pieces[0])))
        found = files.survey(folder, self.pieces, lambda: self._frames_in(folder, files))
        files.lookout.note_answer(
            folder, self.pieces, found, lambda: self._frames_in(folder, Files())
        )
        return found

    def _frames_in(self, folder: Path, files: Files) -> list[int]:
        if (line := self.numbering) is None:
            raise JobError(
                f"the frames of {self} cannot be told from its files; "
                "put the arithmetic in the layer's frame key"
            )
        # Only the first name with a field in it is searched for, as the frame decides the rest.
        lead = os.path.basename(str(self.pieces[0]))
        shape, is_deeper = re.escape(lead), False
        for piece in self.pieces[1:]:
            if isinstance(piece, Field):
                shape += r"(-?\d+)" if piece.uses("frame") else ".*"
                continue
            name, slash, _ = piece.partition("/")
            shape += re.escape(name)
            if is_deeper := bool(slash):
                break
        if r"(-?\d+)" not in shape:
            return []
        names = files.names_in(folder)
        # Sorted, so those with this lead stand together, however many shots share the folder.
        first, end = (bisect.bisect(names, text) for text in (lead, f"{lead}\U0010ffff"))
        matches = filter(None, map(re.compile(shape).fullmatch, names[first:end]))
        found = {(int(match[1]), match[0]) for match in matches}
        if line != (1, 0):
            steps = ((divmod(number - line.offset, line.slope), name) for number, name in found)
            found = {(frame, name) for (frame, remainder), name in steps if not remainder}
        if is_deeper:
            frames = {frame for frame, _ in found}
            return sorted(frame for frame in frames if files.exists(self.at(frame)))
        # A file with other padding matches the shape too.
        start = len(str(self.pieces[0])) - len(lead)
        return sorted(frame for frame, name in found if self.text_at(frame)[start:] == name)
