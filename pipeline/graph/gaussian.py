"""The Gaussian blur, at a cost per pixel that does not grow with sigma.

A wide one shrinks the picture with cubic B-splines, blurs what is left, and enlarges it again.
Variances add, so the small blur makes up exactly what the splines do not give. The grid is
anchored at the origin and chosen by sigma alone.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.region import Region, X, Y
from .makers import reread
from .nodes import Edge, Node, Stored
from .resampling import resampled, taps_for, weighted

# Up to here the plain filter is used.
DIRECT_LIMIT = 8.0
# Shrinking in steps no larger than this keeps few full-width rows in memory.
_MAX_STEP = 4
_FEW_TAPS = 20

Pass = Callable[[Node], Node]


def gaussian_reach(sigma: float) -> int:
    # Less than 0.01% of the weight lies beyond four sigmas.
    return math.ceil(4 * sigma)


def gaussian_weights(sigma: float) -> np.ndarray:
    reach = gaussian_reach(sigma)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    return weights / weights.sum()


def blurred(
    node: Node,
    sigmas: tuple[float, float],
    edges: tuple[Edge, Edge],
    animated: bool,
    window: Region | None = None,
) -> Node:
    """The node blurred. Along each axis that is blurred, it spans `window` (default: its own).

    An animated blur always takes the same passes, so that it always has the same kernels.
    """
    shrinks: list[list[Pass]] = []
    blurs: list[Pass] = []
    enlargements: list[Pass] = []
    for axis in (X, Y):
        sigma, edge, span = sigmas[axis], edges[axis], (window or node.window).span(axis)
        if animated or sigma > DIRECT_LIMIT:
            *down, blur, up = _pyramid(axis, sigma, node.window.span(axis), span, edge, animated)
            shrinks.insert(0, down)
            blurs.append(blur)
            enlargements.append(up)
        elif sigma:
            blurs.append(partial(_direct, axis, gaussian_weights(sigma), edge, span))
    # Passes along y are the cheap ones, so they go where the picture is largest.
    levels = range(max(map(len, shrinks), default=0))
    for step in (*(d[i] for i in levels for d in shrinks if i < len(d)), *blurs, *enlargements):
        node = step(node)
    return node


def _direct(axis: int, weights: np.ndarray, edge: Edge, span: tuple[int, int], node: Node) -> Node:
    (low, high), reach = node.window.span(axis), len(weights) // 2
    if isinstance(node, Stored) and len(weights) > _FEW_TAPS:
        # Unpacked once and not at every tap; and with margins, since a tap at an edge is a gather.
        margin = reach if (axis, edge) == (X, Edge.CLAMP) else 0
        node = reread(node, node.window.with_span(axis, low - margin, high + margin))
    return weighted("blur", node, axis, weights, edge, span)


def _weighted(
    axis: int, weights: np.ndarray, edge: Edge, span: tuple[int, int] | None, node: Node
) -> Node:
    return weighted("blur", node, axis, weights, edge, span)


def _pyramid(
    axis: int,
    sigma: float,
    given: tuple[int, int],
    span: tuple[int, int],
    edge: Edge,
    animated: bool,
) -> Iterator[Pass]:
    """The passes along one axis: those that shrink, the blur, and the one that enlarges.

    The input spans `given`, and the result `span`.
    """
    factor = 2 ** int(math.log2(sigma / 2)) if sigma > DIRECT_LIMIT else 1
    spline = "b-spline" if factor > 1 else "nearest"
    # The factor after each step, and the variance that the steps add.
    totals = [min(_MAX_STEP, factor)]
    while totals[-1] < factor:
        totals.append(min(totals[-1] * _MAX_STEP, factor))
    added = sum(total**2 / 3 for total in (*totals, factor)) if factor > 1 else 0
    weights = gaussian_weights(math.sqrt(sigma**2 - added) / factor)
    up = taps_for(spline, span, 1, factor)
    small = up.needs(*span)
    low, high = small[0] - len(weights) // 2, small[1] + len(weights) // 2
    downs = []
    for total, before in zip(totals[::-1], (*totals[-2::-1], 1), strict=True):
        if edge != Edge.WRAP:
            # Further out than this, the level is as constant as the edge rule says.
            low, high = max(low, given[0] // total - 4), min(high, given[1] // total + 5)
        downs.append(taps_for(spline, (low, high), total // before, 1))
        low, high = downs[-1].needs(low, high)
    for taps in downs[::-1]:
        # The step would be compiled in.
        taps = replace(taps, step=0) if animated else taps
        yield partial(resampled, "blur", axis=axis, taps=taps, edge=edge)
    yield partial(_weighted, axis, weights, edge, small)
    yield partial(resampled, "blur", axis=axis, taps=up, edge=edge)
