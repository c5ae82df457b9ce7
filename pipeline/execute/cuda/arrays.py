"""Reads and fills CuPy arrays whose strides keep kernels from working on them where they lie."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....backends.cuda.stream import CudaStream
from ....backends.device import Buffer
from ...base.region import Region, X, Y
from ...graph.sources import Reading, Source
from ...images.codecs.tools import Codecs
from ...plan.footprint import pitch_of
from ..readers import Filler, Reader
from ..ring import Ring
from ..sinks import ArraySink

SOURCE = Path(__file__).with_suffix(".cu")
_THREADS = 256


def _padded_strides(array: Any, width: int) -> tuple[int, int, int]:
    """Those of a buffer that holds rows of such pixels."""
    pixel = array.itemsize * array.shape[2]
    return pitch_of(width) * pixel, pixel, array.itemsize


def _copy(stream: CudaStream, target: tuple[int, ...], source: tuple[int, ...], like: Any) -> None:
    """Each end is an address and three strides."""
    blocks = -(-like.shape[0] * like.shape[1] // _THREADS)
    stream.launch(SOURCE, "copy", blocks, _THREADS, *target, *source, *like.shape, like.itemsize)


class CudaArrayReader(Reader):
    """Copies an array's rows into a ring without leaving the device."""

    def __init__(
        self, source: Source, reading: Reading, codecs: Codecs, stream: CudaStream
    ) -> None:
        super().__init__(source, reading, codecs)
        self._array: Any = source.array(reading)
        self._stream = stream

    def send(self, band: Region, ring: Ring) -> bool:
        strides = _padded_strides(self._array, band.width)
        for first, slot, count in ring.pieces(*band.span(Y)):
            rows, target = self._array[first : first + count], ring.buffer.ptr + slot * strides[0]
            _copy(self._stream, (target, *strides), (rows.data.ptr, *rows.strides), rows)
        return True

    def prepare(self, band: Region) -> Filler:
        """Only for a spill, which lies on the host."""
        return partial(self._copy, self._array[band.y0 : band.y1].get(), band.y0)


class CudaArraySink(ArraySink):
    """Copies tiles into an array without leaving the device."""

    def __init__(self, array: Any, window: Region, stream: CudaStream) -> None:
        super().__init__(array, window)
        self._stream = stream

    def take(
        self, tile: Region, pixels: Buffer, part: int, download: Callable[[], np.ndarray]
    ) -> bool:
        local = tile.shifted(-self.window.x0, -self.window.y0)
        place = self.array[slice(*local.span(Y)), slice(*local.span(X))]
        source = pixels.ptr, *_padded_strides(place, tile.width)
        _copy(self._stream, (place.data.ptr, *place.strides), source, place)
        return True
