"""The arguments that choose jobs and say how to run them, which several commands share."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from ..pipeline.base.errors import JobError, Where, located


def _one_of(*choices: str) -> dict[str, Any]:
    def completions(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return {"metavar": "|".join(choices), "autocompletion": completions}


Backend = Annotated[
    str | None, Option(help="Where kernels run.", **_one_of("auto", "cuda", "wgpu", "cpu"))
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


@dataclass(frozen=True)
class JobFlags:
    jobs: Annotated[
        list[str], typer.Argument(metavar="JOB...", help="Job files; - is standard input.")
    ]
    backend: Backend = None
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="A cap on working memory, as 512MB.")
    ] = None
    tile: Annotated[
        int | None, Option(metavar="N", help="The largest side of a tile, in pixels.")
    ] = None
    threads: Annotated[int | None, Option(metavar="N", help="How many threads to use.")] = None
    frames: Annotated[
        str | None, Option(metavar="RANGE", help="Only these frames, as 1001-1010.")
    ] = None
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Only the Ith of N shares of the frames.")
    ] = None
    only: Annotated[Many, Option(metavar="OUTPUT", help="Only the output of this name.")] = None
    var: Annotated[Many, Option(metavar="NAME=VALUE", help="Set a variable.")] = None
    each: Annotated[
        Many, Option(metavar="NAME=A,B", help="Once for each value; @FILE has one on each line.")
    ] = None
    set: Annotated[
        Many, Option(metavar="KEY.PATH=VALUE", help="Change a key, as output.depth=16.")
    ] = None
    cache_dir: CacheDir = None
    offline: Annotated[bool, Option("--offline", help="Never download a model.")] = False

    def sources(self) -> list[Path | bytes]:
        if self.jobs.count("-") > 1:
            raise JobError("standard input holds one job, so - can be given only once")
        return [sys.stdin.buffer.read() if j == "-" else Path(j).expanduser() for j in self.jobs]

    def options(self) -> dict[str, Any]:
        from ..pipeline.language.overrides import parse_value
        from ..pipeline.language.variables import Untyped

        same = ("backend", "memory", "tile", "threads", "frames", "shard", "cache_dir", "offline")
        each: dict[str, list[str]] = {}
        for name, text in _pairs(self.each, "--each"):
            each.setdefault(name, []).extend(map(Untyped, _values(text)))
        return {key: getattr(self, key) for key in same} | {
            "only": [name for names in self.only or () for name in names.split(",")],
            "variables": {name: Untyped(text) for name, text in _pairs(self.var, "--var")},
            "each": {name: list(dict.fromkeys(values)) for name, values in each.items()},
            "overrides": {key: parse_value(text) for key, text in _pairs(self.set, "--set")},
        }

    def arguments(self) -> list[str]:
        """The command line that gives these."""
        words = [f"./{job}" if job.startswith("-") else job for job in self.jobs]
        for field in fields(self)[1:]:
            flag, value = f"--{field.name.replace('_', '-')}", getattr(self, field.name)
            for item in (
                value if isinstance(value, list) else [value] * (value not in (None, False))
            ):
                words.append(flag if item is True else f"{flag}={item}")
        return words


def with_job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `JobFlags` in the place of the command's first parameter."""
    shared = inspect.signature(JobFlags).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def spread(**given: Any) -> None:
        command(JobFlags(**{name: given.pop(name) for name in shared}), **given)

    first, *rest = (p.replace(kind=p.KEYWORD_ONLY) for p in shared.values())
    parameters = [first, *(p.replace(kind=p.KEYWORD_ONLY) for p in own), *rest]
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {p.name: p.annotation for p in parameters}
    return spread


def _pairs(assignments: Many, flag: str) -> list[tuple[str, str]]:
    parts = [assignment.partition("=") for assignment in assignments or ()]
    for name, equals, _ in parts:
        if not (name and equals):
            raise JobError(f"{flag}: expected NAME=VALUE, not {name + equals!r}")
    return [(name, value) for name, _, value in parts]


def _values(text: str) -> list[str]:
    from ..pipeline.base.text import decode_text, read_bytes

    if not text.startswith("@"):
        return [value.strip() for value in text.split(",") if value.strip()]
    with located(Where("--each")):
        data = sys.stdin.buffer.read() if text == "@-" else read_bytes(Path(text[1:]).expanduser())
        lines = (line.strip() for line in decode_text(data).splitlines())
    return [line for line in lines if line and not line.startswith("#")]
