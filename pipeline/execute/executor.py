"""Carries out one frame's plan. It knows sources and sinks, and no format or kind of device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np

from ...backends.device import Command, Loan
from ...backends.errors import DeviceError, OutOfMemory
from ..base.region import Region, X, Y
from ..graph.sources import Given, Source
from ..plan.footprint import bytes_of, leaves_device, pitch_of
from ..plan.planner import Plan
from ..plan.template import Launch, Stage
from .kernels import Loaded
from .launcher import Launcher
from .readers import Filler, Readers
from .sinks import Sink
from .spill import Spill, empty_rows
from .transfers import Transfers
from .workspace import Arrangement, Errand, Stretch


class Executor:
    """One frame on one worker."""

    def __init__(
        self,
        plan: Plan,
        kernels: Mapping[Launch, Loaded],
        transfers: Transfers,
        sinks: Sequence[Sink],
    ) -> None:
        """There is a sink for each of the graph's outputs."""
        self._bindings, self._tiling = plan
        self._kernels, self._transfers, self._worker = kernels, transfers, transfers.worker
        self._queue, self._recorder = self._worker.queue, transfers.reading.recorder
        self._timing = self._recorder.timing
        stages = plan.template.stages
        self._sinks = {stage: sinks[stage.output] for stage in stages if stage.output is not None}
        self._sources = {
            stage: self._bindings.stored(stage).source for stage in self._bindings.overheads
        }
        self._loans = {
            s: loan for s, source in self._sources.items() if (loan := self._borrow(source))
        }
        # The outputs that kernels write where they are to end up.
        self._lending = {
            stage for stage in self._sinks if self._lent(stage, self._first_tile(stage))
        }
        self._spills: dict[Stage, Spill] = {}
        # A band that is wider than a tile, while it is put together.
        self._gathered: np.ndarray | None = None
        self._writing: Future[None] | None = None

    def _borrow(self, source: Source) -> Loan | None:
        array = source.array(self._transfers.reading)
        return None if array is None else self._queue.borrow(array, to_read=True)

    def _first_tile(self, stage: Stage) -> Region:
        window = self._bindings.windows[stage]
        return Region.of_size(*self._tiling.tile, *window.corner) & window

    def _lent(self, stage: Stage, tile: Region) -> Loan | None:
        array, window = self._sinks[stage].array_of(stage.part), self._bindings.windows[stage]
        if array is None:
            return None
        local = tile.shifted(-window.x0, -window.y0)
        part = array if tile == window else array[slice(*local.span(Y)), slice(*local.span(X))]
        return self._queue.borrow(part, to_read=False)

    def run(
        self,
        spill_folder: Path,
        check_stop: Callable[[], None],
        advance: Callable[[float], None],
        log: list[Command] | None = None,
    ) -> None:
        """`advance` is told how much of the frame is done, and `log` gains each command."""

        def pauses(stretch: Stretch) -> Iterator[int]:
            for count, progress in stretch.pauses:
                yield count
                advance(progress)
                check_stop()

        try:
            with ExitStack() as cleanup:
                self._set_up(spill_folder, cleanup)
                self._launcher.log = log
                for step in self._workspace.steps():
                    check_stop()
                    if isinstance(step, Stretch):
                        self._launcher.run(step, self._way_out, pauses(step))
                    else:
                        self._do(step)
                        advance(step.progress)
                self._launcher.wait()
                self._finish_writing()
        except BaseException:
            # No kernel may outlast the arrays that it was lent, and recordings may be half changed.
            with suppress(DeviceError, OutOfMemory):
                self._queue.finish()
            self._worker.drop_workspace()
            raise
        self._workspace.contents = self._keepable

    def _set_up(self, spill_folder: Path, cleanup: ExitStack) -> None:
        tiling, worker, regions = self._tiling, self._worker, self._tiling.demand.regions
        leaving = {stage for stage in regions if leaves_device(stage, tiling.spills)}
        # With a second, one tile is written out while the next is made.
        tile_count = min(worker.threads, tiling.cuts.tile_buffers) if leaving - self._lending else 0
        pitches = {stage: loan.pitch for stage, loan in self._loans.items()}
        is_on_host = worker.kernels.device.target.simd
        arrangement = Arrangement(tiling, pitches, tile_count, self._lending, is_on_host)
        workspace = worker.workspace(arrangement, self._kernels)
        self._workspace, self._tiles = workspace, workspace.tiles.copy()
        with self._timing("upload"):
            workspace.upload_tables(self._bindings.arguments)
        for stage in workspace.spilled:
            folder, window = (
                spill_folder if tiling.spills[stage] else None,
                self._bindings.windows[stage],
            )
            rows = tiling.schedule.kept_rows[stage]
            self._spills[stage] = Spill(stage, window, regions[stage], rows, folder, cleanup)
        self._launcher = Launcher(
            self._bindings,
            self._kernels,
            workspace,
            self._queue,
            self._recorder,
            self._loans,
            self._spills,
        )
        kept = ((stage, self._sources[stage]) for stage in workspace.keepers)
        self._keepable = {stage: source for stage, source in kept if not isinstance(source, Given)}
        self._unread = {
            stage: self._transfers.reader(stage, source)
            for stage, source in self._sources.items()
            if stage not in self._loans and not self._is_still_there(stage)
        }
        thread = worker.reader if worker.threads > 1 else None
        self._readers = Readers(
            self._unread, tiling.schedule.bands, regions, thread, self._recorder
        )
        cleanup.callback(self._readers.close)
        cleanup.callback(lambda: self._writing and wait([self._writing]))

    def _is_still_there(self, stage: Stage) -> bool:
        """Whether the last frame has left this source, and all that are read with it, in place."""
        contents = self._workspace.contents
        return all(contents.get(sibling) is self._sources[sibling] for sibling in stage.siblings)

    def _way_out(self, stage: Stage, tile: Region) -> Loan:
        loan = self._lent(stage, tile) if stage in self._lending else None
        return loan or Loan(self._tiles[0], pitch_of(tile.width))

    def _do(self, errand: Errand) -> None:
        band, tile, _ = errand
        stage, region = band.stage, band.region
        if stage.is_source:
            if stage in self._unread:
                ring = self._workspace.rings.get(stage)
                self._readers.read(band, ring, partial(self._keep, stage, region, "read"))
            return
        sink = self._sinks.get(stage)
        if stage in self._lending:
            return
        if sink and sink.take(
            tile, self._tiles[0], stage.part, lambda: self._download(stage, tile)[:, 0]
        ):
            return
        # A strip's band may have tiles one below the other.
        region = region.with_span(Y, *tile.span(Y))
        rows = self._whole_band(stage, region, tile)
        if rows is None:
            return
        if sink:
            self._write(sink, region, rows[:, 0], stage.part)
            return
        rows = self._after_host_step(stage, rows)
        if stage in self._spills:
            with self._timing("download"):
                self._spills[stage].write(region.y0, rows)
        else:
            self._keep(stage, region, "upload", partial(_copy, rows, region.y0))

    def _whole_band(self, stage: Stage, band: Region, tile: Region) -> np.ndarray | None:
        """Downloads the tile, and gives the band if that was its last."""
        pixels = self._download(stage, tile)
        if tile == band:
            return pixels
        rows = empty_rows(stage, *band.size) if self._gathered is None else self._gathered
        rows[:, :, tile.x0 - band.x0 : tile.x1 - band.x0] = pixels
        is_last = tile.x1 == band.x1
        self._gathered = None if is_last else rows
        return rows if is_last else None

    def _download(self, stage: Stage, tile: Region) -> np.ndarray:
        self._launcher.wait()
        with self._timing("download"):
            data = self._queue.read(self._tiles[0], bytes_of(stage, *tile.size))
        return _shaped(data, stage, tile.height)[:, :, : tile.width]

    def _write(self, sink: Sink, band: Region, rows: np.ndarray, part: int) -> None:
        def write() -> None:
            with self._timing("write"):
                sink.write(band, rows, part)

        self._finish_writing()
        self._writing = self._worker.writer.submit(write)
        # The rows may be a view of the tile.
        self._tiles.reverse()

    def _finish_writing(self) -> None:
        if self._writing:
            self._writing.result()

    def _after_host_step(self, stage: Stage, rows: np.ndarray) -> np.ndarray:
        if stage.host_step is None:
            return rows
        rows = rows.copy()
        with self._timing("compute"):
            planes = np.moveaxis(rows[..., 0], 1, 2)
            rgba = np.ones((*planes.shape[:2], 4), np.float32)
            rgba[..., : stage.planes] = planes
            self._bindings.terms[stage.host_step].on_host(rgba)
            planes[:] = rgba[..., : stage.planes]
        return rows

    def _keep(self, stage: Stage, band: Region, phase: str, fill: Filler) -> None:
        """Puts a band that is on the host into the stage's ring or spill."""
        if stage in self._spills:
            rows = empty_rows(stage, *band.size)
            with self._timing(phase):
                fill(band.y0, rows)
            with self._timing("download"):
                self._spills[stage].write(band.y0, rows)
            return
        self._launcher.wait()
        ring, row_bytes = self._workspace.rings[stage], bytes_of(stage, band.width, 1)
        for first, slot, count in ring.pieces(*band.span(Y)):
            with ExitStack() as staged:
                with self._timing("upload"):
                    place = self._queue.writing(ring.buffer, slot * row_bytes, count * row_bytes)
                    out = _shaped(staged.enter_context(place), stage, count)
                with self._timing(phase):
                    fill(first, out)
                with self._timing("upload"):
                    staged.close()


def _shaped(data: np.ndarray, stage: Stage, height: int) -> np.ndarray:
    return data.view(stage.layout.element).reshape(height, stage.planes, -1, stage.layout.channels)


def _copy(rows: np.ndarray, top: int, first: int, out: np.ndarray) -> None:
    out[:, :, : rows.shape[2]] = rows[first - top :][: len(out)]
