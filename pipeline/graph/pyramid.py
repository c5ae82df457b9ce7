"""Smaller copies of a picture, which a warp reads where it shrinks the picture much.

`warp.wgsl` says what an ellipse is, and how its size chooses between the levels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.region import X, Y
from .makers import transparent
from .matrices import Pair, scaling, translation
from .nodes import Added, Apply, Edge, FirstAdded, Node, call, floats, ints
from .resampling import FILTERS, Taps, resampled, taps_for

Edges = tuple[Edge, Edge]
# The filters, by their numbers in `weights.wgsl`.
FILTER_NUMBERS = {
    name: number
    for number, name in enumerate(
        (
            "nearest", "auto", "box", "triangle", "catmull-rom", "mitchell", "lanczos3",
            "blackman-harris", "gaussian",
        )
    )
}  # fmt: skip
# These three are also in `warp.wgsl`. Each level's pixels are this many times those of the last.
LEVEL_STEP = 4
# A level takes over from the last between an ellipse of one of its pixels and this many.
HANDOVER = 1.25
# The longest axis of an ellipse, in a level's pixels.
LONGEST_ELLIPSE = 20
# A level is a little soft, since a long ellipse would not remove what had aliased in it.
_LEVEL_BLUR = 1.2
# Sizes of ellipse below and above any that there is.
NO_SIZE, ANY_SIZE = 0.5, 1e30


class Level(NamedTuple):
    """A picture, perhaps shrunk. Its coordinate c is the picture's `origin + c * pitch`."""

    node: Node
    origin: Pair = (0.0, 0.0)
    pitch: Pair = (1.0, 1.0)
    # The sizes of ellipse at which it starts to take over, and to hand over.
    sizes: Pair = (NO_SIZE, ANY_SIZE)

    @property
    def from_picture(self) -> np.ndarray:
        """The matrix from the picture's coordinates to its own."""
        (x, y), (width, height) = self.origin, self.pitch
        return scaling(1 / width, 1 / height) @ translation(-x, -y)

    def grid(self, zero: Sequence[int] = (0, 0)) -> Apply:
        """For a kernel whose positions in the picture count from `zero`."""
        x, y, _ = np.floor(self.from_picture @ (*zero, 1)).tolist()
        origin = (self.origin[a] + (x, y)[a] * self.pitch[a] - zero[a] for a in (X, Y))
        density = (1 / side for side in self.pitch)
        return call("Grid", ints(x, y), floats(*origin), floats(*density), floats(*self.sizes))


def filter_radius(filter: str) -> float:
    if filter == "nearest":
        return 0.5
    return FILTERS["lanczos3" if filter == "auto" else filter].radius


def ellipse_margin(filter: str, longest: float) -> int:
    """How far the taps go from the centre of an ellipse whose longest axis is `longest`."""
    length = min(max(longest, 1), LONGEST_ELLIPSE)
    # A slanted ellipse's corner lies beyond its axis. Two pixels more allow for rounding.
    return math.ceil(filter_radius(filter) * length * math.sqrt(2)) + 2


def shrunk(
    level: Level, factors: Pair, edges: Edges, animated: bool = False, blur: float = 1
) -> Level:
    """An animated one always takes the same passes, so that it always has the same kernels."""
    node, origin, pitch = level.node, list(level.origin), list(level.pitch)
    # The pass along y is the cheap one, but it holds as many rows as it has taps.
    for axis in (Y, X) if factors[Y] <= LEVEL_STEP and not animated else (X, Y):
        if factors[axis] > 1 or animated:
            span = node.window.span(axis)
            taps, start, factor = _shrinking(span, factors[axis], edges[axis], blur)
            # The step would be compiled in.
            taps = Taps(taps.first, taps.starts, taps.weights) if animated else taps
            node = resampled("shrink", node, axis, taps, edges[axis], limited=True)
            origin[axis] += start * pitch[axis]
            pitch[axis] *= factor
    return Level(node, (origin[X], origin[Y]), (pitch[X], pitch[Y]))


def _shrinking(
    span: tuple[int, int], factor: float, edge: Edge, blur: float
) -> tuple[Taps, float, float]:
    """The taps, the input's coordinate at the output's 0, and the factor that they achieve."""
    low, inputs = span[0], span[1] - span[0]
    outputs = math.ceil(inputs / factor)
    if factor == 1:
        return taps_for("nearest", span, 1, 1), 0, 1
    if edge == Edge.WRAP:
        taps = taps_for("lanczos3", (0, outputs), inputs, outputs, low, blur)
        return taps, low, inputs / outputs
    if edge == Edge.BLACK and factor > inputs + 2:
        # The picture is a speck in one pixel, with black on either side of it.
        weights = np.full((inputs + 2, 1), 1 / factor, np.float32)
        return Taps(0, np.array([low - 1], np.int32), weights), low + (inputs - factor) / 2, factor
    # Further out than two pixels, the level is as constant as the edge rule says.
    return taps_for("lanczos3", (-2, outputs + 2), factor, 1, low, blur), low, factor


def pyramid(node: Node, edges: Edges) -> list[Level]:
    """From the picture itself to a level that has only a few pixels."""
    levels, pitch = [Level(node)], 1
    while max(node.window.size) > LEVEL_STEP * pitch:
        last, pitch = levels.pop(), pitch * LEVEL_STEP
        smaller = shrunk(last, (LEVEL_STEP, LEVEL_STEP), edges, blur=_LEVEL_BLUR)
        levels.append(last._replace(sizes=(last.sizes[0], pitch)))
        levels.append(smaller._replace(sizes=(pitch, ANY_SIZE)))
    return levels


def summed(shares: Sequence[Node]) -> Node:
    """Adds up what each level gives. A kernel could not read them all at once."""
    first, *others = shares
    total: Node = FirstAdded(first.window, False, transparent(first.window), first)
    for share in others:
        total = Added(total.window, False, total, share)
    return total
