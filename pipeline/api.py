"""The Python entry point. docs/python.md describes it, and `tensor_render` has the same names."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack

from ..backends.errors import OutOfMemory, Unavailable
from .base.errors import Cancelled, JobError, RenderError
from .base.report import Observer, Report
from .renderer import OneCall, Renderer
from .run.options import RunOptions
from .run.shots import Jobs

if TYPE_CHECKING:
    from .check.golden import Verdict
    from .run.prepared import PreparedJob

__all__ = [
    "Cancelled",
    "JobError",
    "Observer",
    "OutOfMemory",
    "PreparedJob",
    "RenderError",
    "Renderer",
    "Report",
    "Unavailable",
    "check",
    "plan",
    "render",
]


# Hidden from type checkers, which would take any name for one of this module's.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The command line imports this module, and has no use for arrays."""
        if name != "PreparedJob":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .run.prepared import PreparedJob

        return PreparedJob


def render(
    job: Jobs,
    *,
    observer: Observer | None = None,
    report: Report | None = None,
    trace: Path | str | None = None,
    cluster: str | None = None,
    stream: BinaryIO | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[RunOptions],
) -> Report:
    """As `Renderer.render`, with a renderer of its own."""
    return OneCall().render(
        job,
        observer=observer,
        report=report,
        trace=trace,
        cluster=cluster,
        stream=stream,
        cancel=cancel,
        **options,
    )


def plan(job: Jobs, **options: Unpack[RunOptions]) -> dict[str, Any]:
    """As `Renderer.plan`, with a renderer of its own."""
    return OneCall().plan(job, **options)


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
    cancel: threading.Event | None = None,
    **options: Unpack[RunOptions],
) -> "list[Verdict]":
    """As `Renderer.check`, with a renderer of its own."""
    return OneCall().check(
        job,
        golden,
        update=update,
        tolerance=tolerance,
        outliers=outliers,
        ignore=ignore,
        diffs=diffs,
        observer=observer,
        cancel=cancel,
        **options,
    )
