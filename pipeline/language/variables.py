"""`{name}` in strings."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..base.errors import JobError, suggestion
from .arithmetic import Calculation

# A colon starts a format, except in an attribute's name, as in `plate.meta.dpx:Transfer`.
_CONTENT = r"(?:\.meta\.\w++(?::[A-Za-z]\w++)++|[^{}:])++"
FIELD = r"\{\{|\}\}|\{(?P<name>" + _CONTENT + r")(?::(?P<spec>[^{}]*))?\}|(?P<stray>\{)"
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_IN_TEXT = re.compile(FIELD)
# These differ between the files of one layer or output, so a path keeps them open.
PATH_FIELDS = ("frame", "timecode", "col", "row")
BUILT_IN = (*PATH_FIELDS, "viewport", "output")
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


class EmptyCell(Untyped):
    """A cell of a shot list that has nothing in it, and no default."""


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


def formatted(name: str, value: Any, spec: str) -> str:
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


def result_of(calculation: Calculation, given: Mapping[str, int], spec: str) -> str:
    """With no exponent and few enough decimals, so that a length or a time can be made of it."""
    value = calculation.value(given)
    if isinstance(value, float) and not spec:
        return f"{value:z.12f}".rstrip("0").removesuffix(".")
    return formatted(calculation.text, value, spec)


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


def pieces_of(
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
        formatted(name, "00:00" if name == "timecode" else 0, spec)
        return Field(name, spec)
    if namespace.is_name(name):
        value = namespace.value(name, kept)
        if kept == PATH_FIELDS and isinstance(value, EmptyCell):
            raise JobError(
                f'{{{name}}} is empty in this row; fill it in, or set {name} = "" under [vars] '
                "if a path may do without it"
            )
        return formatted(name, value, spec)
    calculation = Calculation.parse(name, namespace, kept)
    if any(map(calculation.uses, kept)):
        formatted(name, 0, spec)
        return Field(name, spec, calculation=calculation)
    return result_of(calculation, {}, spec)


def substitute(text: str, namespace: Namespace) -> Any:
    """A string that is only `{name}` becomes the value itself, whatever its type."""
    if isinstance(text, Verbatim) or ("{" not in text and "}" not in text):
        return text
    whole = _IN_TEXT.fullmatch(text)
    if whole and whole["name"] and not whole["spec"]:
        return _verbatim(namespace.evaluated(whole["name"]))
    return Verbatim("".join(map(str, pieces_of(text, _IN_TEXT, namespace))))


def calculation_of(raw: Any, namespace: Namespace, kept: tuple[str, ...]) -> Calculation | None:
    """That of a string which is only arithmetic in braces, with those variables left open."""
    whole = _IN_TEXT.fullmatch(raw) if isinstance(raw, str) else None
    return Calculation.parse(whole["name"], namespace, kept) if whole and whole["name"] else None
