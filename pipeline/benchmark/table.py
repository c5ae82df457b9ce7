"""A benchmark's results as the cells of a table, and as they were saved."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ..base.errors import JobError
from ..base.text import read_bytes
from .results import Peer, Results, Row, Timing

COLUMNS = ("work", "by", "median", "spread", "cold", "ratio", "notes")
NUMBER_COLUMNS = ("median", "spread", "cold", "ratio")
_KINDS = {"command": "whole command", "memory": "in memory", "kernel": "kernel only"}


def load_results(path: Path) -> Results:
    try:
        return msgspec.json.decode(read_bytes(path), type=Results)
    except msgspec.DecodeError as error:
        raise JobError(f"{path} is not what benchmark --json writes: {error}") from None


def table_rows(results: Results) -> Iterator[tuple[str, ...]]:
    """Each of our rows is followed by those of its peers."""
    for row in results.rows:
        yield _own_cells(row)
        yield from map(_peer_cells, row.peers)


def _own_cells(row: Row) -> tuple[str, ...]:
    notes = [_KINDS[row.kind]]
    if row.frames > 1:
        notes.append(f"{row.frames / row.seconds.median:.3g} frames/s")
    if row.target_seconds:
        verdict = "met" if row.seconds.median <= row.target_seconds else "MISSED"
        notes.append(f"target {row.target_seconds:.3g} s {verdict}")
    if row.bandwidth:
        notes.append(f"{row.bandwidth / 1e9:.0f} GB/s")
    times = _time(row.seconds.median), _spread(row.seconds), _time(row.cold_seconds)
    return row.title, row.backend, *times, "", ", ".join(notes)


def _peer_cells(peer: Peer) -> tuple[str, ...]:
    notes = []
    if peer.target and peer.ratio:
        verdict = "met" if peer.ratio >= peer.target else "MISSED"
        notes.append(f"target {peer.target:.3g}x {verdict}")
    if peer.frames > 1:
        notes.append(f"{peer.frames} frames")
    if peer.note:
        notes.append(peer.note)
    if peer.size_ratio:
        notes.append(f"our files are {peer.size_ratio:.2f} times its")
    if not peer.seconds:
        return "", peer.name, "", "", "", "", "; ".join(notes)
    ratio = f"{peer.ratio:.3g}x" if peer.ratio else "differs"
    times = _time(peer.seconds.median), _spread(peer.seconds)
    return "", peer.name, *times, "", ratio, "; ".join(notes)


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def _spread(timing: Timing) -> str:
    if timing.runs == 1:
        return "one run"
    return f"{timing.low / timing.median - 1:+.0%} {timing.high / timing.median - 1:+.0%}"
