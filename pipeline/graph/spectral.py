"""Convolution by Fourier transforms: overlap-save, on blocks that are anchored at the origin.

The kernel's size alone chooses the blocks, so no bit depends on tiles or memory. One channel of two
neighbouring blocks is transformed at a time, as the real and the imaginary part. Channels never
mix, so a highlight's rounding stays out of alpha.

Each pass makes a `Strip`, 256 pixels wide, in which these pairs lie one below the other. So only a
few are in memory at once, however wide the picture is. A pixel of a strip is sixteen complex
points, and a pass transforms one hexadecimal digit of their position. It first exchanges the
points' number with that digit. Nothing is ever sorted, since the way back undoes the exchanges.

| Forwards | Digit | Lies in |
|---|---|---|
| Only for a side of 1024 | The quarter, along x and y | The picture |
| 1 | y, high | The picture, or the row's high digit |
| 2 | y, low | The row's low digit |
| 3 | x, high | The column's high digit |
| 4, which also multiplies and is the first step back | x, low | The column's low digit |
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import Region, X, Y
from .nodes import (
    PIXEL,
    STRIP_WIDTH,
    Apply,
    Edge,
    Formula,
    Node,
    Sampled,
    Strip,
    call,
    floats,
    ints,
)
from .reach import EVERYWHERE, Picks, Sparse

SMALL_SIDE, LARGE_SIDE = 256, 1024
# A larger kernel would leave too little of a block.
MAX_SIDE = 513
# The shifts of the two digits of a column or a row.
_LOW, _HIGH = 0, 4
# Blocks start on multiples of this, so that a vector of pixels lies in one.
_ALIGNMENT = 32
# Of a large block, the last pass keeps three quarters along each axis.
_MAX_STEP, _KEPT_PLANES = 768, 18


class Blocks(NamedTuple):
    """The blocks that cover a window, in pairs along x."""

    side: int
    channels: int
    corner: tuple[int, int]
    # The part of each block that the kernel does not wrap round.
    step: tuple[int, int]
    # How many pairs there are along x, and how many rows of them.
    counts: tuple[int, int]

    @property
    def rows(self) -> int:
        """Of a strip, for one channel of one pair."""
        return self.side**2 // (16 * STRIP_WIDTH)

    @property
    def pair_size(self) -> tuple[int, int]:
        return 2 * self.step[X], self.step[Y]

    @property
    def strip(self) -> Region:
        return Region.of_size(
            STRIP_WIDTH, self.rows * self.channels * self.counts[X] * self.counts[Y]
        )

    def argument(self) -> Apply:
        places = ints(*self.corner), ints(*self.step), ints(self.counts[X])
        return call("Blocks", self.side, self.channels, *places)


@record
class _Cut(Sparse):
    """The reach of the first strip: the pixels of its blocks."""

    blocks: Blocks
    lead: tuple[int, int]

    def needs(self, wanted: Region) -> Region:
        blocks = self.blocks
        (width, height), across = blocks.pair_size, blocks.counts[X]
        first, last = (y // (blocks.rows * blocks.channels) for y in (wanted.y0, wanted.y1 - 1))
        (top, left), (bottom, right) = divmod(first, across), divmod(last, across)
        if top != bottom:
            left, right = 0, across - 1
        x1, y1 = right * width + blocks.step[X] + blocks.side, bottom * height + blocks.side
        region = Region(left * width, top * height, x1, y1)
        return region.shifted(blocks.corner[X] - self.lead[X], blocks.corner[Y] - self.lead[Y])

    def picks(self, wanted: Region) -> Picks:
        top, end = self.needs(wanted).span(Y)
        return Picks(range(top + wanted.y0 % self.blocks.rows, end, self.blocks.rows))


@record
class _Exchange(Sparse):
    """The reach of an exchange along y: whole groups of the rows that differ in one digit."""

    shift: int

    def needs(self, wanted: Region) -> Region:
        rows = 16 << self.shift
        return Region(0, wanted.y0 // rows * rows, STRIP_WIDTH, -(-wanted.y1 // rows) * rows)

    def picks(self, wanted: Region) -> Picks:
        step, digit = 1 << self.shift, (wanted.y0 >> self.shift) % 16
        first = wanted.y0 - digit * step
        return Picks(range(first, first + 16 * step, step), slice(2 * digit, 2 * digit + 2))


@record
class _Repeated(Sparse):
    """The reach of the kernel's spectrum, whose rows serve each block in turn."""

    rows: int

    def needs(self, wanted: Region) -> Region:
        return EVERYWHERE

    def picks(self, wanted: Region) -> Picks:
        row = wanted.y0 % self.rows
        return Picks(range(row, row + 1))


