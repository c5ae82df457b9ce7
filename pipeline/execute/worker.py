"""What one thread keeps from frame to frame: a queue, its workspace, and threads for codecs."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

from ..base.report import Recorder
from ..images.codecs.tools import Codecs
from ..plan.template import Launch
from .kernels import Kernels, Loaded
from .workspace import Arrangement, Workspace

if TYPE_CHECKING:
    from ...backends.cuda.stream import CudaStream


class _Inline(Executor):
    """A pool with no thread, which does each task at once."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **named))
        return future


class Worker:
    """Renders one frame at a time."""

    def __init__(
        self, kernels: Kernels, recorder: Recorder, threads: int, spins: bool = False
    ) -> None:
        """`threads` work on its frame. See `Device.queue` for `spins`."""
        self.threads = threads
        self.kernels = kernels
        self.queue = kernels.device.queue(threads, spins)
        cached = partial(kernels.cached, recorder=recorder)
        self.codecs = Codecs(self._pool(threads, "codecs"), threads, cached)
        # These read the next band and write the last one.
        self.reader, self.writer = self._pool(1, "read"), self._pool(1, "write")
        # For the codecs and copies that run on the device, if it has any.
        self.cuda: CudaStream | None = self.queue.stream
        if self.cuda:
            self.cuda.cached = cached
        self._workspace: Workspace | None = None
        self.forget_failures()

    def forget_failures(self) -> None:
        # Lowered when an allocation fails.
        self.proven_memory = 1 << 62

    def _pool(self, size: int, name: str) -> Executor:
        return ThreadPoolExecutor(size, name) if self.threads > 1 else _Inline()

    def workspace(self, arrangement: Arrangement, kernels: Mapping[Launch, Loaded]) -> Workspace:
        """The last frame's if it fits; else one with as many of its buffers as do."""
        if self._workspace and self._workspace.arrangement == arrangement:
            return self._workspace
        if not self._workspace:
            # What was staged for one that has been dropped would never be used again.
            self.queue.release_staging()
        spare = self._workspace.buffers if self._workspace else []
        self._workspace = None
        self._workspace = Workspace(arrangement, kernels, self.queue, spare)
        return self._workspace

    def drop_workspace(self) -> None:
        self._workspace = None

    def close(self) -> None:
        for pool in (self.reader, self.writer, self.codecs.pool):
            pool.shutdown(cancel_futures=True)
        self.queue.close()
        self._workspace = None
