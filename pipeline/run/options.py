"""How to run a job. Only the backend, the precision and what edits the job change a pixel."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, TypedDict

from ...backends import host
from ...shaders.compiler.records import record
from ..base.arguments import as_names, as_path, expect
from ..base.errors import Where
from ..base.files import NO_LOOKOUT, Lookout
from ..base.store import default_folder
from ..job.schema import RenderDefaults
from ..language.decoder import Decoder, keys_of
from ..language.variables import Untyped

# The path of a shot list, or its rows.
ListSource = str | Path | Sequence[Mapping[str, Any]]


@record(kw_only=True)
class Options:
    """What a caller asks for. What is None is taken from the environment, the job, or detected."""

    backend: str | None = None
    memory: int | str | None = None
    tile: SupportsIndex | None = None
    threads: SupportsIndex | None = None
    precision: str | None = None
    frames: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    cache_dir: Path | str | None = None
    offline: bool = False
    # The job is rendered for each combination of these variables' values.
    each: Mapping[str, Collection[Any]] = field(default_factory=dict)
    # And for each row of these. One that is given as `each` moves here.
    shot_lists: Sequence[ListSource] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    only: Sequence[str] = ()
    shard: str | None = None
    resume: bool = False
    keep_going: bool = False
    stdout: str | None = None
    # By their flags, the files that the caller writes beside the pictures, such as a report.
    side_files: Mapping[str, Path | str] = field(default_factory=dict)
    # The files that the caller has read for the run, such as a list of shots.
    side_inputs: Sequence[Path | str] = ()
    # Is told of each file that the run looks at.
    lookout: Lookout = NO_LOOKOUT

    def __post_init__(self) -> None:
        """The values of the resources, of frames and of variables are checked with the job."""
        expect("shot_lists", self.shot_lists, list | tuple, "a list")
        lists = [_list_source("shot_lists", source) for source in self.shot_lists]
        if not isinstance(self.each, Mapping):
            lists.append(_list_source("each", self.each))
            object.__setattr__(self, "each", {})
        object.__setattr__(self, "shot_lists", lists)
        for name in ("variables", "each", "overrides", "side_files"):
            expect(name, getattr(self, name), Mapping, "a mapping")
            for key in getattr(self, name):
                expect(name, key, str, "text for each key")
        for key, values in self.each.items():
            expect(f"each[{key!r}]", values, Collection, "a list")
        expect("shard", self.shard, str | None, 'text, as "2/8"')
        expect("stdout", self.stdout or None, str | None, "the name of a format")
        expect("side_inputs", self.side_inputs, list | tuple, "a list")
        paths = [*self.side_files.items(), *(("side_inputs", path) for path in self.side_inputs)]
        for name, path in (*paths, ("cache_dir", self.cache_dir or "")):
            as_path(name, path)
        object.__setattr__(self, "only", as_names("only", self.only))

    @property
    def files_read(self) -> list[Path | str]:
        """The inputs that no job names."""
        return [*self.side_inputs, *(each for each in self.shot_lists if isinstance(each, Path))]


def _list_source(name: str, value: Any) -> ListSource:
    """Text may start with the command line's `@`."""
    if isinstance(value, list | tuple):
        return value
    expect(name, value, str | os.PathLike, "the path of a shot list, or a list of its rows")
    return as_path(name, value.removeprefix("@") if isinstance(value, str) else value)


class ResourceOptions(TypedDict, total=False):
    """The `Options` that say what to render with."""

    backend: str | None
    memory: int | str | None
    tile: SupportsIndex | None
    threads: SupportsIndex | None
    precision: str | None
    cache_dir: Path | str | None
    offline: bool


class JobOptions(ResourceOptions, total=False):
    """With those that change a job."""

    variables: Mapping[str, Any]
    overrides: Mapping[str, Any]
    only: Sequence[str]


class RunOptions(JobOptions, total=False):
    """All the `Options`."""

    frames: str | None
    each: Mapping[str, Collection[Any]] | ListSource
    shot_lists: Sequence[ListSource]
    shard: str | None
    resume: bool
    keep_going: bool
    stdout: str | None
    side_files: Mapping[str, Path | str]
    side_inputs: Sequence[Path | str]
    lookout: Lookout


class Resources(NamedTuple):
    """What a shot is rendered with, once its options are settled."""

    backend: str
    memory: int | None
    tile: int | None
    threads: int
    cache_folder: Path
    offline: bool
    precision: str


_VARIABLES = {
    "backend": ("TENSOR_RENDER_BACKEND", "VFX_BACKEND"),
    "memory": ("TENSOR_RENDER_MEMORY",),
}


def resolve(options: Options, job: RenderDefaults) -> Resources:
    def setting(key: str) -> Any:
        offers = [(f"--{key}", getattr(options, key))]
        offers += [(name, os.environ.get(name) or None) for name in _VARIABLES.get(key, ())]
        for origin, value in offers:
            if value is not None:
                return Decoder().value(
                    keys_of(RenderDefaults)[key].type, Untyped(value), Where(origin)
                )
        return getattr(job, key)

    backend = setting("backend") or "auto"
    return Resources(
        "wgpu" if backend == "gpu" else backend,
        setting("memory"),
        setting("tile"),
        setting("threads") or host.processor_count(),
        cache_folder(options.cache_dir),
        options.offline,
        setting("precision") or "exact",
    )


def cache_folder(given: Path | str | None) -> Path:
    folder = given or os.environ.get("TENSOR_RENDER_CACHE_DIR")
    return Path(os.path.expanduser(folder)) if folder else default_folder()