@record
class _Joined(Sparse):
    """The reach of the result: the rows of the last strip that hold its blocks."""

    blocks: Blocks

    def needs(self, wanted: Region) -> Region:
        first, last = self._pair(*wanted.corner), self._pair(wanted.x1 - 1, wanted.y1 - 1)
        rows = self.blocks.rows * self.blocks.channels
        return Region(0, first * rows, STRIP_WIDTH, (last + 1) * rows)

    def picks(self, wanted: Region) -> Picks:
        blocks, (first, end) = self.blocks, self.needs(wanted).span(Y)
        y = min(max(wanted.y0 - blocks.corner[Y], 0), blocks.step[Y] * blocks.counts[Y] - 1)
        part, row = divmod(y % blocks.step[Y], blocks.rows)
        count = 2 if blocks.side == SMALL_SIDE else 6
        return Picks(range(first + row, end, blocks.rows), slice(part * count, (part + 1) * count))

    def _pair(self, *pixel: int) -> int:
        blocks = self.blocks
        column, row = (
            min(max((at - start) // size, 0), count - 1)
            for at, start, size, count in zip(
                pixel, blocks.corner, blocks.pair_size, blocks.counts, strict=True
            )
        )
        return row * blocks.counts[X] + column


def step_of(side: int, kernel_side: int) -> int:
    """How much of a block's side is kept; 0 or less if the kernel does not fit."""
    return min((side - kernel_side + 1) // _ALIGNMENT * _ALIGNMENT, _MAX_STEP)


def correlated(
    node: Node, weights: Node, lead: tuple[int, int], edges: tuple[Edge, Edge], side: int
) -> Node:
    """At p, the sum of `weights(q) * node(p + q - lead)`, for q counted from the weights' corner.

    The node's outliers count as 0; see `is_outlier` in `convolution.wgsl`.
    """
    opaque = node.opaque and Edge.BLACK not in edges
    blocks = _blocks_over(node.window, weights.window.size, side, 3 if opaque else 4)
    one_block = Blocks(side, 1, weights.window.corner, (side, side), (1, 1))
    kernel = _forwards(_cut(weights, one_block, (0, 0), (Edge.BLACK, Edge.BLACK)), one_block)
    spectrum = Sampled(_strip(one_block, kernel), _Repeated(one_block.rows))
    points = _forwards(call("without_outliers", _cut(node, blocks, lead, edges)), blocks)
    points = call("filtered_spectrum", points, PIXEL, spectrum, floats(1 / side**2))
    last = Sampled(_backwards(points, blocks), _Joined(blocks))
    size = ints(*(a * b for a, b in zip(blocks.pair_size, blocks.counts, strict=True)))
    apply = call("joined_from_blocks", last, PIXEL, blocks.argument(), size)
    return Formula(node.window, opaque, "convolve", apply)


def _blocks_over(window: Region, kernel: tuple[int, int], side: int, channels: int) -> Blocks:
    step_x, step_y = step_of(side, kernel[X]), step_of(side, kernel[Y])
    x0, y0 = window.x0 - window.x0 % (2 * step_x), window.y0 - window.y0 % step_y
    counts = -((x0 - window.x1) // (2 * step_x)), -((y0 - window.y1) // step_y)
    return Blocks(side, channels, (x0, y0), (step_x, step_y), counts)


def _cut(node: Node, blocks: Blocks, lead: tuple[int, int], edges: tuple[Edge, Edge]) -> Apply:
    picture = Sampled(node, _Cut(blocks, lead), edges)
    return call("cut_into_blocks", picture, PIXEL, blocks.argument(), ints(*lead))


def _forwards(points: Apply, blocks: Blocks) -> Apply:
    """The spectrum, which the last pass has not yet stored."""
    if blocks.side == LARGE_SIDE:
        points = _twiddled_both_ways(call("fourier_4_by_4", points))
        points = _exchanged(blocks, points, Y, _HIGH)
    points = _twiddled(call("fourier_16", points), Y)
    points = call("fourier_16", _exchanged(blocks, points, Y, _LOW))
    points = _twiddled(call("fourier_16", _exchanged(blocks, points, X, _HIGH)), X)
    return call("fourier_16", _exchanged(blocks, points, X, _LOW))


def _backwards(points: Apply, blocks: Blocks) -> Node:
    points = _twiddled(call("fourier_16", points), X)
    points = call("fourier_16", _exchanged(blocks, points, X, _LOW))
    points = _twiddled(call("fourier_16", _exchanged(blocks, points, X, _HIGH)), Y)
    points = call("fourier_16", _exchanged(blocks, points, Y, _LOW))
    if blocks.side == SMALL_SIDE:
        return _strip(blocks, points)
    points = _twiddled_both_ways(_exchanged(blocks, points, Y, _HIGH))
    return _strip(blocks, call("fourier_4_by_4", points), _KEPT_PLANES)


def _strip(blocks: Blocks, points: Apply, planes: int = 32) -> Node:
    return Strip(blocks.strip, False, "FFT", points, planes)


def _exchanged(blocks: Blocks, points: Apply, axis: int, digit: int) -> Apply:
    """Ends a pass, and starts the next."""
    strip = _strip(blocks, points)
    if axis == X:
        # Each tile of a strip is whole rows.
        return call("exchanged_along_x", Sampled(strip), PIXEL, digit)
    return call("exchanged_along_y", Sampled(strip, _Exchange(digit)), PIXEL, digit)


def _twiddled(points: Apply, axis: int) -> Apply:
    return call("twiddled", points, PIXEL, axis, _turns(16, SMALL_SIDE))


def _twiddled_both_ways(points: Apply) -> Apply:
    return call("twiddled_both_ways", points, PIXEL, _turns(4, LARGE_SIDE))


@cache
def _turns(radix: int, length: int) -> np.ndarray:
    """The twiddle factors of the first pass of a transform, by point, part and position."""
    turns = np.exp(-2j * np.pi * np.outer(np.arange(radix), np.arange(length // radix)) / length)
    # Rounded, since the last digits of a sine differ between machines, and a stamp would show that.
    return (np.stack([turns.real, turns.imag], 1).round(12) + 0.0).astype(np.float32)
