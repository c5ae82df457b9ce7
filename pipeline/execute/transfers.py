"""Chooses the reader for each source and the sink for each output: on the host, or on the device.

This is the only part of executing that knows file formats and kinds of device. The bytes are the
same whatever it chooses.
"""

import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.errors import JobError, Problem, Where
from ..base.region import Region
from ..graph.sources import Reading, Source
from ..plan.template import Stage
from ..plan.tiles import Limits, Tiling
from ..scene.delivery import Delivery
from .readers import Reader
from .sinks import ArraySink, Opener, PanelSink, Sink
from .worker import Worker

if TYPE_CHECKING:
    from ..images.read.source import FileSource

VARIABLE = "TENSOR_RENDER_GPU_CODECS"
# A warp inflates a chunk as slowly as a core does this many.
_CHUNKS_A_THREAD = 24
# Below this, the waits for the device take longer than the host would.
_SMALLEST_PIXELS = 1 << 18


def device_codecs_mode(frames: int, threads: int) -> str:
    """With few frames, the cores are done before nvCOMP has loaded."""
    mode = os.environ.get(VARIABLE) or "auto"
    if mode not in ("auto", "on", "off"):
        raise JobError(Problem(f"expected auto, on or off, not {mode!r}", Where(VARIABLE)))
    return "off" if mode == "auto" and frames < 2 * threads else mode


class Transfers:
    """Makes one frame's readers and sinks. Codecs on the device get what memory the plan leaves."""

    def __init__(
        self,
        worker: Worker,
        reading: Reading,
        tiling: Tiling,
        limits: Limits,
        mode: str,
        cleanup: ExitStack,
    ) -> None:
        """`mode` is from `device_codecs_mode`. Their memory counts until `cleanup` is closed."""
        self.worker, self.reading = worker, reading
        self._tiling, self._limits, self._mode, self._cleanup = tiling, limits, mode, cleanup
        self._taken: dict[str, int] = {}

    def reader(self, stage: Stage, source: Source) -> Reader:
        given, stream = (self.reading, self.worker.codecs), self.worker.cuda
        if stage.as_planes:
            from ..images.read.source import FileSource
            from .exr_reader import ExrReader

            assert isinstance(source, FileSource)
            if stream and self._inflates(stage, source):
                from .cuda.exr import CudaExrReader

                return CudaExrReader(source, *given, stream)
            return ExrReader(source, *given)
        if stream and not isinstance(source.array(self.reading), np.ndarray | None):
            from .cuda.arrays import CudaArrayReader

            return CudaArrayReader(source, *given, stream)
        return Reader(source, *given)

    def file_sink(self, delivery: Delivery, open: Opener) -> Sink:
        codecs, stream = self.worker.codecs, self.worker.cuda
        if stream and self._deflates(delivery):
            from .cuda.png import CudaPngSink

            return CudaPngSink(delivery, codecs, open, stream, self.reading.recorder)
        return PanelSink(delivery, codecs, open)

    def array_sink(self, array: Any, window: Region) -> Sink:
        if self.worker.cuda and not isinstance(array, np.ndarray):
            from .cuda.arrays import CudaArraySink

            return CudaArraySink(array, window, self.worker.cuda)
        return ArraySink(array, window)

    def _is_worth_it(self, region: Region) -> bool:
        return self._mode == "on" or (self._mode == "auto" and region.area >= _SMALLEST_PIXELS)

    def _inflates(self, stage: Stage, source: "FileSource") -> bool:
        assert source.chunks
        chunks, region = source.chunks, self._tiling.demand.regions[stage]
        if (
            chunks.compression not in ("zip", "zips")
            or source.as_words
            or len(stage.siblings) > 1
            or stage in self._tiling.spills
            or not self._is_worth_it(region)
        ):
            return False
        from ...backends.cuda import nvcomp
        from .cuda import exr

        rows = min(self._tiling.tile[1], region.height)
        wins = self._mode == "on" or rows >= _CHUNKS_A_THREAD * self.worker.threads * chunks.rows
        return wins and nvcomp.is_installed() and self.take("exr", exr.memory_needed(chunks, rows))

    def _deflates(self, delivery: Delivery) -> bool:
        window, header = delivery.node.window, delivery.panels[0].header
        is_one_tile = Region.of_size(*self._tiling.tile, *window.corner).covers(window)
        if not (is_one_tile and len(delivery.panels) == 1 and self._is_worth_it(window)):
            return False
        from .cuda import png

        return png.suits(header) and self.take("png", png.memory_needed(header))

    def take(self, codec: str, size: int) -> bool:
        """Returns whether the plan leaves that much, which serves a codec's files in turn."""
        more = max(0, size - self._taken.get(codec, 0))
        used, total = self._tiling.memory, sum(self._taken.values()) + more
        # It may lie on either side.
        grown = used._replace(device=used.device + total), used._replace(host=used.host + total)
        if not all(map(self._limits.allow, grown)):
            return False
        self._taken[codec] = self._taken.get(codec, 0) + more
        self._cleanup.enter_context(self.reading.recorder.holding(more))
        return True
