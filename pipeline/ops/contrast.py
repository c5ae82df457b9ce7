from collections.abc import Sequence
from typing import Annotated

from ..context import Context
from ..graph import Shade, Step, call, floats
from ..job.values import Above, Range
from ..picture import Picture
from .base import Op


class Contrast(Op, frozen=True):
    """pivot x (value / pivot) ^ amount. Values below 0 stay as they are."""

    amount: Annotated[float, Range(0, 64)]
    pivot: Annotated[float, Above(0)] = 0.18

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        if self.amount == 1 and not self.animated:
            return ()
        return [Shade("contrast", call("contrast", floats(self.amount), floats(self.pivot)))]
