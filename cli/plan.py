from typing import Annotated

import typer

from . import flags
from .display import print_json, print_table, print_text, write_data


@flags.with_job_flags
def plan(
    job: flags.JobFlags,
    resume: Annotated[bool, typer.Option("--resume", hidden=True)] = False,
    graph: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Draw the graph: .dot or .gv for Graphviz, .mmd or .md for Mermaid.",
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Check jobs, and show what is stale, the graph, kernels, tiles and memory."""
    from ..pipeline import api
    from ..pipeline.run.drawing import drawing_for
    from ..pipeline.run.plan_table import GRAPH_COLUMNS, graph_rows, plan_rows

    draw = None if graph is None else drawing_for(graph)
    side_files = flags.side_file("--graph", graph)
    summary = api.plan(job.sources(), side_files=side_files, **job.options())
    if draw:
        write_data(graph, draw(summary["graph"]).encode(), "the graph")
    if as_json:
        print_json(summary)
    else:
        print_table(("", ""), plan_rows(summary))
        print_text("")
        print_table(GRAPH_COLUMNS, graph_rows(summary["graph"]))
