"""Shows a run on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import threading
import time

from rich import progress

from ..pipeline.plan.tiles import format_bytes
from ..pipeline.report import Observer, Report
from .display import console, print_table

_SECONDS_BETWEEN_LINES = 10


class Quiet(Observer):
    """A notice may mean that the picture is not what was meant, so even this shows them."""

    def notice(self, text: str) -> None:
        print(f"notice: {text}", file=sys.stderr)

    def close(self) -> None:
        pass

    def summarize(self, report: Report) -> None:
        pass


class Progress(Quiet):
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
        )
        self._task = self._bar.add_task("frames", total=None)
        self._steps = self._bar.add_task("", total=None, visible=False)
        self._lock = threading.Lock()
        self._last_line = time.monotonic()

    def started(self, frames: int) -> None:
        self._bar.reset(self._task, total=frames)
        if self._console.is_terminal:
            self._bar.start()

    def advanced(self, frames: float) -> None:
        self._bar.advance(self._task, frames)
        task = self._bar.tasks[0]
        self._line(f"{task.percentage:.0f}% of {task.total:.0f} frames")

    def stepped(self, label: str, done: int, total: int) -> None:
        if not done:
            self._bar.reset(self._steps, total=total, description=label)
        self._bar.update(self._steps, completed=done, visible=done < total)
        self._line(f"{done} of {total} {label}")

    def _line(self, text: str) -> None:
        with self._lock:
            if (
                self._console.is_terminal
                or time.monotonic() - self._last_line < _SECONDS_BETWEEN_LINES
            ):
                return
            self._last_line = time.monotonic()
        print(text, file=sys.stderr)

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def summarize(self, report: Report) -> None:
        paths = [record.path for record in report.outputs if record.status == "rendered"]
        written = paths[0] if len(paths) == 1 else f"{len(paths)} files"
        skipped = len(report.outputs) - len(paths)
        phases = [*(phase for phase in report.seconds if phase != "total"), "total"]
        rows = ((phase, f"{report.seconds[phase]:.3f}") for phase in phases)
        print_table(self._console, ("phase", "seconds"), rows, numbers=["seconds"])
        self._console.print(
            f"Wrote {written}{f', skipped {skipped}' * bool(skipped)} "
            f"on {report.backend} ({report.device}); "
            f"tiles {report.tiles}, kernels {report.kernels}, "
            f"memory {format_bytes(report.peak_memory)}",
            soft_wrap=True,
        )
        if report.diffusion_device:
            runs = f"{report.diffusion_runs} run{'s' * (report.diffusion_runs != 1)}"
            self._console.print(f"Diffusion: {runs} on {report.diffusion_device}", soft_wrap=True)
