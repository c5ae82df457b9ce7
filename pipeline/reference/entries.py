"""The entries of the reference: each op, each fill, and the tables that hold them."""

from collections.abc import Iterator
from typing import NamedTuple

from ..base.errors import JobError, suggestion
from ..base.text import plain
from ..fills.registry import FILLS
from ..job.schema import Settings
from ..language.decoder import keys_of
from ..language.values import Table
from ..ops.base import Op
from ..ops.registry import OPS
from .forms import KeysOf, ListOf, NamesOf, ValueForm
from .keys import DescribedKey, described_keys, summary_of


class ReferenceEntry(NamedTuple):
    """An op or a fill by its name, or another table by the key that holds it."""

    # "op", "fill" or "table".
    kind: str
    name: str
    table: type[Table]

    @property
    def summary(self) -> str:
        return summary_of(self.table)

    @property
    def keys(self) -> list[DescribedKey]:
        """Of an op, without those that every op has."""
        shared = keys_of(Op) if self.kind == "op" else {}
        return [key for key in described_keys(self.table) if key.name not in shared]


def all_entries() -> list[ReferenceEntry]:
    kinds = [ReferenceEntry("op", name, op) for name, op in OPS.items()]
    kinds += [ReferenceEntry("fill", name, fill) for name, fill in FILLS.items()]
    tables = [ReferenceEntry("table", "job", Settings), ReferenceEntry("table", "op", Op)]
    # The list grows as it is gone through.
    for holder in (entry for entries in (tables, kinds, tables) for entry in entries):
        for key in holder.keys:
            for table in _tables_in(key.form):
                if all(table is not known.table for known in tables):
                    tables.append(ReferenceEntry("table", key.name, table))
    return [*kinds, *tables]


def entries_named(name: str) -> list[ReferenceEntry]:
    """A name such as `shader` is both an op's and a fill's."""
    entries = all_entries()
    if found := [entry for entry in entries if plain(entry.name) == plain(name)]:
        return found
    hint = suggestion(name, dict.fromkeys(entry.name for entry in entries))
    raise JobError(f"there is no op, fill or table called {name}: {hint}")


def _tables_in(form: ValueForm) -> Iterator[type[Table]]:
    for way in form.ways:
        match way:
            case KeysOf(table):
                yield table
            case NamesOf(value):
                yield from _tables_in(value)
            case ListOf(items):
                for item in items:
                    yield from _tables_in(item)
