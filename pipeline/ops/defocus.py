import math
from typing import Annotated

from ..base.limits import MAX_BLADES, MAX_KERNEL_SIDE
from ..base.region import Region
from ..graph.convolution import convolved_with_node
from ..graph.nodes import PIXEL, Formula, call, floats, ints
from ..language.values import Length, Range
from ..picture.context import Context
from ..picture.picture import Picture
from .base import EdgeKey, Op

_MAX_RADIUS = MAX_KERNEL_SIDE // 2


class Defocus(Op, frozen=True):
    """Spreads each pixel evenly over a lens's aperture: a disc, or a polygon within that."""

    radius: Length
    """Of the disc. The rim is antialiased."""
    blades: Annotated[int, Range(0, MAX_BLADES)] = 0
    """0 for the disc, or 3 and more for a polygon with a corner at the top."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""
    changes_aovs = True

    def apply(self, picture: Picture, context: Context) -> Picture:
        radius, varies = context.length(self.radius), "radius" in self.animated
        # An ease may overshoot its keys.
        radius = max(radius, 0.0) if varies else radius
        if not 0 <= radius <= _MAX_RADIUS:
            raise self.error("radius", f"must be from 0 to {_MAX_RADIUS} pixels, not {radius:g}")
        if self.blades in (1, 2):
            raise self.error("blades", f"must be 3 or more, or 0 for a disc, not {self.blades}")
        reach = math.ceil(radius - 0.5)
        if reach == 0 and not varies:
            return picture
        apply = call("aperture", PIXEL, ints(reach), floats(radius), floats(self.blades))
        aperture = Formula(Region.of_size(2 * reach + 1, 2 * reach + 1), True, "aperture", apply)
        edges = context.edges(self.edge)
        return picture.but(convolved_with_node(picture.padded(), aperture, edges, True, varies))
