"""Reads the NAME=VALUE texts of `--var`, `--each` and `--set`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..base.errors import JobError, Where, located
from ..base.text import STANDARD_INPUT, decode_text, read_bytes, read_standard_input
from .overrides import parse_value
from .variables import Untyped


def parse_variables(assignments: Iterable[str]) -> dict[str, Untyped]:
    return {name: Untyped(text) for name, text in _pairs(assignments, "--var")}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    return {key: parse_value(text) for key, text in _pairs(assignments, "--set")}


def parse_each(assignments: Iterable[str]) -> dict[str, list[Untyped]]:
    """A name that is given twice gets the values of both, each once."""
    each: dict[str, list[Untyped]] = {}
    for name, text in _each_pairs(assignments):
        each.setdefault(name, []).extend(map(Untyped, _listed_values(text)))
    return {name: list(dict.fromkeys(values)) for name, values in each.items()}


def shot_lists(assignments: Iterable[str]) -> list[Path]:
    """The files that `--each` names with no variable."""
    return [_listing(text) for text in assignments if text.startswith("@")]


def listing_files(assignments: Iterable[str]) -> list[Path]:
    """The files that `parse_each` reads."""
    return [_listing(text) for _, text in _each_pairs(assignments) if text.startswith("@")]


def _each_pairs(assignments: Iterable[str]) -> list[tuple[str, str]]:
    named = (text for text in assignments if not text.startswith("@"))
    return _pairs(named, "--each", "NAME=VALUE or @FILE")


def _listing(text: str) -> Path:
    return STANDARD_INPUT if text == "@-" else Path(os.path.expanduser(text[1:]))


def _pairs(
    assignments: Iterable[str], flag: str, form: str = "NAME=VALUE"
) -> list[tuple[str, str]]:
    parts = [assignment.partition("=") for assignment in assignments]
    for name, equals, _ in parts:
        if not (name and equals):
            raise JobError(f"{flag}: expected {form}, not {name + equals!r}")
    return [(name, value) for name, _, value in parts]


def _listed_values(text: str) -> list[str]:
    """Those between commas; or after `@`, the lines of a file or of standard input."""
    if not text.startswith("@"):
        return [value.strip() for value in text.split(",") if value.strip()]
    with located(Where("--each")):
        data = read_standard_input() if text == "@-" else read_bytes(_listing(text))
        lines = (line.strip() for line in decode_text(data).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
