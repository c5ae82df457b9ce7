"""The Python entry point. docs/python.md describes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..backends.errors import DeviceError, OutOfMemory, Unavailable
from .errors import JobError, RenderError
from .job.job import Job
from .job.source import load_bytes, load_file, load_table
from .report import Observer, Recorder, Report
from .run.batch import Batch
from .run.options import Options
from .run.session import Session
from .run.summary import summarize

__all__ = [
    "JobError",
    "Observer",
    "OutOfMemory",
    "RenderError",
    "Report",
    "Unavailable",
    "plan",
    "render",
]

# A file's path, TOML as bytes, or what that TOML would parse to.
JobSource = str | Path | bytes | Mapping[str, Any]


def render(
    job: JobSource,
    *,
    observer: Observer | None = None,
    report: Report | None = None,
    **options: Any,
) -> Report:
    """Renders a job. `options` are those of `Options`.

    A `report` that is passed in is added to, and holds what was done even if this raises.
    """
    recorder = Recorder(report or Report(), observer or Observer())
    with recorder.timing("total"):
        try:
            Batch(_session(job, Options(**options), recorder)).run()
        except DeviceError as error:
            raise RenderError(str(error)) from None
    return recorder.report


def plan(job: JobSource, **options: Any) -> dict[str, Any]:
    """Checks a job and describes what rendering it would do. It writes no output."""
    try:
        return summarize(_session(job, Options(**options), Recorder(Report(), Observer())))
    except DeviceError as error:
        raise RenderError(str(error)) from None


def _session(job: JobSource, options: Options, recorder: Recorder) -> Session:
    if isinstance(job, bytes):
        raw = load_bytes(job, "job", Path())
    else:
        raw = load_table(job, "job", Path()) if isinstance(job, Mapping) else load_file(Path(job))
    return Session(Job(raw, options.variables), options, recorder)
