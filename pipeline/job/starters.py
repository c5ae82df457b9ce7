"""Writes one of the built-in starter jobs."""

from pathlib import Path

from ..base.errors import JobError, RenderError, suggestion
from ..language.presets import starter_jobs


def write_starter(kind: str, path: Path) -> Path:
    """Never overwrites a file. In a folder, the job is called job.toml. Returns where it is."""
    starters = starter_jobs()
    if kind not in starters:
        raise JobError(f"--kind: {kind!r} is not known: {suggestion(kind, starters)}")
    try:
        if path.is_dir():
            path /= "job.toml"
        if path.exists():
            raise JobError(f"{path} exists; name another file")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(starters[kind])
    except OSError as error:
        raise RenderError(f"cannot write {path}: {error.strerror}") from None
    return path
