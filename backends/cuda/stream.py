"""A CUDA stream with memory of its own, which also launches kernels that are written in CUDA C."""

import itertools
import threading
from pathlib import Path

import numpy as np
import xxhash

from ..device import Cached
from . import driver, nvrtc
from .memory import Memory, pinned_bytes
from .module import Module

_ALIGNMENT = 256
_NON_BLOCKING, _SLEEPS, _UNTIMED = 1, 1, 2


def laid_out(*sizes: int) -> list[int]:
    """Where each part ends, and so the next begins, if they are aligned."""
    return list(itertools.accumulate(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes))


class Modules:
    """The device's source files, compiled. Each follows the `common.h` beside it, if any."""

    def __init__(self, capability: int, toolchain: str) -> None:
        self._capability, self._toolchain = capability, toolchain
        self._modules: dict[Path, Module] = {}
        self._lock = threading.Lock()

    def get(self, path: Path, cached: Cached) -> Module:
        if path not in self._modules:
            with self._lock:
                if path not in self._modules:
                    self._modules[path] = self._load(source_of(path), cached)
        return self._modules[path]

    def _load(self, text: str, cached: Cached) -> Module:
        recipe = f"{xxhash.xxh3_128_hexdigest(text.encode())} {self._toolchain}"
        return Module(cached(recipe, lambda: nvrtc.compile_cuda(text, self._capability)))


def source_of(path: Path) -> str:
    files = *path.parent.glob("common.h"), path
    return "\n".join(file.read_text("utf-8") for file in files)


class CudaStream:
    """A stream, and its memory: that of the device goes by its address, and any by a name.

    Named memory is kept, and grows when it must.
    """

    def __init__(self, modules: Modules, spins: bool) -> None:
        self._modules = modules
        self.handle = driver.made_by("cuStreamCreate", _NON_BLOCKING)
        driver.release_with(self, "cuStreamDestroy_v2", self.handle)
        self.cached: Cached = lambda recipe, make: make()
        # Sleeping frees a core, but waking takes a while.
        self._event = driver.made_by("cuEventCreate", _UNTIMED if spins else _UNTIMED | _SLEEPS)
        driver.release_with(self, "cuEventDestroy_v2", self._event)
        self._is_busy = False
        self._scratch: dict[object, Memory] = {}
        self._pinned: dict[object, np.ndarray] = {}

    def another(self) -> "CudaStream":
        return CudaStream(self._modules, spins=False)

    def scratch(self, name: object, size: int) -> int:
        if name not in self._scratch or self._scratch[name].size < size:
            self.wait()
            self._scratch.pop(name, None)
            self._scratch[name] = Memory(_with_slack(size))
        return self._scratch[name].ptr

    def pinned(self, name: object, size: int, slack: bool = True) -> np.ndarray:
        if name not in self._pinned or self._pinned[name].size < size:
            self.wait()
            self._pinned.pop(name, None)
            self._pinned[name] = pinned_bytes(_with_slack(size) if slack else size)
        return self._pinned[name][:size]

    def release(self) -> None:
        self.wait()
        self._scratch.clear()
        self._pinned.clear()

    def busy(self) -> int:
        """The handle, for whoever is about to give the stream work."""
        self._is_busy = True
        return self.handle

    def send(self, address: int, data: np.ndarray) -> None:
        """From pinned memory."""
        driver.enqueue("cuMemcpyHtoDAsync_v2", address, data.ctypes.data, data.nbytes, self.busy())

    def fetch(self, out: np.ndarray, address: int) -> None:
        """To pinned memory."""
        driver.enqueue("cuMemcpyDtoHAsync_v2", out.ctypes.data, address, out.nbytes, self.busy())

    def clear(self, address: int, size: int) -> None:
        driver.enqueue("cuMemsetD8Async", address, 0, size, self.busy())

    def launch(self, path: Path, name: str, blocks: int, threads: int, *arguments: int) -> None:
        """Each argument is a 64-bit integer or an address."""
        module = self._modules.get(path, self.cached)
        module.launch(name, (blocks,), threads, self.busy(), arguments)

    def follow(self, other: int) -> None:
        """Puts what comes next after all the work that is on another stream."""
        driver.enqueue("cuEventRecord", self._event, other)
        driver.enqueue("cuStreamWaitEvent", self.busy(), self._event, 0)

    def wait(self) -> None:
        if self._is_busy:
            driver.enqueue("cuEventRecord", self._event, self.handle)
            driver.call("cuEventSynchronize", self._event)
            self._is_busy = False


def _with_slack(size: int) -> int:
    """The next frame's compressed data may be a little larger."""
    return size + size // 8
