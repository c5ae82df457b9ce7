import math

from ..base.region import Region
from ..graph.matrices import centre_of, placement, rows_of
from ..graph.nodes import PIXEL, Edge, Formula, Sampled, call, floats
from ..graph.reach import Projected
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.turning import turned
from .base import Move, Wrap


class Rotate(Move, frozen=True):
    """Turns clockwise about the centre."""

    degrees: float
    """A fixed quarter turn is exact and swaps the canvas. Any other angle, or a keyframed one,
    keeps the canvas, leaves transparent corners, and samples with Catmull-Rom kept free of
    ringing."""

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        if self.degrees % 90 or self.animated:
            return False, False
        return wrap[::-1] if self.degrees % 180 else wrap

    def apply(self, picture: Picture, context: Context) -> Picture:
        return self._rotated(picture, "rotate")

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self._rotated(data, "rotate_nearest")

    def _rotated(self, picture: Picture, function: str) -> Picture:
        quarters, rest = divmod(self.degrees % 360, 90)
        if not rest and not self.animated:
            turns = int(quarters) % 4
            return (
                turned(picture, turns % 2 == 1, turns in (1, 2), turns >= 2) if turns else picture
            )
        sin, cos = (round(f(math.radians(self.degrees % 360)), 15) for f in (math.sin, math.cos))
        aspect, display = picture.pixel_aspect, picture.display
        # From an output pixel back to the input, with whole numbers at pixel centres.
        back = cos, sin / aspect, -sin * aspect, cos
        centre = (display.x0 + display.x1 - 1) / 2, (display.y0 + display.y1 - 1) / 2
        matrix = placement((1, 1), -self.degrees, centre_of(display), pixel_aspect=aspect)
        reach = Projected(rows_of(matrix), 3, picture.node.window)
        source = Sampled(picture.node, reach, (Edge.BLACK, Edge.BLACK))
        apply = call(function, source, PIXEL, floats(*centre), floats(*back))
        node = Formula(picture.node.window | display, False, "rotate", apply)
        return picture.moved(node, True)
