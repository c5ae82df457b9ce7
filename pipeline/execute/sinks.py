"""Where an output's pixels go once they are computed: to files, or into an array."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...backends.device import Buffer
from ..base.region import Region, X, Y
from ..images.codecs.tools import Codecs
from ..scene.delivery import Delivery, Panel


class Destination(Protocol):
    """Where a panel's pixels go. It is called by one thread at a time, not always the same."""

    def write(self, rows: np.ndarray) -> None:
        """As `Writer.write`."""

    def commit(self) -> None: ...

    def discard(self) -> None: ...


class Nowhere:
    """A destination that keeps nothing."""

    def write(self, rows: np.ndarray) -> None:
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
        """Every part of a band comes before any of the next. The rows are only lent."""

    def close(self) -> None:
        """Discards what is not whole."""


class ArraySink(Sink):
    """Fills an array on the host."""

    def __init__(self, array: Any, window: Region) -> None:
        self.array, self.window = array, window

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        self.array[band.y0 - self.window.y0 :][: len(rows)] = rows


class PanelSink(Sink):
    """Writes to the destination of each panel."""

    def __init__(self, delivery: Delivery, codecs: Codecs, open: Opener) -> None:
        self._panels, self._codecs, self._opener = delivery.panels, codecs, open
        self._part_count = len(delivery.packed.parts)
        self._parts: dict[int, np.ndarray] = {}
        self._open: dict[Path, Destination] = {}

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        if len(self._parts) + 1 < self._part_count:
            self._parts[part] = rows.copy()
            return
        self._parts[part] = rows
        parts = [self._parts.pop(i).view(np.uint8) for i in range(self._part_count)]
        pixels = np.concatenate(parts, 2) if len(parts) > 1 else parts[0]
        header = self._panels[0].header
        self._write(band, pixels if header.is_mixed else pixels.view(header.layout.element))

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
