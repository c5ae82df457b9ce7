from collections.abc import Sequence
from typing import Annotated

from ..color.files import Grade, grade_of, read_corrections
from ..graph.nodes import Shade, Step, call, floats
from ..language.paths import Pattern
from ..language.values import Above
from ..picture.context import Context
from ..picture.picture import Picture
from .base import Op

Positive = Annotated[float, Above(0)]


class Cdl(Op, frozen=True):
    """An ASC colour decision: slope, offset and power, then saturation."""

    slope: float | tuple[float, float, float] | None = None
    """Multiplies. Default: 1."""
    offset: float | tuple[float, float, float] | None = None
    """Is then added. Default: 0."""
    power: Positive | tuple[Positive, Positive, Positive] | None = None
    """The exponent of the result. Default: 1."""
    saturation: float | None = None
    """Comes last. Default: 1."""
    path: Pattern | None = None
    """A file of grades, in place of those four. It needs `space`."""
    id: str | None = None
    """Which grade, if the file holds several. One without an ID goes by its index from 0."""
    clamp: bool = False
    """Whether values are held within 0 to 1."""

    def __post_init__(self) -> None:
        if self.path and (self.slope, self.offset, self.power, self.saturation) != (None,) * 4:
            raise self.error("path", "give either a file or numbers, not both")
        if self.path and self.space is None:
            raise self.error(
                "",
                'space is required: a CDL file does not say what it expects (often "ACEScct")',
            )
        if self.id is not None and not self.path:
            raise self.error("id", "needs a path")

    def steps(self, picture: Picture, context: Context) -> Sequence[Step]:
        if self.path:
            corrections = context.inputs.load(self.path, "corrections", read_corrections)
            grade = grade_of(self.path.path, corrections, self.id)
        else:
            saturation = 1.0 if self.saturation is None else self.saturation
            grade = Grade(
                for_each_channel(self.slope, 1),
                for_each_channel(self.offset, 0),
                for_each_channel(self.power, 1),
                saturation,
            )
        return cdl_steps("cdl", grade, self.clamp, bool(self.animated))


def cdl_steps(label: str, grade: Grade, clamp: bool, animated: bool) -> Sequence[Step]:
    if grade == ((1,) * 3, (0,) * 3, (1,) * 3, 1) and not (clamp or animated):
        return ()
    numbers = (*(floats(*triple) for triple in grade[:3]), floats(grade.saturation))
    return [Shade(label, call("cdl", *numbers, clamp))]


def for_each_channel(value: float | tuple[float, ...] | None, default: float) -> tuple[float, ...]:
    """Three numbers, from a key that takes one or three."""
    return value if isinstance(value, tuple) else (default if value is None else value,) * 3
