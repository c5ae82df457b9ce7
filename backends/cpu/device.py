"""Compiles with llvmlite, and runs a kernel's rows on threads."""

import ctypes
import itertools
import platform
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ...shaders.compiler.ir import Kernel
from ...shaders.compiler.program import Target
from .. import host
from ..device import Binary, Buffer, Device, DeviceInfo, Queue
from ..errors import OutOfMemory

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
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._llvm = llvm
        self._lock = threading.Lock()
        self.info = describe()[0]
        features = llvm.get_host_cpu_features()
        self._processor = {"cpu": llvm.get_host_cpu_name(), "features": features.flatten()}
        # Several registers' worth at once hide the latency of long chains of arithmetic.
        self.lanes = 32 if features.get("avx") else 16
        self.toolchain = (
            f"LLVM {llvm.llvm_version_info} {llvm.get_process_triple()} {self._processor}"
        )

    def _machine(self) -> Any:
        target = self._llvm.Target.from_triple(self._llvm.get_process_triple())
        return target.create_target_machine(
            **self._processor, opt=2, reloc="pic", codemodel="small", jit=True
        )

    def compile(self, kernel: Kernel) -> bytes:
        from .emit import emit

        llvm, text = self._llvm, emit(kernel, self.lanes)
        with self._lock:
            machine = self._machine()
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(speed_level=1)
            options.loop_unrolling = False
            builder = llvm.create_pass_builder(machine, options)
            builder.getModulePassManager().run(module, builder)
            return bytes(machine.emit_object(module))

    def load(self, binary: Binary) -> _Function:
        llvm = self._llvm
        with self._lock:
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(binary.code))
            engine.finalize_object()
            address = engine.get_function_address("kernel")
        return _Function(_SIGNATURE(address), np.frombuffer(binary.constants, np.uint8), engine)

    def queue(self, threads: int) -> Queue:
        return _CpuQueue(threads)


class _CpuQueue(Queue):
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(1, threads - 1))
        self._fault = 0

    def allocate(self, size: int) -> Buffer:
        try:
            block = np.empty(size + 64, np.uint8)
        except MemoryError:
            raise OutOfMemory(f"the host could not allocate {size} bytes") from None
        # On a cache line's boundary, as rows mostly are then.
        return block[-block.ctypes.data % 64 :][:size]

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

    def download(self, buffer: Buffer, out: np.ndarray) -> None:
        out.reshape(-1).view(np.uint8)[:] = buffer[: out.nbytes]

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
