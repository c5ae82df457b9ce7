"""What fusion leaves: stages, each a picture held in memory or written out, and their launches."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ...shaders.compiler.ir.program import Program
from ...shaders.compiler.ir.values import Layout
from ..base.region import EMPTY, Region, X, Y
from ..graph.nodes import Edge, Stored
from ..images.codecs.exr_chunks import Chunks
from ..scene.delivery import Delivery

PLANAR = Layout("float32")
# A buffer's place in a picture: origin, period and held size, each as x and y, then the pitch.
VIEW_WORDS = 7


@dataclass(eq=False)
class Read:
    """One of a kernel's source buffers."""

    stage: "Stage"
    # For each place where the kernel samples it: its edges, and from the launch's region to the
    # region sampled.
    uses: list[tuple[tuple[Edge, Edge], Callable[[Region], Region]]]
    view_word: int

    def needs(self, wanted: Region) -> Region:
        """Within the stage's window, except that a wrapped span may run on past its far side."""
        window = self.stage.window
        regions = [_within(window, edges, needs(wanted)) for edges, needs in self.uses]
        box = EMPTY
        for region in regions:
            box |= region
        for axis in (X, Y):
            if box and box.size[axis] >= window.size[axis]:
                box = box.with_span(axis, *window.span(axis))
        return box

    def extent(self, wanted: Region) -> Region:
        """As `needs`, but never wrapped: a span that crosses the seam takes the whole axis."""
        box, window = self.needs(wanted), self.stage.window
        for axis in (X, Y):
            if box and box.span(axis)[1] > window.span(axis)[1]:
                box = box.with_span(axis, *window.span(axis))
        return box


def _within(window: Region, edges: tuple[Edge, Edge], region: Region) -> Region:
    for axis, edge in enumerate(edges if region else ()):
        (low, high), (first, end) = region.span(axis), window.span(axis)
        if edge == Edge.WRAP:
            start = first + (low - first) % (end - first)
            low, high = start, start + high - low
        elif edge == Edge.CLAMP:
            low, high = min(max(low, first), end - 1), max(min(high, end), first + 1)
        else:
            low, high = max(low, first), min(high, end)
        region = region.with_span(axis, low, high)
    return region or EMPTY


@dataclass(eq=False)
class Launch:
    """A kernel and its arguments, but for the words that say where a tile lies."""

    program: Program
    params: np.ndarray
    tables: tuple[np.ndarray, ...]
    reads: tuple[Read, ...]
    bounds: Region
    labels: tuple[str, ...]
    corner_word: int
    target_word: int


@dataclass(eq=False)
class Stage:
    window: Region
    layout: Layout
    planes: int
    # It is read from a file, or made by launches. Each launch after the first works in place.
    source: Stored | None = None
    launches: list[Launch] = field(default_factory=list)
    # What the host then does to its RGBA, and where it is written.
    change: Callable[[np.ndarray], None] | None = None
    delivery: Delivery | None = None
    # Which of the delivery's parts it is.
    part: int = 0
    # The stages that read channels of the same file, itself included. They go in step.
    siblings: "tuple[Stage, ...]" = field(default=(), repr=False)
    # For a plain EXR that is read as planes, without the general reader.
    chunks: Chunks | None = None

    @property
    def pixel_bytes(self) -> int:
        return self.layout.pixel_bytes * self.planes
