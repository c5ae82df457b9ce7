"""A job's tables from frame to frame. What does not vary is decoded once."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from .clock import Clock
from .decoder import Constants, Decoder
from .source import Section
from .values import Table
from .variables import SURROUNDINGS, VARYING, Namespace

AnyTable = TypeVar("AnyTable", bound=Table)


class Track(Generic[AnyTable]):
    """One table in any frame. If it reads nothing that varies, it is the same object in all."""

    def __init__(
        self,
        cls: type[AnyTable],
        section: Section,
        clock: Clock,
        presets: Mapping[str, Any],
        layer_class: type[Table],
    ) -> None:
        self._layer_class = layer_class
        self._cls, self._section, self._clock, self._presets = cls, section, clock, presets
        self._constants: Constants = {}
        self._constant: AnyTable | None = None
        # The variables that it has read so far.
        self.reads: frozenset[str] = frozenset()

    def at(self, namespace: Namespace) -> AnyTable:
        if self._constant is not None:
            return self._constant
        decoder = Decoder(namespace, self._clock, self._presets, self._constants, self._layer_class)
        before = len(namespace.read)
        try:
            table: AnyTable = decoder.value(self._cls, self._section, self._section.where)
        finally:
            self.reads = self.reads.union(namespace.read[before:])
        if VARYING.isdisjoint(self.reads):
            self._constant = table
        return table

    def taken_at(self, frame: int, namespace: Namespace) -> AnyTable:
        """As a layer with that `frame` takes it."""
        return self.at(namespace.taking(self._section, frame))

    @property
    def holds_for_other_runs(self) -> bool:
        return not any(name == SURROUNDINGS or name.startswith("env.") for name in self.reads)
