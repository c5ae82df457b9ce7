"""WGSL's built-in functions that need generic types. `builtins.wgsl` has the rest."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from ..ir.errors import ShaderError
from ..ir.values import BOOL, F32, I32, U32, ScalarType, Value
from .items import (
    Aggregate,
    Evaluated,
    Scalar,
    as_type,
    describe,
    leaves,
    parts_of,
    scalar,
    type_of,
    vector,
)
from .operators import INTEGERS, NUMBERS, Operators

# Name: IR op, its operand types, and what it does to abstract numbers.
_INSTRUCTIONS: dict[str, tuple[str, Sequence[ScalarType], Callable[..., Any] | None]] = {
    "abs": ("abs", NUMBERS, abs),
    "min": ("min", NUMBERS, min),
    "max": ("max", NUMBERS, max),
    "countOneBits": ("popcount", INTEGERS, None),
    "countLeadingZeros": ("clz", INTEGERS, None),
    "reverseBits": ("reverse", INTEGERS, None),
    **{name: (name, (F32,), None) for name in ("sqrt", "floor", "ceil", "trunc", "round", "fma")},
}
_ARITIES = {"min": 2, "max": 2, "fma": 3}


class Builtins:
    """Lowers calls to the generic built-in functions. A method `_fn_x` is the built-in `x`.

    `library` calls a function of `builtins.wgsl`.
    """

    def __init__(
        self,
        ops: Operators,
        library: Callable[[str, Sequence[Evaluated]], Evaluated],
        native_logs: bool,
    ) -> None:
        self.ops, self.b = ops, ops.b
        self.library = library
        self.native_logs = native_logs

    @classmethod
    def names(cls) -> list[str]:
        return [
            *_INSTRUCTIONS,
            *(name.removeprefix("_fn_") for name in vars(cls) if name.startswith("_fn_")),
        ]

    def call(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        if name in _INSTRUCTIONS:
            check_count(name, args, _ARITIES.get(name, 1))
            return self.ops.each(partial(self._instruction, name), *args)
        method: Callable[..., Evaluated] = getattr(self, f"_fn_{name}")
        check_count(name, args, len(inspect.signature(method).parameters))
        return method(*args)

    def _instruction(self, name: str, *numbers: Scalar) -> Scalar:
        op, allowed, evaluate = _INSTRUCTIONS[name]
        if evaluate and not any(isinstance(n, Value) for n in numbers):
            result: float = evaluate(*numbers)
            return float(result) if self.ops.common_type(numbers) is F32 else result
        values = self.ops.unified(name, numbers, allowed)
        return values[0] if op == "abs" and values[0].type is U32 else self.b.emit(op, *values)

    def _logarithmic(self, name: str, number: Scalar) -> Evaluated:
        (value,) = self.ops.unified(name, [number], [F32])
        if self.native_logs or value.op == "const":
            return self.b.emit(name, value)
        return self.library(f"polynomial_{name}", [value])

    def _fn_log2(self, x: Evaluated) -> Evaluated:
        return self.ops.each(partial(self._logarithmic, "log2"), x)

    def _fn_exp2(self, x: Evaluated) -> Evaluated:
        return self.ops.each(partial(self._logarithmic, "exp2"), x)

    def _fn_pow(self, x: Evaluated, y: Evaluated) -> Evaluated:
        def power(*numbers: Scalar) -> Evaluated:
            base, exponent = self.ops.unified("pow", numbers, [F32])
            if exponent.op == "const" and exponent.attr in (1, 2, 3, 4):
                return reduce(partial(self.b.emit, "mul"), [base] * int(exponent.attr))
            if exponent.equals(0.5):
                return self.b.emit("sqrt", base)
            return self.library("power", [base, exponent])

        return self.ops.each(power, x, y)

    def _fn_clamp(self, x: Evaluated, low: Evaluated, high: Evaluated) -> Evaluated:
        return self.call("min", [self.call("max", [x, low]), high])

    def _fn_sign(self, x: Evaluated) -> Evaluated:
        def sign(number: Scalar) -> Evaluated:
            if not isinstance(number, Value):
                return type(number)((number > 0) - (number < 0))
            (value,) = self.ops.unified("sign", [number], (F32, I32))
            below = self._fn_select(0, self.b.const(-1, value.type), self.ops.binary("<", value, 0))
            return self._fn_select(below, 1, self.ops.binary(">", value, 0))

        return self.ops.each(sign, x)

    def _fn_select(self, no: Evaluated, yes: Evaluated, condition: Evaluated) -> Evaluated:
        def select(a: Scalar, c: Scalar, test: Scalar) -> Evaluated:
            test = as_type(self.b, test, BOOL)
            if test.op == "const" and not (isinstance(a, Value) or isinstance(c, Value)):
                chosen = c if test.attr else a
                return float(chosen) if self.ops.common_type([a, c]) is F32 else chosen
            return self.b.emit(
                "select", test, *self.ops.unified("select", [c, a], tuple(ScalarType))
            )

        return self.ops.each(select, no, yes, condition)

    def _fn_all(self, x: Evaluated) -> Evaluated:
        return self._fold_flags("and", x)

    def _fn_any(self, x: Evaluated) -> Evaluated:
        return self._fold_flags("or", x)

    def _fold_flags(self, op: str, x: Evaluated) -> Evaluated:
        flags = [as_type(self.b, scalar(flag), BOOL) for flag in parts_of(x, "vec") or (x,)]
        return reduce(partial(self.b.emit, op), flags)

    def _fn_countTrailingZeros(self, x: Evaluated) -> Evaluated:
        return self.call("countLeadingZeros", [self.call("reverseBits", [x])])

    def _fn_firstTrailingBit(self, x: Evaluated) -> Evaluated:
        none = self.ops.binary("==", x, 0)
        return self._fn_select(self._fn_countTrailingZeros(x), self.ops.unary("~", x), none)

    def _fn_firstLeadingBit(self, x: Evaluated) -> Evaluated:
        bits = self._fn_select(x, self.ops.unary("~", x), self.ops.binary("<", x, 0))
        return self.ops.binary("-", 31, self.call("countLeadingZeros", [bits]))

    def _fn_extractBits(self, x: Evaluated, offset: Evaluated, count: Evaluated) -> Evaluated:
        first, size = parts_of(self.library("bit_field", [offset, count]), "vec")
        unused = self.ops.binary("-", 32, size)
        at_top = self.ops.binary("<<", x, self.ops.binary("-", unused, first))
        bits = self.ops.binary(">>", at_top, unused)
        return self._fn_select(bits, 0, self.ops.binary("==", size, 0))

    def _fn_insertBits(
        self, x: Evaluated, new: Evaluated, offset: Evaluated, count: Evaluated
    ) -> Evaluated:
        first, _ = parts_of(self.library("bit_field", [offset, count]), "vec")
        mask = self.ops.binary(
            "<<", self._fn_extractBits(self.b.const(-1, U32), offset, count), first
        )

        def insert(*numbers: Scalar) -> Evaluated:
            old, bits = self.ops.unified("insertBits", numbers, INTEGERS)
            changes = self.ops.binary("^", old, self.ops.binary("<<", bits, first))
            changes = self.ops.binary("&", changes, self.ops.convert(scalar(mask), old.type))
            return self.ops.binary("^", old, changes)

        return self.ops.each(insert, x, new)

    def _fn_dot(self, a: Evaluated, c: Evaluated) -> Evaluated:
        return self.ops.dot(a, c)

    def _floating(self, x: Evaluated) -> Evaluated:
        """Turns abstract integers into floats, and refuses other integers."""
        return self.ops.binary("*", x, 1.0)

    def _fn_length(self, x: Evaluated) -> Evaluated:
        if not parts_of(x, "vec"):
            return self.call("abs", [self._floating(x)])
        return self.call("sqrt", [self.ops.dot(x, x)])

    def _fn_distance(self, a: Evaluated, c: Evaluated) -> Evaluated:
        return self._fn_length(self.ops.binary("-", a, c))

    def _fn_normalize(self, x: Evaluated) -> Evaluated:
        return self.ops.binary("/", x, self._fn_length(x))

    def _fn_reflect(self, ray: Evaluated, normal: Evaluated) -> Evaluated:
        twice = self.ops.binary("*", 2.0, self.ops.dot(normal, ray))
        return self.ops.binary("-", ray, self.ops.binary("*", twice, normal))

    def _fn_refract(self, ray: Evaluated, normal: Evaluated, ratio: Evaluated) -> Evaluated:
        weights = self.library("refraction_weights", [self.ops.dot(normal, ray), ratio])
        pairs = zip(parts_of(weights, "vec"), (ray, normal), strict=True)
        return self.ops.sum([self.ops.binary("*", weight, v) for weight, v in pairs])

    def _fn_faceForward(self, normal: Evaluated, ray: Evaluated, reference: Evaluated) -> Evaluated:
        facing = self.ops.binary("<", self.ops.dot(ray, reference), 0.0)
        normal = self._floating(normal)
        return self._fn_select(self.ops.unary("-", normal), normal, facing)

    def _fn_transpose(self, matrix: Evaluated) -> Evaluated:
        return Aggregate("mat", tuple(map(vector, zip(*columns_of(matrix), strict=True))))

    def _fn_determinant(self, matrix: Evaluated) -> Evaluated:
        def expand(columns: Sequence[tuple[Evaluated, ...]]) -> Evaluated:
            if len(columns) == 1:
                return columns[0][0]
            terms = [
                self.ops.binary("*", entry, expand([c[:i] + c[i + 1 :] for c in columns[1:]]))
                for i, entry in enumerate(columns[0])
            ]
            return self.ops.binary("-", self.ops.sum(terms[::2]), self.ops.sum(terms[1::2]))

        columns = columns_of(matrix)
        if len(columns) != len(columns[0]):
            raise ShaderError(f"determinant cannot take {describe(matrix)}")
        return expand(columns)

    def _fn_modf(self, x: Evaluated) -> Evaluated:
        whole = self.call("trunc", [x])
        return Aggregate("modf result", (self.ops.binary("-", x, whole), whole), ("fract", "whole"))

    def _fn_frexp(self, x: Evaluated) -> Evaluated:
        parts = (
            self.ops.each(lambda number: self.library("frexp_fraction", [number]), x),
            self.ops.each(lambda number: self.library("frexp_exponent", [number]), x),
        )
        return Aggregate("frexp result", parts, ("fract", "exp"))

    def bitcast(self, model: Evaluated, args: Sequence[Evaluated]) -> Evaluated:
        check_count("bitcast", args, 1)
        if len(list(leaves(model))) != len(list(leaves(args[0]))):
            raise ShaderError(f"bitcast cannot turn {describe(args[0])} into {describe(model)}")

        def cast(to: Scalar, number: Scalar) -> Evaluated:
            if isinstance(number, int) and number >= 2**31:
                number = as_type(self.b, number, U32)
            (value,) = self.ops.unified("bitcast", [number], NUMBERS)
            self.ops.unified("bitcast", [to], NUMBERS)
            return self.b.emit("bitcast", value, type=type_of(to))

        return self.ops.each(cast, model, args[0])


def columns_of(matrix: Evaluated) -> list[tuple[Evaluated, ...]]:
    if not parts_of(matrix, "mat"):
        raise ShaderError(f"expected a matrix, found {describe(matrix)}")
    return [parts_of(column, "vec") for column in parts_of(matrix, "mat")]


def check_count(name: str, args: Sequence[Evaluated], count: int) -> None:
    if len(args) != count:
        noun = "argument" if count == 1 else "arguments"
        raise ShaderError(f"{name} takes {count} {noun}, not {len(args)}")
