"""Compiles with llvmlite, and runs a kernel's rows on threads."""

import ctypes
import itertools
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import Kernel
from .. import host
from ..device import MAX_BUFFER, Buffer, Compiled, Device, DeviceInfo, Queue
from ..errors import OutOfMemory
from .jit import jit

# Handing rows to another thread costs about as much as a cheap kernel on this many pixels.
_PIXELS_PER_TASK = 16384
_SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32, ctypes.c_int32
)


def describe() -> list[DeviceInfo]:
    import llvmlite.binding as llvm

    name = f"{platform.machine()} {llvm.get_host_cpu_name()}, {host.processor_count()} threads"
    usable = llvm.get_host_cpu_features().get("f16c", True)
    reason = "" if usable else "it lacks F16C; in a virtual machine, pass the host's CPU through"
    return [DeviceInfo("cpu", name, usable, 10, *host.available_memory(), reason)]


def open_device() -> Device:
    return CpuDevice()


class _Function(NamedTuple):
    call: Any
    constants: np.ndarray
    engine: Any  # owns the machine code


class CpuDevice(Device):
    target = Target(simd=True, native_logs=False)
    shares_memory = True

    def __init__(self) -> None:
        self._jit = jit()
        self.info, self.toolchain = describe()[0], self._jit.toolchain
        # Several registers' worth at once hide the latency of long chains of arithmetic.
        self.lanes = 32 if self._jit.features.get("avx") else 16

    def compile(self, kernel: Kernel) -> bytes:
        from .emit import emit

        return self._jit.compile(emit(kernel, self.lanes))

    def load(self, binary: Compiled) -> _Function:
        engine = self._jit.load(binary.code)
        call = _SIGNATURE(engine.get_function_address("kernel"))
        return _Function(call, np.frombuffer(binary.constants, np.uint8), engine)

    def queue(self, threads: int) -> Queue:
        return _CpuQueue(threads)


class _CpuQueue(Queue):
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(1, threads - 1))
        self._fault = 0

    def allocate(self, size: int) -> Buffer:
        try:
            block = np.empty(size + 128, np.uint8)
        except MemoryError:
            raise OutOfMemory(f"the host could not allocate {size} bytes") from None
        # On a cache line's boundary, as rows mostly are then. A wide load may pass the end.
        return block[-block.ctypes.data % 64 :][:size]

    def borrow(self, array: np.ndarray) -> Buffer | None:
        fits = array.flags.c_contiguous and array.nbytes <= MAX_BUFFER
        return array.reshape(-1).view(np.uint8) if fits else None

    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        buffer[offset : offset + data.nbytes] = data.reshape(-1).view(np.uint8)

    def launch(self, kernel: _Function, params: np.ndarray, buffers: Sequence[Buffer]) -> None:
        addresses = np.array([b.ctypes.data for b in (kernel.constants, *buffers)], np.uintp)
        pointers = params.ctypes.data, addresses.ctypes.data
        width, height = map(int, params[:2])
        rows = max(-(-_PIXELS_PER_TASK // width), height // (4 * self._threads))
        starts = itertools.count(0, rows)

        def work() -> None:
            while not self._fault and (first := next(starts)) < height:
                if fault := kernel.call(*pointers, first, min(first + rows, height)):
                    self._fault = fault

        helpers = [self._pool.submit(work) for _ in range(min(self._threads, height // rows) - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                helper.result()

    def finish(self) -> int:
        fault, self._fault = self._fault, 0
        return fault

    def writing(self, buffer: Buffer, offset: int, size: int) -> AbstractContextManager[np.ndarray]:
        return nullcontext(buffer[offset : offset + size])

    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        return buffer[:size]

    def release_staging(self) -> None:
        pass

    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        def part(first: int) -> None:
            target[first : min(first + step, size)] = source[first : min(first + step, size)]

        step = -(-size // self._threads)
        helpers = [self._pool.submit(part, first) for first in range(step, size, step)]
        part(0)
        for helper in helpers:
            helper.result()

    def close(self) -> None:
        self._pool.shutdown()
