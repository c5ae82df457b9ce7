"""Takes a frame from its graph to its sinks, on one device: the life of a frame, in order."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...backends.device import Command
from ...backends.errors import OutOfMemory
from ...shaders.compiler.ir.errors import ShaderError
from ...shaders.compiler.records import record
from ..base.digests import allow_memory
from ..base.errors import JobError
from ..base.report import Recorder
from ..execute.executor import Executor
from ..execute.kernels import Kernels, Loaded
from ..execute.sinks import Sink
from ..execute.transfers import Transfers
from ..execute.worker import Worker
from ..graph.nodes import Graph, Packed, Part
from ..graph.sources import Deferred, Reading
from ..graph.terms import walk
from ..plan.planner import Plan, Planner
from ..plan.template import Launch, Template
from ..plan.tiles import Limits
from ..scene.delivery import Delivery
from ..scene.scene import Built


class Prepared(NamedTuple):
    """A plan, and the kernel of each of its launches."""

    plan: Plan
    kernels: Mapping[Launch, Loaded]


@record
class Order:
    """One frame, as whoever wants it asks for it."""

    # Builds the outputs that are still due. It is called again after a failure.
    build: Callable[[], Built]
    sink: Callable[[Delivery, Transfers], Sink]
    recorder: Recorder
    check_stop: Callable[[], None]
    # Is told how much of the frame is done.
    advance: Callable[[float], None] = lambda progress: None
    # The pixels of its `array` fills.
    arrays: Mapping[str, Any] = field(default_factory=dict)
    device_codecs: str = "off"
    # If it is a list, it gains the commands that are made.
    log: list[Command] | None = None


def graph_of(deliveries: Sequence[Delivery]) -> Graph:
    return Graph(tuple(delivery.packed for delivery in deliveries))


class Engine:
    """A planner and a device's kernels. Threads may share it, each with a worker of its own."""

    def __init__(self, planner: Planner, kernels: Kernels, spill_folder: Path) -> None:
        self.kernels, self._planner, self._spill_folder = kernels, planner, spill_folder
        self._loaded = weakref.WeakKeyDictionary[Template, dict[Launch, Loaded]]()

    def render(self, order: Order, worker: Worker, limits: Limits) -> None:
        recorder = order.recorder
        while True:
            limits = limits._replace(total=min(limits.total, worker.proven_memory))
            allow_memory(limits.total // 32)
            built = order.build()
            reading = Reading(recorder, dict(order.arrays.items()))
            if not built.deliveries:
                return
            if built.used.is_volatile and not self._make_deferred(
                graph_of(built.deliveries), order, reading, worker, limits
            ):
                continue
            prepared = self.prepare(built.deliveries, limits, recorder)
            with suppress(OutOfMemory, MemoryError):
                sinks = [partial(order.sink, delivery) for delivery in built.deliveries]
                self._execute(order, sinks, prepared, reading, worker, limits)
                return
            recorder.notify("an allocation failed, so smaller tiles are used")
            worker.proven_memory = prepared.plan.tiling.memory.total // 2

    def _make_deferred(
        self, graph: Graph, order: Order, reading: Reading, worker: Worker, limits: Limits
    ) -> bool:
        """Returns whether all have been made. Each may have pictures of its own rendered."""

        def render(part: Part) -> np.ndarray | None:
            inner, window = Graph((Packed((part,)),)), part.node.window
            if not self._make_deferred(inner, order, reading, worker, limits):
                return None
            pixels = np.empty((window.height, window.width, part.layout.channels), np.float32)
            self._execute(
                replace(order, advance=lambda progress: None, log=None),
                [lambda transfers: transfers.array_sink(pixels, window)],
                self._prepare(inner, 0, limits, order.recorder),
                Reading(order.recorder, reading.arrays),
                worker,
                limits,
            )
            return pixels

        for term in walk(graph):
            if isinstance(term, Deferred) and term not in reading.arrays:
                if (pixels := term.make(render)) is None:
                    return False
                reading.arrays[term] = pixels
        return True

    def _execute(
        self,
        order: Order,
        sink_makers: Sequence[Callable[[Transfers], Sink]],
        prepared: Prepared,
        reading: Reading,
        worker: Worker,
        limits: Limits,
    ) -> None:
        recorder, tiling = order.recorder, prepared.plan.tiling
        recorder.count(tiling.count, len(prepared.kernels))
        with recorder.holding(tiling.memory.total), ExitStack() as cleanup:
            transfers = Transfers(worker, reading, tiling, limits, order.device_codecs, cleanup)
            sinks = [make(transfers) for make in sink_makers]
            for sink in sinks:
                cleanup.callback(sink.close)
            executor = Executor(*prepared, transfers, sinks)
            executor.run(self._spill_folder, order.check_stop, order.advance, order.log)
            for sink in sinks:
                sink.finish()

    def prepare(
        self, deliveries: Sequence[Delivery], limits: Limits, recorder: Recorder
    ) -> Prepared:
        sink_bytes = sum(delivery.sink_bytes for delivery in deliveries)
        return self._prepare(graph_of(deliveries), sink_bytes, limits, recorder)

    def _prepare(
        self, graph: Graph, sink_bytes: int, limits: Limits, recorder: Recorder
    ) -> Prepared:
        """A colour transform that the compiler refuses is left to the host."""
        planner = self._planner
        while True:
            plan = planner.plan(graph, limits, sink_bytes)
            try:
                kernels = self._kernels_of(plan.template, recorder)
                break
            except ShaderError as error:
                shader = error.at.file if error.at else ""
                if not shader.startswith("OpenColorIO ") or shader in plan.template.hosted:
                    raise JobError(str(error)) from None
                planner.refuse(shader, error.message)
        for shader in plan.template.hosted:
            recorder.notify(
                "a colour transform falls back to OpenColorIO's slower CPU processor: "
                + planner.unsupported[shader]
            )
        for measured in plan.template.draft_errors:
            recorder.report.note_draft_error(measured)
        return Prepared(plan, kernels)

    def _kernels_of(self, template: Template, recorder: Recorder) -> dict[Launch, Loaded]:
        if template not in self._loaded:
            programs = {id(launch.program): launch.program for launch in template.launches}
            with recorder.timing("compile"):
                loaded = {key: self.kernels.get(each, recorder) for key, each in programs.items()}
            self._loaded[template] = {each: loaded[id(each.program)] for each in template.launches}
        return self._loaded[template]
