from typing import Annotated

import typer

from . import flags
from .display import print_json, print_table


@flags.with_job_flags
def plan(
    job: flags.JobFlags,
    resume: Annotated[bool, typer.Option("--resume", hidden=True)] = False,
    as_json: flags.Json = False,
) -> None:
    """Check jobs, and show what is stale, the colour chain, kernels, tiles and memory."""
    from ..pipeline import api
    from ..pipeline.run.plan_table import plan_rows

    summary = api.plan(job.sources(), **job.options())
    if as_json:
        print_json(summary)
    else:
        print_table(("", ""), plan_rows(summary))
