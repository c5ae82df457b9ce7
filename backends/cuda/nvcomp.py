"""nvCOMP's batched inflate, through its C interface."""

import ctypes
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..errors import DeviceError
from .stream import CudaStream

# Even a small batch takes as long as one whole chunk does, so several run side by side.
_BATCHES_AT_ONCE = 3
# Freeing a table that has become too small would wait for all the batches.
_LEAST_TABLE_BYTES = 1 << 18
# Its interface changes with each major version.
_LIBRARY_NAMES = ("libnvcomp.so.6", "nvcomp64_6.dll")


class _Options(ctypes.Structure):
    """nvCOMP's options for inflating. All zeros are the defaults."""

    _fields_ = [("reserved", ctypes.c_int * 16)]


@cache
def _library() -> Any:
    try:
        from nvidia.libnvcomp import load_library

        library = load_library()
    except (ImportError, OSError):
        return None
    if library is None or not str(library._name).endswith(_LIBRARY_NAMES):
        return None
    word = ctypes.c_size_t
    library.nvcompBatchedDeflateDecompressGetTempSize.argtypes = [word, word, _Options, *[word] * 3]
    library.nvcompBatchedDeflateDecompressAsync.argtypes = [*[word] * 8, _Options, word, word]
    return library


def is_installed() -> bool:
    return _library() is not None


class _Request(NamedTuple):
    """What one caller of `Inflater.inflate` wants, and its answer."""

    stream: CudaStream
    table: np.ndarray
    is_sound: Future[bool]


class Inflater:
    """Inflates for many threads. All that have waited for a free stream go in one batch."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []
        self._idle: list[CudaStream] = []
        self._running = 0

    def inflate(self, stream: CudaStream, table: np.ndarray) -> bool:
        """After the work on `stream`. Returns whether each has come to just its size.

        The table's four rows are the inputs' addresses and sizes, and the same of the outputs.
        """
        request, batch = _Request(stream, table, Future()), []
        with self._changed:
            # The first to wait takes the others along.
            self._waiting.append(request)
            if len(self._waiting) == 1:
                self._changed.wait_for(lambda: self._running < _BATCHES_AT_ONCE)
                batch, self._waiting = self._waiting, []
                self._running += 1
        if batch:
            self._lead(batch)
        return request.is_sound.result()

    def _lead(self, batch: Sequence[_Request]) -> None:
        try:
            with self._changed:
                own = self._idle.pop() if self._idle else batch[0].stream.another()
            answers = _run(own, batch)
            self._idle.append(own)
        except BaseException as error:
            for request in batch:
                request.is_sound.set_exception(error)
        else:
            for request, answer in zip(batch, answers, strict=True):
                request.is_sound.set_result(answer)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify()


def _run(stream: CudaStream, batch: Sequence[_Request]) -> list[bool]:
    counts = [request.table.shape[1] for request in batch]
    count = sum(counts)
    # Below the four rows come the sizes that are found, and the statuses in 32 bits each.
    size = 6 * 8 * count
    room = max(_LEAST_TABLE_BYTES, size)
    table = stream.pinned("table", room)[:size].view(np.int64).reshape(6, count)
    np.concatenate([request.table for request in batch], axis=1, out=table[:4])
    table[4:] = 0
    base = stream.scratch("table", room)
    inputs, input_sizes, outputs, sizes, found, statuses = range(base, base + size, 8 * count)
    spare_bytes, library = ctypes.c_size_t(), _library()
    shape = count, int(table[3].max()), _Options(), ctypes.addressof(spare_bytes)
    _check(
        library.nvcompBatchedDeflateDecompressGetTempSize(
            *shape, int(table[3].sum()), stream.handle
        )
    )
    spare = stream.scratch("spare", spare_bytes.value)
    for request in batch:
        stream.follow(request.stream.handle)
    stream.send(base, table)
    _check(
        library.nvcompBatchedDeflateDecompressAsync(
            *(inputs, input_sizes, sizes, found, count, spare, spare_bytes.value, outputs),
            *(_Options(), statuses, stream.busy()),
        )
    )
    stream.fetch(table[4:], found)
    stream.wait()
    is_sound = (table[4] == table[3]) & (table[5].view(np.int32)[:count] == 0)
    return [bool(part.all()) for part in np.split(is_sound, np.cumsum(counts[:-1], dtype=int))]


INFLATER = Inflater()


def _check(status: int) -> None:
    if status:
        raise DeviceError(f"nvCOMP failed with status {status}; set TENSOR_RENDER_GPU_CODECS=off")
