from collections.abc import Sequence

import numpy as np

from ..base.errors import JobError
from ..graph.nodes import Shade, Step, call, floats
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Clamp(Op, frozen=True):
    """Limits colour to a range: 0 to 1, unless an end is given. NaN becomes the lower end."""

    min: float | None = None
    """With only this, there is no upper end."""
    max: float | None = None
    """With only this, there is no lower end."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        low, high = (0, 1) if self.min is None and self.max is None else (self.min, self.max)
        largest = float(np.finfo(np.float32).max)
        low, high = -largest if low is None else low, largest if high is None else high
        if low > high:
            raise JobError(f"min ({low:g}) is above max ({high:g})")
        return [Shade("clamp", call("clamp_color", floats(low), floats(high)))]
