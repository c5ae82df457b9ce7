"""Finds the tables and the paths that a job's decoded tables hold."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from ..language.values import Table
from ..language.variables import Pattern

# Checked first, since most values are of these.
_SCALARS = frozenset({int, float, bool, str, type(None)})


class PathKey(NamedTuple):
    """A key that holds a path."""

    table: Table
    key: str
    pattern: Pattern


def tables_in(tables: Sequence[Table]) -> list[Table]:
    """Those, and all that they hold."""
    found: list[Table] = []

    def search(values: Iterable[Any]) -> None:
        for value in values:
            if type(value) in _SCALARS:
                continue
            if isinstance(value, Table):
                found.append(value)
                search(msgspec.structs.astuple(value))
            elif isinstance(value, tuple):
                search(value)
            elif isinstance(value, dict):
                search(value.values())

    search(tables)
    return found


def patterns_in(tables: Sequence[Table]) -> list[PathKey]:
    return [
        PathKey(table, key, value)
        for table in tables_in(tables)
        for key, value in msgspec.structs.asdict(table).items()
        if isinstance(value, Pattern)
    ]
