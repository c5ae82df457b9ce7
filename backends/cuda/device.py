"""Runs kernels on an NVIDIA GPU through CuPy."""

import ctypes
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import Kernel
from .. import gpu_memory
from ..device import Buffer, Compiled, Device, DeviceInfo, Queue
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH
from . import nvrtc
from .errors import translated_errors
from .workbench import Modules, Workbench

_INSTALL = "install tensor-render with the extra cuda (or cuda12, for a driver older than 580)"


def describe() -> list[DeviceInfo]:
    # The driver is asked first: importing CuPy takes a second, and works without a card.
    cards = gpu_memory.nvidia_cards()
    absent = DeviceInfo("cuda", cards[0][0] if cards else "", False, 150)
    has_cupy = importlib.util.find_spec("cupy") is not None
    if not cards and not (has_cupy and _driver_loads()):
        remedy = "" if has_cupy else f"; with one, {_INSTALL}"
        return [replace(absent, reason=f"no NVIDIA card with a driver was found{remedy}")]
    if not has_cupy:
        return [replace(absent, reason=f"CuPy is not installed; {_INSTALL}")]
    try:
        # CuPy makes a cache folder when it is imported, though nothing here uses it.
        os.environ.setdefault("CUPY_CACHE_IN_MEMORY", "1")
        if cards and "cupy" not in sys.modules:
            threading.Thread(target=_start_context, daemon=True).start()
        import cupy

        name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        free = cupy.cuda.runtime.memGetInfo()[0]
        nvrtc.version()
    except Exception as error:  # CuPy and its loader raise many kinds.
        cause = str(error).strip().partition("\n")[0]
        hidden = "cudaErrorNoDevice" in cause
        remedy = "check CUDA_VISIBLE_DEVICES" if hidden else _INSTALL
        return [replace(absent, reason=f"CuPy cannot use it ({cause}); {remedy}")]
    return [DeviceInfo("cuda", name, True, 150, free, "CUDA")]


def _driver_loads() -> bool:
    """Some containers and boards have CUDA's driver but not NVML."""
    try:
        return not _driver().cuInit(0)
    except OSError:
        return False


def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def _start_context() -> None:
    """It takes as long as importing CuPy, which then finds it ready, or meets the same error."""
    if _driver_loads():
        _driver().cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def open_device() -> Device:
    return CudaDevice()


class _Function(NamedTuple):
    call: Any
    constants: Any
    params: np.dtype
    may_fault: bool
    block_rows: int


class CudaDevice(Device):
    target = Target(simd=False, native_logs=True)
    max_launch = (2**30, 65535 * BLOCK_HEIGHT)

    def __init__(self) -> None:
        self.info = describe()[0]
        import cupy

        self._cupy = cupy
        properties = cupy.cuda.runtime.getDeviceProperties(0)
        self.shares_memory = bool(properties["integrated"])
        self._capability = properties["major"] * 10 + properties["minor"]
        self.toolchain = f"NVRTC {nvrtc.version()} sm_{self._capability}"
        self._modules = Modules(cupy.cuda, self._capability, self.toolchain)

    def compile(self, kernel: Kernel) -> bytes:
        from .emit import emit

        return nvrtc.compile_cuda(emit(kernel), self._capability)

    @translated_errors()
    def load(self, binary: Compiled) -> _Function:
        cuda = self._cupy.cuda
        module = cuda.Module()
        module.load(binary.code)
        data = np.frombuffer(binary.constants, np.uint8)
        constants = cuda.MemoryPointer(cuda.Memory(data.nbytes), 0)
        constants.copy_from_host(data.ctypes.data, data.nbytes)
        cuda.Stream.null.synchronize()
        params = np.dtype([("words", np.uint32, (binary.words,))])
        call = module.get_function("kernel")
        return _Function(call, constants, params, binary.may_fault, BLOCK_HEIGHT * binary.rows)

    def queue(self, threads: int) -> Queue:
        return _CudaQueue(self._cupy.cuda, self._modules)


class _CudaQueue(Queue):
    @translated_errors()
    def __init__(self, cuda: Any, modules: Modules) -> None:
        self._cuda = cuda
        self._stream = cuda.Stream(non_blocking=True)
        self._bench = self.workbench = Workbench(cuda, self._stream, modules)
        self._status = self.allocate(4)
        self._bench.clear(self._status.ptr, 4)
        self._watching = False

    @translated_errors()
    def allocate(self, size: int) -> Buffer:
        # Not from CuPy's pool, which keeps what is freed.
        return self._cuda.MemoryPointer(self._cuda.Memory(size), 0)

    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        self._bench.send(buffer.ptr + offset, data)
        self._bench.wait()

    @contextmanager
    def writing(self, buffer: Buffer, offset: int, size: int) -> Iterator[np.ndarray]:
        yield (staged := self._bench.pinned("upload", size, slack=False)[:size])
        self.upload(buffer, offset, staged)

    @translated_errors()
    def launch(self, kernel: _Function, params: np.ndarray, buffers: Sequence[Buffer]) -> None:
        grid = (-(-int(params[0]) // BLOCK_WIDTH), -(-int(params[1]) // kernel.block_rows))
        addresses = (np.uint64(b.ptr) for b in (self._status, kernel.constants, *buffers))
        args = (params.view(kernel.params), *addresses)
        kernel.call(grid, (BLOCK_WIDTH, BLOCK_HEIGHT), args, stream=self._stream)
        self._watching |= kernel.may_fault

    def finish(self) -> int:
        code = np.zeros(1, np.uint32)
        if self._watching:
            self._bench.fetch(code, self._status.ptr)
            self._bench.clear(self._status.ptr, 4)
            self._watching = False
        self._bench.wait()
        return int(code[0])

    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        staged = self._bench.pinned(buffer.ptr, size, slack=False)[:size]
        self._bench.fetch(staged, buffer.ptr)
        self._bench.wait()
        return staged

    def release_staging(self) -> None:
        self._bench.release()

    @translated_errors()
    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        target.copy_from_device_async(source, size, self._stream)

    def close(self) -> None:
        self._bench.release()
