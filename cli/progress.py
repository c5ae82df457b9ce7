"""Shows a run on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..pipeline.base.escapes import escaped
from ..pipeline.base.report import Observer, Report
from ..pipeline.base.sizes import format_bytes
from .streams import say

if TYPE_CHECKING:
    from .bars import Bars

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_BARS = 0.3


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _written(report: Report) -> str:
    paths = [record.path for record in report.outputs if record.status == "rendered"]
    written = paths[0] if len(paths) == 1 else f"{len(paths)} files"
    if "-" in paths:
        written = f"{_counted(len(paths), 'frame')} to standard output"
    if skipped := sum(record.status == "skipped" for record in report.outputs):
        written += f", skipped {skipped}"
    return escaped(written)


def say_changes(paths: Sequence[Path]) -> None:
    """Before each round of `--watch` or `preview`."""
    if paths:
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        say(f"{time.strftime('%H:%M:%S')} {escaped(str(paths[0]))}{more} changed")


def say_round(report: Report) -> None:
    """In the place of the summary, after each round of `--watch`."""
    if any(record.status == "rendered" for record in report.outputs):
        say(f"Wrote {_written(report)} on {report.backend} in {report.seconds['total']:.2f} s")
    else:
        say("Nothing to redo")


class QuietProgress(Observer):
    """Shows only errors and notices, as a notice may mean that the picture is not as meant."""

    def notice(self, text: str) -> None:
        say(f"notice: {text}")

    def failed(self, text: str) -> None:
        for line in text.splitlines():
            say(f"error: {line}")

    def close(self) -> None:
        pass

    def summarize(self, report: Report) -> None:
        pass


class LineProgress(QuietProgress):
    """Progress as an occasional line, for a log; and a summary at the end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_line = time.monotonic()
        self._done, self._total = 0.0, 0

    def started(self, frames: int) -> None:
        self._done, self._total = 0.0, frames

    def advanced(self, frames: float) -> None:
        with self._lock:
            self._done += frames
        self._line(f"{self._done / max(1, self._total):.0%} of {self._total} frames")

    def stepped(self, label: str, done: int, total: int) -> None:
        self._line(f"{done} of {total} {label}")

    def _line(self, text: str) -> None:
        with self._lock:
            if time.monotonic() - self._last_line < _SECONDS_BETWEEN_LINES:
                return
            self._last_line = time.monotonic()
        say(text)

    def summarize(self, report: Report) -> None:
        phases = [*(phase for phase in report.seconds if phase != "total"), "total"]
        say(f"{'phase':10}{'seconds':>9}\n{'-' * 19}")
        say("\n".join(f"{phase:10}{report.seconds[phase]:9.3f}" for phase in phases))
        say(
            f"Wrote {_written(report)} on {report.backend} ({report.device}); "
            f"tiles {report.tiles}, kernels {report.kernels}, "
            f"memory {format_bytes(report.peak_memory)}"
        )
        if report.draft_error is not None:
            say(f"Draft: the largest error measured is {report.draft_error:.2f} of a code")
        if report.diffusion_device:
            say(f"Diffusion: {_counted(report.diffusion_runs, 'run')} on {report.diffusion_device}")


class BarProgress(LineProgress):
    """Progress as bars, for a terminal. They come late, as a small job ends before they load."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: Bars | None = None
        self._timer: threading.Timer | None = None
        self._steps = "", 0, 0

    def started(self, frames: int) -> None:
        self.close()
        super().started(frames)
        self._timer = threading.Timer(_SECONDS_BEFORE_BARS, self._show)
        self._timer.daemon = True
        self._timer.start()

    def _show(self) -> None:
        from .bars import Bars

        with self._lock:
            self._bars = Bars(self._done, self._total)
            self._bars.stepped(*self._steps)

    def advanced(self, frames: float) -> None:
        with self._lock:
            self._done += frames
            if self._bars:
                self._bars.advanced(frames)

    def stepped(self, label: str, done: int, total: int) -> None:
        with self._lock:
            self._steps = label, done, total
            if self._bars:
                self._bars.stepped(label, done, total)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        with self._lock:
            if self._bars:
                self._bars.close()
            self._timer = self._bars = None


def observer_for(quiet: bool) -> QuietProgress:
    if quiet:
        return QuietProgress()
    return BarProgress() if sys.stderr.isatty() else LineProgress()
