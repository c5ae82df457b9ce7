"""A run's timeline in the Trace Event format, which Perfetto opens."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .errors import RenderError
from .temporary import write_named


class Span(NamedTuple):
    """A stretch of time that one thread spent on one thing."""

    name: str
    process: str
    thread: str
    start: float  # seconds since the epoch, so that machines line up
    seconds: float


def write_trace(path: Path, spans: Sequence[Span]) -> None:
    origin = min((span.start for span in spans), default=0.0)
    processes: dict[str, int] = {}
    threads: dict[tuple[int, str], int] = {}
    events: list[dict[str, Any]] = []
    for name, process, thread, start, seconds in sorted(spans, key=lambda s: (s.start, -s.seconds)):
        pid = processes.setdefault(process, len(processes) + 1)
        tid = threads.setdefault((pid, thread), len(threads) + 1)
        begin, end = (round((time - origin) * 1e6) for time in (start, start + seconds))
        events.append(
            {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": begin, "dur": end - begin}
        )
    names = [("process_name", pid, 0, name) for name, pid in processes.items()]
    names += [("thread_name", pid, tid, name) for (pid, name), tid in threads.items()]
    events += (
        {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": {"name": name}}
        for kind, pid, tid, name in names
    )
    try:
        write_named(path, json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}).encode())
    except OSError as error:
        raise RenderError(f"cannot write the trace {path}: {error.strerror}") from None
