"""Takes a picture to a few cells of statistics, by a fixed tree of passes.

Each pass makes one pixel of a run of 16, counted from the origin, so no sum depends on tiles. Only
the first goes down, so a row of cells needs few rows of the picture.
"""

from enum import IntEnum

from ..base.region import X, Y
from .nodes import PIXEL, Edge, Formula, Node, Sampled, call, floats, ints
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
    for number, axis in enumerate(_PASSES):
        node = _of_runs(node, axis, _RUN, measure, number == 0)
    return node


def mean_of_runs(node: Node, axis: int, count: int) -> Node:
    """Of a finite picture. Every count has the same kernel."""
    return _of_runs(node, axis, count, Measure.MEAN, False)


def _of_runs(node: Node, axis: int, count: int, measure: Measure, is_first: bool) -> Node:
    # Beyond the window lies what changes nothing: a pixel that is there already, or 0.
    edge = Edge.CLAMP if measure in (Measure.MIN, Measure.MAX) else Edge.BLACK
    low, high = node.window.span(axis)
    window = node.window.with_span(axis, low // count, -(-high // count))
    picture = Sampled(node, Strided(1, count) if axis == Y else Strided(count, 1), (edge, edge))
    # The count is passed at launch, since an unrolled loop takes long to compile.
    run = picture, PIXEL, axis, ints(count), floats(1 / count)
    apply = call("measure_of_run", *run, int(measure), is_first)
    return Formula(window, False, measure.name.lower(), apply)
