"""The lowest or the highest value of each channel within a square or a disc.

Both are made of runs: the extreme of so many pixels along one axis. A long run is a few pixels at
each end, and between them whole blocks, which are a shorter run in a smaller picture. So its cost
per pixel does not grow with its length. A square is a run along each axis, and a disc is a few
overlapping runs in each of its rows.
"""

import math
from functools import lru_cache

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import Region, X, Y
from .makers import reread
from .nodes import PIXEL, Apply, Edge, Formula, Input, Node, Sampled, call, floats, ints
from .reach import Margins

Radii = tuple[float, float]
Span = tuple[int, int]

# As `BLOCK` in ranks.wgsl.
_BLOCK = 4
# Up to this length, a run is faster pixel by pixel.
_SHORT_RUN = 57
# Beyond this, the two ends of a run along y have a kernel each. If the picture has spilled, one
# kernel would fetch all the rows between them for each tile.
_TALL_RUN = 512
# An animated run always shrinks its picture this often, so that it always has the same kernels.
_ANIMATED_LEVELS = 3
# Up to this many pixels, a disc is faster pixel by pixel.
_SMALL_DISC = 49
# It keeps a radius that arithmetic left a hair short, as in 0.29 * 100, whole.
_HAIR = 1e-9


def half_widths(radii: Radii, is_disc: bool) -> np.ndarray:
    """How far each row of a square or a disc goes to either side, from the top."""
    across, down = (radius + _HAIR for radius in radii)
    rows = np.arange(-math.floor(down), math.floor(down) + 1)
    shares = np.sqrt(np.maximum(1 - (rows / down) ** 2, 0)) if is_disc else np.ones(len(rows))
    return np.asarray(np.floor(across * shares), np.int32)


@record
class _PixelsOfBlocks:
    """The reach of a pass that makes one pixel of each block."""

    axis: int

    def needs(self, wanted: Region) -> Region:
        low, high = wanted.span(self.axis)
        return wanted.with_span(self.axis, low * _BLOCK, high * _BLOCK)


@record
class _FirstBlocks:
    """The first whole block of each run, where runs start `offset` from their pixels."""

    axis: int
    offset: int

    def needs(self, wanted: Region) -> Region:
        low, high = wanted.span(self.axis)
        first, last = (-(-(pixel + self.offset) // _BLOCK) for pixel in (low, high - 1))
        return wanted.with_span(self.axis, first, last + 1)


@record
class Extreme:
    """Makes the passes that find the lowest values, or the highest. NaN is passed over."""

    label: str
    highest: bool
    animated: bool

    def in_square(self, node: Node, radii: Radii, edges: tuple[Edge, Edge]) -> Node:
        for axis in (Y, X):
            # By any edge rule, a larger one would find nothing more.
            radius = min(math.floor(radii[axis] + _HAIR), node.window.size[axis])
            if radius or self.animated:
                span = node.window.span(axis)
                node = self._runs(node, axis, span, -radius, 2 * radius + 1, edges[axis])
        return node

    def in_disc(self, node: Node, radii: Radii, edges: tuple[Edge, Edge], window: Region) -> Node:
        across, down = (math.floor(radius + _HAIR) for radius in radii)
        reach, found = Margins(across, down, across, down), self._nothing()
        for index, (length, starts) in enumerate(_covering(radii, self.animated)):
            if index:
                span = window.x0 - across, window.x1 + across
                runs = self._runs(node, X, span, 0, length, edges[X])
                picture = Sampled(runs, reach, (Edge.CLAMP, edges[Y]))
            else:
                picture = Sampled(node, reach, edges)
            found = call("extreme_of_taps", found, self.highest, picture, PIXEL, starts)
        assert isinstance(found, Apply)
        return Formula(window, node.opaque and Edge.BLACK not in edges, self.label, found)

    def _nothing(self) -> Input:
        """What any value replaces."""
        return floats(*[-math.inf if self.highest else math.inf] * 4)

    def _runs(
        self,
        node: Node,
        axis: int,
        span: Span,
        offset: int,
        length: int,
        edge: Edge,
        level: int = 0,
    ) -> Node:
        """At each position in `span`, the extreme of `length` pixels from `offset` further on."""
        edges = (Edge.CLAMP, edge) if axis == Y else (edge, Edge.CLAMP)
        opaque, label = node.opaque and edge != Edge.BLACK, f"{self.label} {'xy'[axis]}"

        window = node.window.with_span(axis, *span)

        def with_run(found: Input, start: int, count: int) -> Apply:
            last = start + count - 1
            reach = Margins(0, -start, 0, last) if axis == Y else Margins(-start, 0, last, 0)
            run = Sampled(node, reach, edges), PIXEL, axis, 1, ints(start), ints(count)
            return call("extreme_of_run", found, self._nothing(), self.highest, *run)

        if (level == _ANIMATED_LEVELS) if self.animated else (length <= _SHORT_RUN):
            return Formula(window, opaque, label, with_run(self._nothing(), offset, length))

        # Wherever a run starts, it holds this many whole blocks, after a head of less than one.
        head = min(_BLOCK - 1, length)
        count = (length - head) // _BLOCK
        firsts = _FirstBlocks(axis, offset)
        low, high = firsts.needs(window).span(axis)
        block = Sampled(node, _PixelsOfBlocks(axis), edges), PIXEL, axis, _BLOCK, 0, _BLOCK
        shrink = call("extreme_of_run", self._nothing(), self._nothing(), self.highest, *block)
        blocks = Formula(window.with_span(axis, low, high + count), opaque, label, shrink)
        middles = self._runs(blocks, axis, (low, high), 0, max(count, 1), Edge.CLAMP, level + 1)
        middle = Sampled(middles, firsts), PIXEL, axis, ints(offset), ints(count)
        begun = with_run(call("extreme_of_blocks", self._nothing(), *middle), offset, head)
        is_tall = axis == Y and length > _TALL_RUN and not self.animated
        found = reread(Formula(window, opaque, label, begun)) if is_tall else begun
        tail = offset + count * _BLOCK, length - count * _BLOCK
        return Formula(window, opaque, label, with_run(found, *tail))


@lru_cache(8)
def _covering(radii: Radii, animated: bool) -> list[tuple[int, np.ndarray]]:
    """Runs that together are a disc: each length, from 1 up, with the x and y of their starts."""
    rows = half_widths(radii, True).tolist()
    widest, lengths = max(rows), [1]
    if animated or sum(2 * half + 1 for half in rows) > _SMALL_DISC:
        # Two of the last cover most rows. The other is for those near the top and the bottom.
        lengths += [math.isqrt(4 * widest) or 1, widest + 1]
    # Each length has a run in the middle row, so that no table is empty.
    starts = {length: [(-widest, 0)] for length in lengths}
    for y, half in enumerate(rows, -(len(rows) // 2)):
        length = max(length for length in lengths if length <= 2 * half + 1)
        last = half + 1 - length
        starts[length] += ((x, y) for x in (*range(-half, last, length), last))
    return [(length, np.array(starts[length], np.int32)) for length in lengths]
