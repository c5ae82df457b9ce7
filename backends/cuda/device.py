"""Runs kernels on an NVIDIA GPU."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import Kernel
from ..device import Buffer, Command, Compiled, Device, Loan, Queue, Recording, pitch_in
from ..structured import BLOCK_HEIGHT
from . import card, driver, nvrtc
from .card import describe
from .memory import Memory
from .module import Module
from .recording import CudaKernel, CudaRecording
from .stream import CudaStream, Modules


def open_device() -> Device:
    return CudaDevice()


class CudaDevice(Device):
    """The first NVIDIA card that the process may see."""

    target = Target(simd=False, native_logs=True)
    max_launch = (2**30, 65535 * BLOCK_HEIGHT)

    def __init__(self) -> None:
        self.info = describe()[0]
        self.shares_memory, self._capability = card.is_integrated(), card.capability()
        self.toolchain = f"NVRTC {nvrtc.version()} sm_{self._capability}"
        self._modules = Modules(self._capability, self.toolchain)

    def compile(self, kernel: Kernel) -> bytes:
        from .emit import emit

        return nvrtc.compile_cuda(emit(kernel), self._capability)

    def load(self, binary: Compiled) -> CudaKernel:
        with self.current():
            module, constants = Module(binary.code), Memory(len(binary.constants))
            if constants.size:
                driver.call("cuMemcpyHtoD_v2", constants.ptr, binary.constants, constants.size)
                driver.call("cuStreamSynchronize", 0)
            function = module.function("kernel")
        return CudaKernel(module, function, constants, binary.may_fault, BLOCK_HEIGHT * binary.rows)

    def queue(self, threads: int, spins: bool = False) -> Queue:
        driver.adopt_thread()
        return CudaQueue(self._modules, spins)

    def current(self) -> AbstractContextManager[None]:
        return driver.current()


class CudaQueue(Queue):
    """Runs work on a stream of its own."""

    def __init__(self, modules: Modules, spins: bool) -> None:
        self.stream: CudaStream = CudaStream(modules, spins)
        self._status = self.allocate(4)
        self.stream.clear(self._status.ptr, 4)
        self._watching = False

    def allocate(self, size: int) -> Buffer:
        return Memory(size)

    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        # Unless the data is pinned, this call lasts as long as the copy.
        places = buffer.ptr + offset, data.ctypes.data
        driver.call("cuMemcpyHtoDAsync_v2", *places, data.nbytes, self.stream.busy())
        self.stream.wait()

    @contextmanager
    def writing(self, buffer: Buffer, offset: int, size: int) -> Iterator[np.ndarray]:
        yield (staged := self.stream.pinned("upload", size, slack=False))
        self.stream.send(buffer.ptr + offset, staged)
        self.stream.wait()

    def borrow(self, array: Any, to_read: bool) -> Loan | None:
        """Any array that is not NumPy's is CuPy's."""
        pitch = None if isinstance(array, np.ndarray) else pitch_in(array)
        if pitch is None:
            return None
        # A kernel moves a whole pixel at once, which must be aligned as its size allows.
        pixel = array.itemsize * array.shape[2]
        return None if array.data.ptr % (pixel & -pixel) else Loan(array.data, pitch)

    def record(self, commands: Sequence[Command]) -> Recording:
        return CudaRecording(commands, self._status.ptr)

    def replay(self, recording: CudaRecording) -> None:
        recording.start(self.stream.busy())
        self._watching |= recording.may_fault

    def finish(self) -> int:
        if not self._watching:
            self.stream.wait()
            return 0
        self.stream.fetch(code := self.stream.pinned("status", 4), self._status.ptr)
        self.stream.clear(self._status.ptr, 4)
        self._watching = False
        self.stream.wait()
        return int(code.view(np.uint32)[0])

    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        staged = self.stream.pinned(buffer.ptr, size, slack=False)
        self.stream.fetch(staged, buffer.ptr)
        self.stream.wait()
        return staged

    def release_staging(self) -> None:
        self.stream.release()

    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        driver.enqueue("cuMemcpyDtoDAsync_v2", target.ptr, source.ptr, size, self.stream.busy())

    def close(self) -> None:
        self.stream.release()
