import atexit
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, NoReturn

from typer import Exit, Option

from ..pipeline.base.errors import JobError
from . import flags
from .display import write_data
from .exits import SIGNAL_CODES, exit_codes
from .streams import say

if TYPE_CHECKING:
    from ..pipeline.base.report import Observer, Report


@flags.with_job_flags
def run(
    job: flags.JobFlags,
    resume: flags.Resume = False,
    keep_going: flags.KeepGoing = False,
    stdout: flags.Stdout = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS|local:N", help="Send the frames to a Dask cluster's workers."),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Write a JSON report; - is standard output.")
    ] = None,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Write a timeline that Perfetto opens.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Render again when the job or a file that it reads changes.")
    ] = False,
    quiet: flags.Quiet = False,
) -> None:
    """Render jobs."""
    if watch:
        if stdout or cluster:
            raise JobError(f"--watch cannot go with {'--stdout' if stdout else '--cluster'}")
        _watch(job, report, trace, quiet, resume, keep_going)
    if job.backend == "cuda" and not cluster:
        from ..backends.selection import begin_opening

        # It is then ready by the time that the job has been checked.
        begin_opening("cuda")
    with reporting(report, quiet, is_output_taken=bool(stdout)) as (observer, result):
        from ..pipeline import api

        api.render(
            job.sources(),
            observer=observer,
            report=result,
            trace=trace,
            cluster=cluster,
            stream=_frame_stream(report) if stdout else None,
            resume=resume,
            keep_going=keep_going,
            stdout=stdout,
            side_files=flags.side_file("--report", report),
            **job.options(),
        )


def _watch(
    job: flags.JobFlags,
    report: str | None,
    trace: Path | None,
    quiet: bool,
    resume: bool,
    keep_going: bool,
) -> NoReturn:
    """Only a signal ends it. A round that fails tells why, and waits for the next change."""
    files = job.files_to_watch("--watch")
    _import_pipeline()
    from ..pipeline.api import Cancelled, Renderer
    from ..pipeline.live.rounds import rounds
    from .progress import say_changes, say_round

    with Renderer() as renderer, closing(rounds(files)) as endless:
        while True:
            current = next(endless)
            if not quiet:
                say_changes(current.changed)
            try:
                with reporting(report, quiet, is_summarized=False) as (observer, result):
                    renderer.render(
                        job.sources(),
                        observer=observer,
                        report=result,
                        trace=trace,
                        cancel=current.over,
                        lookout=current.watchlist,
                        resume=resume or current.number > 0,
                        keep_going=keep_going,
                        side_files=flags.side_file("--report", report),
                        **job.options(),
                    )
                if not quiet:
                    say_round(result)
            except Cancelled:
                continue
            except Exit as ending:
                if ending.exit_code > SIGNAL_CODES:
                    raise
            if not quiet and current.number == 0:
                say("Watching for changes. Ctrl-C stops.")


@contextmanager
def reporting(
    report: str | None, quiet: bool, is_output_taken: bool = False, is_summarized: bool = True
) -> Iterator[tuple["Observer", "Report"]]:
    """Shows the progress of a render, and writes its report to that file, even if it fails."""
    from ..pipeline.base.report import Report

    result = Report()

    def failed(message: str) -> None:
        result.error = message
        # A job that was refused writes nothing at all.
        if (report and result.outputs) or (report == "-" and not is_output_taken):
            with exit_codes():
                write_data(report, result.to_json(), "the report")

    with exit_codes(failed):
        _import_pipeline()
        from .progress import observer_for

        with closing(observer_for(quiet)) as observer:
            yield observer, result
        if is_summarized:
            observer.summarize(result)
    if report:
        write_data(report, result.to_json(), "the report")


@cache
def _import_pipeline() -> None:
    """Importing makes many objects and no garbage, so the collector is kept away from them."""
    gc.disable()
    try:
        importlib.import_module("..pipeline.api", __package__)
    finally:
        gc.freeze()
        # Else, in a program that goes on to tear down, OpenImageIO would report them as leaks.
        atexit.register(gc.unfreeze)
        gc.enable()


def _frame_stream(report: str | None) -> BinaryIO:
    if report == "-":
        raise JobError("--stdout takes standard output; give --report a file")
    if sys.stdout is None:
        raise JobError("--stdout: standard output is closed")
    if sys.stdout.isatty():
        raise JobError("--stdout sends binary frames; pipe them to a program, or into a file")
    # Unbuffered, so that nothing is left to flush into a closed pipe.
    return getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
