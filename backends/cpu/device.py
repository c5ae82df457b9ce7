"""Compiles with llvmlite, and runs a kernel's rows on threads."""

import mmap
import platform
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import Kernel
from .. import host
from ..device import (
    Buffer,
    Command,
    Compiled,
    Device,
    DeviceInfo,
    Loan,
    Queue,
    Recording,
    pitch_in,
)
from ..errors import OutOfMemory
from .jit import host_features, jit
from .recording import LOOP, CpuRecording, NativeKernel

if TYPE_CHECKING:
    from .shapes import Shape

# How far a wide load may pass the last pixel that it is for.
_OVERRUN = 48


def describe() -> list[DeviceInfo]:
    import llvmlite.binding as llvm

    is_held_back = host_features() != llvm.get_host_cpu_features()
    model = llvm.get_host_cpu_name() + (" without AVX-512" if is_held_back else "")
    name = f"{platform.machine()} {model}, {host.processor_count()} threads"
    usable = llvm.get_host_cpu_features().get("f16c", True)
    reason = "" if usable else "it lacks F16C; in a virtual machine, pass the host's CPU through"
    return [DeviceInfo("cpu", name, usable, 10, *host.available_memory(), reason)]


def open_device() -> Device:
    return CpuDevice()


class CpuDevice(Device):
    """This machine's processor."""

    target = Target(simd=True, native_logs=False)
    shares_memory = True

    def __init__(self) -> None:
        self._jit = jit()
        self.info, self.toolchain = describe()[0], self._jit.toolchain
        self.register_lanes = 16 if self._jit.features.get("avx512f") else 8

    def compile(self, kernel: Kernel) -> bytes:
        from .shapes import usual_shape

        return self.compile_shaped(kernel, usual_shape(kernel, self.register_lanes))

    def compile_tuned(self, kernel: Kernel, record: bytes) -> bytes:
        from .shapes import shape_in

        shape = shape_in(record, self.register_lanes)
        return self.compile_shaped(kernel, shape) if shape else self.compile(kernel)

    def compile_shaped(self, kernel: Kernel, shape: "Shape") -> bytes:
        from .emit import emit

        first, *others = emit(kernel, shape)
        return self._jit.compile([first + LOOP, *others])

    def load(self, binary: Compiled) -> NativeKernel:
        return NativeKernel(self._jit.load(binary.code), binary.constants, binary.stores)

    def queue(self, threads: int, spins: bool = False) -> Queue:
        return _CpuQueue(threads)


class _CpuQueue(Queue):
    """Runs each launch at once, a large one on several threads."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "kernels")
        self._fault = 0

    def allocate(self, size: int) -> Buffer:
        try:
            block = np.empty(size + 192, np.uint8)
        except MemoryError:
            raise OutOfMemory(f"the host could not allocate {size} bytes") from None
        # On a cache line's boundary, as rows mostly are then. A vector of floats may pass the end.
        return block[-block.ctypes.data % 64 :][:size]

    def borrow(self, array: Any, to_read: bool) -> Loan | None:
        pitch = pitch_in(array) if isinstance(array, np.ndarray) and array.flags.aligned else None
        if pitch is None:
            return None
        # A wide load must not pass from the end into a page that may not be mapped.
        end = np.lib.array_utils.byte_bounds(array)[1]
        return None if to_read and -end % mmap.PAGESIZE < _OVERRUN else Loan(array, pitch)

    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        buffer[offset : offset + data.nbytes] = data.reshape(-1).view(np.uint8)

    def record(self, commands: Sequence[Command]) -> Recording:
        return CpuRecording(commands, self._threads)

    def replay(self, recording: CpuRecording) -> None:
        self.replay_pausing(recording, ())

    def replay_pausing(self, recording: CpuRecording, pauses: Iterable[int]) -> None:
        self._fault = self._fault or recording.replay(self._pool, pauses)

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
