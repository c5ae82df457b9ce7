import math
from functools import lru_cache

import numpy as np

from ..base.limits import MAX_DISC_RADIUS
from ..graph.extremes import Extreme, half_widths
from ..graph.makers import derived, shared
from ..graph.nodes import PIXEL, Sampled, call, floats
from ..graph.reach import Margins
from ..language.values import BLACK, Color, Length
from ..picture.context import Context
from ..picture.picture import Picture
from .spread import spread_of
from .surround import Surround, open_edges, silhouette


class Outline(Surround, frozen=True):
    """Draws a line of `width` round the outside of the picture's alpha."""

    width: Length = Length(1.0)
    """The line is antialiased, with round corners."""
    color: Color = BLACK
    """The line is as opaque as the shape, and does not show through it."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        picture = picture.but(shared(picture.node))
        width, _ = spread_of(self, "width", MAX_DISC_RADIUS, context)
        edges, reach = open_edges(context), math.ceil(width)
        shape = silhouette(self.inside(picture, edges))
        base = self.with_room(picture, edges, shape.window.grown(reach))
        dilation = Extreme("outline", True, "width" in self.animated)
        solid = dilation.in_disc(shape, (width, width), edges, base.window)
        around = Sampled(shape, Margins.all_round(reach), edges)
        wider = call("with_soft_rim", solid, around, PIXEL, _rim(width))
        color = floats(*context.color(self.color, picture.space))
        node = derived(base, "outline", "outlined", wider, color, opaque=base.opaque)
        return picture.but(node, has_alpha=picture.has_alpha or not node.opaque)


@lru_cache(8)
def _rim(width: float) -> np.ndarray:
    """The offsets less than a pixel beyond the disc: x, y, and how far beyond it."""
    inner, outer = (half_widths((radius, radius), True) for radius in (width, width + 1))
    # The centre, so that the table is never empty.
    rim = [(0, 0, 0.0)]
    for y, (low, high) in enumerate(zip([-1, *inner, -1], outer, strict=True), -(len(outer) // 2)):
        for x in range(low + 1, high + 1):
            if (beyond := math.hypot(x, y) - width) < 1:
                rim += ((side, y, beyond) for side in {x, -x})
    return np.array(rim, np.float32)
