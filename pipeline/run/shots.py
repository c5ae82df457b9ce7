"""Turns job files, `--each` and `--set` into the jobs of one run."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..base.arguments import as_path
from ..base.errors import JobError, Problem, Problems, Where
from ..base.limits import MAX_SHOTS
from ..language.overrides import override
from ..language.source import Includes, Section, load_bytes, load_file, load_table
from .options import Options

# A file's path, TOML as bytes, or what that TOML would parse to.
JobSource = str | Path | bytes | Mapping[str, Any]
Jobs = JobSource | Sequence[JobSource]
_HERE = Path()
_VARS = "vars."


class Shot(NamedTuple):
    """A job with one value for each variable. It can be sent to another process."""

    raw: Section
    variables: Mapping[str, Any]
    # What tells it from the run's other shots; empty if there are none.
    label: str


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise JobError(f"cannot find the current folder: {error.strerror}") from None


def load_shots(
    jobs: Jobs, options: Options, default_path: str | None = None, folder: Path = _HERE
) -> list[Shot]:
    """With a `default_path`, a job needs no output, and an output no path.

    Relative paths start from `folder`.
    """
    if isinstance(jobs, str | bytes | Mapping) or not isinstance(jobs, Iterable):
        jobs = [jobs]
    sources = list(jobs)
    if not sources:
        raise JobError("there is no job to run")
    # Whatever makes a path absolute would fail later, with no word of the cause.
    current_folder()
    problems, shots, each = Problems(), [], options.each
    for name, values in each.items():
        if not len(values) or name in options.variables:
            problem = "is also set with --var" if len(values) else "has no values"
            problems.add(f"{name} {problem}", Where("--each"))
    if len(sources) * math.prod(map(len, each.values())) > MAX_SHOTS:
        raise JobError(Problem(f"a run may have at most {MAX_SHOTS} shots", Where("--each")))
    for source in sources:
        with problems.gathering():
            raw = None
            for values in itertools.product(*each.values()):
                chosen = dict(zip(each, values, strict=True))
                variables = {**options.variables, **chosen}
                if raw is None or raw.includes_by_variable:
                    raw = _loaded(source, variables, options, default_path, folder)
                words = [raw.where.file] if len(sources) > 1 else []
                words += (f"{name}={value}" for name, value in chosen.items())
                shots.append(Shot(raw, variables, " ".join(words)))
    problems.raise_any()
    return shots


def _loaded(
    source: JobSource,
    variables: Mapping[str, Any],
    options: Options,
    default_path: str | None,
    folder: Path,
) -> Section:
    overrides = options.overrides.items()
    defaults = {key[len(_VARS) :]: value for key, value in overrides if key.startswith(_VARS)}
    includes = Includes.given({**defaults, **variables})
    if isinstance(source, bytes):
        raw = load_bytes(source, "job", folder, includes)
    elif isinstance(source, Mapping):
        raw = load_table(source, "job", folder, includes)
    elif isinstance(source, str | os.PathLike):
        raw = load_file(folder / as_path("job", source), includes)
    else:
        raise JobError(f"a job is a path, TOML as bytes, or a mapping, not {type(source).__name__}")
    for path, value in overrides:
        override(raw, path, value, folder)
    if options.stdout:
        default_path = "frame.exr" if options.stdout == "exr" else "frame.png"
    if default_path:
        raw["output"] = raw["output"] or [Section(Where("--stdout" if options.stdout else "job"))]
        for output in raw["output"]:
            output.setdefault("path", default_path)
    return raw
