"""Classes by their names in a job, each imported only when a job uses it."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

Member = TypeVar("Member")


class Registry(Mapping[str, type[Member]]):
    """The classes of one package. Importing them all would be a tenth of a small job."""

    def __init__(self, package: str, places: Mapping[str, str]) -> None:
        """A place is `module.Class`."""
        self._package, self._places = package, places
        self._classes: dict[str, type[Member]] = {}

    def __getitem__(self, name: str) -> type[Member]:
        if name not in self._classes:
            module, _, member = self._places[name].partition(".")
            self._classes[name] = getattr(import_module(f".{module}", self._package), member)
        return self._classes[name]

    def name_of(self, member: type) -> str:
        """Of a class that it has given."""
        return next(name for name, given in self._classes.items() if given is member)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
