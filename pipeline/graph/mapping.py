"""Resamples a node at the positions that a map gives.

A first pass turns the map into places: for each pixel, where it reads and how large its ellipse
is. Each level of the input's pyramid then adds the pixels whose ellipses suit it.
"""

import math

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import Region, X, Y
from .makers import derived
from .matrices import Pair
from .nodes import PIXEL, Apply, Edge, Formula, Node, PieceBox, Sampled, Stored, call, floats
from .pyramid import FILTER_NUMBERS, HANDOVER, Edges, Level, ellipse_margin, pyramid, summed
from .reach import Margins, Whole
from .terms import walk

# Which of a place's four numbers is the size of its ellipse.
SIZE_PLANE = 2


@record
class Mapped(Whole):
    """The reach of a map into one level. It is all of the level, until the places are known.

    A place is x and y in the input's coordinates, then its ellipse's size and longest axis.
    """

    # The input's. The other fields are as in `Level`.
    window: Region
    origin: Pair
    pitch: Pair
    sizes: Pair
    filter: str

    def serves(self, sizes: np.ndarray) -> np.ndarray:
        """Which ellipses may read the level."""
        return (sizes >= self.sizes[0]) & (sizes <= 1.01 * HANDOVER * self.sizes[1])

    def around(self, places: Region, longest: float) -> Region:
        """What is read for places in a region. One beyond the window counts as on its edge."""
        low, high = (
            [rounded((side[axis] - self.origin[axis]) / self.pitch[axis]) for axis in (X, Y)]
            for rounded, side in ((math.floor, places[:2]), (math.ceil, places[2:]))
        )
        # A level goes on for a few pixels beyond the input.
        margin = ellipse_margin(self.filter, longest / min(self.pitch)) + 3
        return Region(*low, *high).grown(margin)


def absolute(box: Region) -> Apply:
    """Red and green run from 0 to 1 across the box, from its bottom left."""
    scale, offset = floats(box.width, -box.height), floats(box.x0, box.y1)
    return call("Mapping", floats(0, 0), scale, offset, False)


def relative(center: Pair, amount: Pair) -> Apply:
    """Red and green, less `center` and times `amount`, lead from the pixel itself."""
    return call("Mapping", floats(*center), floats(*amount), floats(0.5, 0.5), True)


def mapped(label: str, node: Node, map: Node, mapping: Apply, filter: str, edges: Edges) -> Node:
    """In the map's window. `mapping` is `absolute` or `relative`."""
    window, input = map.window, node.window
    # The map is stored apart from the input, even if they are one picture, so that a launch that
    # has a piece of the input still has all of the map.
    if not isinstance(map, Stored) or map in walk(node):
        map = derived(map, "", "unchanged", opaque=map.opaque)
    around = Sampled(map, Margins.all_round(1))
    wraps = [edge == Edge.WRAP for edge in edges]
    box = floats(*input.corner), floats(*input.size)
    survey = call("map_place", around, PIXEL, mapping, *box, *wraps)
    places = Sampled(Formula(window, False, f"{label} places", survey))
    shares = []
    for level in [Level(node)] if filter == "nearest" else pyramid(node, edges):
        _, origin, pitch, sizes = level
        picture = Sampled(level.node, Mapped(input, origin, pitch, sizes, filter), edges)
        inputs = picture, places, PieceBox(picture, places), around
        apply = call("map_level", *inputs, PIXEL, mapping, level.grid(), FILTER_NUMBERS[filter])
        shares.append(Formula(window, False, label, apply))
    return summed(shares)
