from collections.abc import Sequence

from ..graph.nodes import Shade, Step, call
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op


class Invert(Op, frozen=True):
    """1 - value. For a negative as an image editor makes it, add `space = "srgb"`."""

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        return [Shade("invert", call("invert_color"))]
