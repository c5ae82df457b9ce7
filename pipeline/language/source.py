"""Reads job files, with their includes, into tables that remember where they came from."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli

from ..base.errors import JobError, JobFile, Problem, Where, located
from ..base.files import NO_LOOKOUT, Lookout
from ..base.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES, MAX_NESTING
from ..base.text import decode_text, read_bytes
from .paths import local_path
from .variables import Namespace, substitute

LISTS = ("viewport", "layer", "output")
# The keys of these tables are the user's own names, which keep their letter case.
NAMED_BY_USER = ("vars", "params", "presets", "states", "context", "channels", "parts", "metadata")
# Word processors and chat programs put these in. Each is mended only where TOML stumbles on it.
_TYPOGRAPHY = {r"[“”„]([^“”\"\n]*)[“”\"]": r'"\1"', r"[‘’]([^‘’'\n]*)[‘’']": r"'\1'", "\xa0": " "}
_MOST_MENDS = 1000
_MOST_BITS = 4096
_NUMBERS = (int, float, bool)
_SYNTAX_HINTS = {
    r"[“”‘’]": "use straight quotes",
    r'"[^"]*\\': "in double quotes a backslash is an escape; use / or single quotes",
    r"=\s*-?\d+,\d+\s*(#.*)?$": "write decimals with a point",
    r"[=\[,]\s*-?\.\d": "write 0.5, not .5",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true or false in lower case",
    r"^\s*[\w-]+\s*=\s*([A-Za-z#]|-?\d+[-%a-z])": "text needs quotes",
}


class JobString(str):
    """A string, and the folder that it is relative to if it is a path."""

    folder: Path


class Section(dict[str, Any]):
    """A table, and its place. Includes merge tables, so each key has its own."""

    # For a whole job, the real paths of the files that it was read from.
    files: tuple[str, ...] = ()
    # And whether variables chose any of those, so that other values need another reading.
    includes_by_variable = False

    def __init__(self, where: Where) -> None:
        super().__init__()
        self.where = where
        self.places: dict[str, Where] = {}

    def place(self, key: str) -> Where:
        return self.places.get(key) or self.where.child(key)

    def over(self, defaults: "Section") -> "Section":
        """Tables merge, and this one wins."""
        merged = Section(self.where)
        for section in (defaults, self):
            for key, value in section.items():
                both = isinstance(value, Section) and isinstance(merged.get(key), Section)
                merged[key] = value.over(merged[key]) if both and "keys" not in value else value
                merged.places[key] = section.place(key)
        return merged

    def part(self, keys: Any) -> "Section":
        part = Section(self.where)
        part.update((key, value) for key, value in self.items() if key in keys)
        part.places = self.places
        return part


def tagged(value: Any, where: Where, folder: Path, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise JobError(Problem("values are nested too deeply", Where(where.file)))
    if isinstance(value, Mapping):
        section = Section(where)
        keeps_case = where.key == "picture" or where.key.rpartition(".")[2] in NAMED_BY_USER
        for given, item in value.items():
            key = str(given) if keeps_case else str(given).lower()
            if key in section:
                raise JobError(Problem("is given twice, in other letter case", where.child(key)))
            section[key] = _tagged_child(item, where, key, folder, depth)
        return section
    if isinstance(value, list | tuple):
        return [_tagged_child(item, where, i, folder, depth) for i, item in enumerate(value)]
    if isinstance(value, str | Path):
        text = JobString(value)
        text.folder = folder
        return text
    if isinstance(value, np.ndarray | np.generic):
        return tagged(value.tolist(), where, folder, depth + 1)
    return value


def _tagged_child(value: Any, parent: Where, key: str | int, folder: Path, depth: int) -> Any:
    """Most values are numbers, which need no place."""
    # TOML's hexadecimal numbers have no limit, and Python refuses to print a long one.
    if type(value) is int and value.bit_length() > _MOST_BITS:
        raise JobError(Problem("a number has too many digits", parent.child(key)))
    return value if type(value) in _NUMBERS else tagged(value, parent.child(key), folder, depth + 1)


def without_numpy(value: Any) -> Any:
    """A variable's value, with Python's numbers and lists for NumPy's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if type(value) is dict:
        return {key: without_numpy(item) for key, item in value.items()}
    return list(map(without_numpy, value)) if type(value) in (list, tuple) else value


def exactly(value: Any) -> object:
    """A copy that equals another only if they decode alike, down to the places of errors."""
    if type(value) in _NUMBERS:
        return type(value), value
    if isinstance(value, dict):
        places = getattr(value, "where", None), dict(getattr(value, "places", ()))
        return places, [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list):
        return list(map(exactly, value))
    return type(value), value, value.folder if isinstance(value, JobString) else None


