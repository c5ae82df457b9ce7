"""The arguments that choose jobs and say how to run them, which several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ..pipeline.base.errors import JobError
from ..pipeline.base.files import why_absent
from ..pipeline.base.text import STANDARD_INPUT, read_standard_input
from ..shaders.compiler.records import record
from .streams import say_color_warnings


def _one_of(*choices: str) -> dict[str, Any]:
    def completions(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return {"metavar": "|".join(choices), "autocompletion": completions}


Backend = Annotated[
    str | None, Option(help="Where kernels run.", **_one_of("auto", "cuda", "wgpu", "cpu"))
]
Precision = Annotated[
    str | None,
    Option(help="A draft may be off by one code in 8 or 10 bits.", **_one_of("exact", "draft")),
]
Stdout = Annotated[
    str | None,
    Option(
        help="Send the frames to standard output, in order, instead of writing them.",
        **_one_of("png", "exr", "rgb24", "rgba", "rgb48le"),
    ),
]
CacheDir = Annotated[Path | None, Option(metavar="DIR", help="Where kernels and latents are kept.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only notices and errors.")]
Resume = Annotated[bool, Option("--resume", help="Skip outputs that are up to date.")]
KeepGoing = Annotated[bool, Option("--keep-going", help="Go on after a frame or a shot fails.")]
Many = list[str] | None
Memory = Annotated[str | None, Option(metavar="SIZE", help="A cap on working memory, as 512MB.")]
Tile = Annotated[int | None, Option(metavar="N", help="The largest side of a tile, in pixels.")]
Threads = Annotated[int | None, Option(metavar="N", help="How many threads to use.")]
Frames = Annotated[str | None, Option(metavar="RANGE", help="Only these frames, as 1001-1010.")]
Set = Annotated[Many, Option(metavar="KEY.PATH=VALUE", help="Change a key, as output.depth=16.")]
Paths = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, or sequences such as a.####.exr.")
]
Tolerance = Annotated[
    float | None,
    Option(metavar="X", min=0, max=1e30, help="How far a sample may be off; 1 is white."),
]
Outliers = Annotated[
    int, Option(metavar="N", min=0, help="How many pixels may pass the tolerance.")
]
Ignore = Annotated[Many, Option(metavar="PATTERN", help="Attributes that are not compared.")]


@record
class JobFlags:
    """The jobs and flags that `run`, `plan`, `check` and `export` have in common."""

    jobs: Annotated[
        list[str], typer.Argument(metavar="JOB...", help="Job files; - is standard input.")
    ]
    backend: Backend = None
    memory: Memory = None
    tile: Tile = None
    threads: Threads = None
    precision: Precision = None
    frames: Frames = None
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only the Ith of N shares of the frames.")
    ] = None
    only: Annotated[Many, Option(metavar="OUTPUT", help="Only the output of this name.")] = None
    var: Annotated[Many, Option(metavar="NAME=VALUE", help="Set a variable.")] = None
    each: Annotated[
        Many,
        Option(
            metavar="NAME=A,B|@LIST",
            help="Once for each value (NAME=@FILE has one on each line), or for each shot of a "
            "CSV, TSV, JSON, EDL, ALE or OTIO list.",
        ),
    ] = None
    set: Set = None
    cache_dir: CacheDir = None
    offline: Annotated[bool, Option("--offline", help="Never download a model.")] = False

    def sources(self) -> list[Path | bytes]:
        if self.jobs.count("-") > 1:
            raise JobError("standard input holds one job, so - can be given only once")
        return [
            read_standard_input() if job == "-" else Path(os.path.expanduser(job))
            for job in self.jobs
        ]

    def options(self) -> dict[str, Any]:
        from ..pipeline.language import assignments

        same: tuple[str, ...] = ("backend", "memory", "tile", "threads", "precision")
        same += ("frames", "shard", "cache_dir", "offline")
        read = assignments.listing_files(self.each or ())
        if "-" in self.jobs:
            read.append(STANDARD_INPUT)
        return {key: getattr(self, key) for key in same} | {
            "only": split_at_commas(self.only),
            "each": assignments.parse_each(self.each or ()),
            "shot_lists": assignments.shot_lists(self.each or ()),
            "side_inputs": read,
            "variables": assignments.parse_variables(self.var or ()),
            "overrides": assignments.parse_overrides(self.set or ()),
        }

    def files_to_watch(self, what: str) -> list[Path]:
        """Those that the flags name. `what` must be able to read them again and again."""
        from ..pipeline.language import assignments

        each = self.each or ()
        lists = [*assignments.listing_files(each), *assignments.shot_lists(each)]
        if "-" in self.jobs or STANDARD_INPUT in lists:
            raise JobError(f"{what} needs files, and cannot watch standard input")
        files = [*(Path(os.path.expanduser(job)) for job in self.jobs), *lists]
        for path in files:
            if not os.path.isfile(path):
                raise JobError(why_absent(path))
        return files

    def arguments(self) -> list[str]:
        """The command line that gives these."""
        words = [f"./{job}" if job.startswith("-") else job for job in self.jobs]
        for field in fields(self)[1:]:
            flag, value = f"--{field.name.replace('_', '-')}", getattr(self, field.name)
            if isinstance(value, list):
                words += [f"{flag}={item}" for item in value]
            elif value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words.append(f"{flag}={value}")
        return words


def split_at_commas(lists: Many) -> list[str]:
    """The names in a flag that may be repeated, and may hold several."""
    return [name for names in lists or () for name in names.split(",")]


def with_job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `JobFlags` in the place of the command's first parameter."""
    shared = inspect.signature(JobFlags).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        say_color_warnings()
        command(JobFlags(**{name: given.pop(name) for name in shared}), **given)

    first, *rest = (p.replace(kind=p.KEYWORD_ONLY) for p in shared.values())
    parameters = [first, *(p.replace(kind=p.KEYWORD_ONLY) for p in own), *rest]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {p.name: p.annotation for p in parameters}
    return spread


def side_file(flag: str, name: str | None) -> dict[str, str]:
    """The option `side_files`, for a flag that names a file, or - for standard output."""
    return {flag: name} if name and name != "-" else {}
