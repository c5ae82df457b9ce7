from collections.abc import Sequence

import numpy as np

from ..graph.makers import linear
from ..graph.nodes import Step
from ..picture.context import Context
from ..picture.picture import Picture
from .base import REC709_LUMA, Op


class Saturation(Op, frozen=True):
    """Moves colours towards (below 1) or away from their Rec.709 luminance."""

    amount: float
    """0 gives grey, and 1 changes nothing."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        matrix = self.amount * np.eye(3) + (1 - self.amount) * np.array([REC709_LUMA])
        return [linear("saturation", matrix, bool(self.animated))]
