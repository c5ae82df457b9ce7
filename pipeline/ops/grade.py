from collections.abc import Sequence
from typing import Annotated

from ..color.files import Grade
from ..graph.nodes import Step
from ..language.values import Range
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op
from .cdl import cdl_steps, for_each_channel

Gamma = Annotated[float, Range(0.01, 100)]


class GradeOp(Op, frozen=True):
    """(lift + (gain - lift) x value) ^ (1 / gamma), for all channels or for each."""

    lift: float | tuple[float, float, float] = 0.0
    """What 0 becomes."""
    gamma: Gamma | tuple[Gamma, Gamma, Gamma] = 1.0
    """It leaves values below 0 alone."""
    gain: float | tuple[float, float, float] = 1.0
    """What 1 becomes."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        lifts, gains = for_each_channel(self.lift, 0), for_each_channel(self.gain, 1)
        slopes = tuple(gain - lift for gain, lift in zip(gains, lifts, strict=True))
        powers = tuple(1 / gamma for gamma in for_each_channel(self.gamma, 1))
        return cdl_steps("grade", Grade(slopes, lifts, powers, 1.0), False, bool(self.animated))
