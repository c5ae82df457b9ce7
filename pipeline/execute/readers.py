"""Reads a frame's sources, band by band, in the schedule's order."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack
from functools import partial

import numpy as np

from ..base.errors import RenderError
from ..base.region import Region, Y
from ..base.report import Recorder
from ..graph.sources import Reading, Rows, Source
from ..images.codecs.tools import Codecs
from ..plan.schedule import Band
from ..plan.template import Stage
from .ring import Ring

# Puts rows, from a first one, into an array of (rows, planes, padded width, channels).
Filler = Callable[[int, np.ndarray], None]
_COPY_BYTES = 1 << 20


class Reader:
    """Brings one source's bands to the device. This one takes any source, through the host."""

    def __init__(self, source: Source, reading: Reading, codecs: Codecs) -> None:
        self.source, self._reading, self._codecs = source, reading, codecs
        # Whether `prepare` does all the reading, on one thread, and so is best done a band ahead.
        self.works_ahead = source.array(reading) is None
        self._cleanup = ExitStack()

    def open(self) -> None:
        self._rows: Rows = self._cleanup.enter_context(self.source.open(self._reading))

    def send(self, band: Region, ring: Ring) -> bool:
        """Returns whether it has put the band straight into the ring."""
        return False

    def prepare(self, band: Region) -> Filler:
        return partial(self._copy, self._rows(*band.span(Y)), band.y0)

    def _copy(self, rows: np.ndarray, top: int, first: int, out: np.ndarray) -> None:
        source, target = rows[first - top :][: len(out)], out[:, 0, : rows.shape[1]]
        step = max(-(-_COPY_BYTES // out[0].nbytes), -(-len(out) // self._codecs.threads))

        def copy(start: int) -> None:
            target[start : start + step] = source[start : start + step]

        list(self._codecs.map(copy, range(0, len(out), step)))

    def close(self) -> None:
        self._cleanup.close()


class Readers:
    """One frame's readers. A file is open only while it is read, as a job may have thousands."""

    def __init__(
        self,
        readers: Mapping[Stage, Reader],
        bands: Sequence[Band],
        regions: Mapping[Stage, Region],
        thread: Executor | None,
        recorder: Recorder,
    ) -> None:
        """`regions` is what is read of each stage, and `thread` can read a band ahead."""
        self._readers, self._regions, self._thread, self._recorder = (
            readers,
            regions,
            thread,
            recorder,
        )
        self._opened: set[Stage] = set()
        early = {stage for stage, reader in readers.items() if reader.works_ahead and thread}
        self._coming = deque(band for band in bands if band.stage in early) if early else deque()
        self._ahead: Future[Filler] | None = None

    def read(self, band: Band, ring: Ring | None, keep: Callable[[Filler], None]) -> None:
        """Into the ring, or through `keep`."""
        reader = self._readers[band.stage]
        try:
            if reader.works_ahead:
                keep(self._prepared_ahead(band))
                return
            self._open(band.stage)
            if not (ring and reader.send(band.region, ring)):
                keep(reader.prepare(band.region))
        except RenderError:
            # A file that is being written looks damaged.
            reader.source.verify()
            raise
        self._passed(band)

    def _prepared_ahead(self, band: Band) -> Filler:
        ahead, self._ahead = self._ahead, None
        filler = ahead.result() if ahead else self._prepared(band)
        if self._thread:
            self._coming.popleft()
            if self._coming:
                self._ahead = self._thread.submit(self._prepared, self._coming[0])
        return filler

    def _prepared(self, band: Band) -> Filler:
        with self._recorder.timing("read"):
            self._open(band.stage)
            filler = self._readers[band.stage].prepare(band.region)
        self._passed(band)
        return filler

    def _open(self, stage: Stage) -> None:
        if stage not in self._opened:
            for sibling in stage.siblings:
                self._readers[sibling].open()
                self._opened.add(sibling)

    def _passed(self, band: Band) -> None:
        """After each band, since a panel may be committed before the last."""
        reader = self._readers[band.stage]
        reader.source.verify()
        if band.region.y1 == self._regions[band.stage].y1:
            reader.close()

    def close(self) -> None:
        if self._ahead:
            wait([self._ahead])
        for reader in self._readers.values():
            reader.close()
