"""Finds the tables and pictures that a job's decoded tables hold."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from ..base.errors import Where
from ..fills.group import LayerGroup
from ..language.values import Length, Table
from ..picture.keys import PictureKey

# These hold no table. They are checked first, since most values are of these.
SCALARS = frozenset({int, float, bool, str, type(None), Where, Length, frozenset})


def tables_in(tables: Sequence[Table]) -> list[Table]:
    """Those, and all that they hold, each once."""
    found: dict[int, Table] = {}
    pending: list[Any] = list(reversed(tables))
    while pending:
        value = pending.pop()
        if type(value) in SCALARS or id(value) in found:
            continue
        if isinstance(value, Table):
            found[id(value)] = value
            pending += reversed(msgspec.structs.astuple(value))
        elif isinstance(value, tuple):
            pending += reversed(value)
        elif isinstance(value, dict):
            pending += reversed(value.values())
    return list(found.values())


def holds_pictures(table: Table) -> bool:
    return any(isinstance(each, PictureKey | LayerGroup) for each in tables_in([table]))


def with_pictures(value: Any, change: Callable[[PictureKey | LayerGroup], Table]) -> Any:
    """The value, after a change to each picture key and group that it holds directly."""
    if type(value) in SCALARS:
        return value
    if isinstance(value, PictureKey | LayerGroup):
        return change(value)
    if isinstance(value, Table):
        changes = _changes(msgspec.structs.asdict(value), change)
        return msgspec.structs.replace(value, **changes) if changes else value
    if isinstance(value, dict):
        return value | changes if (changes := _changes(value, change)) else value
    if isinstance(value, tuple) and (changes := _changes(dict(enumerate(value)), change)):
        items = [changes.get(index, item) for index, item in enumerate(value)]
        # As `_make` does for a named tuple.
        return tuple.__new__(type(value), items)
    return value


def _changes(values: Mapping[Any, Any], change: Callable[[Any], Table]) -> dict[Any, Any]:
    changed = {key: with_pictures(value, change) for key, value in values.items()}
    return {key: value for key, value in changed.items() if value is not values[key]}
