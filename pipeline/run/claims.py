"""Which files a run reads and writes, so that none is overwritten or written twice."""

import os
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from ..language.variables import Pattern

Owner = TypeVar("Owner")


class RealPaths:
    """As `realpath`, but it looks at each folder once."""

    def __init__(self) -> None:
        self.folder = lru_cache(4096)(os.path.realpath)

    def of(self, path: Path | str) -> str:
        folder, name = os.path.split(path)
        real = os.path.join(self.folder(folder), name)
        return os.path.realpath(real) if os.path.islink(real) else real


class Claims(Generic[Owner]):
    """Real paths, each with an owner.

    The frames that a run renders are claimed one by one. The rest of a sequence is claimed by its
    pattern, so that a shard costs what its own frames do.
    """

    def __init__(self) -> None:
        self.paths: dict[str, Owner] = {}
        # By the length of the text before the first field, and then by that text.
        self._sequences: dict[int, dict[str, list[tuple[Pattern, Container[int], Owner]]]] = {}

    def add_sequence(
        self, pattern: Pattern, frames: Container[int], owner: Owner, real: RealPaths
    ) -> None:
        folder, name = os.path.split(str(pattern.pieces[0]))
        lead = os.path.join(real.folder(folder), name)
        by_lead = self._sequences.setdefault(len(lead), defaultdict(list))
        by_lead[lead].append((pattern, frames, owner))

    def update(self, other: "Claims[Owner]") -> None:
        self.paths |= other.paths
        for length, by_lead in other._sequences.items():
            for lead, sequences in by_lead.items():
                self._sequences.setdefault(length, defaultdict(list))[lead] += sequences

    def owners(self, path: str) -> Iterator[Owner]:
        if path in self.paths:
            yield self.paths[path]
        for length, by_lead in self._sequences.items():
            for pattern, frames, owner in by_lead.get(path[:length], ()):
                frame = pattern.frame_in(path[length:].replace(os.sep, "/"))
                if frame is not None and frame in frames:
                    yield owner

    def __contains__(self, path: object) -> bool:
        return any(True for _ in self.owners(str(path)))
