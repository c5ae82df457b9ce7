import sys
from pathlib import Path
from typing import Annotated

import typer

from .exits import exit_codes


def init(
    path: Annotated[Path, typer.Argument(help="The job file to write.")] = Path("job.toml"),
    kind: Annotated[
        str, typer.Option(metavar="still|loop|dailies", help="Which starter.")
    ] = "still",
) -> None:
    """Write a starter job. An existing file is never overwritten."""
    from ..pipeline.base.errors import JobError, RenderError, suggestion
    from ..pipeline.language.presets import starter_jobs

    starters = starter_jobs()
    path = path / "job.toml" if path.is_dir() else path
    with exit_codes():
        if kind not in starters:
            raise JobError(f"--kind: {kind!r} is not known: {suggestion(kind, starters)}")
        if path.exists():
            raise JobError(f"{path} exists; name another file")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(starters[kind])
        except OSError as error:
            raise RenderError(f"cannot write {path}: {error.strerror}") from None
    print(f"Wrote {path}. Render it with: tensor-render run {path}", file=sys.stderr)
