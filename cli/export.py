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
    from ..pipeline.farm.openjd import NO_STANDARD_INPUT, job_template, template_bytes
    from ..pipeline.run.options import Options

    # Refused before anything waits for it.
    if "-" in job.jobs or any(text == "@-" or text.endswith("=@-") for text in job.each or ()):
        raise JobError(NO_STANDARD_INPUT)
    options = Options(**job.options(), side_files=flags.side_file("-o", output))
    # A task that is tried again redoes only what is missing.
    arguments = [*job.arguments(), "--resume"]
    if keep_going:
        arguments.append("--keep-going")
    template = job_template(job.sources(), options, Path(job.jobs[0]).stem, arguments, chunk)
    write_data(output, template_bytes(template), "the template")
