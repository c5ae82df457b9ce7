"""The Python entry point. docs/python.md describes it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ..backends.errors import DeviceError, OutOfMemory, Unavailable
from .base.errors import JobError, RenderError
from .base.report import Observer, Recorder, Report
from .base.trace import write_trace
from .run.destinations import Destinations
from .run.options import Options
from .run.pipe import Pipe, PipeClosed
from .run.run import Run
from .run.shots import JobSource, load_shots

if TYPE_CHECKING:
    from .check.golden import Verdict

__all__ = [
    "JobError",
    "Observer",
    "OutOfMemory",
    "RenderError",
    "Report",
    "Unavailable",
    "check",
    "plan",
    "render",
]

Jobs = JobSource | Sequence[JobSource]


def render(
    job: Jobs,
    *,
    observer: Observer | None = None,
    report: Report | None = None,
    trace: Path | str | None = None,
    cluster: str | None = None,
    stream: BinaryIO | None = None,
    **options: Any,
) -> Report:
    """Renders a job, or several. `options` are those of `Options`.

    A `report` that is passed in is added to, and holds what was done even if this raises.
    """
    chosen = Options(**options)
    recorder = Recorder(report or Report(), observer or Observer(), tracing=bool(trace))
    is_refused = False
    try:
        with recorder.timing("total"), _device_errors():
            if cluster:
                from .farm.cluster import render_on_cluster

                render_on_cluster(cluster, load_shots(job, chosen), chosen, recorder)
            else:
                run = Run(load_shots(job, chosen), chosen, recorder)
                destinations = Destinations()
                if chosen.stdout:
                    destinations = Pipe(stream or sys.stdout.buffer, chosen.stdout, run.shared.stop)
                with suppress(PipeClosed):
                    run.render_all(destinations)
    except JobError:
        is_refused = True
        raise
    finally:
        if trace and not is_refused:
            write_trace(Path(trace), recorder.spans)
    recorder.raise_failures()
    return recorder.report


def plan(job: Jobs, **options: Any) -> dict[str, Any]:
    """Checks a job and describes what rendering it would do. It writes no output."""
    from .run.summary import summarize

    chosen = replace(Options(**options), keep_going=False)
    with _device_errors():
        return summarize(Run(load_shots(job, chosen), chosen, Recorder(Report(), Observer())))


def check(
    job: Jobs,
    golden: Path | str,
    *,
    update: bool = False,
    tolerance: float | None = None,
    outliers: int = 0,
    ignore: Sequence[str] = (),
    diffs: Path | str | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> "list[Verdict]":
    """Renders a job aside, and compares each file with its golden."""
    from .check.comparison import Leeway
    from .check.golden import Golden

    chosen, recorder = Options(**options), Recorder(Report(), observer or Observer())
    with _device_errors():
        run = Run(load_shots(job, chosen), chosen, recorder)
        folder = Golden(run, Path(golden), Path(diffs) if diffs else None)
        return folder.update() if update else folder.check(Leeway(tolerance, outliers, ignore))


@contextmanager
def _device_errors() -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        raise RenderError(str(error)) from None
