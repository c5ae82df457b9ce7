"""`{name}` in strings, and the frame's place in a path."""

import bisect
import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..base.errors import JobError, suggestion
from ..base.files import Files
from .arithmetic import Calculation, Line
from .clock import Clock
from .stdin import standard_input

# A colon starts a format, except in an attribute's name, as in `plate.meta.dpx:Transfer`.
_CONTENT = r"(?:\.meta\.\w++(?::[A-Za-z]\w++)++|[^{}:])++"
_FIELD = r"\{\{|\}\}|\{(?P<name>" + _CONTENT + r")(?::(?P<spec>[^{}]*))?\}|(?P<stray>\{)"
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_IN_TEXT = re.compile(_FIELD)
_IN_PATH = re.compile(_FIELD + r"|(?P<hashes>#+)|%(?P<printf>0\d{1,2})?d|(?P<udim><UDIM>|<udim>)")
# The numbers of the tiles of a texture.
UDIMS = range(1001, 10000)
# These differ between the files of one layer or output, so a path keeps them open.
_PATH_FIELDS = ("frame", "timecode", "col", "row")
BUILT_IN = (*_PATH_FIELDS, "viewport", "output")
_STANDARD_INPUT = "-"
# What a path that differs from frame to frame reads, and a layer's `frames`. Unlike `frame`, it
# animates nothing.
FRAME_IN_PATH = "frame, in a path"
# What any path reads: it may start with ~, and a # in it may be part of a name on the disk.
SURROUNDINGS = "the disk and the home folder"
# What a table reads if it names a picture's channels.
CHANNEL_NAMES = "the names of channels"
# What a field of an image reads. It animates nothing either.
HEADER = "a file's header"
# What differs between the tables that one job makes of one section.
VARYING = frozenset({"frame", "timecode", "viewport", "output", FRAME_IN_PATH, HEADER})


class Verbatim(str):
    """Substituted text, which is never scanned again."""


class Untyped(Verbatim):
    """From the command line or the environment: text, unless its key wants something else."""

    def literal(self) -> str:
        """As TOML would spell that something."""
        return self


def _verbatim(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_verbatim, value))
    return Verbatim(value) if isinstance(value, str) and not isinstance(value, Verbatim) else value


class PictureScope(Protocol):
    """Gives the fields of named pictures, as `plate.width`, for one place in a job."""

    @property
    def origin(self) -> object:
        """The same object for all of one job's."""

    def has(self, name: str, namespace: "Namespace") -> bool: ...

    def value(self, name: str, namespace: "Namespace") -> Any:
        """None if the name begins with that of no picture."""

    def timecode(self, namespace: "Namespace") -> str | None:
        """That of the table that was last `retimed`, if any was."""

    def among(self, layers: Sequence[Any]) -> "PictureScope":
        """For the layers of a group, given their tables."""

    def retimed(self, section: Any, frame: int | None) -> "PictureScope":
        """For a layer that is taken at another frame; or with its `frame`, for its content."""


