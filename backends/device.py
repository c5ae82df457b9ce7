"""What a backend provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..shaders.compiler.ir.program import Target
from ..shaders.compiler.ir.values import Kernel, Layout
from ..shaders.compiler.records import record

# Kernels index buffers with 32-bit integers.
MAX_BUFFER = 2**31 - 256
# CUDA passes parameters in 4 KiB, beside the buffers' addresses.
MAX_WORDS = 960
# WebGPU promises eight storage buffers: constants, tables, target, status and these.
MAX_SOURCES = 4
# Rows in a buffer are padded to a multiple of this many pixels, so that each starts on a word.
ROW_ALIGNMENT = 4
# The fault code of a driver that ends long loops early without saying so.
LOOPS_CUT_SHORT = 0x7FFFFFFF

Buffer = Any
# Gives the bytes kept under a recipe, making them if need be.
Cached = Callable[[str, Callable[[], bytes]], bytes]


@record
class DeviceInfo:
    """A device as `devices` lists it."""

    backend: str
    device: str
    available: bool
    priority: int
    memory: int | None = None  # free bytes
    memory_source: str = ""
    reason: str = ""  # why it is unavailable, or is never chosen by itself


@record
class Compiled:
    """A compiled kernel, as the cache keeps it."""

    code: bytes
    constants: bytes
    layouts: tuple[Layout, ...]
    words: int
    may_fault: bool
    rows: int = 1  # for each thread
    stores: int = 1  # for each thread


class Command(NamedTuple):
    """One launch of a kernel."""

    kernel: Any  # as `Device.load` gave it
    # Its parameters. The first two are the width and the height, and it does nothing if one is 0.
    words: np.ndarray
    # The tables, the target and the sources.
    buffers: Sequence[Buffer]


class Recording(ABC):
    """Commands that a queue has prepared, to run them again and again.

    It does not keep their buffers: whoever replays it must.
    """

    @abstractmethod
    def replace(self, index: int, command: Command) -> None:
        """With another launch of the same kernel. Replays that have begun are not affected."""


class Loan(NamedTuple):
    """An array that kernels work on where it lies."""

    buffer: Buffer
    pitch: int  # pixels from one row to the next


def pitch_in(array: Any) -> int | None:
    """For (height, width, channels), if its pixels lie as a kernel can address them."""
    (height, width, channels), (row, column, channel) = array.shape, array.strides
    pixel = array.itemsize * channels
    row = row if height > 1 else pixel * width
    is_packed = (width == 1 or column == pixel) and (channels == 1 or channel == array.itemsize)
    fits = pixel * width <= row <= MAX_BUFFER // height and row % pixel == 0
    return row // pixel if is_packed and fits else None


class Queue(ABC):
    """Runs work in order, for one thread at a time. Closing it frees its buffers."""

    # The backend's own stream, if codecs and copies that are written for it can run there.
    stream: Any = None

    @abstractmethod
    def allocate(self, size: int) -> Buffer: ...

    def borrow(self, array: Any, to_read: bool) -> Loan | None:
        """An array of (height, width, channels), if kernels can work on it where it lies."""
        return None

    @abstractmethod
    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        """`data` is contiguous and may be reused at once. Offsets and sizes are whole words."""

    @abstractmethod
    def record(self, commands: Sequence[Command]) -> Recording: ...

    @abstractmethod
    def replay(self, recording: Any) -> None:
        """Launches the commands of one of this queue's recordings, in order."""

    def replay_pausing(self, recording: Any, pauses: Iterable[int]) -> None:
        """Takes the next of `pauses` once as many commands as the last one says are launched.

        Taking one may raise an exception, and the later commands may then be left out.
        """
        self.replay(recording)
        for _ in pauses:
            pass

    @abstractmethod
    def finish(self) -> int:
        """Waits for all launches, and returns the fault code that one of them set, or 0."""

    @abstractmethod
    def writing(self, buffer: Buffer, offset: int, size: int) -> AbstractContextManager[np.ndarray]:
        """Bytes to fill, which the device can take directly. Reading them may be slow."""

    @abstractmethod
    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        """Its first bytes. They last until it is next written or read, or staging is released."""

    def download(self, buffer: Buffer, out: np.ndarray) -> None:
        """Fills the contiguous `out` from the start of `buffer`."""
        out.reshape(-1).view(np.uint8)[:] = self.read(buffer, out.nbytes)

    @abstractmethod
    def release_staging(self) -> None:
        """Frees the host memory that `writing` and `read` keep for their next calls."""

    @abstractmethod
    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        """From start to start, in order with the launches."""

    @abstractmethod
    def close(self) -> None: ...


class Device(ABC):
    """A processor or a GPU that compiles kernels, and gives queues to run them on."""

    info: DeviceInfo
    target: Target
    # Everything besides the kernel that shapes its binary.
    toolchain: str
    # Whether its buffers take the host's memory.
    shares_memory: bool
    max_buffer = MAX_BUFFER
    max_launch = (2**30, 2**30)

    @abstractmethod
    def compile(self, kernel: Kernel) -> bytes: ...

    def compile_tuned(self, kernel: Kernel, record: bytes) -> bytes:
        """With what tuning has found for the kernel on such a device."""
        return self.compile(kernel)

    @abstractmethod
    def load(self, binary: Compiled) -> Any:
        """The kernel in the form that a `Command` takes."""

    @abstractmethod
    def queue(self, threads: int, spins: bool = False) -> Queue:
        """One that `spins` keeps a core busy while it waits for a GPU, and so answers sooner."""

    def current(self) -> AbstractContextManager[None]:
        """For work on a thread that belongs to another program, which may use another GPU."""
        return nullcontext()

    def can_fault(self, kernel: Kernel) -> bool:
        return kernel.fault.op != "const"
