"""WGSL's operators and conversions on scalars, vectors and matrices."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from ..ir.builder import Builder
from ..ir.errors import ShaderError
from ..ir.folding import truncated_quotient
from ..ir.values import BOOL, F32, I32, U32, ScalarType, Value
from .items import (
    RANGES,
    Aggregate,
    Evaluated,
    Scalar,
    as_type,
    describe,
    mapped,
    parts_of,
    scalar,
    type_of,
    vector,
)

NUMBERS, INTEGERS = (F32, I32, U32), (I32, U32)
_BINARY: dict[str, tuple[str, tuple[ScalarType, ...], Callable[[Any, Any], Any]]] = {
    "+": ("add", NUMBERS, operator.add),
    "-": ("sub", NUMBERS, operator.sub),
    "*": ("mul", NUMBERS, operator.mul),
    "/": ("div", NUMBERS, operator.truediv),
    "%": ("rem", NUMBERS, math.fmod),
    "&": ("and", (*INTEGERS, BOOL), operator.and_),
    "|": ("or", (*INTEGERS, BOOL), operator.or_),
    "^": ("xor", INTEGERS, operator.xor),
    "<": ("lt", NUMBERS, operator.lt),
    "<=": ("le", NUMBERS, operator.le),
    "==": ("eq", tuple(ScalarType), operator.eq),
    "!=": ("ne", tuple(ScalarType), operator.ne),
}
_UNARY = {"-": ("neg", (F32, I32)), "!": ("not", (BOOL,)), "~": ("not", INTEGERS)}
# The float32 values nearest to the ends of each integer type's range.
_INTEGER_RANGES = {I32: (-2147483648.0, 2147483520.0), U32: (0.0, 4294967040.0)}


class Operators:
    """Lowers operators. With `promote`, as in GLSL, an i32 that meets an f32 becomes one."""

    def __init__(self, b: Builder, promote: bool) -> None:
        self.b = b
        self.promote = promote

    def common_type(self, numbers: Sequence[Scalar]) -> ScalarType:
        typed = [n.type for n in numbers if isinstance(n, Value)]
        floating = any(type_of(n) is F32 for n in numbers)
        if floating and (self.promote or not typed):
            return F32
        return typed[0] if typed else I32

    def unified(
        self, what: str, numbers: Sequence[Scalar], allowed: Sequence[ScalarType]
    ) -> list[Value]:
        """`numbers` in one of the allowed types."""
        type = self.common_type(numbers)
        if type is I32 and I32 not in allowed and F32 in allowed:
            type = F32
        try:
            if type in allowed:
                return [as_type(self.b, number, type, self.promote) for number in numbers]
        except ShaderError as error:
            if "does not fit" in error.message:
                raise
        raise ShaderError(f"{what} cannot take {' and '.join(map(describe, numbers))}")

    def each(self, function: Callable[..., Evaluated], *args: Evaluated) -> Evaluated:
        """Applies a scalar function to vectors' components, repeating scalar arguments."""
        sizes = {len(parts) for arg in args if (parts := parts_of(arg, "vec"))}
        if len(sizes) > 1:
            raise ShaderError(f"sizes differ: {' and '.join(map(describe, args))}")
        if not sizes:
            return function(*map(scalar, args))
        size = sizes.pop()
        rows = zip(*(parts_of(arg, "vec") or (scalar(arg),) * size for arg in args), strict=True)
        return vector(function(*row) for row in rows)

    def unary(self, op: str, item: Evaluated) -> Evaluated:
        name, allowed = _UNARY[op]

        def apply(number: Scalar) -> Scalar:
            if op == "-" and not isinstance(number, Value):
                return -number
            if op == "~" and isinstance(number, int):
                return ~number
            return self.b.emit(name, *self.unified(op, [number], allowed))

        return self.each(apply, item)

    def binary(self, op: str, left: Evaluated, right: Evaluated) -> Evaluated:
        if parts_of(left, "mat") or parts_of(right, "mat"):
            return self._matrices(op, left, right)
        return self.each(lambda a, c: self._scalars(op, a, c), left, right)

    def sum(self, terms: Sequence[Evaluated]) -> Evaluated:
        return reduce(lambda a, c: self.binary("+", a, c), terms)

    def dot(self, left: Evaluated, right: Evaluated) -> Evaluated:
        if not (parts_of(left, "vec") and parts_of(right, "vec")):
            raise ShaderError(f"dot cannot take {describe(left)} and {describe(right)}")
        return self.sum(parts_of(self.binary("*", left, right), "vec"))

    def _matrices(self, op: str, left: Evaluated, right: Evaluated) -> Evaluated:
        ours, theirs = parts_of(left, "mat"), parts_of(right, "mat")
        if op in ("+", "-") and len(ours) == len(theirs):
            return Aggregate("mat", tuple(map(partial(self.binary, op), ours, theirs)))
        if op == "*":
            if ours and theirs:
                return Aggregate("mat", tuple(self._matrices(op, left, c) for c in theirs))
            if ours and len(weights := parts_of(right, "vec")) == len(ours):
                return self.sum(list(map(partial(self.binary, op), ours, weights)))
            if parts_of(left, "vec"):
                return vector(self.dot(left, column) for column in theirs)
            matrix, factor = (left, right) if ours else (right, left)
            if not isinstance(factor, Aggregate):
                return mapped(matrix, lambda entry: self.binary(op, entry, factor))
        raise ShaderError(f"{op} cannot take {describe(left)} and {describe(right)}")

    def _scalars(self, op: str, left: Scalar, right: Scalar) -> Scalar:
        if op in (">", ">="):
            return self._scalars(op.replace(">", "<"), right, left)
        if op in ("<<", ">>"):
            return self._shift(op, left, right)
        name, allowed, evaluate = _BINARY[op]
        abstract = not (isinstance(left, Value) or isinstance(right, Value))
        if abstract and self.common_type([left, right]) in allowed:
            return self._abstract(op, evaluate, left, right)
        a, c = self.unified(op, [left, right], allowed)
        if name == "rem" and a.type is F32:
            return self._float_remainder(a, c)
        if name in ("div", "rem") and a.type is not F32:
            c = self._safe_divisor(a, c)
        return self.b.emit(name, a, c)

    def _abstract(self, op: str, evaluate: Callable[[Any, Any], Any], a: Any, c: Any) -> Scalar:
        if op in ("/", "%") and c == 0:
            raise ShaderError("division by zero")
        if op in ("/", "%") and isinstance(a, int) and isinstance(c, int):
            quotient = truncated_quotient(a, c)
            return quotient if op == "/" else a - c * quotient
        result: int | float = evaluate(a, c)
        if isinstance(result, bool):
            return self.b.const(result, BOOL)
        fits = -(2**63) <= result < 2**63 if isinstance(result, int) else math.isfinite(result)
        if not fits:
            raise ShaderError("this constant overflows")
        return result

    def _float_remainder(self, a: Value, c: Value) -> Value:
        """A GPU's quotient may be just short of a whole number, which would make 21 % 7 be 7."""
        b, zero = self.b, self.b.const(0, F32)
        size, period = b.emit("abs", a), b.emit("abs", c)
        whole = b.emit("round", b.emit("div", size, period))
        rest = b.emit("fma", b.emit("neg", period), whole, size)
        rest = b.emit("select", b.emit("lt", rest, zero), b.emit("add", rest, period), rest)
        return b.emit("select", b.emit("lt", a, zero), b.emit("neg", rest), rest)

    def _safe_divisor(self, a: Value, c: Value) -> Value:
        """WGSL divides by one where the hardware would trap."""
        b = self.b
        bad = b.emit("eq", c, b.const(0, c.type))
        if c.type is I32:
            lowest = b.emit("eq", a, b.const(-(2**31), I32))
            bad = b.emit("or", bad, b.emit("and", lowest, b.emit("eq", c, b.const(-1, I32))))
        return b.emit("select", bad, b.const(1, c.type), c)

    def _shift(self, op: str, left: Scalar, right: Scalar) -> Scalar:
        if isinstance(left, int) and isinstance(right, int) and right >= 0:
            shift = operator.lshift if op == "<<" else operator.rshift
            return self._abstract(op, shift, left, min(right, 64))
        (number,) = self.unified(op, [left], INTEGERS)
        count = self.b.emit("and", as_type(self.b, right, U32, self.promote), self.b.const(31, U32))
        return self.b.emit("shl" if op == "<<" else "shr", number, count)

    def convert(self, value: Scalar, type: ScalarType) -> Value:
        """An explicit conversion, such as `i32(x)`."""
        b = self.b
        if not isinstance(value, Value):
            return self._convert_abstract(value, type)
        if value.type is type:
            return value
        if type is BOOL:
            return b.emit("ne", value, b.const(0, value.type))
        if value.type is BOOL:
            return b.emit("select", value, b.const(1, type), b.const(0, type))
        if value.type is F32:
            low, high = (b.const(end, F32) for end in _INTEGER_RANGES[type])
            return b.emit("convert", b.emit("min", b.emit("max", value, low), high), type=type)
        return b.emit("convert" if type is F32 else "bitcast", value, type=type)

    def _convert_abstract(self, number: float, type: ScalarType) -> Value:
        """Straight from 64 bits, with no rounding to an f32 on the way."""
        if type is BOOL:
            return self.b.const(number != 0, BOOL)
        if isinstance(number, float) and type is not F32:
            low, high = RANGES[type]
            number = math.trunc(min(max(number, low), high))
        return as_type(self.b, number, type)
