"""What every op has."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal

from ..base.errors import located
from ..base.region import Region
from ..graph.nodes import Node, Step
from ..language.values import Range, Table
from ..picture.context import Context, graded
from ..picture.keys import Mask
from ..picture.picture import Picture

REC709_LUMA = (0.2126, 0.7152, 0.0722)
Wrap = tuple[bool, bool]
EdgeName = Literal["clamp", "wrap", "black"]
# One for both axes, or one for each.
EdgeKey = EdgeName | tuple[EdgeName, EdgeName]


class Op(Table, frozen=True, kw_only=True):
    """A change to a picture. Every op takes these keys."""

    space: str | None = None
    """The picture is converted to this [space](color.md#spaces) for the op, and back afterwards."""
    mask: Mask | None = None
    """[Where the op acts](compositing.md#masks)."""
    mix: Annotated[float, Range(0, 1)] = 1.0
    """The result is mixed with the op's input by mask x mix."""
    # Whether its result may pass a layer's box. The layer is cut and rounded before it, not after.
    makes_room: ClassVar[bool] = False
    # Whether colour AOVs undergo it too. They follow filters and moves, but not grades.
    changes_aovs: ClassVar[bool] = False
    # Whether `apply` is given the picture's extras, and answers for what becomes of them.
    uses_channels: ClassVar[bool] = False

    @property
    def encodes(self) -> bool:
        """Whether it leaves the picture in a space of its choosing."""
        return False

    def wrap_after(self, wrap: Wrap, before: Region, after: Region) -> Wrap:
        """The axes along which a picture still tiles, given its display windows."""
        return wrap

    def apply(self, picture: Picture, context: Context) -> Picture:
        """An op that leaves the picture in a new space sets its `space_chosen`."""
        return graded(picture, self.steps(picture, context))

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        """A colour op has these in place of `apply`."""
        return ()

    def move_data(self, data: Picture, context: Context) -> Picture:
        """An op that moves pixels must move data channels alike, without mixing any two."""
        return data

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        """A linear op takes weights on the pixels `after` it to weights on those `before` it."""
        raise self.error(
            "op",
            "this op has no adjoint; those of blur, convolve, resize, crop, flip, matrix and "
            "exposure are known",
        )

    def run(self, picture: Picture, context: Context) -> Picture:
        def change(part: Picture, is_data: bool) -> Picture:
            return self.move_data(part, context) if is_data else self._run(part, context)

        if self.uses_channels:
            return self._run(picture, context)
        if not self.changes_aovs:
            return self._run(picture.but(extras=()), context).but(extras=picture.extras)
        with located(self.where):
            return picture.with_each(change)

    def _run(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("space")):
            space = picture.space if self.space is None else context.space(self.space)
            given = context.converted(picture, space).but(space_chosen=False)
        with located(self.where):
            result = self.apply(given, context)
            adjoint = partial(self.adjoint, before=given, after=result, context=context)
            context.credits.note_adjoint(self, given.node, result.node, adjoint)
            if result.space_chosen:
                return result
            return context.converted(result, picture.space).but(space_chosen=picture.space_chosen)


class Move(Op, frozen=True):
    """An op that moves pixels, and so every channel."""

    changes_aovs = True

    def move_data(self, data: Picture, context: Context) -> Picture:
        return self.apply(data, context)
