from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ..graph.makers import colored
from ..graph.nodes import Affine, Node, Shade, Step, call, floats
from ..language.values import Range
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Exposure(Op, frozen=True):
    """Multiplies by 2 to the power of `stops`."""

    stops: Annotated[float, Range(-64, 64)]
    """1 doubles the light, and -1 halves it."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        gain = 2**self.stops
        if self.animated:
            return [Shade("exposure", call("gain", floats(gain, gain, gain)))]
        rows = tuple(map(tuple, (np.eye(3, 4) * gain).tolist()))
        return [Affine("exposure", rows, is_gain=True)]

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        return colored(weights, self.steps(before, context))
