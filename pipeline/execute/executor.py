"""Carries out one frame's plan."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from ..base.environment import Cancelled
from ..base.region import Region, Y
from ..base.report import Recorder
from ..graph.makers import ArrayRows
from ..images.write.atomic import OutputFile
from ..plan.footprint import bytes_of, leaves_device, pitch_of
from ..plan.plan import Plan
from ..plan.stages import Launch, Stage
from .gpu_codecs import GpuCodecs
from .kernels import Loaded
from .launcher import Launcher
from .ring import Ring, view_of
from .sink import InMemory, Opener, Sink
from .sources import Fill, Sources
from .spill import Spill, empty_rows
from .worker import Worker


class Executor:
    def __init__(
        self,
        plan: Plan,
        kernels: Mapping[Launch, Loaded],
        worker: Worker,
        recorder: Recorder,
        stop: threading.Event,
        gpu_codecs: GpuCodecs,
    ) -> None:
        self._plan, self._worker, self._recorder = plan, worker, recorder
        self._launcher = Launcher(kernels, worker.queue, recorder, stop)
        self._queue, self._tiling, self._timing = worker.queue, plan.tiling, recorder.timing
        self._rings, self._spills = self._launcher.rings, self._launcher.spills
        self._stop, self._gpu_codecs = stop, gpu_codecs
        self._writing: Future[None] | None = None
        self._allocate()

    def _allocate(self) -> None:
        tiling, launches = self._tiling, self._plan.launches
        kept, (width, height) = tiling.schedule.kept_rows, tiling.tile
        held = [s for s in self._plan.stages if not s.delivery and s not in tiling.spills]
        self._borrowed = {stage: ring for stage in held if (ring := self._borrow(stage))}
        held = [stage for stage in held if stage not in self._borrowed]
        tiles = [
            bytes_of(stage, min(width, region.width), min(height, region.height))
            for stage, region in tiling.demand.items()
            if leaves_device(stage, tiling.spills)
        ]
        tabled = [launch for launch in launches if launch.tables]
        sizes = [bytes_of(stage, tiling.demand[stage].width, kept[stage]) for stage in held]
        sizes += [sum(table.nbytes for table in launch.tables) for launch in tabled]
        second = max(tiles) * (self._worker.threads > 1)
        first, other, self._launcher.nothing, *buffers = self._worker.buffers(
            [max(tiles), second, 0, *sizes]
        )
        self._tiles = [first, other] if second else [first]
        self._rings |= self._borrowed | {
            s: Ring(b, tiling.demand[s], kept[s]) for s, b in zip(held, buffers, strict=False)
        }
        tables = self._launcher.tables = dict(zip(tabled, buffers[len(held) :], strict=True))
        with self._timing("upload"):
            self._worker.upload_tables([(b, launch.tables) for launch, b in tables.items()])

    def _borrow(self, stage: Stage) -> Ring | None:
        rows, window = stage.source.rows if stage.source else None, stage.window
        if not isinstance(rows, ArrayRows) or pitch_of(window.width) != window.width:
            return None
        buffer = self._queue.borrow(rows.pixels)
        return None if buffer is None else Ring(buffer, window, window.height)

    def run(self, spill_folder: Path, open: Opener, advance: Callable[[float], None]) -> None:
        tiling, bands = self._tiling, self._tiling.schedule.bands
        with ExitStack() as cleanup:
            for stage, on_disk in tiling.spills.items():
                folder = spill_folder if on_disk else None
                self._spills[stage] = Spill(stage, tiling.demand[stage], folder, cleanup)
            sinks: dict[Stage, Sink] = {}
            for stage in self._plan.stages:
                if stage.delivery:
                    if not stage.part:
                        sink = Sink(stage.delivery, self._worker.codecs, open)
                        cleanup.enter_context(closing(sink))
                    sinks[stage] = sink
            sources = cleanup.enter_context(closing(Sources(tiling, self._worker, self._recorder)))
            cleanup.callback(lambda: self._writing and wait([self._writing]))
            for stage, band in bands:
                if self._stop.is_set():
                    raise Cancelled
                if stage.source:
                    self._read(stage, band, sources)
                elif not leaves_device(stage, tiling.spills):
                    self._compute_into_ring(stage, band)
                elif stage.delivery:
                    self._deliver(stage, band, sinks[stage])
                else:
                    rows = self._changed(stage, self._compute_to_host(stage, band))
                    self._keep(stage, band, partial(_copy, rows, band.y0), "upload")
                advance(1 / len(bands))
            self._finish_writing()

    def _read(self, stage: Stage, band: Region, sources: Sources) -> None:
        if stage in self._borrowed:
            return
        if not stage.chunks:
            self._keep(stage, band, sources.filler(stage, band), "upload")
            return
        ring = self._rings.get(stage)
        if ring and self._gpu_codecs.inflate(stage, band, sources.planes(stage), ring):
            ring.end = band.y1
        else:
            self._keep(stage, band, sources.filler(stage, band), "read")
        sources.passed(stage, band)

    def _keep(self, stage: Stage, band: Region, fill: Fill, phase: str) -> None:
        if stage in self._spills:
            rows = empty_rows(stage, *band.size)
            with self._timing(phase):
                fill(band.y0, rows)
            with self._timing("download"):
                self._spills[stage].write(band.y0, rows)
            return
        self._launcher.wait()
        ring, row_bytes = self._rings[stage], bytes_of(stage, band.width, 1)
        ring.end = band.y1
        for first, slot, count in ring.pieces(*band.span(Y)):
            with ExitStack() as staged:
                with self._timing("upload"):
                    place = self._queue.writing(ring.buffer, slot * row_bytes, count * row_bytes)
                    out = _shaped(staged.enter_context(place), stage, count)
                with self._timing(phase):
                    fill(first, out)
                with self._timing("upload"):
                    staged.close()

    def _deliver(self, stage: Stage, band: Region, sink: Sink) -> None:
        if self._deliver_directly(stage, band, sink):
            return
        rows = self._compute_to_host(stage, band)

        def write() -> None:
            with self._timing("write"):
                sink.write(band, rows[:, 0], stage.part)

        self._finish_writing()
        self._writing = self._worker.writer.submit(write)
        # The rows may be a view of the tile.
        self._tiles.reverse()

    def _deliver_directly(self, stage: Stage, band: Region, sink: Sink) -> bool:
        """Where the pixels need not pass through the host's hands."""
        assert stage.delivery
        (panel, *others), tile = stage.delivery.panels, self._tiles[0]
        if others or len(stage.delivery.parts) > 1 or band.width > self._tiling.tile[0]:
            return False
        to = sink.destination(panel)
        if isinstance(to, InMemory) and pitch_of(band.width) == band.width:
            rows = to.pixels[band.y0 - panel.region.y0 :][: band.height]
            if (buffer := self._queue.borrow(rows)) is not None:
                self._launcher.compute(stage, band, (buffer, view_of(band)))
                return True
        is_png = isinstance(to, OutputFile) and to.header.extension == "png"
        if not (is_png and self._gpu_codecs.deflates(stage) and band == stage.window):
            return False
        assert isinstance(to, OutputFile)
        self._finish_writing()
        self._launcher.compute(stage, band, (tile, view_of(band)))
        self._gpu_codecs.deflate(tile, to, lambda: self._download(stage, band)[:, 0])
        with self._timing("write"):
            sink.commit(panel)
        return True

    def _finish_writing(self) -> None:
        if self._writing:
            self._writing.result()

    def _changed(self, stage: Stage, rows: np.ndarray) -> np.ndarray:
        if stage.change:
            rows = rows.copy()
            with self._timing("compute"):
                planes = np.moveaxis(rows[..., 0], 1, 2)
                rgba = np.ones((*planes.shape[:2], 4), np.float32)
                rgba[..., : stage.planes] = planes
                stage.change(rgba)
                planes[:] = rgba[..., : stage.planes]
        return rows

    def _compute_into_ring(self, stage: Stage, band: Region) -> None:
        ring = self._rings[stage]
        ring.end = band.y1
        for tile in self._tiling.tiles(band):
            self._launcher.compute(stage, tile, (ring.buffer, ring.view()))

    def _compute_to_host(self, stage: Stage, band: Region) -> np.ndarray:
        rows = None if band.width <= self._tiling.tile[0] else empty_rows(stage, *band.size)
        for tile in self._tiling.tiles(band):
            self._launcher.compute(stage, tile, (self._tiles[0], view_of(tile)))
            if rows is None:
                return self._download(stage, tile)
            rows[:, :, tile.x0 - band.x0 : tile.x1 - band.x0] = self._download(stage, tile)
        assert rows is not None
        return rows

    def _download(self, stage: Stage, tile: Region) -> np.ndarray:
        self._launcher.wait()
        with self._timing("download"):
            data = self._queue.read(self._tiles[0], bytes_of(stage, *tile.size))
        return _shaped(data, stage, tile.height)[:, :, : tile.width]


def _shaped(data: np.ndarray, stage: Stage, height: int) -> np.ndarray:
    return data.view(stage.layout.element).reshape(height, stage.planes, -1, stage.layout.channels)


def _copy(rows: np.ndarray, top: int, first: int, out: np.ndarray) -> None:
    out[:, :, : rows.shape[2]] = rows[first - top :][: len(out)]
