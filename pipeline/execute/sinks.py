"""Where an output's pixels go once they are computed: to files, or into an array."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from ...backends.device import Buffer
from ..base.region import Region, X, Y
from ..graph.nodes import Part
from ..images.codecs.tools import Codecs
from ..images.header import Header
from ..images.write.formats import is_plain_exr
from ..scene.delivery import Delivery, Panel

if TYPE_CHECKING:
    from ..images.write.exr import PlaneJoiner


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
# Takes a panel's planes, and may keep them.
FilmFeeder = Callable[[Panel, Sequence[np.ndarray]], None]
# Encoders load whole vectors, even at the end of a row.
_PLANE_ALIGNMENT = 64


class Sink:
    """Takes one output of one frame, from the top down. This one keeps nothing.

    The executor offers a tile in the cheapest way first: kernels write into `array_of`; else `take`
    has it on the device; else `write` has its band on the host.
    """

    def array_of(self, part: int) -> Any:
        """As (height, width, channels), if that packed part is to end up in one."""
        return None

    def take(
        self, tile: Region, pixels: Buffer, part: int, download: Callable[[], np.ndarray]
    ) -> bool:
        """Returns whether it has done so. The answer is the same for all tiles of a band."""
        return False

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        """Parts with one window all give a band before any gives the next. The rows are lent."""

    def finish(self) -> None:
        """Is called once it has had every pixel."""

    def close(self) -> None:
        """Discards what is not whole."""


class ArraySink(Sink):
    """Fills an array on the host."""

    def __init__(self, array: Any, window: Region) -> None:
        self.array, self.window = array, window

    def array_of(self, part: int) -> Any:
        return self.array

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        self.array[band.y0 - self.window.y0 :][: len(rows)] = rows


class FilmSink(Sink):
    """Gathers whole planes, and then gives each panel's film its part of them, without a copy."""

    def __init__(self, delivery: Delivery, feed: FilmFeeder) -> None:
        self._delivery, self._feed = delivery, feed
        # New for each frame, since an encoder may still be reading the last ones.
        self._planes = list(map(_new_plane, delivery.packed.parts))

    def array_of(self, part: int) -> Any:
        return self._planes[part]

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        top = self._delivery.packed.parts[part].node.window.y0
        self._planes[part][band.y0 - top :][: len(rows)] = rows

    def finish(self) -> None:
        film, panels = self._delivery.film, self._delivery.panels
        assert film
        left, top = panels[0].region.corner
        for panel in panels:
            x0, y0, x1, y1 = panel.region.shifted(-left, -top)
            planes = [
                plane[y0 // down : y1 // down, x0 // across : x1 // across]
                for plane, (across, down) in zip(self._planes, film.steps, strict=True)
            ]
            self._feed(panel, planes)


def _new_plane(part: Part) -> np.ndarray:
    """Its rows are aligned, and a spare one follows them."""
    (width, height), (element, channels) = part.node.window.size, part.layout
    pitch = width + -width % _PLANE_ALIGNMENT
    size = pitch * (height + 1) * part.layout.pixel_bytes
    memory = np.zeros(size + _PLANE_ALIGNMENT, np.uint8)
    aligned = memory[-memory.ctypes.data % _PLANE_ALIGNMENT :][:size]
    return aligned.view(element).reshape(-1, pitch, channels)[:height, :width]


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


def _joiner(
    delivery: Delivery, header: Header, parts: range, codecs: Codecs
) -> "_Joiner | PlaneJoiner":
    if len(parts) == 1 or delivery.output.split or not is_plain_exr(header):
        return _Joiner(header, parts)
    from ..images.write.exr import PlaneJoiner

    sizes = {part: delivery.packed.parts[part].layout.pixel_bytes for part in parts}
    return PlaneJoiner(header, sizes, codecs)


class PanelSink(Sink):
    """Writes to the destination of each panel."""

    def __init__(self, delivery: Delivery, codecs: Codecs, open: Opener) -> None:
        self._panels, self._codecs, self._opener = delivery.panels, codecs, open
        self._headers, shares = delivery.panels[0].header.all_parts, delivery.shares
        self._joiners = [
            _joiner(delivery, header, share, codecs)
            for header, share in zip(self._headers, shares, strict=True)
        ]
        # For each packed part, the part of the file that it belongs to.
        self._homes = [index for index, share in enumerate(shares) for _ in share]
        self._unfinished, self._is_split = len(shares), bool(delivery.output.split)
        self._open: dict[Path, Destination] = {}

    def write(self, band: Region, rows: np.ndarray, part: int) -> None:
        home = self._homes[part]
        if (pixels := self._joiners[home].add(rows, part)) is None:
            return
        if self._is_split:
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
