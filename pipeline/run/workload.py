"""Estimates a run's work, so that `auto` can leave a GPU closed for a run too small to repay it.

Devices differ in their last bits, so all shards of a job must choose alike. The estimate is
therefore of the job alone: no timing, `--frames`, `--shard` or `--threads` plays a part.

Its unit is a pass: one simple formula on one pixel, which is one or two nanoseconds of a core.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...backends import selection
from ..base.environment import Environment
from ..base.errors import JobError, RenderError
from ..base.region import Region
from ..base.report import Observer, Recorder, Report
from ..fills.base import Fill
from ..graph.nodes import Apply, Node, Sampled, Shade, Stack, Stored
from ..graph.terms import Term, anatomy, walk
from ..job.contents import tables_in
from ..job.job import Job
from ..scene.scene import Scene, due_in
from .engine import graph_of
from .options import Resources
from .shared import Shared

# About 13 4K plates through an ACES view, where an H200 draws level with the 16 cores beside it.
WORTH_A_GPU = 4 * 10**9
_READING, _SLOW_COLOR, _USERS_SHADER, _WIDEST_FILTER = 4, 32, 256, 256


class AutoChoice(NamedTuple):
    """What `auto` stands for in one run, and why. Where it stays `auto`, the best device serves."""

    backend: str
    reason: str


def choose_for(jobs: Sequence[tuple[Job, Resources]], shared: Shared) -> AutoChoice:
    """`jobs` are those of all the run's shots that ask for `auto`."""
    if not selection.may_have_gpu():
        return AutoChoice("cpu", "no GPU was found")
    best = "so the best device that works is taken"
    if any(_runs_a_model(job) for job, _ in jobs):
        return AutoChoice("auto", f"the job runs a model, {best}")
    passes = 0
    for job, resources in jobs:
        passes += len(job.frames) * _passes_a_frame(job, shared.environment(resources), shared)
        if passes >= WORTH_A_GPU:
            return AutoChoice("auto", f"the job is large enough to repay opening a GPU, {best}")
    if not selection.describe("cpu")[0].available:
        return AutoChoice("auto", f"the CPU cannot be used, {best}")
    share = f"{100 * passes // WORTH_A_GPU}%" if 100 * passes >= WORTH_A_GPU else "under 1%"
    return AutoChoice("cpu", f"the whole job is {share} of the work that repays opening a GPU")


def _runs_a_model(job: Job) -> bool:
    with suppress(JobError, RenderError):
        renders = [render for render in job.renders(job.clock.first) if render.wanted]
        tables = tables_in([table for each in renders for table in (*each.layers, each.output)])
        return any(isinstance(table, Fill) and table.runs_a_model for table in tables)
    return False


def _passes_a_frame(job: Job, environment: Environment, shared: Shared) -> int:
    """Of the first frame or the middle one, whichever has more, since the first may be a slate."""
    # These frames may not be rendered here, so their notices and errors are not the run's.
    silent = replace(environment, recorder=Recorder(Report(), Observer()))
    order, found = job.frames.order, [0]
    for frame in dict.fromkeys((order[0], order[len(order) // 2])):
        with suppress(JobError, RenderError):
            scene = Scene(job, shared.files, silent, shared.colors, job.clock.first)
            found.append(passes_of(graph_of(scene.build(frame, due_in(frame)).deliveries)))
    return max(found)


def passes_of(graph: Term) -> int:
    return sum(_passes_in(term) for term in walk(graph) if isinstance(term, Node))


def _passes_in(node: Node) -> int:
    """Of the node's own work, without that of its inputs."""
    if isinstance(node, Stack):
        return sum((sheet.node.window & node.window).area for sheet in node.sheets)
    weight, pending = _READING if isinstance(node, Stored) else 1, list(anatomy(node).inputs)
    seen = set[Term]()
    while pending:
        if isinstance(term := pending.pop(), Node) or term in seen:
            continue
        seen.add(term)
        weight += _weight_of(term, node)
        pending += anatomy(term).inputs
    return weight * node.window.area


def _weight_of(term: Term, node: Node) -> int:
    """The passes that a part of a node adds to each of its pixels."""
    if isinstance(term, Sampled) and node.window:
        read = term.reach.needs(Region.of_size(1, 1, *node.window.corner))
        return min(read.area, _WIDEST_FILTER)
    if isinstance(term, Shade) and term.on_host:
        return _SLOW_COLOR if term.is_slow else 1
    if isinstance(term, Apply) and term.source and not term.source.name.startswith("OpenColorIO "):
        return _USERS_SHADER
    return 0
