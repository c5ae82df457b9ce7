from collections.abc import Sequence

from ..graph.nodes import Step
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Look(Op, frozen=True):
    """A look of the config."""

    name: str
    """As the [config](color.md#the-config) has it."""
    inverse: bool = False
    """Undoes it."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        return context.colors.look(self.name, picture.space, self.inverse)
