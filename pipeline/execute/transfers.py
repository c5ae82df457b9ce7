"""Chooses the reader for each source and the sink for each output: on the host, or on the device.

This is the only part of executing that knows file formats and kinds of device. The bytes are the
same whatever it chooses.
"""

import os
from contextlib import ExitStack
from importlib import import_module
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
    from .cuda.sink import CudaFileSink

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
    return "off" if mode == "auto" and frames <= threads else mode


def load_device_codecs() -> None:
    """For a thread that waits for CUDA to open. Else the first frames would wait for these."""
    from ...backends.cuda import nvcomp

    for module in ("exr_in", "exr_out", "png"):
        import_module(f".cuda.{module}", __package__)
    nvcomp.is_installed()


def _device_sink(extension: str) -> "type[CudaFileSink] | None":
    if extension == "png":
        from .cuda.png import CudaPngSink

        return CudaPngSink
    if extension == "exr":
        from .cuda.exr_out import CudaExrSink

        return CudaExrSink
    return None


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
        self._rooms: dict[tuple[str, int], str] = {}

    def reader(self, stage: Stage, source: Source) -> Reader:
        given, stream = (self.reading, self.worker.codecs), self.worker.cuda
        if stage.as_planes:
            from ..images.read.source import FileSource
            from .exr_reader import ExrReader

            assert isinstance(source, FileSource)
            # A file that one stage reads needs its chunks only for a moment.
            room = self._room_for("read", source.file if len(stage.siblings) > 1 else None)
            if stream and self._inflates(stage, source, room):
                from .cuda.exr_in import CudaExrReader

                return CudaExrReader(source, *given, stream, room)
            return ExrReader(source, *given)
        if stream and not isinstance(source.array(self.reading), np.ndarray | None):
            from .cuda.arrays import CudaArrayReader

            return CudaArrayReader(source, *given, stream)
        return Reader(source, *given)

    def file_sink(self, delivery: Delivery, open: Opener) -> Sink:
        codecs, stream = self.worker.codecs, self.worker.cuda
        if stream and self._could_deflate(delivery):
            header, room = delivery.panels[0].header, self._room_for("write", delivery.packed)
            kind = _device_sink(header.extension)
            if kind and (size := kind.memory_needed(header)) and self.take(room, size):
                return kind(delivery, codecs, open, stream, self.reading.recorder, room)
        return PanelSink(delivery, codecs, open)

    def array_sink(self, array: Any, window: Region) -> Sink:
        if self.worker.cuda and not isinstance(array, np.ndarray):
            from .cuda.arrays import CudaArraySink

            return CudaArraySink(array, window, self.worker.cuda)
        return ArraySink(array, window)

    def _is_worth_it(self, region: Region) -> bool:
        return self._mode == "on" or (self._mode == "auto" and region.area >= _SMALLEST_PIXELS)

    def _room_for(self, purpose: str, user: object) -> str:
        """A name for memory on the device, which the next frame's user in this place takes over."""
        place = sum(other == purpose for other, _ in self._rooms)
        return self._rooms.setdefault((purpose, id(user)), f"{purpose} {place}")

    def _inflates(self, stage: Stage, source: "FileSource", room: str) -> bool:
        assert source.chunks
        chunks, region = source.chunks, self._tiling.demand.regions[stage]
        if (
            chunks.compression not in ("zip", "zips")
            or any(sibling in self._tiling.spills for sibling in stage.siblings)
            or not self._is_worth_it(region)
        ):
            return False
        from ...backends.cuda import nvcomp
        from .cuda import exr_in

        if chunks.rows * chunks.row_bytes > exr_in.LARGEST_CHUNK:
            return False
        rows = min(self._tiling.tile[1], region.height)
        wins = self._mode == "on" or rows >= _CHUNKS_A_THREAD * self.worker.threads * chunks.rows
        size = exr_in.memory_needed(chunks, rows)
        return wins and nvcomp.is_installed() and self.take(room, size)

    def _could_deflate(self, delivery: Delivery) -> bool:
        """Whether it is one file, and each of its packed parts one tile."""
        window = delivery.node.window
        return (
            len(delivery.panels) == 1
            and delivery.panels[0].header.window.size == window.size
            and all(part.node.window == window for part in delivery.packed.parts)
            and Region.of_size(*self._tiling.tile, *window.corner).covers(window)
            and self._is_worth_it(window)
        )

    def take(self, room: str, size: int) -> bool:
        """Returns whether the plan leaves that much, which serves that room's users in turn."""
        more = max(0, size - self._taken.get(room, 0))
        used, total = self._tiling.memory, sum(self._taken.values()) + more
        # It may lie on either side.
        grown = used._replace(device=used.device + total), used._replace(host=used.host + total)
        if not all(map(self._limits.allow, grown)):
            return False
        self._taken[room] = self._taken.get(room, 0) + more
        self._cleanup.enter_context(self.reading.recorder.holding(more))
        return True
