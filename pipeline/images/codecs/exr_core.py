"""Decodes PIZ and DWA chunks with OpenEXRCore, the C interface in the `OpenEXR` module.

The module's Python interface reads only whole files, and reports damage on standard output.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, Structure, byref, c_char_p, c_int16, c_int32, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .exr_chunks import Chunks


class Undecodable(Exception):
    """The library has refused the file or a chunk, or sees other channels than we do."""


class _Channel(Structure):
    """`exr_coding_channel_info_t`."""

    _fields_ = [
        ("name", c_char_p),
        *((name, c_int32) for name in ("height", "width", "x_samples", "y_samples")),
        *((name, ctypes.c_int8) for name in ("is_linear", "bytes")),
        *((name, c_int16) for name in ("type", "user_bytes", "user_type")),
        *((name, c_int32) for name in ("pixel_stride", "line_stride")),
        ("out", c_void_p),
    ]


class _Pipeline(Structure):
    """The start of `exr_decode_pipeline_t`, and room for the rest, which grows between releases."""

    _fields_ = [
        ("size", c_size_t),
        ("channels", POINTER(_Channel)),
        ("channel_count", c_int16),
        ("rest", c_size_t * 512),
    ]


class _ChunkInfo(Structure):
    """`exr_chunk_info_t`, likewise."""

    _fields_ = [*((name, c_int32) for name in ("index", "x", "y")), ("rest", c_size_t * 32)]


_Handler = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_void_p)
# Without one, the library prints each error.
_SILENCE = _Handler(lambda context, code, message: None)


class _Initializer(Structure):
    """`exr_context_initializer_t` as it first was, which later releases know by its size."""

    _fields_ = [
        ("size", c_size_t),
        ("on_error", _Handler),
        ("functions", c_void_p * 7),
        ("largest_sides", c_int32 * 4),
    ]


@cache
def _library() -> Any:
    """None where the module does not export its functions, as on Windows."""
    spec = find_spec("OpenEXR")
    library = ctypes.CDLL(spec.origin) if spec else None
    return library if hasattr(library, "exr_decoding_run") else None


def is_exported() -> bool:
    return _library() is not None


def _call(function: str, *arguments: Any) -> None:
    if getattr(_library(), f"exr_{function}")(*arguments):
        raise Undecodable


class CoreFile:
    """A file that the library has open. Several threads may decode from it at once."""

    def __init__(self, path: Path, chunks: Chunks) -> None:
        self._chunks, self._context = chunks, c_void_p()
        settings = _Initializer(ctypes.sizeof(_Initializer), _SILENCE)
        _call("start_read", byref(self._context), os.fsencode(path), byref(settings))

    @contextmanager
    def decoding(self) -> Iterator[_Pipeline]:
        """What one thread keeps from chunk to chunk."""
        pipeline = _Pipeline()
        try:
            yield pipeline
        finally:
            if pipeline.channel_count:
                _library().exr_decoding_destroy(self._context, byref(pipeline))

    def decode(self, pipeline: _Pipeline, index: int, out: np.ndarray) -> None:
        """`out` takes the chunk's rows, as an uncompressed file would hold them."""
        top, part, info = self._chunks.span(index)[0], (self._context, 0), _ChunkInfo()
        _call("read_scanline_chunk_info", *part, top, byref(info))
        step = "decoding_update" if pipeline.channel_count else "decoding_initialize"
        _call(step, *part, byref(info), byref(pipeline))
        if info.y != top:
            raise Undecodable
        self._aim(pipeline.channels[: pipeline.channel_count], out)
        _call("decoding_choose_default_routines", *part, byref(pipeline))
        _call("decoding_run", *part, byref(pipeline))

    def _aim(self, channels: list[_Channel], out: np.ndarray) -> None:
        """The library has read the header for itself, and checks no bounds of ours."""
        chunks, start, address = self._chunks, 0, out.ctypes.data
        for channel in channels:
            place = chunks.starts.get(channel.name.decode(errors="replace"))
            if (place, channel.width, channel.height) != (start, chunks.window.width, len(out)):
                raise Undecodable
            channel.user_bytes, channel.user_type = channel.bytes, channel.type
            channel.pixel_stride, channel.line_stride = channel.bytes, chunks.row_bytes
            channel.out = address + start
            start += channel.width * channel.bytes
        if start != chunks.row_bytes:
            raise Undecodable

    def close(self) -> None:
        _library().exr_finish(byref(self._context))
