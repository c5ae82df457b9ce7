"""Packs data on the GPU as grain, each piece with a code of its own. See `routines/grain.cu`."""

from typing import NamedTuple

import numpy as np

from ....backends.cuda.stream import CudaStream, laid_out
from ...images.codecs.huffman import WORK
from ...images.codecs.tools import ROUTINES

_THREADS = 1024
_SOURCE = ROUTINES / "grain.cu"
# Kernels count a piece's bits in 32 bits.
LARGEST_PIECE = 1 << 27
# What each piece takes beside its data: its code, its survey and its order, on both sides.
PIECE_BYTES = WORK["words"].itemsize + 2 * (24 + 16)


class Pieces(NamedTuple):
    """Data on the device, each piece of it in as many bytes of room."""

    address: int
    room: int
    # So many have the full size, and those after them the last size.
    full: int
    full_size: int
    last_size: int


class Packer:
    """Surveys some pieces, and then packs those of them that the caller chooses."""

    def __init__(self, stream: CudaStream, pieces: Pieces, count: int) -> None:
        self._stream, self._pieces, self._count = stream, pieces, count
        surveys_at, orders_at, needed = laid_out(
            WORK["words"].itemsize * count, 24 * count, 16 * count
        )
        self._codes = stream.scratch("grain", needed)
        self._orders_address = self._codes + orders_at
        host = stream.pinned("grain", 40 * count).view(np.int64)
        surveys, self._orders = host[: 3 * count].reshape(-1, 3), host[3 * count :].reshape(-1, 2)
        self._launch("survey", self._codes + surveys_at)
        stream.fetch(surveys, self._codes + surveys_at)
        stream.wait()
        self.costs, self.savings, self.adlers = surveys.T
        # In bytes, once packed.
        self.sizes = self.costs >> 3

    def pack(self, places: np.ndarray, is_last: np.ndarray | bool, total: int) -> int:
        """Returns the address of `total` bytes. A piece whose place is -1 is left out."""
        self._orders[:, 0], self._orders[:, 1] = places, is_last
        out = zeroed(self._stream, total)
        self._stream.send(self._orders_address, self._orders)
        self._launch("pack", self._orders_address, out)
        return out

    def _launch(self, name: str, *more: int) -> None:
        self._stream.launch(_SOURCE, name, self._count, _THREADS, *self._pieces, self._codes, *more)


def zeroed(stream: CudaStream, size: int) -> int:
    """Room on the device for that many bytes of packed data."""
    out = stream.scratch("packed", size + 16)
    stream.clear(out, size + 16)
    return out


def downloaded(stream: CudaStream, address: int, size: int) -> np.ndarray:
    """Packed data, which lasts until the next call."""
    stream.fetch(data := stream.pinned("packed", size), address)
    stream.wait()
    return data
