"""Cuts a spilled picture into the pieces that one tile of a map reads.

Each pixel of the tile belongs to one piece, and is computed from that piece alone. So the cuts
change no result, and any map runs in the same memory, however far it scatters its reads.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...backends.device import ROW_ALIGNMENT
from ..base.region import Region, X, Y
from ..graph.edges import after_edges, at_most_once
from ..graph.mapping import Mapped
from ..graph.reach import EVERYWHERE
from .bindings import Bindings
from .template import Launch

# What the host takes for each pixel of a tile, while it sorts them into pieces.
SORTING_BYTES = 64
# A piece this small is never cut. It holds the largest ellipse.
_SMALL_PIECE = 256 * 256
# A piece that fits is cut all the same if that leaves this share of its pixels to upload.
_WORTH_CUTTING = 0.7


class Portion(NamedTuple):
    """One launch of a tile."""

    # It computes the pixels whose place is in `piece`. They lie in `pixels`, and read `needed`.
    piece: Region
    pixels: Region
    needed: Region


def most_pixels(tile: tuple[int, int]) -> int:
    """In a piece, with the padding of its rows."""
    return max(2 * tile[X] * tile[Y], _SMALL_PIECE)


def portions(
    bindings: Bindings, launch: Launch, region: Region, places: np.ndarray, tile: tuple[int, int]
) -> Iterator[Portion]:
    """`places` is (rows, planes, width), for the region."""
    assert launch.piecewise
    read = launch.piecewise.read
    (use,) = read.uses
    reach = bindings.arguments[launch].ways[use][-1]
    assert isinstance(reach, Mapped)
    x, y, size, longest = np.moveaxis(places, 1, 0)
    if not (reading := reach.serves(size)).any():
        return iter(())
    # For each pixel that reads: the input's pixel at its place, and then its own position.
    points = np.empty((4, np.count_nonzero(reading)), np.int32)
    own = np.ix_(np.arange(*region.span(Y)), np.arange(*region.span(X)))[::-1]
    for axis, place in enumerate((x, y)):
        low, high = reach.window.span(axis)
        points[axis] = np.floor(place[reading]).astype(np.int32).clip(low, high - 1)
        points[2 + axis] = np.broadcast_to(own[axis], reading.shape)[reading]
    length = float(longest[reading].max())

    def needed(box: Region) -> Region:
        window = bindings.windows[read.stage]
        return at_most_once(window, after_edges(window, use.edges, reach.around(box, length)))

    return _cut(points, needed, most_pixels(tile))


def _cut(points: np.ndarray, needed: Callable[[Region], Region], most: int) -> Iterator[Portion]:
    def cost(box: Region) -> int:
        width, height = needed(box).size
        return (width + ROW_ALIGNMENT - 1) * height

    pending = [(EVERYWHERE, _box_round(points[:2]), points)]
    while pending:
        piece, box, points = pending.pop()
        if cost(box) > _SMALL_PIECE:
            axis = X if box.width >= box.height else Y
            (low, high), middle = piece.span(axis), sum(box.span(axis)) // 2
            is_before = points[axis] < middle
            sides = piece.with_span(axis, middle, high), piece.with_span(axis, low, middle)
            parts = points.compress(~is_before, 1), points.compress(is_before, 1)
            boxes = [_box_round(part[:2]) for part in parts]
            if cost(box) > most or sum(map(cost, boxes)) < _WORTH_CUTTING * cost(box):
                pending += zip(sides, boxes, parts, strict=True)
                continue
        yield Portion(piece, _box_round(points[2:]), needed(box))


def _box_round(points: np.ndarray) -> Region:
    return Region(*points.min(1).tolist(), *(points.max(1) + 1).tolist())
