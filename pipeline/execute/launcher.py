"""Launches a stage's kernels on one tile, with the buffers that they read."""

import threading
from collections.abc import Mapping

import numpy as np

from ...backends.device import LOOPS_CUT_SHORT, Buffer, Queue
from ...shaders.compiler.ir.program import Call
from ..base.environment import Cancelled
from ..base.errors import RenderError
from ..base.region import Region
from ..base.report import Recorder
from ..plan.stages import VIEW_WORDS, Launch, Read, Stage
from .kernels import Loaded
from .ring import Ring, view_of
from .spill import Spill

View = tuple[Buffer, tuple[int, ...]]


class Launcher:
    def __init__(
        self,
        kernels: Mapping[Launch, Loaded],
        queue: Queue,
        recorder: Recorder,
        stop: threading.Event,
    ) -> None:
        self._kernels, self._queue, self._timing, self._stop = kernels, queue, recorder.timing, stop
        # Where stages and tables are held, and a buffer for what is not read.
        self.rings: dict[Stage, Ring] = {}
        self.spills: dict[Stage, Spill] = {}
        self.tables: dict[Launch, Buffer] = {}
        self.nothing: Buffer = None
        # For parts of spills: by source slot, a buffer and its size.
        self._windows: dict[int, tuple[Buffer, int]] = {}
        self._busy = False

    def compute(self, stage: Stage, tile: Region, target: View) -> None:
        for launch in stage.launches:
            if self._stop.is_set():
                raise Cancelled
            if region := tile & launch.bounds:
                self._launch(launch, region, target)

    def _launch(self, launch: Launch, region: Region, target: View) -> None:
        params = launch.params.copy()
        words = params.view(np.int32)
        words[:2] = region.size
        words[launch.corner_word : launch.corner_word + 2] = region.corner
        views = [
            target,
            *(self._source(slot, read, region) for slot, read in enumerate(launch.reads)),
        ]
        places = (launch.target_word, *(read.view_word for read in launch.reads))
        for word, (_, view) in zip(places, views, strict=True):
            words[word : word + VIEW_WORDS] = view
        kernel, tables = self._kernels[launch], self.tables.get(launch, self.nothing)
        with self._timing("compute"):
            self._queue.launch(kernel.handle, params, [tables, *(buffer for buffer, _ in views)])
        self._busy = True
        if kernel.may_fault and (fault := self.wait()):
            raise RenderError(_fault_message(launch, fault))

    def _source(self, slot: int, read: Read, region: Region) -> View:
        if read.stage in self.rings:
            return self.rings[read.stage].buffer, self.rings[read.stage].view()
        if not (wanted := read.needs(region)):
            return self.nothing, view_of(wanted)
        self.wait()
        with self._timing("upload"):
            pixels = self.spills[read.stage].read(wanted)
            if self._windows.get(slot, (None, 0))[1] < pixels.nbytes:
                self._windows.pop(slot, None)
                self._windows[slot] = self._queue.allocate(max(pixels.nbytes, 256)), pixels.nbytes
            self._queue.upload(self._windows[slot][0], 0, pixels)
        return self._windows[slot][0], view_of(wanted, read.stage.window.size)

    def wait(self) -> int:
        """Before a transfer too, so that the report does not count kernels as part of it."""
        if not self._busy:
            return 0
        self._busy = False
        with self._timing("compute"):
            return self._queue.finish()


def _fault_message(launch: Launch, fault: int) -> str:
    from ...shaders.compiler.lower.modules import MAX_ITERATIONS

    if fault == LOOPS_CUT_SHORT:
        return (
            f"{', '.join(launch.labels)}: a pixel's loops ran more than the 65535 iterations that "
            "this software adapter allows. If the loop is not endless, use --backend cpu"
        )
    call = launch.program.calls[fault - 1]
    assert isinstance(call, Call) and call.source
    return (
        f"{call.source.name}: a pixel's loops ran more than {MAX_ITERATIONS} iterations; "
        "is one of them endless?"
    )
