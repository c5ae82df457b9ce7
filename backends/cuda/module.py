"""Compiled code that is loaded on the card."""

import ctypes
from collections.abc import Sequence

from . import driver


class Module:
    """The kernels of one binary, or of some PTX."""

    def __init__(self, code: bytes) -> None:
        self._handle = driver.made_by("cuModuleLoadData", code)
        driver.release_with(self, "cuModuleUnload", self._handle)
        self._functions: dict[str, int] = {}

    def function(self, name: str) -> int:
        """It lasts as long as the module."""
        if name not in self._functions:
            found = driver.made_by("cuModuleGetFunction", self._handle, name.encode())
            self._functions[name] = found
        return self._functions[name]

    def launch(
        self, name: str, grid: Sequence[int], threads: int, stream: int, arguments: Sequence[int]
    ) -> None:
        """Each argument is 64 bits, of which a narrower parameter takes the lowest."""
        count = len(arguments)
        # The arguments, and then a pointer to each.
        words = (ctypes.c_int64 * (2 * count))(*arguments)
        start = ctypes.addressof(words)
        words[count:] = list(range(start, start + 8 * count, 8))
        shape = *(*grid, 1, 1)[:3], threads, 1, 1
        function, pointers = self.function(name), start + 8 * count
        driver.enqueue("cuLaunchKernel", function, *shape, 0, stream, pointers, None)
