"""Evaluates an instruction whose operands are all constants."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .values import BOOL, F32, I32, U32, ScalarType, Value

_DTYPES: dict[ScalarType, Any] = {F32: np.float32, I32: np.int32, U32: np.uint32}


def representable(number: Any, type: ScalarType) -> float | int | bool:
    """`number` rounded or wrapped to what `type` can hold."""
    if type is BOOL:
        return bool(number)
    if type is F32:
        with np.errstate(all="ignore"):
            return float(np.float32(number))
    bits = int(number) & 0xFFFFFFFF
    return bits - (1 << 32) if type is I32 and bits >> 31 else bits


def bits_of(constant: Value) -> int:
    return int(_DTYPES[constant.type](constant.attr).view(np.uint32))


def truncated_quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ANY: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "lt": operator.lt,
    "le": operator.le,
    "eq": operator.eq,
    "ne": operator.ne,
}
_FLOAT: dict[str, Callable[..., Any]] = {
    **_ANY,
    "div": np.divide,
    "min": np.fmin,
    "max": np.fmax,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "log2": np.log2,
    "exp2": np.exp2,
    "to_half": lambda a: np.float16(a).view(np.uint16),
    "convert": np.nan_to_num,
}
_INTEGER: dict[str, Callable[..., Any]] = {
    **_ANY,
    "div": truncated_quotient,
    "rem": lambda a, b: a - b * truncated_quotient(a, b),
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": lambda a: not a if isinstance(a, bool) else ~a,
    "shl": lambda a, b: a << (b & 31),
    "shr": lambda a, b: a >> (b & 31),
    "popcount": lambda a: (a & 0xFFFFFFFF).bit_count(),
    "clz": lambda a: 32 - (a & 0xFFFFFFFF).bit_length(),
    "reverse": lambda a: int(f"{a & 0xFFFFFFFF:032b}"[::-1], 2),
    "from_half": lambda a: np.uint16(a & 0xFFFF).view(np.float16),
    "convert": lambda a: a,
    "consecutive": lambda *_: False,
    "first_lane": lambda a: a,
    "all_lanes": lambda a: a,
}


def fold(op: str, type: ScalarType, args: Sequence[Value]) -> Any:
    with np.errstate(all="ignore"):
        if op == "bitcast":
            return np.uint32(bits_of(args[0])).view(_DTYPES[type])
        if args[0].type is F32:
            return _FLOAT[op](*(np.float64(a.attr) for a in args))
        return _INTEGER[op](*(a.attr for a in args))
