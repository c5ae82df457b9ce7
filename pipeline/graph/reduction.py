"""Takes a picture to a few cells of statistics, by a fixed tree of passes.

Each pass makes one pixel of a run of 16, counted from the origin, so no sum depends on tiles. Only
the first goes down, so a row of cells needs few rows of the picture.
"""

from enum import IntEnum

from ..base.region import X, Y
from .nodes import PIXEL, Edge, Formula, Node, Sampled, call, ints
from .reach import Strided

_RUN = 16
_PASSES = (Y, X, X, X)
# Few enough for a float32 to count them exactly.
CELL_PIXELS: int = _RUN ** len(_PASSES)


class Measure(IntEnum):
    """What a cell says of each channel. The numbers are those in `statistics.wgsl`."""

    MIN = 0
    MAX = 1
    # The sum of the finite values, over `CELL_PIXELS`.
    MEAN = 2
    NAN = 3
    INFINITE = 4


def cells(node: Node, measure: Measure) -> Node:
    # Beyond the window lies what changes nothing: a pixel that is there already, or 0.
    edge = Edge.CLAMP if measure in (Measure.MIN, Measure.MAX) else Edge.BLACK
    for number, axis in enumerate(_PASSES):
        low, high = node.window.span(axis)
        window = node.window.with_span(axis, low // _RUN, -(-high // _RUN))
        picture = Sampled(node, Strided(1, _RUN) if axis == Y else Strided(_RUN, 1), (edge, edge))
        # The count is passed at launch, since an unrolled loop takes long to compile.
        run = picture, PIXEL, axis, ints(_RUN), 1 / _RUN
        apply = call("measure_of_run", *run, int(measure), number == 0)
        node = Formula(window, False, measure.name.lower(), apply)
    return node
