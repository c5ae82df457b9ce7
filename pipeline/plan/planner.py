"""Plans a frame, reusing the template and the tiling of an earlier one where they fit.

Each reuse is checked against the frame's own graph, so a miss costs time and never a pixel.
"""

import threading
from contextlib import suppress
from typing import NamedTuple

from ...backends.errors import OutOfMemory
from ..graph.nodes import Graph
from .bindings import Bindings
from .schedule import Demand
from .template import Launch, Template, Use
from .tiles import Limits, Tiling, plan_tiles

# Outputs with frames of their own, and `--resume`, give one shot several forms.
_KEPT_PLANS = 8


class Plan(NamedTuple):
    """All that the executor needs for one frame, but for kernels and sinks."""

    bindings: Bindings
    tiling: Tiling

    @property
    def template(self) -> Template:
        return self.bindings.template


class Planner:
    """Keeps the latest plan of each of the last few templates. Threads may share it."""

    def __init__(self) -> None:
        # The shaders that the compiler has refused, with its reasons.
        self.unsupported: dict[str, str] = {}
        self._latest: list[Plan] = []
        self._lock = threading.Lock()

    def plan(self, graph: Graph, limits: Limits, sink_bytes: int) -> Plan:
        plan = self._planned(graph, limits, sink_bytes)
        with self._lock:
            others = [other for other in self._latest if other.template is not plan.template]
            self._latest = [plan, *others][:_KEPT_PLANS]
        return plan

    def _planned(self, graph: Graph, limits: Limits, sink_bytes: int) -> Plan:
        for earlier, tiling in self._latest:
            if bindings := earlier.for_graph(graph):
                moved = _moved(tiling.demand.bindings, bindings)
                if _suits(tiling, limits, sink_bytes) and _holds(tiling, bindings, moved):
                    return Plan(bindings, tiling)
                loose = {*tiling.demand.loose, *moved}
                return Plan(bindings, _tiled(bindings, loose, limits, sink_bytes))
        bindings = Bindings.afresh(graph, set(self.unsupported))
        return Plan(bindings, _tiled(bindings, set(), limits, sink_bytes))

    def refuse(self, shader: str, reason: str) -> None:
        """From now on, plans leave that shader to the host."""
        self.unsupported[shader] = reason
        self.forget()

    def forget(self) -> None:
        self._latest = []


def _tiled(bindings: Bindings, loose: set[Launch | Use], limits: Limits, sink_bytes: int) -> Tiling:
    """Slack is worth having only while memory is no object."""
    if loose:
        with suppress(OutOfMemory):
            tiling = plan_tiles(Demand(bindings, loose), limits, sink_bytes)
            if not tiling.is_cramped:
                return tiling
    return plan_tiles(Demand(bindings, ()), limits, sink_bytes)


def _moved(planned: Bindings, now: Bindings) -> dict[Launch | Use, Launch]:
    """The launches that lie elsewhere and the uses that read elsewhere, each with its launch."""
    moved: dict[Launch | Use, Launch] = {}
    for launch, new in now.arguments.items():
        old = planned.arguments[launch]
        if new is not old:
            if new.bounds != old.bounds:
                moved[launch] = launch
            moved |= {use: launch for use, way in new.ways.items() if way != old.ways[use]}
    return moved


def _suits(tiling: Tiling, limits: Limits, sink_bytes: int) -> bool:
    """Whether planning under these limits would come to the same tiles."""
    if sink_bytes != tiling.sink_bytes:
        return False
    if tiling.is_cramped:
        return limits == tiling.limits
    return limits.tile_rules == tiling.limits.tile_rules and limits.allow(tiling.memory)


def _holds(tiling: Tiling, now: Bindings, moved: dict[Launch | Use, Launch]) -> bool:
    """Whether the tiling's buffers and bands have all that the frame needs."""
    planned, loose = tiling.demand.bindings, tiling.demand.loose
    if now.windows != planned.windows or now.overheads != planned.overheads:
        return False
    for launch, new in now.arguments.items():
        old = planned.arguments[launch]
        if new is not old and new.table_bytes != old.table_bytes:
            return False
    if not moved:
        return True
    launches = set(moved.values())
    if tiling.spills or not all(planned.bounds(x, loose).covers(now.bounds(x)) for x in launches):
        return False
    for stage, region, needs in tiling.schedule.bands:
        for launch in launches.intersection(stage.launches):
            part = region & now.bounds(launch)
            for read in launch.reads if part else ():
                needed = now.extent(launch, read, part)
                if needed and not (read.stage in needs and needs[read.stage].covers(needed)):
                    return False
    return True
