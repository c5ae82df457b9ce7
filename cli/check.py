from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ..pipeline.base.escapes import escaped
from . import flags
from .display import write_data
from .exits import exit_codes
from .streams import say


@flags.with_job_flags
def check(
    job: flags.JobFlags,
    golden: Annotated[Path, Option(metavar="DIR", help="The folder of expected files.")],
    update: Annotated[bool, Option("--update", help="Rewrite the goldens instead.")] = False,
    tolerance: flags.Tolerance = None,
    outliers: flags.Outliers = 0,
    ignore: flags.Ignore = None,
    diffs: Annotated[
        Path | None, Option(metavar="DIR", help="Where difference pictures go. [default: DIR-diff]")
    ] = None,
    junit: Annotated[
        str | None, Option(metavar="FILE", help="Write JUnit XML; - is standard output.")
    ] = None,
    quiet: flags.Quiet = False,
) -> None:
    """Render jobs aside, and compare pixels and headers with a folder of goldens."""
    from ..pipeline.check.junit import junit_xml, may_replace

    def failed(message: str) -> None:
        # The failure may be that this file is an input, or may have come before that was checked.
        if junit == "-" or (junit and may_replace(Path(junit))):
            with exit_codes():
                write_data(junit, junit_xml([], message), "the JUnit file")

    with exit_codes(failed):
        from ..pipeline import api
        from .progress import observer_for

        with closing(observer_for(quiet)) as observer:
            verdicts = api.check(
                job.sources(),
                golden,
                update=update,
                tolerance=tolerance,
                outliers=outliers,
                ignore=ignore or (),
                diffs=diffs,
                observer=observer,
                side_files=flags.side_file("--junit", junit),
                **job.options(),
            )
    for verdict in verdicts:
        if not verdict.passed or (verdict.outcome != "same" and not quiet):
            head = f"{verdict.outcome}: {golden / verdict.name}"
            say("\n  ".join(map(escaped, (head, *verdict.details))))
    if not quiet:
        counts = Counter(verdict.outcome for verdict in verdicts)
        summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        say(f"Checked against {golden}: {summary or 'no files'}")
    write_data(junit, junit_xml(verdicts), "the JUnit file")
    if not all(verdict.passed for verdict in verdicts):
        raise typer.Exit(1)
