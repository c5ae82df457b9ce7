"""The few calls to CUDA's driver that CuPy does not offer."""

import ctypes
import os
from functools import cache
from typing import Any

from ..errors import DeviceError, OutOfMemory

_OUT_OF_MEMORY = 2


@cache
def library() -> ctypes.CDLL:
    """Raises OSError if there is no driver."""
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def call(name: str, *arguments: Any) -> None:
    """A handle must be a `c_void_p`, since ctypes cuts a plain integer to 32 bits."""
    if status := getattr(library(), name)(*arguments):
        text = ctypes.c_char_p()
        library().cuGetErrorName(status, ctypes.byref(text))
        kind = OutOfMemory if status == _OUT_OF_MEMORY else DeviceError
        raise kind(f"CUDA failed: {name} gave {(text.value or b'an unknown error').decode()}")


def made_by(name: str, *arguments: Any) -> ctypes.c_void_p:
    """The handle that a call puts into its first argument."""
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle
