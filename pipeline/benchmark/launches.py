"""Times work that stays on a device, in batches, so that waiting for it is a small part."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from ...backends.device import DeviceInfo
from ...backends.selection import open_device
from ..api import PreparedJob
from .bench import is_gpu
from .results import Timing, timed

_BATCH_SECONDS = 0.05
# An idle GPU lowers its clocks.
_WARM_UP_SECONDS = 1.0


def time_kernels(
    job: PreparedJob,
    info: DeviceInfo,
    runs: int,
    inputs: Mapping[str, Any] | None = None,
    frame: int | None = None,
) -> Timing:
    with job.kernels(frame, inputs) as replay:
        return _batched(replay, info, runs)


def copy_bandwidth(info: DeviceInfo, size: int, threads: int, runs: int) -> float:
    """Bytes read and written a second, between two buffers of the device."""
    device = open_device(info.backend, lambda notice: None)
    size = min(size, device.max_buffer) // 16 * 16
    noise = np.random.default_rng(0).integers(0, 256, min(size, 1 << 24), np.uint8)
    with closing(device.queue(threads)) as queue:
        source, target = queue.allocate(size), queue.allocate(size)
        for offset in range(0, size, noise.size):
            queue.upload(source, offset, noise[: size - offset])

        def copy(times: int) -> None:
            for _ in range(times):
                queue.copy(target, source, size)
            queue.finish()

        return 2 * size / _batched(copy, info, runs).median


def _batched(work: Callable[[int], None], info: DeviceInfo, runs: int) -> Timing:
    (first,) = timed([lambda: work(1)], 2)
    count = min(max(1, round(_BATCH_SECONDS / first.low)), 500)
    began = time.perf_counter()
    while count > 1 and is_gpu(info) and time.perf_counter() - began < _WARM_UP_SECONDS:
        work(count)
    return timed([lambda: work(count)], runs)[0].per(count)
