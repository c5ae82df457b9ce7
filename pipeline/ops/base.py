"""What every op has."""

from collections.abc import Sequence
from typing import Literal

from ..context import Context, graded
from ..errors import located
from ..graph import Step
from ..job.values import Table
from ..picture import Picture

REC709_LUMA = (0.2126, 0.7152, 0.0722)
EdgeName = Literal["clamp", "wrap", "black"]


class Op(Table, frozen=True, kw_only=True):
    # The picture is converted to this for the op, and back afterwards.
    space: str | None = None

    def apply(self, picture: Picture, context: Context) -> Picture:
        """An op that leaves the picture in a new space sets its `space_chosen`."""
        return graded(picture, self.steps(picture, context))

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        """A colour op has these in place of `apply`."""
        return ()

    def run(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("space")):
            space = picture.space if self.space is None else context.space(self.space)
            given = context.converted(picture, space).but(space_chosen=False)
        with located(self.where):
            result = self.apply(given, context)
            if result.space_chosen:
                return result
            return context.converted(result, picture.space).but(space_chosen=picture.space_chosen)
