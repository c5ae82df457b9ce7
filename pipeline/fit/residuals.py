"""The graph that takes a job's result and a reference to a small grid of residuals."""

import math
from typing import NamedTuple

import numpy as np

from ..base.region import Region, X, Y
from ..graph.nodes import Formula, Node, Thinned, call, ints
from ..graph.reduction import mean_of_runs

# About how many pixels the coarse scales look at, and how many cells the finest has at most.
_SAMPLE = 150_000
# The coarsest scale has at least so many cells along the picture's shorter side.
_FEWEST_CELLS = 4
_MARGIN_WEIGHT = 0.02
_SMALL_SIDE = 32


class Scale(NamedTuple):
    """How closely the pictures are compared."""

    # Residuals are averaged over cells of this many pixels a side.
    side: int
    # One row in so many is rendered.
    sparseness: int = 1
    is_coarse: bool = False


def scales_for(size: tuple[int, int]) -> list[Scale]:
    """From coarse to fine. Wide cells let a picture find its place from far away."""
    sparseness = _power_of_two(min(math.prod(size) / _SAMPLE * 1.5, size[Y] / 32))
    finest = _power_of_two(math.sqrt(math.prod(size) / _SAMPLE) * 2)
    # Interpolation smooths a plate's noise, which would draw single pixels to half-pixel shifts.
    finest = max(finest, 2 if min(size) >= _SMALL_SIDE else 1)
    scales, side = [], _power_of_two(min(size) / _FEWEST_CELLS)
    while side > finest:
        scales.append(Scale(side, sparseness, is_coarse=True))
        side //= 4
    return [*scales, *dict.fromkeys((Scale(finest, sparseness), Scale(finest)))]


def _power_of_two(most: float) -> int:
    return 1 << max(int(most), 1).bit_length() - 1


def smoothed(cells: np.ndarray) -> np.ndarray:
    """With softer sides, a cell feels where its picture is from further away.

    The margin counts little, since a picture that has to move would leave it bare.
    """
    margin = max(round(min(cells.shape[:2]) / 8), 1)
    weights = np.full_like(cells, _MARGIN_WEIGHT)
    weights[margin:-margin, margin:-margin] = 1
    cells = np.pad(cells * weights, ((1, 1), (1, 1), (0, 0)))
    cells = cells[:-2] + 2 * cells[1:-1] + cells[2:]
    return (cells[:, :-2] + 2 * cells[:, 1:-1] + cells[:, 2:]) / 16


class Yardstick(NamedTuple):
    """What a result is compared with. Both nodes have the result's size, at the origin."""

    reference: Node
    mask: Node
    # Whether the reference's 0 and 1 stand for anything beyond them.
    is_bounded: bool

    def cells(self, result: Node, scale: Scale, wants_squares: bool) -> Node:
        """Every scale has the same kernels. `residual` in fit.wgsl says what a cell holds."""
        # A cell has whole rows of its own, so a small one comes as a run of them.
        rows = 1 if scale.side >= scale.sparseness else scale.side
        period, (width, height) = rows * scale.sparseness, result.window.size
        window = Region.of_size(width, height // period * rows + min(height % period, rows))
        pictures = (
            Thinned(window, node.opaque, node, (rows, period))
            for node in (result, self.reference, self.mask)
        )
        settings = self.is_bounded, ints(wants_squares)
        node: Node = Formula(window, False, "residual", call("residual", *pictures, *settings))
        node = mean_of_runs(node, Y, max(rows, scale.side // scale.sparseness))
        return mean_of_runs(node, X, scale.side)