class Includes(NamedTuple):
    """How far the reading of a job's files has come."""

    # The files that lead to this one, and all that have been read.
    chain: tuple[str, ...]
    seen: list[str]
    # Those given to the job, over those of the files that lead to this one.
    variables: Mapping[str, Any]
    # Whether some are still to come. The files that those would choose are passed over.
    is_partial: bool = False
    lookout: Lookout = NO_LOOKOUT

    @classmethod
    def given(cls, variables: Mapping[str, Any]) -> "Includes":
        return cls((), [], variables)


def load_file(path: Path, includes: Includes | None = None) -> Section:
    includes = includes or Includes.given({})
    chain, seen = includes.chain, includes.seen
    seen.append(real := os.path.realpath(path))
    if real in chain:
        raise JobError(f"{path} includes itself")
    if len(chain) > MAX_INCLUDE_DEPTH:
        raise JobError(f"includes may nest {MAX_INCLUDE_DEPTH} deep")
    if len(seen) > MAX_INCLUDES:
        raise JobError(f"a job may be made of at most {MAX_INCLUDES} files")
    includes.lookout.note(path)
    includes = includes._replace(chain=(*chain, real))
    return load_bytes(read_bytes(path), str(path), path.parent, includes)


def load_bytes(data: bytes, name: str, folder: Path, includes: Includes | None = None) -> Section:
    with located(Where(name)):
        text = decode_text(data)
    file = JobFile(name)
    table, file.text = _parsed(text, name)
    return load_table(table, file, folder, includes)


def _parsed(text: str, name: str) -> tuple[dict[str, Any], str]:
    """The table, and the text that gave it."""
    mends = 0
    while True:
        try:
            return tomli.loads(text), text
        except tomli.TOMLDecodeError as error:
            mended = _mended(text, error.pos)
            if mended == text or (mends := mends + 1) > _MOST_MENDS:
                raise _syntax_error(error, text, name) from None
            text = mended
        except RecursionError:
            raise JobError(Problem("values are nested too deeply", Where(name))) from None
        except ValueError:
            raise JobError(Problem("a number has too many digits", Where(name))) from None


def toml_value(text: str) -> Any:
    """What `text` is as a TOML value, or None if it is none."""
    try:
        return tomli.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return None


def _mended(text: str, at: int) -> str:
    for pattern, plain in _TYPOGRAPHY.items():
        if found := re.compile(pattern).match(text, at):
            return text[:at] + found.expand(plain) + text[found.end() :]
    return text


def _syntax_error(error: tomli.TOMLDecodeError, text: str, name: str) -> JobError:
    line = text.split("\n")[error.lineno - 1]
    hints = [hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line[:1000])]
    shown = "".join(c if c.isprintable() else " " for c in line.strip()[:80])
    message = "; ".join([f"{error.msg}, in `{shown}`", *hints[:1]])
    return JobError(Problem(message, Where(f"{name}:{error.lineno}:{error.colno}")))


def load_table(
    table: Mapping[str, Any], name: str, folder: Path, includes: Includes | None = None
) -> Section:
    own: Section = tagged(table, Where(name), folder)
    for key in LISTS:
        items = own.get(key, [])
        own[key] = items = items if isinstance(items, list) else [items]
        if not all(isinstance(item, Section) for item in items):
            raise JobError(Problem(f"expected tables; start each with [[{key}]]", own.place(key)))
    names = own.pop("include", [])
    parts, includes = [], includes or Includes.given({})
    variables, by_variable = {**_variables_of(own), **includes.variables}, False
    earlier: dict[str, Any] = {}
    with located(own.place("include")):
        for included in names if isinstance(names, list) else [names]:
            if not isinstance(included, str):
                raise JobError("expected the path of a job file, or a list of them")
            path = folder / local_path(included)
            # Braces are part of a name if that name exists.
            if "{" in included and not os.path.exists(path):
                by_variable = True
                try:
                    chosen = substitute(included, Namespace(earlier | variables))
                except JobError:
                    if includes.is_partial:
                        continue
                    raise
                path = folder / local_path(str(chosen))
                if includes.is_partial and not os.path.exists(path):
                    continue
            parts.append(load_file(path, includes._replace(variables=variables)))
            earlier |= _variables_of(parts[-1])
    job = Section(own.where)
    for part in (*parts, own):
        lists = {key: _joined(key, job.get(key, []), part[key]) for key in LISTS}
        job = part.over(job)
        job.update(lists)
    job.files = tuple(includes.seen)
    job.includes_by_variable = by_variable or any(part.includes_by_variable for part in parts)
    return job


def _variables_of(job: Section) -> dict[str, Any]:
    found = job.get("vars")
    return dict(found) if isinstance(found, Section) else {}


def _joined(key: str, earlier: list[Section], later: list[Section]) -> list[Section]:
    """Layers and outputs are appended. A viewport overrides an included one of the same name."""
    joined = list(earlier)
    for item in later:
        same = [i for i, old in enumerate(earlier) if old.get("name") == item.get("name")]
        if key == "viewport" and same:
            joined[same[0]] = item.over(joined[same[0]])
        else:
            joined.append(item)
    return joined
