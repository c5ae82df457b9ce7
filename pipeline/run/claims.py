"""Which files a run reads and writes, so that none is overwritten or written twice."""

import os
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from ..language.paths import Pattern
from ..language.variables import Field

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
        # By the text before the first field and that after the last, which tell shots apart.
        self._sequences: dict[tuple[str, str], list[tuple[Pattern, Container[int], Owner]]] = {}
        self._lengths: set[tuple[int, int]] = set()

    def add_sequence(
        self, pattern: Pattern, frames: Container[int], owner: Owner, real: RealPaths
    ) -> None:
        folder, name = os.path.split(str(pattern.pieces[0]))
        lead = os.path.join(real.folder(folder), name)
        last_field = max(i for i, piece in enumerate(pattern.pieces) if isinstance(piece, Field))
        tail = "".join(map(str, pattern.pieces[last_field + 1 :]))
        self._sequences.setdefault((lead, tail), []).append((pattern, frames, owner))
        self._lengths.add((len(lead), len(tail)))

    def update(self, other: "Claims[Owner]") -> None:
        self.paths |= other.paths
        self._lengths |= other._lengths
        for ends, sequences in other._sequences.items():
            self._sequences.setdefault(ends, []).extend(sequences)

    def owners(self, path: str) -> Iterator[Owner]:
        if path in self.paths:
            yield self.paths[path]
        for lead, tail in self._lengths:
            rest = path[lead:].replace(os.sep, "/")
            for pattern, frames, owner in self._sequences.get(
                (path[:lead], rest[len(rest) - tail :]), ()
            ):
                frame = pattern.frame_in(rest)
                if frame is not None and frame in frames:
                    yield owner

    def __contains__(self, path: object) -> bool:
        return any(True for _ in self.owners(str(path)))
