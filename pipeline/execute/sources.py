"""Reads a frame's source stages, band by band, in the schedule's order."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from ..base.region import Region, Y
from ..base.report import Recorder
from ..images.read.exr import PlaneReader
from ..images.read.source import FileRows
from ..plan.stages import Stage
from ..plan.tiles import Tiling
from .worker import Worker

# Puts rows, from a first one, into an array of (rows, planes, padded width, channels).
Fill = Callable[[int, np.ndarray], None]
_COPY_BYTES = 1 << 20


class Sources:
    """A file is open only while it is read, as a job may have thousands."""

    def __init__(self, tiling: Tiling, worker: Worker, recorder: Recorder) -> None:
        self._demand, self._worker, self._recorder = tiling.demand, worker, recorder
        self._files = {stage: ExitStack() for stage in tiling.demand if stage.source}
        self._readers: dict[Stage, Callable[[int, int], np.ndarray]] = {}
        self._planes: dict[Stage, PlaneReader] = {}
        # The general reader may take one thread only, so it works a band ahead.
        bands = tiling.schedule.bands if worker.threads > 1 else ()
        self._coming = deque(band for band in bands if _is_general_file(band.stage))
        self._ahead: Future[np.ndarray] | None = None

    def planes(self, stage: Stage) -> PlaneReader:
        if stage not in self._planes:
            assert stage.source and isinstance(stage.source.rows, FileRows)
            reader = PlaneReader(stage.source.rows, self._worker.codecs)
            self._planes[stage] = self._files[stage].enter_context(closing(reader))
        return self._planes[stage]

    def filler(self, stage: Stage, band: Region) -> Fill:
        if stage.chunks:
            return self.planes(stage).fill
        if not (self._coming and _is_general_file(stage)):
            return partial(self._copy, self._rows(stage, band), band.y0)
        ahead, self._ahead = self._ahead, None
        rows = ahead.result() if ahead else self._rows(stage, band)
        self._coming.popleft()
        if self._coming:
            self._ahead = self._worker.reader.submit(self._rows, *self._coming[0])
        return partial(self._copy, rows, band.y0)

    def _rows(self, stage: Stage, band: Region) -> np.ndarray:
        with self._recorder.timing("read"):
            if stage not in self._readers:
                for other in stage.siblings or (stage,):
                    assert other.source
                    self._readers[other] = self._files[other].enter_context(
                        other.source.rows.open()
                    )
            rows = self._readers[stage](*band.span(Y))
        self.passed(stage, band)
        return rows

    def _copy(self, rows: np.ndarray, top: int, first: int, out: np.ndarray) -> None:
        source, target = rows[first - top :][: len(out)], out[:, 0, : rows.shape[1]]
        step = max(-(-_COPY_BYTES // out[0].nbytes), -(-len(out) // self._worker.threads))

        def copy(start: int) -> None:
            target[start : start + step] = source[start : start + step]

        list(self._worker.codecs.map(copy, range(0, len(out), step)))

    def passed(self, stage: Stage, band: Region) -> None:
        if band.y1 < self._demand[stage].y1:
            return
        self._files[stage].close()
        if stage.source and isinstance(rows := stage.source.rows, FileRows):
            decoder = rows.decoder
            if decoder.nan or decoder.infinite:
                path = str(decoder.storage.path)
                self._recorder.found_nonfinite(path, decoder.nan, decoder.infinite)

    def close(self) -> None:
        if self._ahead:
            wait([self._ahead])
        for file in self._files.values():
            file.close()


def _is_general_file(stage: Stage) -> bool:
    is_file = stage.source is not None and isinstance(stage.source.rows, FileRows)
    return is_file and not stage.chunks
