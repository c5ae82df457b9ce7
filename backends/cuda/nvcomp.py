"""nvCOMP's batched inflate, through its C interface. Pointers are to device memory."""

import ctypes
from functools import cache
from typing import Any

from ..errors import DeviceError

# Its interface changes with each major version.
_LIBRARY_NAMES = ("libnvcomp.so.6", "nvcomp64_6.dll")


class _Options(ctypes.Structure):
    """nvCOMP's options for inflating. All zeros are the defaults."""

    _fields_ = [("reserved", ctypes.c_int * 16)]


@cache
def _library() -> Any:
    try:
        from nvidia.libnvcomp import load_library

        library = load_library()
    except (ImportError, OSError):
        return None
    if library is None or not str(library._name).endswith(_LIBRARY_NAMES):
        return None
    word = ctypes.c_size_t
    library.nvcompBatchedDeflateDecompressGetTempSize.argtypes = [word, word, _Options, *[word] * 3]
    library.nvcompBatchedDeflateDecompressAsync.argtypes = [*[word] * 8, _Options, word, word]
    return library


def is_installed() -> bool:
    return _library() is not None


def spare_bytes(count: int, largest: int, total: int, stream: int) -> int:
    size = ctypes.c_size_t()
    arguments = count, largest, _Options(), ctypes.addressof(size), total, stream
    _check(_library().nvcompBatchedDeflateDecompressGetTempSize(*arguments))
    return size.value


def inflate(*arguments: int) -> None:
    """Takes the arrays of inputs, of their sizes, of the outputs' room and of their sizes; the
    count; spare memory and its size; the arrays of outputs and of statuses; and the stream.
    """
    function = _library().nvcompBatchedDeflateDecompressAsync
    _check(function(*arguments[:-2], _Options(), *arguments[-2:]))


def _check(status: int) -> None:
    if status:
        raise DeviceError(f"nvCOMP failed with status {status}; set TENSOR_RENDER_GPU_CODECS=off")
