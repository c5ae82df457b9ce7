"""Which part of a picture a user's shader needs, as far as its code shows that."""

import array
import math
from collections.abc import Hashable, Sequence
from functools import lru_cache

from ...shaders.compiler.ir.program import ShaderText
from ...shaders.compiler.ir.ranges import ANYTHING, Interval, Probed, Ranges
from ...shaders.compiler.records import record
from ..base.region import EMPTY, Region, X, Y
from ..graph.nodes import Input, Numbers
from .picture import Picture

# Regions are rounded out to this many pixels, so that neighbouring rows share their bounds.
_CELL = 8
# As `FARTHEST_PIXEL` in `provided.wgsl`.
_FARTHEST = 2**29
# More than float32 moves a position, relative to its size.
_ROUNDING = 2**-20
_TYPE_CODES = {"f32": "f", "i32": "i", "u32": "I"}
# For each function that reads a picture: whether it takes a uv, and whether its y runs upwards.
_FUNCTIONS = {
    "sample": (True, False),
    "load": (False, False),
    "texture": (True, True),
    "texel": (False, True),
}


@record
class Reads:
    """Where a shader reads its pictures in one frame."""

    ranges: Ranges
    # The places of the pictures that it asks anything of, among the arguments.
    used: frozenset[int]
    # Those of them that have the box's size, and are read only at the pixel that is being drawn.
    at_own_pixel: frozenset[int]
    wants_mipmaps: bool
    # The arguments that bear on that, and so only these make two frames differ.
    fixed: tuple[tuple[Hashable, Interval], ...]
    box: Region
    # The places of `uv` and `pixel` among the arguments.
    uv: int
    pixel: int

    @classmethod
    def of(
        cls, source: ShaderText, arguments: Sequence[tuple[str, Input | Picture]], box: Region
    ) -> "Reads":
        from ...shaders.compiler.lower.survey import Offer, survey

        offers, numbers = [], list[Sequence[float]]()
        for name, value in arguments:
            if isinstance(value, Picture):
                offers.append(Offer(name, "Picture"))
                numbers.append(value.display.size)
            elif isinstance(value, Numbers):
                offers.append(Offer(name, value.type, value.count))
                numbers.append(array.array(_TYPE_CODES[value.type], value.words))
            else:
                offers.append(Offer(name, "f32", 4 if name == "color" else 2))
                numbers.append(())
        ranges, used, divisors, wants_mipmaps = survey(source, tuple(offers))
        at_own_pixel = frozenset(
            picture
            for picture, pairs in divisors.items()
            if numbers[picture] == box.size
            and all(tuple(numbers[index][i] for index, i in pair) == box.size for pair in pairs)
        )
        fixed = tuple(
            ((index, i), (numbers[index][i],) * 2 if numbers[index] else ANYTHING)
            for index, i in ranges.inputs
        )
        names = [name for name, _ in arguments]
        uv, pixel = names.index("uv"), names.index("pixel")
        return cls(ranges, used, at_own_pixel, wants_mipmaps, fixed, box, uv, pixel)


@lru_cache(4096)
def _probed(reads: Reads, region: Region) -> Probed:
    inputs = dict(reads.fixed)
    for axis in (X, Y):
        first, end = (side - reads.box.corner[axis] for side in region.span(axis))
        # The sides of the region lie half a pixel out, which is more than uv is rounded by.
        inputs[reads.uv, axis] = first / reads.box.size[axis], end / reads.box.size[axis]
        inputs[reads.pixel, axis] = first + 0.5, end - 0.5
    return reads.ranges.probed(inputs)


@record
class Surveyed:
    """The pixels of the picture in one of a shader's arguments that its code may read."""

    reads: Reads
    index: int
    box: Region

    def needs(self, wanted: Region) -> Region:
        low = (side // _CELL * _CELL for side in wanted.corner)
        high = (-(-side // _CELL) * _CELL for side in (wanted.x1, wanted.y1))
        probed, needed = _probed(self.reads, Region(*low, *high)), EMPTY
        for function, (takes_uv, counts_up) in _FUNCTIONS.items():
            if bounds := probed.get((self.index, function)):
                scale = self.box.size if takes_uv else (1, 1)
                (x0, x1), (y0, y1) = map(_pixels_round, bounds, scale)
                if counts_up:
                    y0, y1 = self.box.height - y1, self.box.height - y0
                needed |= Region(x0, y0, x1, y1).shifted(*self.box.corner)
        return needed


def _pixels_round(interval: Interval, scale: int) -> tuple[int, int]:
    """The span that holds the bilinear taps of any position in `interval * scale`."""
    low, high = (min(max(end * scale, -_FARTHEST), _FARTHEST) for end in interval)
    first = math.floor(low - abs(low) * _ROUNDING - 0.5)
    return first, math.floor(high + abs(high) * _ROUNDING - 0.5) + 2
