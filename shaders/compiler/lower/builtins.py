"""WGSL's built-in functions that need generic types. `builtins.wgsl` has the rest."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from ..ir.errors import ShaderError
from ..ir.values import BOOL, F32, I32, U32, Type, Value
from .items import (
    Composite,
    Item,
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
_INSTRUCTIONS: dict[str, tuple[str, Sequence[Type], Callable[..., Any] | None]] = {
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
    """`library` calls a function of `builtins.wgsl`. A method `_fn_x` is the built-in `x`."""

    def __init__(
        self, ops: Operators, library: Callable[[str, Sequence[Item]], Item], native_logs: bool
    ) -> None:
        self.ops, self.b = ops, ops.b
        self.library = library
        self.native_logs = native_logs

    @classmethod
    def names(cls) -> list[str]:
        return [*_INSTRUCTIONS, *(name[4:] for name in vars(cls) if name.startswith("_fn_"))]

    def call(self, name: str, args: Sequence[Item]) -> Item:
        if name in _INSTRUCTIONS:
            check_count(name, args, _ARITIES.get(name, 1))
            return self.ops.each(partial(self._instruction, name), *args)
        method: Callable[..., Item] = getattr(self, f"_fn_{name}")
        check_count(name, args, len(inspect.signature(method).parameters))
        return method(*args)

    def _instruction(self, name: str, *numbers: Scalar) -> Scalar:
        op, allowed, evaluate = _INSTRUCTIONS[name]
        if evaluate and not any(isinstance(n, Value) for n in numbers):
            result: float = evaluate(*numbers)
            return float(result) if self.ops.common_type(numbers) is F32 else result
        values = self.ops.unified(name, numbers, allowed)
        return values[0] if op == "abs" and values[0].type is U32 else self.b.emit(op, *values)

    def _logarithmic(self, name: str, number: Scalar) -> Item:
        (value,) = self.ops.unified(name, [number], [F32])
        if self.native_logs or value.op == "const":
            return self.b.emit(name, value)
        return self.library(f"polynomial_{name}", [value])

    def _fn_log2(self, x: Item) -> Item:
        return self.ops.each(partial(self._logarithmic, "log2"), x)

    def _fn_exp2(self, x: Item) -> Item:
        return self.ops.each(partial(self._logarithmic, "exp2"), x)

    def _fn_pow(self, x: Item, y: Item) -> Item:
        def power(*numbers: Scalar) -> Item:
            base, exponent = self.ops.unified("pow", numbers, [F32])
            if exponent.op == "const" and exponent.attr in (1, 2, 3, 4):
                return reduce(partial(self.b.emit, "mul"), [base] * int(exponent.attr))
            if exponent.equals(0.5):
                return self.b.emit("sqrt", base)
            return self.library("power", [base, exponent])

        return self.ops.each(power, x, y)

    def _fn_clamp(self, x: Item, low: Item, high: Item) -> Item:
        return self.call("min", [self.call("max", [x, low]), high])

    def _fn_sign(self, x: Item) -> Item:
        def sign(number: Scalar) -> Item:
            if not isinstance(number, Value):
                return type(number)((number > 0) - (number < 0))
            (value,) = self.ops.unified("sign", [number], (F32, I32))
            below = self._fn_select(0, self.b.const(-1, value.type), self.ops.binary("<", value, 0))
            return self._fn_select(below, 1, self.ops.binary(">", value, 0))

        return self.ops.each(sign, x)

    def _fn_select(self, no: Item, yes: Item, condition: Item) -> Item:
        def select(a: Scalar, c: Scalar, test: Scalar) -> Item:
            test = as_type(self.b, test, BOOL)
            if test.op == "const" and not (isinstance(a, Value) or isinstance(c, Value)):
                chosen = c if test.attr else a
                return float(chosen) if self.ops.common_type([a, c]) is F32 else chosen
            return self.b.emit("select", test, *self.ops.unified("select", [c, a], tuple(Type)))

        return self.ops.each(select, no, yes, condition)

    def _fn_all(self, x: Item) -> Item:
        return self._fold_flags("and", x)

    def _fn_any(self, x: Item) -> Item:
        return self._fold_flags("or", x)

    def _fold_flags(self, op: str, x: Item) -> Item:
        flags = [as_type(self.b, scalar(flag), BOOL) for flag in parts_of(x, "vec") or (x,)]
        return reduce(partial(self.b.emit, op), flags)

    def _fn_countTrailingZeros(self, x: Item) -> Item:
        return self.call("countLeadingZeros", [self.call("reverseBits", [x])])

    def _fn_firstTrailingBit(self, x: Item) -> Item:
        none = self.ops.binary("==", x, 0)
        return self._fn_select(self._fn_countTrailingZeros(x), self.ops.unary("~", x), none)

    def _fn_firstLeadingBit(self, x: Item) -> Item:
        bits = self._fn_select(x, self.ops.unary("~", x), self.ops.binary("<", x, 0))
        return self.ops.binary("-", 31, self.call("countLeadingZeros", [bits]))

    def _fn_extractBits(self, x: Item, offset: Item, count: Item) -> Item:
        first, size = parts_of(self.library("bit_field", [offset, count]), "vec")
        unused = self.ops.binary("-", 32, size)
        at_top = self.ops.binary("<<", x, self.ops.binary("-", unused, first))
        bits = self.ops.binary(">>", at_top, unused)
        return self._fn_select(bits, 0, self.ops.binary("==", size, 0))

    def _fn_insertBits(self, x: Item, new: Item, offset: Item, count: Item) -> Item:
        first, _ = parts_of(self.library("bit_field", [offset, count]), "vec")
        mask = self.ops.binary(
            "<<", self._fn_extractBits(self.b.const(-1, U32), offset, count), first
        )

        def insert(*numbers: Scalar) -> Item:
            old, bits = self.ops.unified("insertBits", numbers, INTEGERS)
            changes = self.ops.binary("^", old, self.ops.binary("<<", bits, first))
            changes = self.ops.binary("&", changes, self.ops.convert(scalar(mask), old.type))
            return self.ops.binary("^", old, changes)

        return self.ops.each(insert, x, new)

    def _fn_dot(self, a: Item, c: Item) -> Item:
        return self.ops.dot(a, c)

    def _floating(self, x: Item) -> Item:
        """Turns abstract integers into floats, and refuses other integers."""
        return self.ops.binary("*", x, 1.0)

    def _fn_length(self, x: Item) -> Item:
        if not parts_of(x, "vec"):
            return self.call("abs", [self._floating(x)])
        return self.call("sqrt", [self.ops.dot(x, x)])

    def _fn_distance(self, a: Item, c: Item) -> Item:
        return self._fn_length(self.ops.binary("-", a, c))

    def _fn_normalize(self, x: Item) -> Item:
        return self.ops.binary("/", x, self._fn_length(x))

    def _fn_reflect(self, ray: Item, normal: Item) -> Item:
        twice = self.ops.binary("*", 2.0, self.ops.dot(normal, ray))
        return self.ops.binary("-", ray, self.ops.binary("*", twice, normal))

    def _fn_refract(self, ray: Item, normal: Item, ratio: Item) -> Item:
        weights = self.library("refraction_weights", [self.ops.dot(normal, ray), ratio])
        pairs = zip(parts_of(weights, "vec"), (ray, normal), strict=True)
        return self.ops.sum([self.ops.binary("*", weight, v) for weight, v in pairs])

    def _fn_faceForward(self, normal: Item, ray: Item, reference: Item) -> Item:
        facing = self.ops.binary("<", self.ops.dot(ray, reference), 0.0)
        normal = self._floating(normal)
        return self._fn_select(self.ops.unary("-", normal), normal, facing)

    def _fn_transpose(self, matrix: Item) -> Item:
        return Composite("mat", tuple(map(vector, zip(*_columns(matrix), strict=True))))

    def _fn_determinant(self, matrix: Item) -> Item:
        def expand(columns: Sequence[tuple[Item, ...]]) -> Item:
            if len(columns) == 1:
                return columns[0][0]
            terms = [
                self.ops.binary("*", entry, expand([c[:i] + c[i + 1 :] for c in columns[1:]]))
                for i, entry in enumerate(columns[0])
            ]
            return self.ops.binary("-", self.ops.sum(terms[::2]), self.ops.sum(terms[1::2]))

        columns = _columns(matrix)
        if len(columns) != len(columns[0]):
            raise ShaderError(f"determinant cannot take {describe(matrix)}")
        return expand(columns)

    def _fn_modf(self, x: Item) -> Item:
        whole = self.call("trunc", [x])
        return Composite("modf result", (self.ops.binary("-", x, whole), whole), ("fract", "whole"))

    def _fn_frexp(self, x: Item) -> Item:
        parts = (
            self.ops.each(lambda number: self.library("frexp_fraction", [number]), x),
            self.ops.each(lambda number: self.library("frexp_exponent", [number]), x),
        )
        return Composite("frexp result", parts, ("fract", "exp"))

    def bitcast(self, model: Item, args: Sequence[Item]) -> Item:
        check_count("bitcast", args, 1)
        if len(list(leaves(model))) != len(list(leaves(args[0]))):
            raise ShaderError(f"bitcast cannot turn {describe(args[0])} into {describe(model)}")

        def cast(to: Scalar, number: Scalar) -> Item:
            if isinstance(number, int) and number >= 2**31:
                number = as_type(self.b, number, U32)
            (value,) = self.ops.unified("bitcast", [number], NUMBERS)
            self.ops.unified("bitcast", [to], NUMBERS)
            return self.b.emit("bitcast", value, type=type_of(to))

        return self.ops.each(cast, model, args[0])


def _columns(matrix: Item) -> list[tuple[Item, ...]]:
    if not parts_of(matrix, "mat"):
        raise ShaderError(f"expected a matrix, found {describe(matrix)}")
    return [parts_of(column, "vec") for column in parts_of(matrix, "mat")]


def check_count(name: str, args: Sequence[Item], count: int) -> None:
    if len(args) != count:
        raise ShaderError(f"{name} takes {count} argument{'s' * (count != 1)}, not {len(args)}")
