import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags
from .display import write_data


@flags.with_job_flags
def export(
    job: flags.JobFlags,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A .json or .yaml file to write.")
    ] = "-",
    chunk: Annotated[
        int, Option(metavar="N", min=1, help="About how many frames a task has.")
    ] = 10,
    keep_going: flags.KeepGoing = False,
) -> None:
    """Write an Open Job Description template, for a render farm."""
    from ..pipeline.base.errors import JobError
    from ..pipeline.base.report import Observer, Recorder, Report
    from ..pipeline.farm.openjd import job_template
    from ..pipeline.language.stdin import was_read
    from ..pipeline.run.options import Options
    from ..pipeline.run.run import Run
    from ..pipeline.run.shots import load_shots

    if job.shard:
        raise JobError("--shard: the template's tasks are the shards; set --chunk instead")
    from_stdin = JobError("a farm cannot read this command's standard input; name a file")
    if "-" in job.jobs or any(text.endswith("=@-") for text in job.each or ()):
        raise from_stdin
    # The farm may have a GPU where this machine has none.
    options = replace(Options(**job.options()), backend="cpu")
    run = Run(load_shots(job.sources(), options), options, Recorder(Report(), Observer()))
    if was_read():
        raise from_stdin
    # A task that is tried again redoes only what is missing.
    arguments = [*job.arguments(), "--resume"]
    if keep_going:
        arguments.append("--keep-going")
    template = job_template(run, Path(job.jobs[0]).stem, arguments, chunk)
    write_data(output, json.dumps(template, indent=2).encode() + b"\n", "the template")
