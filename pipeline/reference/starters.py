"""Writes one of the built-in starter jobs, and the schema that its first line names."""

import os
from pathlib import Path

from ..base.errors import JobError, RenderError, suggestion
from ..base.temporary import write_named
from ..language.presets import starter_jobs
from .json_schema import schema_text

SCHEMA_FILE = "tensor-render.schema.json"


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
            file.write(f"#:schema ./{SCHEMA_FILE}\n{starters[kind]}")
        if not os.path.lexists(schema := path.with_name(SCHEMA_FILE)):
            write_named(schema, schema_text().encode())
    except OSError as error:
        raise RenderError(f"cannot write {path}: {error.strerror}") from None
    return path
