from typing import Annotated

from typer import Argument, Option

from . import flags
from .display import write_data
from .streams import say_color_warnings


def convert(
    source: Annotated[
        str, Argument(metavar="IN", help="A file or a sequence; - is standard input.")
    ],
    target: Annotated[str, Argument(metavar="OUT", help="Its extension picks the format.")],
    op: Annotated[
        flags.Many,
        Option(metavar="PRESET|TABLE", help='An op, as aces or {op="blur",sigma=2}. It repeats.'),
    ] = None,
    set: flags.Set = None,
    print_job: Annotated[
        bool, Option("--print-job", help="Print the job, and render nothing.")
    ] = False,
    frames: flags.Frames = None,
    resume: flags.Resume = False,
    keep_going: flags.KeepGoing = False,
    backend: flags.Backend = None,
    memory: flags.Memory = None,
    tile: flags.Tile = None,
    threads: flags.Threads = None,
    precision: flags.Precision = None,
    cache_dir: flags.CacheDir = None,
    quiet: flags.Quiet = False,
    as_json: Annotated[bool, Option("--json", help="Print the report.")] = False,
) -> None:
    """Convert a file or a sequence, with no job file."""
    from ..pipeline.language.assignments import parse_overrides
    from ..pipeline.shell.conversion import conversion_job, job_text
    from .run import reporting

    job, overrides = conversion_job(source, target, op or ()), parse_overrides(set or ())
    if print_job:
        write_data("-", job_text(job, overrides), "the job")
        return
    say_color_warnings()
    with reporting("-" if as_json else None, quiet) as (observer, result):
        from ..pipeline import api

        api.render(
            job,
            observer=observer,
            report=result,
            overrides=overrides,
            frames=frames,
            resume=resume,
            keep_going=keep_going,
            backend=backend,
            memory=memory,
            tile=tile,
            threads=threads,
            precision=precision,
            cache_dir=cache_dir,
        )
