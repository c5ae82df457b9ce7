from collections.abc import Sequence
from typing import Annotated

from ..graph.nodes import Shade, Step, call, floats
from ..language.values import Above, Range
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Contrast(Op, frozen=True):
    """pivot x (value / pivot) ^ amount. Values below 0 stay as they are."""

    amount: Annotated[float, Range(0, 64)]
    """1 changes nothing."""
    pivot: Annotated[float, Above(0)] = 0.18
    """The value that stays."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        if self.amount == 1 and not self.animated:
            return ()
        return [Shade("contrast", call("contrast", floats(self.amount), floats(self.pivot)))]
