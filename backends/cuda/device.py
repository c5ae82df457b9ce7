"""Runs kernels on an NVIDIA GPU through CuPy."""

import ctypes
import importlib.util
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import Kernel
from .. import gpu_memory, host
from ..device import Buffer, Command, Compiled, Device, DeviceInfo, Loan, Queue, Recording, pitch_in
from ..structured import BLOCK_HEIGHT
from . import driver, nvrtc
from .errors import translated_errors
from .recording import CudaKernel, CudaRecording
from .stream import CudaStream, Modules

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
        if cards and "cupy" not in sys.modules:
            threading.Thread(target=_start_context, daemon=True).start()
        # CuPy makes a cache folder when it is imported, though nothing here uses it.
        with host.defaults_in_environment(CUPY_CACHE_IN_MEMORY="1"):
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
        return not driver.library().cuInit(0)
    except OSError:
        return False


def _start_context() -> None:
    """It takes as long as importing CuPy, which then finds it ready, or meets the same error."""
    if _driver_loads():
        driver.library().cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)


def open_device() -> Device:
    return CudaDevice()


class CudaDevice(Device):
    """The first NVIDIA card that the process may see."""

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
        self._context = driver.made_by("cuDevicePrimaryCtxRetain", 0)

    def compile(self, kernel: Kernel) -> bytes:
        from .emit import emit

        return nvrtc.compile_cuda(emit(kernel), self._capability)

    @translated_errors()
    def load(self, binary: Compiled) -> CudaKernel:
        cuda = self._cupy.cuda
        with self.current():
            module = cuda.Module()
            module.load(binary.code)
            data = np.frombuffer(binary.constants, np.uint8)
            constants = cuda.MemoryPointer(cuda.Memory(data.nbytes), 0)
            constants.copy_from_host(data.ctypes.data, data.nbytes)
            cuda.Stream.null.synchronize()
            function = module.get_function("kernel")
        return CudaKernel(function, constants, binary.may_fault, BLOCK_HEIGHT * binary.rows)

    def queue(self, threads: int, spins: bool = False) -> Queue:
        return CudaQueue(self._cupy, self._modules, spins)

    @contextmanager
    def current(self) -> Iterator[None]:
        driver.call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            driver.made_by("cuCtxPopCurrent_v2")


class CudaQueue(Queue):
    """Runs work on a stream of its own."""

    @translated_errors()
    def __init__(self, cupy: Any, modules: Modules, spins: bool) -> None:
        self._cupy, self._cuda = cupy, cupy.cuda
        self.stream: CudaStream = CudaStream(cupy.cuda, modules, spins)
        self._handle = ctypes.c_void_p(self.stream.handle)
        self._status = self.allocate(4)
        self.stream.clear(self._status.ptr, 4)
        self._watching = False

    @translated_errors()
    def allocate(self, size: int) -> Buffer:
        # Not from CuPy's pool, which keeps what is freed.
        return self._cuda.MemoryPointer(self._cuda.Memory(size), 0)

    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        self.stream.send(buffer.ptr + offset, data)
        self.stream.wait()

    @contextmanager
    def writing(self, buffer: Buffer, offset: int, size: int) -> Iterator[np.ndarray]:
        yield (staged := self.stream.pinned("upload", size, slack=False)[:size])
        self.upload(buffer, offset, staged)

    def borrow(self, array: Any, to_read: bool) -> Loan | None:
        pitch = pitch_in(array) if isinstance(array, self._cupy.ndarray) else None
        if pitch is None:
            return None
        # A kernel moves a whole pixel at once, which must be aligned as its size allows.
        pixel = array.itemsize * array.shape[2]
        return None if array.data.ptr % (pixel & -pixel) else Loan(array.data, pitch)

    def record(self, commands: Sequence[Command]) -> Recording:
        return CudaRecording(commands, self._status.ptr)

    def replay(self, recording: CudaRecording) -> None:
        recording.start(self._handle)
        self._watching |= recording.may_fault

    def finish(self) -> int:
        code = np.zeros(1, np.uint32)
        if self._watching:
            self.stream.fetch(code, self._status.ptr)
            self.stream.clear(self._status.ptr, 4)
            self._watching = False
        self.stream.wait()
        return int(code[0])

    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        staged = self.stream.pinned(buffer.ptr, size, slack=False)[:size]
        self.stream.fetch(staged, buffer.ptr)
        self.stream.wait()
        return staged

    def release_staging(self) -> None:
        self.stream.release()

    @translated_errors()
    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        runtime = self._cuda.runtime
        kind = runtime.memcpyDeviceToDevice
        runtime.memcpyAsync(target.ptr, source.ptr, size, kind, self.stream.handle)

    def close(self) -> None:
        self.stream.release()
