"""The values that a job's keys take, beyond plain numbers and text."""

import re
from typing import Annotated, Any, NamedTuple

import msgspec

from ...shaders.compiler.records import record
from ..base.errors import JobError, Problem, Where
from ..base.limits import MAX_SIDE
from .css import css_color, name_hint


class Range(NamedTuple):
    """Limits on a number, both included."""

    low: float = -3.4e38
    high: float = 3.4e38


class Above(NamedTuple):
    """A limit that a number must be above."""

    low: float


class Fixed:
    """Marks a key that sets a size or a count, and so cannot be keyframed."""


class Averaged:
    """Marks a rate. Its keyframes give the mean since the first frame, so rate x time adds up."""


class Table(msgspec.Struct, frozen=True, kw_only=True):
    """A table of a job, as it stands in one frame. Its other fields are its keys."""

    where: Where = Where()
    # The keys whose values depend on the frame.
    animated: frozenset[str] = frozenset()

    def error(self, key: str, message: str) -> JobError:
        return JobError(Problem(message, self.where.child(key) if key else self.where))


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 3.4028235e38


_METRES = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_LENGTH = re.compile(r"\s*([-+]?\d{0,12}\.?\d+)\s*(%|px|mm|cm|m|in|ft)\s*", re.IGNORECASE)


class Length(NamedTuple):
    """A length. It is a sum, so that keyframes can pass from one unit to another."""

    pixels: float = 0.0
    percent: float = 0.0
    metres: float = 0.0

    @classmethod
    def parse(cls, raw: Any) -> "Length":
        if is_number(raw):
            return cls(float(raw))
        if not (isinstance(raw, str) and (found := _LENGTH.fullmatch(raw))):
            raise JobError(
                f'expected a number of pixels, or a length such as "25%" or "3mm", not {raw!r}'
            )
        number, unit = float(found[1]), found[2].lower()
        if unit in _METRES:
            return cls(metres=number * _METRES[unit])
        return cls(percent=number) if unit == "%" else cls(number)


class Swatch(NamedTuple):
    """One colour, as it is written."""

    rgba: tuple[float, ...]  # straight alpha
    is_srgb: bool  # else it is in the working space


@record
class Color:
    """A colour. It is a weighted mix, since keyframes can be blended only in the working space."""

    parts: tuple[tuple[float, Swatch], ...]

    @classmethod
    def parse(cls, raw: Any) -> "Color":
        if isinstance(raw, list) and len(raw) in (3, 4) and all(map(is_number, raw)):
            if not 0 <= (*raw, 1)[3] <= 1:
                raise JobError(f"alpha must be from 0 to 1, not {raw[3]}")
            return cls(((1.0, Swatch((*map(float, raw), 1.0)[:4], False)),))
        text = raw.strip().lower() if isinstance(raw, str) else ""
        found = re.fullmatch(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})", text)
        if not found:
            if rgba := css_color(text):
                return cls(((1.0, Swatch(rgba, True)),))
            raise JobError(
                'expected a colour, as "#rrggbb", as in CSS ("teal", "rgb(0 128 128 / 50%)", '
                f'"oklch(54% 0.09 195)") or as 3 or 4 numbers, not {raw!r}{name_hint(text)}'
            )
        digits = found[1] if len(found[1]) > 4 else "".join(digit * 2 for digit in found[1])
        codes = (*bytes.fromhex(digits), 255)[:4]
        return cls(((1.0, Swatch(tuple(code / 255 for code in codes), True)),))

    @property
    def opaque(self) -> bool:
        """In every frame."""
        return all(swatch.rgba[3] == 1 for _, swatch in self.parts)


BLACK, WHITE, CLEAR = map(Color.parse, ("#000", "#fff", "#0000"))

Side = Annotated[int, Range(1, MAX_SIDE), Fixed]
Size = Annotated[tuple[Side, Side], Fixed]
Point = tuple[Length, Length]
Stops = tuple[tuple[float, Color], ...]
