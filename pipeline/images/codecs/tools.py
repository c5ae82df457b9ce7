"""What readers and writers may work with, besides the calling thread."""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, wait
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ....backends.cpu.jit import jit
from ....backends.device import Cached
from ....shaders.compiler.records import record
from ...base.digests import source_digest

Item = TypeVar("Item")
Result = TypeVar("Result")
ROUTINES = Path(__file__).with_name("routines")


def recipe_of(name: str) -> str:
    """Routines take constants from the modules round them, so all of these count."""
    return f"{name} {source_digest(ROUTINES.parent)}"


class Routines:
    """One module of `routines/`, as machine code. A call lets other threads run."""

    def __init__(self, module: str, cached: Cached) -> None:
        def make() -> bytes:
            return jit().compile(import_module(f".routines.{module}", __package__).source())

        recipe = recipe_of(f"{module} {jit().toolchain}")
        self._engine = jit().load(cached(recipe, make))
        self._functions: dict[str, Any] = {}

    def call(self, name: str, *args: int | np.ndarray) -> int:
        """An array stands for its address."""
        if name not in self._functions:
            signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(args))
            self._functions[name] = signature(self._engine.get_function_address(name))
        return self._functions[name](*(a if isinstance(a, int) else a.ctypes.data for a in args))


_loaded: dict[str, Routines] = {}
_loading = threading.Lock()


@record
class Codecs:
    """A worker's threads for codecs, and its way to the cache."""

    pool: Executor
    threads: int = 1
    cached: Cached = lambda recipe, make: make()

    def routines(self, module: str) -> Routines:
        if module not in _loaded:
            with _loading:
                if module not in _loaded:
                    _loaded[module] = Routines(module, self.cached)
        return _loaded[module]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """In order. No call is running on another thread when a result is taken."""
        if self.threads == 1 or len(items) < 2:
            return map(function, items)
        futures = [self.pool.submit(function, item) for item in items]
        wait(futures)
        return (future.result() for future in futures)
