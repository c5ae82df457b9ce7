"""The value of `{ keys = [[time, value], ...], ease = "..." }` in one frame."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..base.errors import JobError
from .easing import Ease
from .values import Color, Length

# For the mean between two keys.
_SAMPLES = 32


class Keyframe(NamedTuple):
    """A value at a time."""

    frame: float
    value: Any
    ease: Ease  # towards the next key


def value_at(keys: Sequence[Keyframe], frame: float) -> Any:
    """The first and last values hold before and after. Two keys at one time make a cut."""
    if any(b.frame < a.frame for a, b in pairwise(keys)):
        raise JobError("keys must be in order of time")
    weights = [0.0] * len(keys)
    passed = sum(key.frame <= frame for key in keys)
    if 0 < passed < len(keys):
        a, b = keys[passed - 1 : passed + 1]
        weights[passed] = a.ease((frame - a.frame) / (b.frame - a.frame))
        weights[passed - 1] = 1 - weights[passed]
    else:
        weights[max(0, passed - 1)] = 1.0
    return _mixed([key.value for key in keys], weights)


def mean_between(keys: Sequence[Keyframe], first: int, frame: int) -> float:
    if frame == first:
        return float(value_at(keys, frame))
    low, high = sorted((first, frame))
    cuts = [low, *(key.frame for key in keys if low < key.frame < high), high]
    middles = [(i + 0.5) / _SAMPLES for i in range(_SAMPLES)]
    areas = (value_at(keys, a + (b - a) * t) * (b - a) for a, b in pairwise(cuts) for t in middles)
    return sum(areas) / _SAMPLES / (high - low)


def _mixed(values: Sequence[Any], weights: Sequence[float]) -> Any:
    first = values[0]
    if any(type(value) is not type(first) for value in values):
        raise JobError("all keys must have the same kind of value")
    if isinstance(first, Color):
        pairs = zip(values, weights, strict=True)
        return Color(tuple((w * share, part) for color, w in pairs for share, part in color.parts))
    if isinstance(first, tuple):
        if any(len(value) != len(first) for value in values):
            raise JobError("all keys must have the same number of values")
        parts = (_mixed(column, weights) for column in zip(*values, strict=True))
        return Length(*parts) if isinstance(first, Length) else tuple(parts)
    if type(first) not in (int, float):
        raise JobError("only numbers and colours can be keyframed")
    total = sum(value * weight for value, weight in zip(values, weights, strict=True))
    return total if isinstance(first, float) else int((total + 0.5) // 1)
