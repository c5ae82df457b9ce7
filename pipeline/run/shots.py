"""Turns job files, `--each` and `--set` into the jobs of one run."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base.arguments import as_path
from ..base.errors import JobError, Problem, Problems, Where
from ..base.limits import MAX_SHOTS
from ..job.schema import Rate, Settings
from ..language.decoder import Decoder
from ..language.overrides import override
from ..language.source import Includes, Section, load_bytes, load_file, load_table
from ..language.variables import EmptyCell, Namespace
from .options import Options

if TYPE_CHECKING:
    from .lists.rows import ShotRow
    from .lists.shot_list import ShotList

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
    notices: tuple[str, ...] = ()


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
    problems, each = Problems(), options.each
    for name, values in each.items():
        if not len(values) or name in options.variables:
            problem = "is also set with --var" if len(values) else "has no values"
            problems.add(f"{name} {problem}", Where("--each"))
    _check_count(len(sources) * math.prod(map(len, each.values())))
    lists = _shot_lists(options)
    shots: list[Shot] = []
    for source in sources:
        job = _Readings(partial(_loaded, source, options, default_path, folder))
        with problems.gathering():
            for values in itertools.product(*each.values()):
                chosen = dict(zip(each, values, strict=True))
                variables = {**options.variables, **chosen}
                tables = _tables(lists, job, variables)
                _check_count(len(shots) + math.prod(map(len, tables)))
                for rows in itertools.product(*tables):
                    with problems.gathering() if rows else nullcontext():
                        shots.append(_shot(job, variables, chosen, rows, len(sources) > 1))
    problems.raise_any()
    return shots


def _check_count(shots: int) -> None:
    if shots > MAX_SHOTS:
        raise JobError(Problem(f"a run may have at most {MAX_SHOTS} shots", Where("--each")))


def _shot_lists(options: Options) -> list["ShotList"]:
    if not options.shot_lists:
        return []
    from .lists.shot_list import ShotList

    return list(map(ShotList, options.shot_lists))


class _Readings:
    """A job's source, which is read again only if variables choose its includes."""

    def __init__(self, load: Callable[[Mapping[str, Any], bool], Section]) -> None:
        self._load = load
        self._last: Section | None = None

    def with_variables(self, variables: Mapping[str, Any]) -> Section:
        if self._last is None or self._last.includes_by_variable:
            self._last = self._load(variables, False)
        return self._last

    def before_rows(self, variables: Mapping[str, Any]) -> Section:
        """Without the includes that a row would choose."""
        return self._load(variables, True)


def _tables(
    lists: Sequence["ShotList"], job: _Readings, variables: Mapping[str, Any]
) -> list[list["ShotRow"]]:
    """The rows of each list. The job is read first, so that no row is blamed for its syntax."""
    if not lists:
        return []
    raw, fps = job.before_rows(variables), Fraction(Settings().fps)
    if "fps" in raw and any(each.needs_rate for each in lists):
        decoder = Decoder(Namespace({**_defaults(raw), **variables}))
        fps = decoder.value(Rate, raw["fps"], raw.place("fps"))
    tables, taken = [each.rows(fps) for each in lists], set(variables)
    for each, rows in zip(lists, tables, strict=True):
        names = {name for row in rows for name in row.values}
        for name in sorted(names & taken):
            message = f"{name} is also set with --var or another --each"
            raise JobError(Problem(message, Where(each.name)))
        taken |= names
    return tables


def _defaults(raw: Section) -> Mapping[str, Any]:
    return raw["vars"] if isinstance(raw.get("vars"), Section) else {}


def _shot(
    job: _Readings,
    variables: Mapping[str, Any],
    chosen: Mapping[str, Any],
    rows: Sequence["ShotRow"],
    names_job: bool,
) -> Shot:
    """`chosen` are those of the `variables` that differ between shots."""
    cells = {name: value for row in rows for name, value in row.values.items()}
    filled = {name: value for name, value in cells.items() if value is not None}
    words = [row.label for row in rows] + [f"{name}={value}" for name, value in chosen.items()]
    try:
        raw = job.with_variables({**variables, **filled})
    except JobError as error:
        which = f" (with {' '.join(words)})" if rows else ""
        raise JobError(*(p._replace(message=p.message + which) for p in error.problems)) from None
    empty = {name: EmptyCell() for name in cells if name not in _defaults(raw)}
    label = " ".join([raw.where.file, *words] if names_job else words)
    notices = tuple(notice for row in rows for notice in row.notices)
    return Shot(raw, {**variables, **empty, **filled}, label, notices)


def _loaded(
    source: JobSource,
    options: Options,
    default_path: str | None,
    folder: Path,
    variables: Mapping[str, Any],
    is_partial: bool,
) -> Section:
    overrides = options.overrides.items()
    defaults = {key[len(_VARS) :]: value for key, value in overrides if key.startswith(_VARS)}
    includes = Includes.given({**defaults, **variables})
    includes = includes._replace(is_partial=is_partial, lookout=options.lookout)
    if isinstance(source, bytes):
        raw = load_bytes(source, "job", folder, includes)
    elif isinstance(source, Mapping):
        raw = load_table(source, "job", folder, includes)
    elif isinstance(source, str | os.PathLike):
        raw = load_file(folder / as_path("job", source), includes)
    else:
        raise JobError(f"a job is a path, TOML as bytes, or a mapping, not {type(source).__name__}")
    for path, value in overrides:
        # Any other key may be in a file that has been passed over.
        if not is_partial or path.lower() == "fps" or path.startswith(_VARS):
            override(raw, path, value, folder)
    if options.stdout:
        default_path = "frame.exr" if options.stdout == "exr" else "frame.png"
    if default_path:
        raw["output"] = raw["output"] or [Section(Where("--stdout" if options.stdout else "job"))]
        for output in raw["output"]:
            output.setdefault("path", default_path)
    return raw
