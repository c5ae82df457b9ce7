import math
from typing import Literal

from ..base.region import Region
from ..graph.nodes import PIXEL, Apply, call, floats, ints
from ..language.values import BLACK, WHITE, Color, Length, Point
from ..picture.context import Context
from ..picture.picture import Picture
from ..picture.ramp import AnyStops, Mix, Mixer
from .base import Fill, picture_of


class Gradient(Fill, frozen=True):
    """Colours along a line, outwards, round a point, or between four corners."""

    type: Literal["linear", "radial", "conic", "mesh"] = "linear"
    """Which of those four."""
    stops: AnyStops | None = None
    """`[[0.0, "#000"], [1.0, "#fff"]]`, or only colours, spread evenly. Two at one position make a
    hard edge."""
    angle: float = 180.0
    """Degrees clockwise from straight up, as in CSS. A linear gradient runs that way, and a conic
    one starts there."""
    center: Point = (Length(percent=50), Length(percent=50))
    """From the layer's corner. Percentages here are of the layer."""
    extent: Length | None = None
    """A linear gradient's length, or a radial one's radius. Default: just reaching the farthest
    corner."""
    corners: tuple[Color, Color, Color, Color] | None = None
    """A mesh's colours: top left, top right, bottom left, bottom right."""
    mix: Mix = "linear"
    """The space in which colours mix, premultiplied."""

    def __post_init__(self) -> None:
        if (self.type == "mesh") != (self.corners is not None):
            raise self.error("", 'type = "mesh" and corners, four colours, go together')
        if self.corners and self.stops:
            raise self.error("stops", "a mesh has corners, not stops")

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        box, mixer = Region.of_size(*size or context.size), Mixer(self.mix, context)
        pixel = call("pixel_center", PIXEL, ints(0, 0))
        if self.corners:
            corners = (floats(*rgba) for rgba in mixer.coordinates(self.corners))
            mixed = call("mesh", call("as_fraction", pixel, floats(*box.size)), *corners)
            return picture_of(mixer.node("mesh gradient", box, mixed, self.corners), context)
        position = self._position(pixel, box, context.but(size=box.size))
        stops = (BLACK, WHITE) if self.stops is None else self.stops
        node = mixer.ramp(f"{self.type} gradient", box, position, stops, "stops" in self.animated)
        return picture_of(node, context)

    def _position(self, pixel: Apply, box: Region, context: Context) -> Apply:
        x, y = context.point(self.center)
        if self.type == "conic":
            return call("conic", pixel, floats(x, y), floats(self.angle / 360 % 1))
        sin, cos = (round(f(math.radians(self.angle)), 15) for f in (math.sin, math.cos))
        if self.extent:
            extent = context.length(self.extent)
        elif self.type == "radial":
            extent = math.hypot(max(x, box.width - x), max(y, box.height - y))
        else:
            # As in CSS, the ends just reach the corners.
            extent = abs(box.width * sin) + abs(box.height * cos)
        if extent < 0:
            raise self.error("extent", "cannot be negative")
        extent = max(extent, 1e-6)
        if self.type == "radial":
            return call("radial", pixel, floats(x, y), floats(1 / extent))
        return call("linear", pixel, floats(x, y), floats(sin / extent, -cos / extent))
