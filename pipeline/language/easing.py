"""The easing functions of CSS."""

import math
import re
from collections.abc import Callable
from functools import partial

from ..base.errors import JobError, suggestion

Ease = Callable[[float], float]


def _bezier(x1: float, y1: float, x2: float, y2: float, progress: float) -> float:
    def along(a: float, b: float, t: float) -> float:
        return 3 * (1 - t) * t * ((1 - t) * a + t * b) + t**3

    if progress in (0, 1):
        return progress
    low, high = 0.0, 1.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if along(x1, x2, middle) < progress else (low, middle)
    return along(y1, y2, low)


def _steps(count: int, position: str, progress: float) -> float:
    # The margin keeps a frame that falls exactly on a step from landing just before it.
    step = math.floor(progress * count + 1e-9) + (position in ("start", "both"))
    jumps = count + {"both": 1, "none": -1}.get(position, 0)
    return min(step, jumps) / jumps


_NAMED: dict[str, Ease] = {
    "linear": lambda progress: progress,
    "ease": partial(_bezier, 0.25, 0.1, 0.25, 1),
    "ease-in": partial(_bezier, 0.42, 0, 1, 1),
    "ease-out": partial(_bezier, 0, 0, 0.58, 1),
    "ease-in-out": partial(_bezier, 0.42, 0, 0.58, 1),
    "step-start": partial(_steps, 1, "start"),
    "step-end": partial(_steps, 1, "end"),
}
_NUMBER = r"(-?\d{0,6}\.?\d+)"


def parse_ease(text: str) -> Ease:
    name = "".join(text.lower().replace("_", "-").split())
    if name in _NAMED:
        return _NAMED[name]
    if found := re.fullmatch(rf"cubic-bezier\({','.join([_NUMBER] * 4)}\)", name):
        x1, y1, x2, y2 = map(float, found.groups())
        if not (0 <= x1 <= 1 and 0 <= x2 <= 1):
            raise JobError("the first and third number of a cubic-bezier must be from 0 to 1")
        return partial(_bezier, x1, y1, x2, y2)
    found = re.fullmatch(r"steps\((\d{1,9})(?:,(?:jump-)?(start|end|both|none))?\)", name)
    if found and int(found[1]) > (found[2] == "none"):
        return partial(_steps, int(found[1]), found[2] or "end")
    choices = [*_NAMED, "cubic-bezier(x1, y1, x2, y2)", "steps(n)"]
    raise JobError(f"unknown ease {str(text)!r}: {suggestion(text, choices)}")