class Namespace:
    """The variables' values, and a list of those that have been read."""

    def __init__(
        self,
        values: Mapping[str, Any],
        environment: dict[str, str] | None = None,
        scope: PictureScope | None = None,
    ) -> None:
        """`environment` gains the environment variables that are read, as `env.NAME`."""
        self.values, self.scope = values, scope
        self.read: list[str] = []
        self._environment = {} if environment is None else environment

    def _but(self, values: Mapping[str, Any], scope: PictureScope | None) -> "Namespace":
        """What is read from it counts as read from this one."""
        changed = Namespace(values, self._environment, scope)
        changed.read = self.read
        return changed

    def apart(self, scope: PictureScope | None = None) -> "Namespace":
        """With a list of its own of what is read."""
        return Namespace(self.values, self._environment, scope or self.scope)

    def at(self, frame: int, scope: PictureScope | None = None) -> "Namespace":
        return self._but({**self.values, "frame": frame}, scope or self.scope)

    def among(self, layers: Sequence[Any]) -> "Namespace":
        """For the layers of a group, whose names count there."""
        return self._but(self.values, self.scope and self.scope.among(layers))

    def inside(self, section: Any, frame: int) -> "Namespace":
        """For the content of a layer with that `frame`."""
        return self._retimed(frame, self.scope and self.scope.retimed(section, frame))

    def taking(self, section: Any, frame: int) -> "Namespace":
        """For a layer that another one takes at that frame."""
        return self._retimed(frame, self.scope and self.scope.retimed(section, None))

    def _retimed(self, frame: int, scope: PictureScope | None) -> "Namespace":
        values = {**self.values, "frame": frame}
        values.pop("timecode", None)
        return self._but(values, scope)

    def has(self, name: str) -> bool:
        if name in self.values or name in BUILT_IN:
            return True
        if name.startswith("env."):
            return name.removeprefix("env.") in os.environ
        if not _deepest(self.values, name)[1]:
            return True
        return "." in name and self.scope is not None and self.scope.has(name, self)

    def evaluated(self, text: str) -> Any:
        """What stands between two braces: a variable, or else arithmetic."""
        return self.value(text) if self.is_name(text) else Calculation.parse(text, self).value({})

    def is_name(self, text: str) -> bool:
        return text in self.values or bool(_NAME.fullmatch(text)) or self.has(text)

    def value(self, name: str, also: tuple[str, ...] = ()) -> Any:
        """`also` are names that the caller fills in itself, for the hint."""
        self.read.append(name)
        # A cluster's workers are given the client's environment as variables.
        if name in self.values:
            return self.values[name]
        if name.startswith("env."):
            variable = name.removeprefix("env.")
            if variable not in os.environ:
                raise JobError(f"the environment variable {variable} is not set")
            return self._environment.setdefault(name, Untyped(os.environ[variable]))
        if name == "timecode" and self.scope and (timecode := self.scope.timecode(self)):
            return timecode
        if name in BUILT_IN:
            raise JobError(f"{{{name}}} has no value here")
        found, rest = _deepest(self.values, name)
        if not rest:
            return found
        if self.scope and (of_picture := self.scope.value(name, self)) is not None:
            return of_picture
        if rest != name:
            table = name.removesuffix(f".{rest}")
            if not isinstance(found, Mapping):
                raise JobError(f"{{{name}}} is not defined: {table} is not a table")
            raise JobError(f"{table} has no {rest}: {suggestion(rest, map(str, found))}")
        known = [*self.values, *also, "env.NAME"]
        raise JobError(
            f"{{{name}}} is not defined: {suggestion(name, known)} "
            f"(set it under [vars] or with --var {name}=VALUE; {{{{ is a plain brace)"
        )


def _deepest(variables: Mapping[str, Any], name: str) -> tuple[Any, str]:
    """As far as a name with points leads into tables: the value there, and the rest of the name."""
    value: Any = variables
    while name and isinstance(value, Mapping):
        first, _, rest = name.partition(".")
        steps = [(name, ""), (first, rest)] if rest else [(name, "")]
        if value is not variables:
            # The keys of a variable's table have lost their letter case.
            steps += [(key.lower(), after) for key, after in steps]
        if (step := next((step for step in steps if step[0] in value), None)) is None:
            break
        value, name = value[step[0]], step[1]
    return value, name


def _formatted(name: str, value: Any, spec: str) -> str:
    if isinstance(value, list | dict):
        raise JobError(f"{{{name}}} is a list or table, so it must be the whole string")
    if spec and isinstance(value, str) and re.fullmatch(r"-?\d{1,255}", value):
        value = int(value)
    try:
        if re.search(r"\d{4}", spec) or (isinstance(value, str) and spec.startswith("0")):
            raise ValueError
        return str(value).lower() if isinstance(value, bool) else format(value, spec)
    except (ValueError, TypeError, OverflowError):
        raise JobError(f"{{{name}:{spec}}} cannot format {value!r}") from None


