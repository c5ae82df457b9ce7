from ..picture.context import Context
from ..picture.keys import PictureKey
from ..picture.picture import Picture
from .base import Op


class Draw(Op, frozen=True):
    """Another picture, over this one as it stands, and in its space."""

    picture: PictureKey
    """The op's picture is the canvas for its place and its percentages. Its `blend` applies."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        return context.pictures.drawn(self.picture, picture, context)
