"""Puts new values into the text of a job, and leaves the rest as its author wrote it."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from ..base.errors import JobError
from ..base.files import verify, version_of
from ..base.text import read_bytes
from ..language.paths import local_path
from ..language.source import JobString, Section
from .keys import FreeKey, FreeKeys, Position, value_at, values_in, with_value


class JobText:
    """The file in which a job's free keys are written."""

    def __init__(self, keys: FreeKeys, target: Path) -> None:
        raw = keys.raw
        self._keys, self._file = keys, raw.where.file
        self._text: str = getattr(self._file, "text", "")
        self._table = tomli.loads(self._text)
        self._positions = [self._position_in_file(key) for key in keys.keys]
        # A job from standard input has no file.
        self._source = Path(self._file) if raw.files and os.path.isfile(self._file) else None
        saved = read_bytes(self._source) if self._source else b""
        self._version = version_of(self._source) if self._source else None
        self._encoding = "utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8"
        self._line_end = "\r\n" if b"\r\n" in saved else "\n"
        folder = self._source.parent if self._source else Path()
        is_beside = os.path.realpath(folder) == os.path.realpath(target.parent)
        if not is_beside and (len(raw.files) > 1 or _has_relative_paths(raw)):
            raise JobError(f"the job's paths start from its folder, so write it into {folder}")

    def _position_in_file(self, key: FreeKey) -> Position:
        """Includes add to a job's lists, and a file may write a list of one as a table."""
        raw, depth = self._keys.raw, len(key.position) - 1
        while not isinstance(section := value_at(raw, key.position[:depth]), Section):
            depth -= 1
        if section.where.file != self._file:
            source = section.where.file
            raise JobError(f"{key.path} comes from {source}, and only {self._file} is written")
        steps = re.findall(r"\[(\d+)\]|([^.\[\]]+)", section.where.key)
        way = (name or int(number) - 1 for number, name in steps)
        position = _as_spelled(self._table, (*way, *key.position[depth:]))
        for _, value in values_in(value_at(self._table, position)):
            if isinstance(value, dict):
                raise JobError(
                    f"one value would replace the keyframes of {key.path}; free the value of a "
                    f"keyframe instead, as {key.path}.keys[1][2]"
                )
            if isinstance(value, str) and "{" in value:
                raise JobError(
                    f"a number would replace the variable in {key.path}; free vars.NAME instead"
                )
        return position

    def with_values(self, vector: np.ndarray) -> bytes:
        """The result is read back, so that nothing else can have changed."""
        if self._source:
            verify(self._source, self._version)
        expected, values = self._table, self._keys.values(vector).values()
        try:
            document = tomlkit.parse(self._text)
            for position, value in zip(self._positions, values, strict=True):
                expected = with_value(expected, position, value)
                _assign(value_at(document, position[:-1]), position[-1], value)
            for position in self._positions:
                _pad(value_at(document, position[:-1]))
            text = tomlkit.dumps(document)
            is_sound = _leaves(tomli.loads(text)) == _leaves(expected)
        except (TOMLKitError, tomli.TOMLDecodeError, LookupError, TypeError):
            is_sound = False
        if not is_sound:
            raise JobError(f"{self._file} cannot be edited safely; copy the values in by hand")
        return text.replace("\n", self._line_end).encode(self._encoding)


def _assign(holder: Any, step: str | int, value: Any) -> None:
    """Item by item where it can, which keeps the lines and comments within a list."""
    old = value_at(holder, (step,))
    if isinstance(old, list) and isinstance(value, list) and len(old) == len(value):
        for index, item in enumerate(value):
            _assign(old, index, item)
    else:
        holder[step] = value


def _pad(holder: Any) -> None:
    """The library drops the space before the brace of an inline table that has gained a key."""
    if isinstance(holder, InlineTable) and re.fullmatch(r"(?s)\{ .*\S\}", holder.as_string()):
        last: Any = holder.item(list(holder)[-1])
        last.trivia.trail = " "


def _as_spelled(table: dict[str, Any], position: Position) -> Position:
    """Keys may be written in any letter case."""
    spelled: Position = ()
    for step in position:
        holder = value_at(table, spelled)
        if isinstance(holder, dict) and step not in holder:
            step = next((name for name in holder if name.lower() == step), step)
        spelled += (step,)
    return spelled


def _leaves(table: dict[str, Any]) -> list[str]:
    """As text, since a NaN equals nothing."""
    values = values_in(table)
    return sorted(repr(each) for each in values if not isinstance(each[1], dict | list))


def _has_relative_paths(raw: Section) -> bool:
    for position, value in values_in(raw):
        if isinstance(value, JobString) and value and not os.path.isabs(local_path(value)):
            is_file = os.path.exists(value.folder / local_path(value))
            if is_file or position[-1] == "path" or re.search(r"\.[A-Za-z]{3,4}$", value):
                return True
    return False
