from ..context import Context
from ..errors import located
from ..picture import Picture
from .base import Op


class Convert(Op, frozen=True):
    """Leaves the picture in another colour space."""

    to: str

    def apply(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("to")):
            return context.converted(picture, context.space(self.to)).but(space_chosen=True)
