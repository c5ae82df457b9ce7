"""CUDA's driver, through its C interface. Importing CuPy would take longer than opening the card.

Handles and addresses are plain integers.
"""

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from ..errors import DeviceError, OutOfMemory

_LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_OUT_OF_MEMORY = 2


@cache
def _function(name: str, count: int, keeps_lock: bool) -> Any:
    """Raises OSError if there is no driver. Every argument is passed as a 64-bit word."""
    function = (ctypes.PyDLL if keeps_lock else ctypes.CDLL)(_LIBRARY)[name]
    function.argtypes = [ctypes.c_void_p] * count
    return function


def call(name: str, *arguments: Any) -> None:
    """Other threads run meanwhile."""
    if status := _function(name, len(arguments), False)(*arguments):
        raise _error(name, status)


def enqueue(name: str, *arguments: Any) -> None:
    """For what returns at once. It keeps Python's lock, which takes far longer to get back."""
    if status := _function(name, len(arguments), True)(*arguments):
        raise _error(name, status)


def _error(name: str, status: int) -> Exception:
    text = ctypes.c_char_p()
    _function("cuGetErrorName", 2, True)(status, ctypes.byref(text))
    kind = OutOfMemory if status == _OUT_OF_MEMORY else DeviceError
    return kind(f"CUDA failed: {name} gave {(text.value or b'an unknown error').decode()}")


def made_by(name: str, *arguments: Any) -> int:
    """The handle or the count that a call puts into its first argument."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result.value


@cache
def context() -> int:
    """The first card's primary context, which CuPy and torch use too."""
    call("cuInit", 0)
    return made_by("cuDevicePrimaryCtxRetain", 0)


@cache
def begin_context() -> None:
    """It takes a fifth of a second. Whoever needs it then finds it, or meets the same error."""

    def make() -> None:
        with suppress(OSError, DeviceError, OutOfMemory):
            context()

    threading.Thread(target=make, name="opening CUDA", daemon=True).start()


def adopt_thread() -> None:
    """Gives the context to this thread for good, unless it has one."""
    if not made_by("cuCtxGetCurrent"):
        enqueue("cuCtxSetCurrent", context())


@contextmanager
def current() -> Iterator[None]:
    enqueue("cuCtxPushCurrent_v2", context())
    try:
        yield
    finally:
        enqueue("cuCtxPopCurrent_v2", None)


def release_with(owner: object, name: str, handle: int, kept: object = None) -> None:
    """Makes that call once the owner has gone, unless the process ends. `kept` lasts until then."""
    weakref.finalize(owner, _release, name, handle, kept).atexit = False


def _release(name: str, handle: int, kept: object) -> None:
    # After a fault, every call fails.
    with suppress(DeviceError), current():
        call(name, handle)
