"""What one thread keeps from frame to frame: a queue, its buffers, and threads for codecs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from ...backends.device import Buffer
from ..base.report import Recorder
from ..images.codecs.tools import Codecs
from .kernels import Kernels


class _Inline(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **named))
        return future


class Worker:
    def __init__(
        self, kernels: Kernels, recorder: Recorder, threads: int, gpu_codecs: str = "off"
    ) -> None:
        self.threads, self.gpu_codecs = threads, gpu_codecs
        self.queue = kernels.device.queue(threads)
        cached = partial(kernels.cached, recorder=recorder)
        pool = ThreadPoolExecutor(threads, "codecs") if threads > 1 else _Inline()
        self.codecs = Codecs(pool, threads, cached)
        # These read the next band and write the last one.
        self.reader, self.writer = (
            ThreadPoolExecutor(1, name) if threads > 1 else _Inline() for name in ("read", "write")
        )
        if self.queue.workbench:
            self.queue.workbench.cached = cached
        self._buffers: list[tuple[int, Buffer]] = []
        self._tables: list[tuple[Buffer, Sequence[np.ndarray]]] = []
        # Lowered when an allocation fails.
        self.proven_memory = 1 << 62

    def buffers(self, sizes: Sequence[int]) -> list[Buffer]:
        """Those of the last frame where they fit. Its others are freed first."""
        if sizes and list(sizes) == [size for size, _ in self._buffers]:
            return [buffer for _, buffer in self._buffers]
        spare, self._tables = defaultdict(list), []
        while self._buffers:
            spare[self._buffers[-1][0]].append(self._buffers.pop()[1])
        kept = [spare[size].pop() if spare[size] else None for size in sizes]
        if any(spare.values()):
            self.queue.release_staging()
        spare.clear()
        buffers = [
            self.queue.allocate(max(size, 256)) if buffer is None else buffer
            for size, buffer in zip(sizes, kept, strict=True)
        ]
        self._buffers = list(zip(sizes, buffers, strict=True))
        return buffers

    def upload_tables(self, wanted: list[tuple[Buffer, Sequence[np.ndarray]]]) -> None:
        """Those of a view or a LUT are still there from the last frame."""
        held, self._tables = {(id(b), *map(id, tables)) for b, tables in self._tables}, []
        for buffer, tables in wanted:
            if (id(buffer), *map(id, tables)) not in held:
                words = [table.reshape(-1).view(np.uint32) for table in tables]
                self.queue.upload(buffer, 0, np.concatenate(words))
        self._tables = wanted

    def close(self) -> None:
        self._buffers, self._tables = [], []
        for pool in (self.reader, self.writer, self.codecs.pool):
            pool.shutdown(cancel_futures=True)
        self.queue.close()
