"""Gets a device the kernel for a program: from memory, from disk, or by compiling it."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..shaders.compiler.ir.program import Program
from .cache import KernelCache, kernel_key
from .device import Compiled, Device

# Gives the bytes kept under a recipe, making them if need be.
Cached = Callable[[str, Callable[[], bytes]], bytes]


class Loaded(NamedTuple):
    handle: Any
    may_fault: bool


class Kernels:
    def __init__(self, device: Device, cache_folder: Path, notify: Callable[[str], None]) -> None:
        self.device = device
        self.compiled = 0
        self._cache = KernelCache(cache_folder)
        self._notify = notify
        self._has_complained = False
        self._loaded: dict[bytes, Loaded] = {}
        self._lock = threading.Lock()

    def get(self, program: Program) -> Loaded:
        # Unlike equality, JSON tells the constant 1 from 1.0 and from true.
        recipe = msgspec.json.encode(program)
        if recipe not in self._loaded:
            with self._lock:
                if recipe not in self._loaded:
                    toolchain = f"{self.device.toolchain} {self.device.target}"
                    binary = self._binary(recipe, toolchain, lambda: self._compile(program))
                    self._loaded[recipe] = Loaded(self.device.load(binary), binary.may_fault)
        return self._loaded[recipe]

    def cached(self, recipe: str, make: Callable[[], bytes]) -> bytes:
        """For code that comes from no program. `recipe` says all that shapes it."""
        return self._binary(recipe.encode(), "", lambda: Compiled(make(), b"", (), 0, False)).code

    def _compile(self, program: Program) -> Compiled:
        binary = compile_program(self.device, program)
        self.compiled += 1
        return binary

    def _binary(self, recipe: bytes, toolchain: str, make: Callable[[], Compiled]) -> Compiled:
        key = kernel_key(recipe, toolchain)
        binary = self._cache.read(key)
        if binary is None:
            binary = make()
            try:
                self._cache.write(key, binary)
            except OSError as error:
                self._complain(error)
        return binary

    def _complain(self, error: OSError) -> None:
        if not self._has_complained:
            self._has_complained = True
            self._notify(
                f"cannot write to the cache {self._cache.folder} ({error.strerror}), so every "
                "run compiles its kernels; choose another folder with --cache-dir"
            )


def compile_program(device: Device, program: Program) -> Compiled:
    # Imported late: a run that finds its kernels in the cache never loads the parser.
    from ..shaders.compiler.lower.lower import lower

    kernel = lower(program, device.target)
    code = device.compile(kernel)
    may_fault = device.can_fault(kernel)
    return Compiled(code, kernel.constants, kernel.layouts, kernel.words, may_fault, kernel.rows)
