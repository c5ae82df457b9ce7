import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from . import flags
from .display import print_json, print_table, print_text
from .streams import say

if TYPE_CHECKING:
    from ..pipeline.benchmark.results import Results


def benchmark(
    job: Annotated[
        Path | None, typer.Argument(help="A job to time, instead of the standard work.")
    ] = None,
    backend: Annotated[
        flags.Many, Option(metavar="NAME", help="Only these. [default: all that are available]")
    ] = None,
    only: Annotated[
        flags.Many, Option(metavar="NAME", help="Only this standard work, or output of the job.")
    ] = None,
    runs: Annotated[int, Option(metavar="N", min=1, help="How often a command is run warm.")] = 3,
    peers: Annotated[bool, Option(help="Also time the peers that are installed.")] = True,
    quick: Annotated[bool, Option("--quick", help="Small pictures, to try it out.")] = False,
    tune: Annotated[
        bool, Option("--tune", help="Find each CPU kernel's fastest shape, for later runs.")
    ] = False,
    cache_dir: Annotated[
        Path | None, Option(metavar="DIR", help="The cache that --tune keeps its records in.")
    ] = None,
    frames: Annotated[str | None, Option(metavar="RANGE", help="Of the job.")] = None,
    var: Annotated[flags.Many, Option(metavar="NAME=VALUE", help="Of the job.")] = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="For its files. [default: a RAM disk, or TMPDIR]")
    ] = None,
    load: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Show what --json gave; time nothing.")
    ] = None,
    chart: Annotated[Path | None, Option(metavar="FILE", help="Draw an SVG or a PNG.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Time the backends, and installed peers, on standard work or on a job."""
    from ..pipeline.base.errors import JobError
    from ..pipeline.benchmark import suite
    from ..pipeline.benchmark.job import job_rows
    from ..pipeline.benchmark.table import load_results
    from ..pipeline.run.options import Options

    works: list[suite.Work]
    if job:
        given = flags.JobFlags([str(job)], frames=frames, var=var, only=only)
        options = Options(**given.options(), side_files={"--chart": chart} if chart else {})
        works = [partial(job_rows, path=job, options=options, flags=given.arguments()[1:])]
    elif frames or var:
        raise JobError("--frames and --var need a job; the standard work is fixed")
    elif tune:
        works = suite.tunable_work(flags.split_at_commas(only))
    else:
        works = suite.standard_work(flags.split_at_commas(only))
    show = partial(_show, as_json=as_json)
    if load:
        if chart and os.path.realpath(chart) in map(os.path.realpath, load):
            raise JobError(f"--chart: {chart} is one of the files to load")
        found = [load_results(path) for path in load]
        for results in found:
            show(results)
    else:
        with suite.set_up(
            flags.split_at_commas(backend), folder, runs, peers, quick, _tell, tune, cache_dir
        ) as bench:
            found = [suite.measure(bench, works, show)]
    if chart:
        from ..pipeline.benchmark.chart import draw_chart

        draw_chart(found, chart)


def _tell(work: str) -> None:
    say(f"timing: {work}")


def _show(results: "Results", as_json: bool) -> None:
    from ..pipeline.benchmark.table import COLUMNS, NUMBER_COLUMNS, table_rows

    if as_json:
        print_json(results)
    else:
        print_text(results.machine)
        print_table(COLUMNS, table_rows(results), NUMBER_COLUMNS)
