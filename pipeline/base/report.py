"""What a run did, and how long it took."""

import json
import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from .errors import RenderError
from .escapes import escaped, escaped_json, escaped_lines
from .trace import Span

Status = Literal["rendered", "skipped", "failed"]
PHASES = ("total", "compile", "read", "upload", "compute", "download", "write")


class OutputRecord(msgspec.Struct, frozen=True):
    """What became of one file."""

    path: str
    frame: int
    status: Status


class Report(msgspec.Struct, kw_only=True):
    """What a run did. The fields are described in docs/command-line.md."""

    version: int = 1
    backend: str = ""
    device: str = ""
    frames: int = 0
    tiles: int = 0
    kernels: int = 0
    kernels_compiled: int = 0
    draft_error: float | None = None
    diffusion_runs: int = 0
    diffusion_device: str | None = None
    fallbacks: list[str] = []
    peak_memory: int = 0
    nonfinite: dict[str, dict[str, int]] = {}
    notices: list[str] = []
    outputs: list[OutputRecord] = []
    seconds: dict[str, float] = msgspec.field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    failures: list[str] = []
    error: str | None = None

    def add(self, other: "Report") -> None:
        """Takes in the report of another process. `total` stays this one's."""
        for name in ("frames", "kernels_compiled", "diffusion_runs"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("tiles", "kernels", "peak_memory"):
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        for name in ("fallbacks", "notices"):
            setattr(self, name, list(dict.fromkeys(getattr(self, name) + getattr(other, name))))
        for phase, seconds in other.seconds.items():
            if phase != "total":
                self.seconds[phase] = self.seconds.get(phase, 0.0) + seconds
        if other.draft_error is not None:
            self.note_draft_error(other.draft_error)
        self.diffusion_device = self.diffusion_device or other.diffusion_device
        self.nonfinite |= other.nonfinite
        self.outputs += other.outputs

    def note_draft_error(self, codes: float) -> None:
        self.draft_error = max(self.draft_error or 0.0, round(codes, 3))

    def to_json(self) -> bytes:
        # Unlike msgspec, json can escape a path that is not valid UTF-8.
        text = json.dumps(msgspec.to_builtins(self, enc_hook=str), indent=2, ensure_ascii=False)
        return escaped_json(text).encode() + b"\n"


class Observer:
    """Is told how a run goes, from any thread. This one ignores it all."""

    def started(self, frames: int) -> None:
        pass

    def advanced(self, frames: float) -> None:
        """That much more is done, in frames."""

    def stepped(self, label: str, done: int, total: int) -> None:
        """Of a fill's own long work, such as denoising. It ends with `done` equal to `total`."""

    def notice(self, text: str) -> None:
        pass

    def failed(self, text: str) -> None:
        """A shot or a frame has failed, and the run keeps going."""


class Recorder:
    """Fills in a report from several threads."""

    def __init__(self, report: Report, observer: Observer, tracing: bool = False) -> None:
        self.report, self.observer, self.tracing = report, observer, tracing
        self.spans: list[Span] = []
        self._earlier_failures = len(report.failures)
        self._epoch = time.time() - time.perf_counter()
        self._lock = threading.Lock()
        self._memory = 0

    def assume(self, text: str) -> bool:
        """Records it once, without showing it."""
        text = escaped(text)
        with self._lock:
            if is_new := text not in self.report.notices:
                self.report.notices.append(text)
        return is_new

    def notify(self, text: str) -> None:
        if self.assume(text):
            self.observer.notice(escaped(text))

    def fall_back(self, text: str) -> None:
        """Records that a picture is not the one asked for."""
        text = escaped(text)
        with self._lock:
            if text not in self.report.fallbacks:
                self.report.fallbacks.append(text)
        self.notify(text)

    def failed(self, text: str) -> None:
        text = escaped_lines(text)
        self.report.failures.append(text)
        self.observer.failed(text)

    def raise_failures(self) -> None:
        if failures := self.report.failures[self._earlier_failures :]:
            count = "1 failure" if len(failures) == 1 else f"{len(failures)} failures"
            first = failures[0].partition("\n")[0]
            raise RenderError(f"the run kept going after {count}; the first was {first}")

    def found_nonfinite(self, path: str, nan: int, infinite: int) -> None:
        """Only the first such input gets a notice, as a sequence may have thousands."""
        with self._lock:
            is_first = not self.report.nonfinite
            self.report.nonfinite[path] = {"nan": nan, "infinite": infinite}
        if is_first:
            self.notify(
                f"{path} has {nan} NaN and {infinite} infinite values; "
                "the report lists every such input"
            )

    def spend(self, phase: str, seconds: float) -> None:
        with self._lock:
            self.report.seconds[phase] = self.report.seconds.get(phase, 0.0) + seconds

    def timing(self, phase: str) -> "_Stopwatch":
        """Adds a block's time to a phase of the report, and to the trace."""
        return _Stopwatch(self, phase, is_phase=True)

    def span(self, name: str) -> "_Stopwatch":
        """For the trace alone."""
        return _Stopwatch(self, name, is_phase=False)

    def trace(self, name: str, start: float, seconds: float) -> None:
        if self.tracing:
            thread = threading.current_thread()
            where = f"{platform.node()} {os.getpid()}", f"{thread.name} {thread.native_id}"
            self.spans.append(Span(name, *where, self._epoch + start, seconds))

    def used(self, memory: int) -> None:
        """Records bytes that were taken beside those of the frames now under way."""
        with self._lock:
            self.report.peak_memory = max(self.report.peak_memory, self._memory + memory)

    def count(self, tiles: int, kernels: int) -> None:
        """Records those of one frame."""
        report = self.report
        with self._lock:
            report.tiles, report.kernels = max(report.tiles, tiles), max(report.kernels, kernels)

    @contextmanager
    def holding(self, memory: int) -> Iterator[None]:
        """Records bytes that a frame takes for the time of a block."""
        with self._lock:
            self._memory += memory
            self.report.peak_memory = max(self.report.peak_memory, self._memory)
        try:
            yield
        finally:
            with self._lock:
                self._memory -= memory


class _Stopwatch:
    """Times a block. A frame has dozens, so this is not a generator, which costs twice as much."""

    def __init__(self, recorder: Recorder, name: str, is_phase: bool) -> None:
        self._recorder, self._name, self._is_phase = recorder, name, is_phase

    def __enter__(self) -> None:
        self._start = time.perf_counter()

    def __exit__(self, *error: object) -> None:
        seconds = time.perf_counter() - self._start
        if self._is_phase:
            self._recorder.spend(self._name, seconds)
        self._recorder.trace(self._name, self._start, seconds)
