"""What `plan` returns, as the rows of tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ..base.sizes import format_bytes
from .flow import FlowItem

GRAPH_COLUMNS = "", "graph", "key", "of", "runs in"


def plan_rows(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "device", f"{summary['backend']} ({summary['device']})"
    if summary["backend_reason"]:
        yield "  because", summary["backend_reason"]
    if summary["shots"] > 1:
        yield "shots", f"{summary['shots']}; from output on, this is the first"
    yield "frames", str(summary["frames"])
    paths = [output["path"] for output in summary["outputs"]]
    yield "files", _abridged(paths, 3)
    yield "stale", f"{summary['stale']} of {len(paths)}"
    for reason in ("changed", "damaged", "missing"):
        stale = [output["path"] for output in summary["outputs"] if output["reason"] == reason]
        if stale and (reason != "missing" or len(stale) < len(paths)):
            yield f"  {reason}", _abridged(stale, 12)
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


def graph_rows(items: Sequence[FlowItem]) -> Iterator[tuple[object, ...]]:
    for item in items:
        what = " ".join([title_of(item), *item["files"]])
        work = ", ".join(filter(None, [kernels_of(item), "stored" if item["stored"] else ""]))
        yield item["id"], what, item["key"], _ranges(item["inputs"]), work or "no kernel"


def title_of(item: FlowItem) -> str:
    names = ", ".join(f"@{name}" for name in item["pictures"])
    if not names:
        return item["name"]
    return names if item["name"] == "layer" else f"{names}: {item['name']}"


def kernels_of(item: FlowItem) -> str:
    kernels = item["kernels"]
    return f"{'kernel' if len(kernels) == 1 else 'kernels'} {_ranges(kernels)}" if kernels else ""


def _ranges(numbers: Sequence[int]) -> str:
    """Rising numbers, as in "1, 4-7"."""
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _abridged(paths: list[str], most: int) -> str:
    return ", ".join(paths) if len(paths) <= most else f"{len(paths)}: {paths[0]} ... {paths[-1]}"