def _result(calculation: Calculation, given: Mapping[str, int], spec: str) -> str:
    """With no exponent and few enough decimals, so that a length or a time can be made of it."""
    value = calculation.value(given)
    if isinstance(value, float) and not spec:
        return f"{value:z.12f}".rstrip("0").removesuffix(".")
    return _formatted(calculation.text, value, spec)


class Field(NamedTuple):
    """A variable that a path keeps open, or arithmetic on such variables."""

    name: str
    spec: str
    # As it is written, if that is `#`, `%d` or `<UDIM>`, which a file's name may hold too.
    mark: str = ""
    calculation: Calculation | None = None

    def uses(self, name: str) -> bool:
        return self.calculation.uses(name) if self.calculation else self.name == name

    @property
    def is_udim(self) -> bool:
        return self.mark.startswith("<")

    def __str__(self) -> str:
        if self.is_udim:
            return self.mark
        return f"{{{self.name}:{self.spec}}}" if self.spec else f"{{{self.name}}}"


def _pieces(
    text: str, marks: re.Pattern[str], namespace: Namespace, kept: tuple[str, ...] = ()
) -> list[str | Field]:
    if isinstance(text, Verbatim):
        return [str(text)]
    pieces: list[str | Field] = []
    done = 0
    for mark in marks.finditer(text):
        pieces.append(text[done : mark.start()])
        done, name, spec = mark.end(), mark["name"], mark["spec"] or ""
        if mark["stray"]:
            raise JobError(f"{str(text)!r} has a {{ that starts no variable; {{{{ is a plain brace")
        if name:
            pieces.append(_piece(name, spec, namespace, kept))
        elif mark[0] in ("{{", "}}"):
            pieces.append(mark[0][0])
        elif mark["udim"]:
            pieces.append(Field("frame", "04", mark[0]))
        else:
            width = f"0{len(mark['hashes'])}" if mark["hashes"] else mark["printf"]
            pieces.append(Field("frame", width or "", mark[0]))
    return [*pieces, text[done:]]


def _piece(name: str, spec: str, namespace: Namespace, kept: tuple[str, ...]) -> str | Field:
    if name in kept:
        _formatted(name, "00:00" if name == "timecode" else 0, spec)
        return Field(name, spec)
    if namespace.is_name(name):
        return _formatted(name, namespace.value(name, kept), spec)
    calculation = Calculation.parse(name, namespace, kept)
    if any(map(calculation.uses, kept)):
        _formatted(name, 0, spec)
        return Field(name, spec, calculation=calculation)
    return _result(calculation, {}, spec)


def substitute(text: str, namespace: Namespace) -> Any:
    """A string that is only `{name}` becomes the value itself, whatever its type."""
    if isinstance(text, Verbatim) or ("{" not in text and "}" not in text):
        return text
    whole = _IN_TEXT.fullmatch(text)
    if whole and whole["name"] and not whole["spec"]:
        return _verbatim(namespace.evaluated(whole["name"]))
    return Verbatim("".join(map(str, _pieces(text, _IN_TEXT, namespace))))


def calculation_of(raw: Any, namespace: Namespace, kept: tuple[str, ...]) -> Calculation | None:
    """That of a string which is only arithmetic in braces, with those variables left open."""
    whole = _IN_TEXT.fullmatch(raw) if isinstance(raw, str) else None
    return Calculation.parse(whole["name"], namespace, kept) if whole and whole["name"] else None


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


@dataclass(frozen=True)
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
        first, *rest = _pieces(text, _IN_PATH, namespace, _PATH_FIELDS)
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
            return _result(field.calculation, {**panel, "frame": frame}, field.spec)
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
        return files.survey(folder, self.pieces, lambda: self._frames_in(folder, files))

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
