"""A CUDA stream with memory of its own, which also launches kernels that are written in CUDA C."""

import ctypes
import itertools
import threading
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ..device import Cached
from . import nvrtc
from .errors import translated_errors

_ALIGNMENT = 256


def laid_out(*sizes: int) -> list[int]:
    """Where each part ends, and so the next begins, if they are aligned."""
    return list(itertools.accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes))


class Modules:
    """The device's source files, compiled."""

    def __init__(self, cuda: Any, capability: int, toolchain: str) -> None:
        self._cuda, self._capability, self._toolchain = cuda, capability, toolchain
        self._modules: dict[Path, Any] = {}
        self._functions: dict[tuple[Path, str], Any] = {}
        self._lock = threading.Lock()

    def function(self, path: Path, name: str, cached: Cached) -> Any:
        if (path, name) not in self._functions:
            with self._lock:
                if path not in self._modules:
                    text = path.read_text("utf-8")
                    recipe = f"{xxhash.xxh3_128_hexdigest(text.encode())} {self._toolchain}"
                    module = self._cuda.Module()
                    module.load(cached(recipe, lambda: nvrtc.compile_cuda(text, self._capability)))
                    self._modules[path] = module
                self._functions[path, name] = self._modules[path].get_function(name)
        return self._functions[path, name]


class CudaStream:
    """A stream, and its memory: that of the device goes by its address, and any by a name.

    Named memory is kept, and grows when it must.
    """

    def __init__(self, cuda: Any, modules: Modules, spins: bool) -> None:
        self._cuda, self._modules = cuda, modules
        self._stream = cuda.Stream(non_blocking=True)
        self.handle: int = self._stream.ptr
        self.cached: Cached = lambda recipe, make: make()
        # Waiting on a blocking event sleeps. That frees a core, but waking takes a while.
        self._event = cuda.Event(block=not spins, disable_timing=True)
        self._scratch: dict[object, Any] = {}
        self._pinned: dict[object, np.ndarray] = {}

    @translated_errors()
    def scratch(self, name: object, size: int) -> int:
        if name not in self._scratch or self._scratch[name].size < size:
            self._scratch.pop(name, None)
            self._scratch[name] = self._cuda.Memory(_with_slack(size))
        return int(self._scratch[name].ptr)

    @translated_errors()
    def pinned(self, name: object, size: int, slack: bool = True) -> np.ndarray:
        """Not from CuPy's pool, which rounds up to a power of two."""
        if name not in self._pinned or self._pinned[name].size < size:
            self._pinned.pop(name, None)
            size = _with_slack(size) if slack else size
            memory = self._cuda.PinnedMemory(size)
            raw: Any = (ctypes.c_uint8 * size).from_address(memory.ptr)
            raw.owner = memory
            self._pinned[name] = np.frombuffer(raw, np.uint8)
        return self._pinned[name]

    def release(self) -> None:
        self.wait()
        self._scratch.clear()
        self._pinned.clear()

    @translated_errors()
    def send(self, address: int, data: np.ndarray) -> None:
        runtime = self._cuda.runtime
        kind = runtime.memcpyHostToDevice
        runtime.memcpyAsync(address, data.ctypes.data, data.nbytes, kind, self.handle)

    @translated_errors()
    def fetch(self, out: np.ndarray, address: int) -> None:
        runtime = self._cuda.runtime
        kind = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(out.ctypes.data, address, out.nbytes, kind, self.handle)

    @translated_errors()
    def clear(self, address: int, size: int) -> None:
        self._cuda.runtime.memsetAsync(address, 0, size, self.handle)

    @translated_errors()
    def launch(self, path: Path, name: str, blocks: int, threads: int, *arguments: int) -> None:
        """Each argument is a 64-bit integer or an address."""
        function = self._modules.function(path, name, self.cached)
        function((blocks,), (threads,), tuple(map(np.int64, arguments)), stream=self._stream)

    @translated_errors()
    def follow_caller(self) -> None:
        """Puts what comes next after all the work that is on this thread's current CuPy stream."""
        self._event.record(self._cuda.get_current_stream())
        self._stream.wait_event(self._event)

    @translated_errors()
    def wait(self) -> None:
        self._event.record(self._stream)
        self._event.synchronize()


def _with_slack(size: int) -> int:
    """The next frame's compressed data may be a little larger."""
    return size + size // 8
