"""What a run did, and how long it took."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

Status = Literal["rendered", "skipped", "failed"]
PHASES = ("total", "compile", "read", "upload", "compute", "download", "write")


class OutputRecord(msgspec.Struct, frozen=True):
    path: str
    frame: int
    status: Status


class Report(msgspec.Struct, kw_only=True):
    """The fields are described in docs/command-line.md."""

    version: int = 1
    backend: str = ""
    device: str = ""
    frames: int = 0
    tiles: int = 0
    kernels: int = 0
    kernels_compiled: int = 0
    diffusion_runs: int = 0
    diffusion_device: str | None = None
    fallbacks: list[str] = []
    peak_memory: int = 0
    nonfinite: dict[str, dict[str, int]] = {}
    notices: list[str] = []
    outputs: list[OutputRecord] = []
    seconds: dict[str, float] = msgspec.field(default_factory=lambda: dict.fromkeys(PHASES, 0.0))
    error: str | None = None

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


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


class Recorder:
    """Fills in a report from several threads."""

    def __init__(self, report: Report, observer: Observer) -> None:
        self.report, self.observer = report, observer
        self._lock = threading.Lock()
        self._memory = 0

    def assume(self, text: str) -> bool:
        """Records it once, without showing it."""
        with self._lock:
            if is_new := text not in self.report.notices:
                self.report.notices.append(text)
        return is_new

    def notify(self, text: str) -> None:
        if self.assume(text):
            self.observer.notice(text)

    def fall_back(self, text: str) -> None:
        """Records that a picture is not the one asked for."""
        with self._lock:
            if text not in self.report.fallbacks:
                self.report.fallbacks.append(text)
        self.notify(text)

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

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.spend(phase, time.perf_counter() - start)

    def used(self, memory: int) -> None:
        """Records bytes that were taken beside those of the frames now under way."""
        with self._lock:
            self.report.peak_memory = max(self.report.peak_memory, self._memory + memory)

    @contextmanager
    def frame(self, memory: int, tiles: int, kernels: int) -> Iterator[None]:
        report = self.report
        with self._lock:
            self._memory += memory
            report.peak_memory = max(report.peak_memory, self._memory)
            report.tiles, report.kernels = max(report.tiles, tiles), max(report.kernels, kernels)
        try:
            yield
        finally:
            with self._lock:
                self._memory -= memory
