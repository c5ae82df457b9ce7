"""libdeflate's functions by their addresses, for routines to call.

A routine can then work through many chunks in one call. Each return to Python must win back the
interpreter's lock, and with sixteen threads that can take longer than a chunk does.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import deflate

_WORD = ctypes.c_size_t


@cache
def _library() -> Any:
    """None where the module does not export them, as on Windows."""
    try:
        # Its own calls are too short to let go of the lock for.
        library = ctypes.PyDLL(deflate._deflate.__file__)
        for kind in ("compressor", "decompressor"):
            getattr(library, f"libdeflate_alloc_{kind}").restype = _WORD
            getattr(library, f"libdeflate_free_{kind}").argtypes = [_WORD]
    except (AttributeError, OSError):
        return None
    return library


def is_exported() -> bool:
    """If not, routines call the module's Python functions, and take the interpreter's lock."""
    return _library() is not None


# An exception cannot pass through a routine, and ctypes would make up a result in its place.
def _inflate(state: int, data: int, size: int, out: int, room: int, _: int) -> int:
    try:
        inflated = bytes(deflate.zlib_decompress(ctypes.string_at(data, size), room))
    except (deflate.DeflateError, MemoryError):
        return 1
    ctypes.memmove(out, inflated, len(inflated))
    return int(len(inflated) != room)


def _deflate(level: int, data: int, size: int, out: int, room: int) -> int:
    try:
        packed = bytes(deflate.deflate_compress(ctypes.string_at(data, size), level))
    except MemoryError:
        return 0
    if len(packed) > room:
        return 0
    ctypes.memmove(out, packed, len(packed))
    return len(packed)


def _adler(start: int, data: int, size: int) -> int:
    return int(deflate.adler32(memoryview((ctypes.c_char * size).from_address(data)), start))


_STAND_INS: dict[str, Callable[..., int]] = {
    "zlib_decompress": _inflate,
    "deflate_compress": _deflate,
    "adler32": _adler,
}


@cache
def _stand_in(name: str) -> Any:
    function = _STAND_INS[name]
    return ctypes.CFUNCTYPE(_WORD, *[_WORD] * function.__code__.co_argcount)(function)


def address(name: str) -> int:
    function = getattr(_library(), f"libdeflate_{name}") if is_exported() else _stand_in(name)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@contextmanager
def state(level: int | None = None) -> Iterator[int]:
    """The first argument of a compressor at that level, or else of a decompressor."""
    if not (library := _library()):
        yield level or 0
        return
    kind, arguments = ("compressor", [level]) if level else ("decompressor", [])
    if not (handle := getattr(library, f"libdeflate_alloc_{kind}")(*arguments)):
        raise MemoryError
    try:
        yield handle
    finally:
        getattr(library, f"libdeflate_free_{kind}")(handle)
