from pathlib import Path
from typing import Annotated

import typer

from .streams import say


def init(
    path: Annotated[Path, typer.Argument(help="The job file to write.")] = Path("job.toml"),
    kind: Annotated[
        str, typer.Option(metavar="still|loop|dailies|ui", help="Which starter.")
    ] = "still",
) -> None:
    """Write a starter job, and the schema for editors. No file is ever overwritten."""
    from ..pipeline.reference.starters import write_starter

    path = write_starter(kind, path)
    say(f"Wrote {path}. Render it with: tensor-render run {path}")
