"""One-dimensional filter passes, from which resizes, blurs and convolutions are made.

Weights are worked out in float64 for each absolute position, so tiles cannot change them.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import Region, X
from .nodes import PIXEL, Edge, Formula, Node, Sampled, call, floats, ints
from .reach import Margins, Reach


class Filter(NamedTuple):
    """A filter's shape."""

    radius: float
    weight: Callable[[np.ndarray], np.ndarray]  # of the distance


def _cubic(b: float, c: float) -> Filter:
    """Mitchell and Netravali's family."""
    near = (12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b)
    far = (-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c)
    return Filter(2, lambda x: np.where(x < 1, np.polyval(near, x), np.polyval(far, x)))


def _blackman_harris(x: np.ndarray) -> np.ndarray:
    return np.cos(np.pi * x[..., np.newaxis] / 1.5 * np.arange(4)) @ (
        0.35875,
        0.48829,
        0.14128,
        0.01168,
    )


# With the widths that OpenImageIO gives them.
FILTERS = {
    "box": Filter(0.5, np.ones_like),
    "triangle": Filter(1, lambda x: 1 - x),
    "catmull-rom": _cubic(0, 0.5),
    "mitchell": _cubic(1 / 3, 1 / 3),
    "lanczos3": Filter(3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "blackman-harris": Filter(1.5, _blackman_harris),
    "gaussian": Filter(1.5, lambda x: np.exp(-2 * (x / 1.5) ** 2) * (x < 1.5)),
    "b-spline": _cubic(1, 0),
}


@record(eq=False)
class Taps:
    """Output `first + i` is the sum over k of `weights[k, i]` times input `starts[i] + k`."""

    first: int
    starts: np.ndarray
    weights: np.ndarray
    # If not 0, each output starts this many inputs after the last, and has the same weights.
    step: int = 0

    @property
    def span(self) -> tuple[int, int]:
        return self.first, self.first + len(self.starts)

    def needs(self, low: int, high: int) -> tuple[int, int]:
        """Outputs beyond the span count as the nearest within it."""
        return self._start(low), self._start(high - 1) + len(self.weights)

    def _start(self, output: int) -> int:
        return int(self.starts[min(max(output - self.first, 0), len(self.starts) - 1)])


@record
class Tapped:
    """The reach of taps along one axis."""

    axis: int
    taps: Taps

    def needs(self, wanted: Region) -> Region:
        return wanted.with_span(self.axis, *self.taps.needs(*wanted.span(self.axis)))


@lru_cache(32)
def taps_for(
    name: str,
    span: tuple[int, int],
    inputs: float,
    outputs: int,
    origin: float = 0,
    blur: float = 1,
) -> Taps:
    """`inputs` pixels, from `origin`, become `outputs`, from 0. `blur` widens the filter."""
    centres = origin + (2 * np.arange(*span) + 1) * inputs / (2 * outputs)
    if name == "nearest":
        return Taps(span[0], np.floor(centres).astype(np.int32), np.ones((1, len(centres)), "f4"))
    radius, weight = FILTERS[name]
    stretch = blur * max(1, inputs / outputs)
    # Only a box has weight at its very edge.
    reach = radius * stretch + (1e-9 if name == "box" else -1e-9)
    starts = np.ceil(centres - 0.5 - reach)
    count = int((np.floor(centres - 0.5 + reach) - starts).max()) + 1
    distances = np.abs(starts + np.arange(count)[:, np.newaxis] + 0.5 - centres)
    weights = np.where(distances <= reach, weight(distances / stretch), 0)
    step = int(inputs // outputs) if inputs in (2 * outputs, 3 * outputs, 4 * outputs) else 0
    weights = (weights / weights.sum(0)).astype(np.float32)
    return Taps(span[0], starts.astype(np.int32), weights, step)


def _pass(node: Node, edge: Edge, axis: int, reach: Reach) -> Sampled:
    edges = (Edge.CLAMP, edge) if axis else (edge, Edge.CLAMP)
    return Sampled(node, reach, edges)


def resampled(
    label: str, node: Node, axis: int, taps: Taps, edge: Edge, limited: bool = False
) -> Node:
    """With `limited`, no result leaves the range of the inputs under the filter's main lobe."""
    lobe = floats(0.06 * float(taps.weights.max()))
    picture = _pass(node, edge, axis, Tapped(axis, taps))
    counts, step = (ints(taps.first), ints(len(taps.weights))), taps.step if axis == X else 0
    table = call("Taps", *counts, taps.starts, taps.weights, step)
    apply = call("resample", picture, PIXEL, axis, table, limited, lobe)
    window = node.window.with_span(axis, *taps.span)
    return Formula(window, node.opaque and edge != Edge.BLACK, f"{label} {'xy'[axis]}", apply)


def weighted(
    label: str,
    node: Node,
    axis: int,
    weights: np.ndarray,
    edge: Edge,
    span: tuple[int, int] | None = None,
) -> Node:
    """The same weights at every position. The middle one, or the one before, is on the pixel."""
    before, after = (len(weights) - 1) // 2, len(weights) // 2
    window = node.window.with_span(axis, *span) if span else node.window
    reach = Margins(left=before, right=after) if axis == X else Margins(top=before, bottom=after)
    picture = _pass(node, edge, axis, reach)
    apply = call("weigh_line", picture, PIXEL, axis, weights.astype(np.float32))
    return Formula(window, node.opaque and edge != Edge.BLACK, f"{label} {'xy'[axis]}", apply)
