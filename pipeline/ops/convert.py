from ..base.errors import located
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Convert(Op, frozen=True):
    """Leaves the picture in another colour space."""

    to: str
    """A [space](color.md#spaces)."""

    @property
    def encodes(self) -> bool:
        return True

    def run(self, picture: Picture, context: Context) -> Picture:
        result = super().run(picture, context)
        return result.but(extras=context.converted(picture, result.space).extras)

    def apply(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("to")):
            return context.converted(picture, context.space(self.to)).but(space_chosen=True)
