"""Reads job files, with their includes, into tables that remember where they came from."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli

from ..errors import JobError, Problem, Where, located
from ..limits import MAX_INCLUDE_DEPTH

LISTS = ("viewport", "layer", "output")
_SYNTAX_HINTS = {
    r"[“”‘’]": "use straight quotes",
    r'"[^"]*\\': "in double quotes a backslash is an escape; use / or single quotes",
    r"=\s*-?\d+,\d+\s*(#.*)?$": "write decimals with a point",
    r"[=\[,]\s*-?\.\d": "write 0.5, not .5",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true or false in lower case",
    r"^\s*[\w-]+\s*=\s*([A-Za-z#]|-?\d+[-%a-z])": "text needs quotes",
}


class Text(str):
    """A string, and the folder that it is relative to if it is a path."""

    folder: Path


class Section(dict[str, Any]):
    """A table, and its place. Includes merge tables, so each key has its own."""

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


def tagged(value: Any, where: Where, folder: Path) -> Any:
    if isinstance(value, Mapping):
        section = Section(where)
        section.update((key, tagged(v, where.child(key), folder)) for key, v in value.items())
        return section
    if isinstance(value, list | tuple):
        return [tagged(item, where.child(i), folder) for i, item in enumerate(value)]
    if isinstance(value, str | Path):
        text = Text(value)
        text.folder = folder
        return text
    return value


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None


def decode_text(data: bytes) -> str:
    """Text as editors save it: with a byte order mark, as UTF-16, or with any line ends."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise JobError(f"line {line} is not UTF-8; save the file as UTF-8 text") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def load_file(path: Path, including: tuple[Path, ...] = ()) -> Section:
    if path.resolve() in including:
        raise JobError(f"{path} includes itself")
    if len(including) > MAX_INCLUDE_DEPTH:
        raise JobError(f"includes may nest {MAX_INCLUDE_DEPTH} deep")
    return load_bytes(read_bytes(path), str(path), path.parent, (*including, path.resolve()))


def load_bytes(data: bytes, name: str, folder: Path, including: tuple[Path, ...] = ()) -> Section:
    with located(Where(name)):
        text = decode_text(data)
    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        hints = [hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line)]
        message = "; ".join([f"{error.msg}, in `{line.strip()[:80]}`", *hints[:1]])
        raise JobError(Problem(message, Where(f"{name}:{error.lineno}:{error.colno}"))) from None
    except RecursionError:
        raise JobError(Problem("values are nested too deeply", Where(name))) from None
    return load_table(table, name, folder, including)


def load_table(
    table: Mapping[str, Any], name: str, folder: Path, including: tuple[Path, ...] = ()
) -> Section:
    own: Section = tagged(table, Where(name), folder)
    for key in LISTS:
        items = own.get(key, [])
        own[key] = items = items if isinstance(items, list) else [items]
        if not all(isinstance(item, Section) for item in items):
            raise JobError(Problem(f"expected tables; start each with [[{key}]]", own.place(key)))
    names = own.pop("include", [])
    parts = []
    with located(own.place("include")):
        for included in names if isinstance(names, list) else [names]:
            if not isinstance(included, str) or "\0" in included:
                raise JobError("expected the path of a job file, or a list of them")
            parts.append(load_file(folder / Path(included).expanduser(), including))
    job = Section(own.where)
    for part in (*parts, own):
        lists = {key: _joined(key, job.get(key, []), part[key]) for key in LISTS}
        job = part.over(job)
        job.update(lists)
    return job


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
