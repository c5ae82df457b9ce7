"""Built-in functions of abstract floats, which WGSL works out in double precision."""

import math
from collections.abc import Callable


def _saturate(x: float) -> float:
    return min(max(x, 0), 1)


def _smoothstep(low: float, high: float, x: float) -> float:
    t = _saturate((x - low) / (high - low))
    return t * t * (3 - 2 * t)


_SAME_IN_PYTHON = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "ceil", "cos", "cosh", "degrees"),
    *("exp", "exp2", "floor", "ldexp", "log2", "pow", "radians", "sin", "sinh", "sqrt", "tan"),
    *("tanh", "trunc"),
)
FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _SAME_IN_PYTHON},
    "fma": lambda a, b, c: a * b + c,
    "fract": lambda x: x - math.floor(x),
    "inverseSqrt": lambda x: 1 / math.sqrt(x),
    "log": lambda x: math.log(x),
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "round": lambda x: round(x),
    "saturate": _saturate,
    "smoothstep": _smoothstep,
    "step": lambda edge, x: 1 if edge <= x else 0,
}


def evaluated(name: str, *numbers: float) -> float:
    """Raises `ArithmeticError`, `TypeError` or `ValueError` if there is no finite result."""
    result = float(FUNCTIONS[name](*numbers))
    if not math.isfinite(result):
        raise OverflowError
    return result
