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
    """Takes 0 to `lift` and 1 to `gain`, then raises values above 0 to the power 1 / `gamma`."""

    lift: float | tuple[float, float, float] = 0.0
    gamma: Gamma | tuple[Gamma, Gamma, Gamma] = 1.0
    gain: float | tuple[float, float, float] = 1.0

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        lifts, gains = for_each_channel(self.lift, 0), for_each_channel(self.gain, 1)
        slopes = tuple(gain - lift for gain, lift in zip(gains, lifts, strict=True))
        powers = tuple(1 / gamma for gamma in for_each_channel(self.gamma, 1))
        return cdl_steps("grade", Grade(slopes, lifts, powers, 1.0), False, bool(self.animated))
