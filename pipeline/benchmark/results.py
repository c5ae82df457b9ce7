"""What a benchmark finds. docs/performance.md describes the fields."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from ...backends.device import DeviceInfo

# Once a piece of work has had this long, it is not run again.
_PATIENCE_SECONDS = 60.0
Kind = Literal["command", "memory", "kernel"]


class Timing(msgspec.Struct, frozen=True):
    """How long something took, in seconds."""

    median: float
    low: float
    high: float
    runs: int

    def per(self, count: int) -> "Timing":
        return Timing(self.median / count, self.low / count, self.high / count, self.runs)


class Peer(msgspec.Struct, kw_only=True):
    """Another program's or library's time for a row's work."""

    name: str
    # None if it is not installed or has failed; the note says which.
    seconds: Timing | None = None
    frames: int = 1
    # Our frames a second over its own. None unless its output agrees with ours.
    ratio: float | None = None
    target: float | None = None
    note: str = ""
    # Of our files to its own.
    size_ratio: float | None = None


class Row(msgspec.Struct):
    """One piece of work on one backend."""

    name: str
    title: str
    kind: Kind
    backend: str
    device: str
    seconds: Timing
    # One run, with an empty kernel cache.
    cold_seconds: float | None
    frames: int
    # Bytes a second, read and written, and its share of what a copy reaches.
    bandwidth: float | None = None
    bandwidth_share: float | None = None
    peers: list[Peer] = []
    # The time that it should stay within, on an H100 or H200.
    target_seconds: float | None = None

    @classmethod
    def on(
        cls,
        info: DeviceInfo,
        name: str,
        title: str,
        kind: Kind,
        seconds: Timing,
        cold_seconds: float | None = None,
        frames: int = 1,
    ) -> "Row":
        return cls(name, title, kind, info.backend, info.device, seconds, cold_seconds, frames)

    def beside(self, peer: Peer, agrees: bool) -> None:
        ratio = None
        if peer.seconds and agrees:
            ratio = peer.seconds.median / peer.frames / (self.seconds.median / self.frames)
        self.peers.append(msgspec.structs.replace(peer, ratio=ratio))


class Results(msgspec.Struct, kw_only=True):
    """What `benchmark --json` prints."""

    version: int = 1
    machine: str
    rows: list[Row] = []


def timed(works: Sequence[Callable[[], object]], runs: int) -> list[Timing]:
    """In turn, so that a machine's slow spell falls on all of them."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs):
        for work, own in zip(works, times, strict=True):
            if sum(own) < _PATIENCE_SECONDS:
                start = time.perf_counter()
                work()
                own.append(time.perf_counter() - start)
    return [Timing(statistics.median(own), min(own), max(own), len(own)) for own in times]
