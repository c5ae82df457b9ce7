"""Renders from an array to an array, with no files, and replays a frame's launches."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...backends.device import Buffer
from ..base.report import Observer, Recorder, Report
from ..execute.executor import Executor
from ..execute.gpu_codecs import GpuCodecs
from ..execute.sink import InMemory, Nowhere, Opener
from ..execute.worker import Worker
from ..graph.makers import from_array
from ..images.read.library import Images
from ..picture.context import Context
from ..picture.picture import Picture
from ..run.options import Options
from ..run.run import Run
from ..run.session import Session
from ..run.shots import load_shots
from ..scene.delivery import Delivery, deliver
from .bench import is_gpu
from .results import Timing, timed

# A batch of launches takes about this long, so that the wait at its end is a small part.
_BATCH_SECONDS = 0.05


class Rig:
    """For the first frame of a session. `pixels` take the place of its layers."""

    def __init__(self, session: Session, pixels: np.ndarray | None = None) -> None:
        self.session, self._pixels = session, pixels
        self.warm_up_seconds = 1.0 * is_gpu(session.environment.device)
        self._worker = Worker(session.kernels, session.recorder, session.resources.threads)

    @classmethod
    def of(cls, job: Mapping[str, Any], pixels: np.ndarray | None, options: Options) -> "Rig":
        if pixels is not None:
            job = {"viewport": {"size": pixels.shape[1::-1]}, "layer": {"fill": "none"}, **job}
        job = {**job, "output": {"path": Path("memory.npy"), **job.get("output", {})}}
        return cls(first_session(job, options), pixels)

    def _deliveries(self) -> Sequence[Delivery]:
        session, job = self.session, self.session.job
        if self._pixels is None:
            return session.scene.deliveries(session.frames[0], every_output=True)
        ((_, viewport, _, output, _),) = job.renders(0, job.clock.timecode(0))
        node, scene = from_array("array", self._pixels), session.scene
        picture = Picture(node, node.window, scene.working, not node.opaque)
        context = Context(scene.colors, scene.working, Images(), job.clock, 0, session.environment)
        return [deliver(output, viewport, picture, replace(context, size=node.window.size), True)]

    def _execute(self, open: Opener) -> None:
        session, worker = self.session, self._worker
        plan, kernels = session.prepare(self._deliveries(), session.limits)
        codecs = GpuCodecs(plan, session.limits, worker, session.recorder)
        executor = Executor(plan, kernels, worker, session.recorder, threading.Event(), codecs)
        executor.run(session.resources.cache_folder, open, lambda part: None)

    def render(self, out: np.ndarray) -> np.ndarray:
        """All of it: building the graph, planning, and the copies in and out."""
        self._execute(lambda panel, codecs: InMemory(out))
        return out

    def time_kernels(self, runs: int) -> Timing:
        """The frame's launches alone, on the pixels that are left in their buffers."""
        queue, launches = self._worker.queue, []
        launch = queue.launch

        def record(kernel: Any, params: np.ndarray, buffers: Sequence[Buffer]) -> None:
            launches.append((kernel, params, buffers))
            launch(kernel, params, buffers)

        queue.launch = record  # type: ignore[method-assign]
        try:
            self._execute(lambda panel, codecs: Nowhere())
        finally:
            del queue.launch
        return self._batched(lambda: [launch(*arguments) for arguments in launches], runs)

    def copy_bandwidth(self, size: int, runs: int) -> float:
        """Bytes read and written a second, between two buffers of the device."""
        queue, size = self._worker.queue, min(size, self.session.limits.buffer) // 16 * 16
        source, target = self._worker.buffers([size, size])
        noise = np.random.default_rng(0).integers(0, 256, min(size, 1 << 24), np.uint8)
        for offset in range(0, size, noise.size):
            queue.upload(source, offset, noise[: size - offset])
        return 2 * size / self._batched(lambda: queue.copy(target, source, size), runs).median

    def _batched(self, work: Any, runs: int) -> Timing:
        def batch(count: int) -> None:
            for _ in range(count):
                work()
            self._worker.queue.finish()

        (first,) = timed([lambda: batch(1)], 2)
        count = min(max(1, round(_BATCH_SECONDS / first.low)), 500)
        # An idle GPU lowers its clocks.
        began = time.perf_counter()
        while count > 1 and time.perf_counter() - began < self.warm_up_seconds:
            batch(count)
        return timed([lambda: batch(count)], runs)[0].per(count)

    def close(self) -> None:
        self._worker.close()


def first_session(job: Any, options: Options) -> Session:
    run = Run(load_shots(job, options), options, Recorder(Report(), Observer()))
    return next(iter(run.sessions.values()))


def rigged(job: Mapping[str, Any], pixels: np.ndarray | None, options: Options) -> closing[Rig]:
    return closing(Rig.of(job, pixels, options))
