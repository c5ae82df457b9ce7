"""`{name}` in strings, and the frame's place in a path."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import JobError, suggestion
from .clock import Clock
from .stdin import standard_input

_FIELD = r"\{\{|\}\}|\{(?P<name>[A-Za-z_][\w.-]*)(?::(?P<spec>[^{}]*))?\}|(?P<stray>\{)"
_IN_TEXT = re.compile(_FIELD)
_IN_PATH = re.compile(_FIELD + r"|(?P<hashes>#+)|%(?P<printf>0\d{1,2})?d")
# These differ between the files of one layer or output, so a path keeps them open.
_PATH_FIELDS = ("frame", "timecode", "col", "row")
BUILT_IN = (*_PATH_FIELDS, "viewport", "output")
_STANDARD_INPUT = "-"


class Verbatim(str):
    """Substituted text, which is never scanned again."""


class Untyped(Verbatim):
    """From the command line or the environment: text, unless its key wants something else."""


def _verbatim(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_verbatim, value))
    return Verbatim(value) if isinstance(value, str) and not isinstance(value, Verbatim) else value


def _lookup(name: str, values: Mapping[str, Any]) -> Any:
    # A cluster's workers are given the client's environment as variables.
    if name.startswith("env.") and name not in values:
        if name[4:] not in os.environ:
            raise JobError(f"the environment variable {name[4:]} is not set")
        return Untyped(os.environ[name[4:]])
    if name in values:
        return values[name]
    if name in BUILT_IN:
        raise JobError(f"{{{name}}} has no value here")
    raise JobError(
        f"{{{name}}} is not defined: {suggestion(name, [*values, *BUILT_IN])} "
        f"(set it under [vars] or with --var {name}=VALUE; {{{{ is a plain brace)"
    )


def _formatted(name: str, value: Any, spec: str) -> str:
    if isinstance(value, list | dict):
        raise JobError(f"{{{name}}} is a list or table, so it must be the whole string")
    if spec and isinstance(value, str) and re.fullmatch(r"-?\d+", value):
        value = int(value)
    try:
        if re.search(r"\d{4}", spec) or (isinstance(value, str) and spec.startswith("0")):
            raise ValueError
        return str(value).lower() if isinstance(value, bool) else format(value, spec)
    except ValueError:
        raise JobError(f"{{{name}:{spec}}} cannot format {value!r}") from None


class Field(NamedTuple):
    name: str
    spec: str


def _pieces(
    text: str, marks: re.Pattern[str], values: Mapping[str, Any], kept: tuple[str, ...] = ()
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
        if name in kept:
            _formatted(name, "00:00" if name == "timecode" else 0, spec)
            pieces.append(Field(name, spec))
        elif name:
            pieces.append(_formatted(name, _lookup(name, values), spec))
        elif mark[0] in ("{{", "}}"):
            pieces.append(mark[0][0])
        else:
            width = f"0{len(mark['hashes'])}" if mark["hashes"] else mark["printf"]
            pieces.append(Field("frame", width or ""))
    return [*pieces, text[done:]]


def substitute(text: str, values: Mapping[str, Any]) -> Any:
    """A string that is only `{name}` becomes the value itself, whatever its type."""
    if isinstance(text, Verbatim) or ("{" not in text and "}" not in text):
        return text
    whole = _IN_TEXT.fullmatch(text)
    if whole and whole["name"] and not whole["spec"]:
        return _verbatim(_lookup(whole["name"], values))
    return Verbatim("".join(map(str, _pieces(text, _IN_TEXT, values))))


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


@dataclass(frozen=True)
class Pattern:
    """A path, which may depend on the frame and on an output's panel."""

    pieces: tuple[str | Field, ...]
    frame: int
    clock: Clock
    # As the job has it.
    written: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str, values: Mapping[str, Any], clock: Clock) -> "Pattern":
        first, *rest = _pieces(text, _IN_PATH, values, _PATH_FIELDS)
        while rest and isinstance(rest[0], str):
            first = f"{first}{rest.pop(0)}"
        if not (first or rest):
            raise JobError("the path is empty")
        if first == _STANDARD_INPUT and not rest:
            return cls((_STANDARD_INPUT,), values.get("frame", 0), clock)
        folder = getattr(text, "folder", Path())
        start = os.path.join(folder if folder != Path() else "", local_path(str(first)))
        rest = [piece if isinstance(piece, Field) else _slashed(piece) for piece in rest]
        return cls((start, *rest), values.get("frame", 0), clock, text)

    @property
    def is_standard_input(self) -> bool:
        return self.pieces == (_STANDARD_INPUT,)

    def fixed_folder(self) -> Path:
        """The deepest folder that no variable names; if one begins the path, that no frame does."""
        lead = local_path(_IN_PATH.split(self.written, 1)[0])
        start = os.path.join(getattr(self.written, "folder", ""), lead) if lead else self.pieces[0]
        return Path(os.path.dirname(str(start)))

    def uses(self, name: str) -> bool:
        return any(isinstance(piece, Field) and piece.name == name for piece in self.pieces)

    def at(self, frame: int, **panel: int) -> Path:
        if self.is_standard_input:
            return standard_input()
        values = {"frame": frame, "timecode": self.clock.timecode(frame), **panel}
        return Path(
            "".join(
                format(_lookup(p.name, values), p.spec) if isinstance(p, Field) else p
                for p in self.pieces
            )
        )

    @property
    def path(self) -> Path:
        return self.at(self.frame)

    def __str__(self) -> str:
        if self.is_standard_input:
            return "standard input"
        return "".join(
            f"{{{p.name}{':' * bool(p.spec)}{p.spec}}}" if isinstance(p, Field) else p
            for p in self.pieces
        )

    def frames_on_disk(self) -> list[int]:
        wild = "".join("*" if isinstance(p, Field) else glob.escape(p) for p in self.pieces)
        shape = "".join(
            r"(-?\d+)" if isinstance(p, Field) else re.escape(p.replace(os.sep, "/"))
            for p in self.pieces
        )
        paths = (path.replace(os.sep, "/") for path in glob.glob(wild))
        found = {int(match[1]) for path in paths if (match := re.fullmatch(shape, path))}
        # A file with other padding matches the shape too.
        return sorted(frame for frame in found if self.at(frame).exists())
