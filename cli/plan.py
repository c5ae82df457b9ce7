from collections.abc import Iterator
from typing import Annotated, Any

import typer

from . import flags
from .display import console, print_json, print_table
from .exits import exit_codes


def plan(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job file; - is standard input.")],
    backend: flags.Backend = None,
    memory: flags.Memory = None,
    tile: flags.Tile = None,
    threads: flags.Threads = None,
    frames: flags.Frames = None,
    var: flags.Variables = None,
    cache_dir: flags.CacheDir = None,
    offline: flags.Offline = False,
    as_json: flags.Json = False,
) -> None:
    """Check a job, and show its outputs, colour chain, kernels, tiles and memory."""
    with exit_codes():
        from ..pipeline import api

        summary = api.plan(
            flags.job_source(job),
            backend=backend,
            memory=memory,
            tile=tile,
            threads=threads,
            frames=frames,
            variables=flags.variables_of(var),
            cache_dir=cache_dir,
            offline=offline,
        )
    if as_json:
        print_json(summary)
    else:
        print_table(console(), ("", ""), _rows(summary))


def _rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from ..pipeline.plan.tiles import format_bytes

    yield "device", f"{summary['backend']} ({summary['device']})"
    yield "frames", str(summary["frames"])
    paths = [output["path"] for output in summary["outputs"]]
    yield (
        "files",
        ", ".join(paths) if len(paths) < 4 else f"{len(paths)}: {paths[0]} ... {paths[-1]}",
    )
    for format in summary["formats"]:
        size = "x".join(map(str, format["size"]))
        yield (
            "output",
            f"{format['path']}: {size} {format['channels']} {format['type']}, {format['space']}",
        )
    yield "working space", summary["working"]
    for number, labels in enumerate(summary["launches"], 1):
        yield f"kernel {number}", " > ".join(labels) or "copy"
    yield from (("rewrite", rewrite) for rewrite in summary["rewrites"])
    yield "tiles", "{} a frame, of up to {}x{}".format(summary["tiles"], *summary["tile"])
    yield from (("spill", f"to {place}") for place in summary["spills"])
    yield (
        "memory",
        f"{format_bytes(summary['memory'])} a frame, of {format_bytes(summary['memory_limit'])}",
    )
    yield from (("notice", notice) for notice in summary["notices"])
