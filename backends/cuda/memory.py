"""Memory on the card, and on the host where the card can reach it."""

import mmap
from contextlib import suppress

import numpy as np

from ..errors import DeviceError
from . import driver


class Memory:
    """Some bytes on the card."""

    def __init__(self, size: int) -> None:
        self.size, self.ptr = size, 0
        if size:
            self.ptr = driver.made_by("cuMemAlloc_v2", size)
            driver.release_with(self, "cuMemFree_v2", self.ptr)


class _Pinned:
    """Whole pages that are registered with the driver for as long as an array is a view of them."""

    def __init__(self, size: int) -> None:
        page = mmap.PAGESIZE
        size = max(page, size + -size % page)
        block = np.empty(size + page, np.uint8)
        pages = block[-block.ctypes.data % page :][:size]
        # Threads can fault pages in side by side, but the driver serves one at a time.
        pages[::page] = 0
        # Some integrated and virtual cards cannot. Copies then take longer, and give the same.
        with suppress(DeviceError):
            driver.call("cuMemHostRegister_v2", pages.ctypes.data, size, 0)
            driver.release_with(self, "cuMemHostUnregister", pages.ctypes.data, kept=pages)
        self._pages, self.__array_interface__ = pages, pages.__array_interface__


def pinned_bytes(size: int) -> np.ndarray:
    """At least that many. NumPy asks for huge pages, which pin five times as fast as CUDA's own."""
    return np.asarray(_Pinned(size))
