import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..pipeline.base.limits import CUBE_SIZE, MAX_CUBE_SIZE
from ..pipeline.base.text import read_standard_input
from . import flags
from .display import print_json, print_text
from .streams import say_color_warnings


def compile(
    job: Annotated[str, Argument(metavar="JOB", help="A job file; - is standard input.")],
    emit: Annotated[Literal["c", "cuda", "wgsl", "cube"], Option(help="What to make.")],
    folder: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the files.")
    ] = Path(),
    frame: Annotated[int | None, Option(metavar="N", help="Default: the first.")] = None,
    only: Annotated[str | None, Option(metavar="OUTPUT", help="Default: the first.")] = None,
    viewport: Annotated[str | None, Option(metavar="NAME", help="Default: the first.")] = None,
    cube_size: Annotated[
        int, Option(metavar="N", min=2, max=MAX_CUBE_SIZE, help="Points on a side of a .cube.")
    ] = CUBE_SIZE,
    var: Annotated[flags.Many, Option(metavar="NAME=VALUE", help="Set a variable.")] = None,
    set: flags.Set = None,
    as_json: flags.Json = False,
) -> None:
    """Write a job's per-pixel work as C, CUDA, WGSL or a LUT, for other programs."""
    from ..pipeline.language.assignments import parse_overrides, parse_variables
    from ..pipeline.portable.files import write_look
    from ..pipeline.portable.look import look_of
    from ..pipeline.renderer import Renderer
    from .progress import QuietProgress

    say_color_warnings()
    source = read_standard_input() if job == "-" else Path(os.path.expanduser(job))
    variables, overrides = parse_variables(var or ()), parse_overrides(set or ())
    with Renderer(backend="cpu") as renderer:
        prepared = renderer.prepare(
            source, observer=QuietProgress(), variables=variables, overrides=overrides
        )
        look = look_of(prepared.scene, frame, prepared.as_array(only, viewport), emit != "cube")
        inputs = prepared.input_paths()
    stem = source.stem if isinstance(source, Path) else "job"
    made = write_look(look, emit, Path(os.path.expanduser(folder)), stem, cube_size, inputs)
    if as_json:
        print_json(made)
        return
    spaces = f"{made.input_space} in, {made.output_space} out"
    print_text(f"Wrote {' and '.join(map(str, made.files))}, from frame {made.frame}: {spaces}.")
    if made.size:
        print_text("It depends on each pixel's place, so it takes only {} x {}.".format(*made.size))
    if made.domain:
        print_text(
            f"From 0 to {made.domain[1]:g}, it is off by at most {made.error['largest']:.2g}, "
            f"and by {made.error['usual']:.2g} for 99 colours in 100."
        )
