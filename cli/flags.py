"""The arguments that `run` and `plan` share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

Backend = Annotated[str | None, Option(metavar="auto|cuda|wgpu|cpu", help="Where kernels run.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="A cap on working memory, as 512MB.")]
Tile = Annotated[int | None, Option(metavar="N", help="The largest side of a tile, in pixels.")]
Threads = Annotated[int | None, Option(metavar="N", help="How many threads to use.")]
Frames = Annotated[str | None, Option(metavar="RANGE", help="Only these frames, as 1001-1010.")]
Variables = Annotated[
    list[str] | None, Option("--var", metavar="NAME=VALUE", help="Set a variable.")
]
CacheDir = Annotated[Path | None, Option(metavar="DIR", help="Where kernels and latents are kept.")]
Offline = Annotated[bool, Option("--offline", help="Never download a model.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def job_source(name: str) -> Path | bytes:
    return sys.stdin.buffer.read() if name == "-" else Path(name).expanduser()


def variables_of(assignments: list[str] | None) -> dict[str, Any]:
    from ..pipeline.job.variables import Untyped

    parts = [assignment.partition("=") for assignment in assignments or ()]
    for name, equals, _ in parts:
        if not (name and equals):
            raise typer.BadParameter(
                f"expected NAME=VALUE, not {name + equals!r}", param_hint="--var"
            )
    return {name: Untyped(value) for name, _, value in parts}
