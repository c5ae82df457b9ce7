"""Where an output's pixels go once they are computed: to files, or into an array."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...backends.device import Buffer
from ..base.region import Region, X, Y
from ..images.codecs.tools import Codecs
from ..images.header import Header
from ..scene.delivery import Delivery, Panel


class Destination(Protocol):
    """Where a panel's pixels go. It is called by one thread at a time, not always the same."""

    def write(self, rows: np.ndarray, part: int = 0) -> None:
        """As `Writer.write`, to that part of a multi-part file."""

    def commit(self) -> None: ...

    def discard(self) -> None: ...


class Nowhere:
    """A destination that keeps nothing."""

    def write(self, rows: np.ndarray, part: int = 0) -> None:
        pass

    def commit(self) -> None:
        pass

    def discard(self) -> None:
        pass


Opener = Callable[[Panel, Codecs], Destination]


class Sink:
    """Takes one output of one frame, from the top down. This one keeps nothing.

    The executor offers a tile in the cheapest way first: kernels write into `array`; else `take`
    has it on the device; else `write` has its band on the host.
    """

    # As (height, width, channels), if the output is to end up in one.
    array: Any = None

    def take(self, tile: Region, pixels: Buffer, download: Callable[[], np.ndarray]) -> bool:
        """Returns whether it has done so. The answer is the same for all tiles of a band."""
        return False

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        """Parts with one window all give a band before any gives the next. The rows are lent."""

    def close(self) -> None:
        """Discards what is not whole."""


class ArraySink(Sink):
    """Fills an array on the host."""

    def __init__(self, array: Any, window: Region) -> None:
        self.array, self.window = array, window

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        self.array[band.y0 - self.window.y0 :][: len(rows)] = rows


class _Joiner:
    """Puts whole pixels together from the packed parts that make up one header's channels."""

    def __init__(self, header: Header, parts: range) -> None:
        self._header, self._parts = header, parts
        self._waiting: dict[int, np.ndarray] = {}

    def add(self, rows: np.ndarray, part: int) -> np.ndarray | None:
        """Gives the band's pixels once all its parts have come."""
        if len(self._waiting) + 1 < len(self._parts):
            self._waiting[part] = rows.copy()
            return None
        self._waiting[part] = rows
        parts = [self._waiting.pop(i).view(np.uint8) for i in self._parts]
        pixels = np.concatenate(parts, 2) if len(parts) > 1 else parts[0]
        return pixels if self._header.is_mixed else pixels.view(self._header.layout.element)


class PanelSink(Sink):
    """Writes to the destination of each panel."""

    def __init__(self, delivery: Delivery, codecs: Codecs, open: Opener) -> None:
        self._panels, self._codecs, self._opener = delivery.panels, codecs, open
        self._headers, shares = delivery.panels[0].header.all_parts, delivery.shares
        self._joiners = list(map(_Joiner, self._headers, shares))
        # For each packed part, the part of the file that it belongs to.
        self._homes = [index for index, share in enumerate(shares) for _ in share]
        self._unfinished = len(shares)
        self._open: dict[Path, Destination] = {}

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        home = self._homes[part]
        if (pixels := self._joiners[home].add(rows, part)) is None:
            return
        if len(self._headers) == 1:
            self._write(band, pixels)
            return
        (panel,) = self._panels
        self.destination(panel).write(pixels, home)
        if band.y1 == self._headers[home].window.y1:
            self._unfinished -= 1
            if not self._unfinished:
                self.commit(panel)

    def _write(self, band: Region, rows: np.ndarray) -> None:
        for panel in self._panels:
            if not (part := band & panel.region):
                continue
            local = part.shifted(-band.x0, -band.y0)
            self.destination(panel).write(rows[slice(*local.span(Y)), slice(*local.span(X))])
            if part.y1 == panel.region.y1:
                self.commit(panel)

    def destination(self, panel: Panel) -> Destination:
        if panel.path not in self._open:
            self._open[panel.path] = self._opener(panel, self._codecs)
        return self._open[panel.path]

    def commit(self, panel: Panel) -> None:
        self._open.pop(panel.path).commit()

    def close(self) -> None:
        for file in self._open.values():
            file.discard()
