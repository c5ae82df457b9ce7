"""Decides when CUDA inflates and deflates. The bytes are the same either way."""

import os
from collections.abc import Callable

import numpy as np

from ...backends.device import Buffer
from ..base.errors import JobError, Problem, Where
from ..base.region import Region, Y
from ..base.report import Recorder
from ..images.read.exr import PlaneReader
from ..images.write.atomic import OutputFile
from ..images.write.png import PngWriter
from ..plan.footprint import pitch_of
from ..plan.plan import Plan
from ..plan.stages import Stage
from ..plan.tiles import Limits
from .ring import Ring
from .worker import Worker

VARIABLE = "TENSOR_RENDER_GPU_CODECS"
# A warp inflates a chunk as slowly as a core does this many.
_CHUNKS_A_THREAD = 24
# Below this, the waits for the device take longer than the host would.
_SMALLEST_PIXELS = 1 << 18


def wanted_mode(frames: int, threads: int) -> str:
    """With few frames, the cores are done before nvCOMP has loaded."""
    mode = os.environ.get(VARIABLE) or "auto"
    if mode not in ("auto", "on", "off"):
        raise JobError(Problem(f"expected auto, on or off, not {mode!r}", Where(VARIABLE)))
    return "off" if mode == "auto" and frames < 2 * threads else mode


def make_room_for_streams(frames: int, threads: int) -> None:
    """Before CUDA starts. With its 8 channels, one frame would wait behind another's inflate.

    Not for every run, since a card has only so many channels for all its processes.
    """
    if threads > 8 and wanted_mode(frames, threads) != "off":
        os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")


class GpuCodecs:
    """They get the memory that the plan leaves."""

    def __init__(self, plan: Plan, limits: Limits, worker: Worker, recorder: Recorder) -> None:
        self._worker, self._recorder, self._bench = worker, recorder, worker.queue.workbench
        self._inflated: set[Stage] = set()
        self._deflated: set[Stage] = set()
        self.memory = 0
        if self._bench and worker.gpu_codecs != "off":
            self._choose(plan, limits, worker.gpu_codecs == "on")

    def _choose(self, plan: Plan, limits: Limits, always: bool) -> None:
        from ...backends.cuda import nvcomp
        from ..images.read import cuda_exr
        from ..images.write import cuda_png

        tiling, used, needs = plan.tiling, plan.tiling.memory, {"exr": 0, "png": 0}

        def fits(codec: str, size: int) -> bool:
            total = sum((needs | {codec: max(needs[codec], size)}).values())
            # It may lie on either side.
            grown = used._replace(device=used.device + total), used._replace(host=used.host + total)
            if found := all(map(limits.allow, grown)):
                needs[codec], self.memory = max(needs[codec], size), total
            return found

        for stage, region in tiling.demand.items():
            if stage in tiling.spills or not (
                always or region.width * region.height >= _SMALLEST_PIXELS
            ):
                continue
            if (chunks := stage.chunks) and chunks.compression != "none":
                rows = min(tiling.tile[1], region.height)
                wins = always or rows >= _CHUNKS_A_THREAD * self._worker.threads * chunks.rows
                size = cuda_exr.memory_needed(chunks, rows)
                if wins and nvcomp.is_installed() and fits("exr", size):
                    self._inflated.add(stage)
            elif stage.delivery and len(stage.delivery.panels) == 1:
                header = stage.delivery.panels[0].header
                is_whole = tiling.tile[0] >= region.width and tiling.tile[1] >= region.height
                if (
                    is_whole
                    and cuda_png.suits(header)
                    and fits("png", cuda_png.memory_needed(header))
                ):
                    self._deflated.add(stage)

    def inflate(self, stage: Stage, band: Region, reader: PlaneReader, ring: Ring) -> bool:
        """Returns whether it has filled the band."""
        if stage not in self._inflated:
            return False
        from ..images.read.cuda_exr import inflate_planes

        assert self._bench
        pitch = pitch_of(band.width) * stage.layout.pixel_bytes
        place = ring.buffer, ring.region.y0, ring.rows, pitch
        return inflate_planes(self._bench, reader, band.span(Y), place, self._recorder)

    def deflates(self, stage: Stage) -> bool:
        return stage in self._deflated

    def deflate(self, pixels: Buffer, file: OutputFile, download: Callable[[], np.ndarray]) -> None:
        from ..images.write.cuda_png import deflate_blocks

        assert self._bench
        header, codecs = file.header, self._worker.codecs
        stride = pitch_of(header.window.width) * header.layout.pixel_bytes
        blocks = deflate_blocks(self._bench, pixels, stride, header, codecs, self._recorder)
        rows = None if all(blocks) else download()
        with self._recorder.timing("write"), file.writing() as writer:
            assert isinstance(writer, PngWriter)
            writer.write_all(blocks, rows)
