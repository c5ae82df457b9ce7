import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..pipeline.base.errors import RenderError
from ..pipeline.base.escapes import escaped
from ..pipeline.base.text import read_standard_input
from . import flags
from .display import print_json, print_text
from .streams import say, say_color_warnings


def fit(
    job: Annotated[str, Argument(metavar="JOB", help="A job file; - is standard input.")],
    to: Annotated[str, Option(metavar="PICTURE", help="A file, a sequence or @NAME.")],
    free: Annotated[
        list[str], Option(metavar="KEY.PATH...", help="The keys to find, named as for --set.")
    ],
    more: Annotated[flags.Many, Argument(metavar="KEY.PATH...", hidden=True)] = None,
    mask: Annotated[
        str | None, Option(metavar="PICTURE", help="How much each pixel counts.")
    ] = None,
    space: Annotated[
        str | None, Option(metavar="NAME", help="The picture's colour space. Default: its tag.")
    ] = None,
    keep_clipped: Annotated[
        bool, Option("--keep-clipped", help="Compare the picture's pure black and white too.")
    ] = False,
    write: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A .toml, .cc or .cube. It repeats.")
    ] = None,
    frame: Annotated[int | None, Option(metavar="N", help="Default: the first.")] = None,
    var: Annotated[flags.Many, Option(metavar="NAME=VALUE", help="Set a variable.")] = None,
    set: flags.Set = None,
    backend: flags.Backend = None,
    memory: flags.Memory = None,
    tile: flags.Tile = None,
    threads: flags.Threads = None,
    cache_dir: flags.CacheDir = None,
    quiet: flags.Quiet = False,
    as_json: flags.Json = False,
) -> None:
    """Find the values of some keys that bring a job's first output nearest to a picture."""
    from ..pipeline.fit.fitting import fit_job
    from ..pipeline.fit.problem import FitRequest
    from ..pipeline.language.assignments import parse_overrides, parse_variables
    from ..pipeline.run.options import Options
    from .progress import observer_for

    say_color_warnings()
    request = FitRequest(
        to=to,
        free=[*flags.split_at_commas(free), *(more or ())],
        mask=mask,
        space=space,
        keep_clipped=keep_clipped,
        frame=frame,
        write=[Path(os.path.expanduser(path)) for path in write or ()],
    )
    options = Options(
        backend=backend,
        memory=memory,
        tile=tile,
        threads=threads,
        cache_dir=cache_dir,
        variables=parse_variables(var or ()),
        overrides=parse_overrides(set or ()),
    )
    source = read_standard_input() if job == "-" else Path(os.path.expanduser(job))
    with closing(observer_for(quiet)) as observer:
        result = fit_job(source, request, options, observer)
    if as_json:
        print_json(result)
    else:
        for assignment in result.assignments():
            print_text(escaped(assignment))
    if not quiet:
        say(
            f"The error went from {result.start_error:.3g} to {result.error:.3g}, "
            f"in {result.iterations} iterations."
        )
        for file in result.files:
            say(escaped(f"Wrote {file}"))
    if not result.converged:
        unwritten = ", so nothing is written" if write else ""
        raise RenderError(f"the fit did not converge{unwritten}; start nearer, or free fewer keys")
