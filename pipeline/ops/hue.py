import math
from collections.abc import Sequence

import numpy as np

from ..graph.makers import linear
from ..graph.nodes import Step
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Hue(Op, frozen=True):
    """Turns colours about the axis of greys: 120 degrees take red to green, and green to blue."""

    degrees: float
    """It keeps the mean of R, G and B, not luminance."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        # How much of a channel stays, goes to the next, and goes to the one after that.
        angles = (math.radians(self.degrees % 360 - 120 * places) for places in range(3))
        shares = [round((1 + 2 * math.cos(angle)) / 3, 14) for angle in angles]
        matrix = np.column_stack([np.roll(shares, channel) for channel in range(3)])
        return [linear("hue", matrix, bool(self.animated))]
