from functools import partial
from typing import Literal

from ..base.errors import JobError, located
from ..color.files import LutOptions, lut_steps
from ..language.paths import Pattern
from ..picture.context import Context, graded
from ..picture.picture import Picture
from .base import Op


class Lut(Op, frozen=True):
    """A LUT. It needs `space`, since a LUT does not say what it expects; `"working"` will do."""

    path: Pattern
    """A file in any format that OpenColorIO reads."""
    to: str | None = None
    """The space that it produces. Required if `space` is a log encoding."""
    interpolation: Literal["tetrahedral", "linear", "trilinear"] = "tetrahedral"
    """Between the points of a 3D LUT. `trilinear` is `linear`."""
    inverse: bool = False
    """Applies it backwards."""
    id: str | None = None
    """As for `cdl`."""

    @property
    def encodes(self) -> bool:
        return self.to is not None

    def __post_init__(self) -> None:
        if self.space is None:
            raise self.error(
                "", 'space is required: a LUT does not say what it expects ("working" is allowed)'
            )

    def apply(self, picture: Picture, context: Context) -> Picture:
        if self.to is None and context.colors.is_log(picture.space):
            raise JobError(
                f"to is required, since a LUT from {picture.space.name} may lead to a display "
                f'(to = "srgb") or stay as it is (to = "{picture.space.name}")'
            )
        with located(self.where.child("path")):
            options = LutOptions(self.id, self.interpolation == "tetrahedral", self.inverse)
            read = partial(lut_steps, options=options, files=context.inputs.files)
            steps = context.inputs.load(self.path, options, read)
        if self.to is None:
            return graded(picture, steps)
        with located(self.where.child("to")):
            return graded(picture, steps, context.space(self.to)).but(space_chosen=True)
