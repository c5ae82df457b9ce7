"""Text and SVG are drawn at the size and place that they end up with, and not resampled.

A picture keeps its `Artwork` while only matrices and colour steps change it. Each change makes a
new node, but none is drawn until a frame reads it, so only the last costs anything.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from typing import Any, ClassVar

import numpy as np

from ...shaders.compiler.records import record
from ..base.limits import MAX_DRAWN_PIXELS, check_drawn
from ..base.region import Region
from ..graph.makers import colored, format_of
from ..graph.matrices import Pair, rows_of
from ..graph.nodes import Node, Step, Stored
from ..graph.sources import Overhead, Reading, Rows, Source

# Beyond this, the float32 coordinates of those who draw lose their fractions.
_MAX_REACH = 1 << 20
# How many of its last nodes a pen keeps, so that a layer which only fades is drawn once.
_KEPT = 4


def window_round(bounds: Sequence[float], matrix: np.ndarray | None = None) -> Region:
    """The pixels that a rectangle touches."""
    x0, y0, x1, y1 = bounds
    corners = np.array([[x0, x1, x0, x1], [y0, y0, y1, y1], [1, 1, 1, 1]], np.float64)
    x, y, _ = corners if matrix is None else matrix @ corners
    low, high = (x.min() + 1e-6, y.min() + 1e-6), (x.max() - 1e-6, y.max() - 1e-6)
    return Region(*map(math.floor, low), *map(math.ceil, high))


class Pen(ABC):
    """Draws one thing on the host, in 8 bits with straight alpha."""

    channels: ClassVar[int]

    def __init__(self, digest: str) -> None:
        """`digest` is of all that shapes its pixels."""
        self.digest = digest
        self._recent: dict[object, Node] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def draw(self, matrix: np.ndarray, window: Region) -> np.ndarray:
        """As (height, width, channels)."""

    def stored(self, label: str, matrix: np.ndarray, window: Region) -> Node:
        key = rows_of(matrix), window
        with self._lock:
            if (node := self._recent.pop(key, None)) is None:
                format = format_of("uint8", self.channels, True)
                node = Stored(window, format.alpha < 0, label, format, _Sketch(self, label, *key))
            self._recent[key] = node
            if len(self._recent) > _KEPT:
                del self._recent[next(iter(self._recent))]
        return node


@record(eq=False, repr=False)
class _Sketch(Source):
    """What a pen will draw when it is first read."""

    pen: Pen
    label: str
    rows: tuple[tuple[float, ...], ...]
    window: Region
    drawn: list[np.ndarray] = field(default_factory=list)
    lock: Any = field(default_factory=threading.Lock)
    bound = ("pen", "label", "rows", "window", "drawn", "lock")

    def contents(self) -> tuple[Any, ...]:
        return self.pen.digest, self.rows, self.window

    def binds_as(self, other: "_Sketch") -> bool:
        return self is other

    def overhead(self, as_planes: bool) -> Overhead:
        # As the library draws it, as it hands it over, and as it is kept.
        return Overhead(4, 3 * min(self.window.area, MAX_DRAWN_PIXELS) * self.pen.channels)

    def array(self, reading: Reading) -> np.ndarray:
        check_drawn(self.label, *self.window.size)
        with self.lock:
            if not self.drawn:
                self.drawn.append(self.pen.draw(np.array(self.rows), self.window))
        return self.drawn[0]

    @contextmanager
    def open(self, reading: Reading) -> Iterator[Rows]:
        """Rows are asked for by their place, and its window may begin anywhere."""
        pixels, top = self.array(reading), self.window.y0
        yield lambda first, end: pixels[first - top : end - top]


class Drawing(ABC):
    """Something that has shapes, and no pixels of its own."""

    # All of it lies within these: left, top, right and bottom.
    bounds: Sequence[float]
    # Whether it costs little enough to be drawn again whenever it moves.
    is_quick: ClassVar[bool] = False

    @abstractmethod
    def node(self, matrix: np.ndarray, window: Region) -> Node:
        """`matrix` takes its own coordinates to pixels."""


@record(eq=False)
class Artwork:
    """A drawing, and what has been done to it to give a picture's node."""

    drawing: Drawing
    # The size of the picture's box, before that was rounded.
    size: Pair
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    steps: tuple[Step, ...] = ()

    def moved(self, matrix: np.ndarray, size: Pair | None = None) -> "Artwork":
        return replace(self, matrix=matrix @ self.matrix, size=size or self.size)

    def graded(self, steps: Sequence[Step]) -> "Artwork":
        return replace(self, steps=(*self.steps, *steps)) if steps else self

    def node(self, within: Region | None = None) -> Node | None:
        """None if it has been flattened to nothing, or lies too far out to be drawn."""
        window = window_round(self.drawing.bounds, self.matrix)
        is_flat = abs(np.linalg.det(self.matrix)) < 1e-12 or not window
        if is_flat or max(map(abs, window)) > _MAX_REACH:
            return None
        if within:
            window = window & within or Region.of_size(1, 1, within.x0 - 1, within.y0 - 1)
        return colored(self.drawing.node(self.matrix, window), self.steps)
