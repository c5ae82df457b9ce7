import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from . import flags
from .exits import exit_codes


def run(
    jobs: Annotated[
        list[str], typer.Argument(metavar="JOB...", help="Job files; - is standard input.")
    ],
    backend: flags.Backend = None,
    memory: flags.Memory = None,
    tile: flags.Tile = None,
    threads: flags.Threads = None,
    frames: flags.Frames = None,
    var: flags.Variables = None,
    cache_dir: flags.CacheDir = None,
    offline: flags.Offline = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a JSON report; - is standard output.")
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Show only notices and errors.")
    ] = False,
) -> None:
    """Render jobs."""
    from ..pipeline.report import Report

    result = Report()

    def failed(message: str) -> None:
        result.error = message
        # A job that was refused writes nothing at all.
        if result.outputs or report == "-":
            with exit_codes():
                _write_report(report, result.to_json())

    with exit_codes(failed):
        from ..pipeline import api
        from .progress import Progress, Quiet

        options: dict[str, Any] = {
            "backend": backend,
            "memory": memory,
            "tile": tile,
            "threads": threads,
            "offline": offline,
        }
        options |= {"frames": frames, "variables": flags.variables_of(var), "cache_dir": cache_dir}
        sources = list(map(flags.job_source, jobs))
        # A mistake in a later job should not wait for the earlier ones to render.
        for source in sources[1:]:
            api.plan(source, **options)
        with closing(Quiet() if quiet else Progress()) as observer:
            for source in sources:
                api.render(source, observer=observer, report=result, **options)
        observer.summarize(result)
    with exit_codes():
        _write_report(report, result.to_json())


def _write_report(name: str | None, data: bytes) -> None:
    from ..pipeline.errors import RenderError

    if name == "-":
        sys.stdout.buffer.write(data)
    elif name:
        try:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
        except OSError as error:
            raise RenderError(f"cannot write the report {name}: {error.strerror}") from None
