"""WGSL's built-in type names, and calls such as `vec3f(...)` that construct them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..ir.errors import ShaderError
from ..ir.values import F32, I32, U32, ScalarType, Value
from .items import (
    Aggregate,
    Evaluated,
    as_type,
    describe,
    leaves,
    like,
    mapped,
    parts_of,
    scalar,
    storable,
    vector,
)
from .operators import Operators

# Variables live in registers, and indexing one at run time costs a select for each number.
MAX_ARRAY_NUMBERS = 4096

_SCALARS = {type.value: type for type in ScalarType}
_SUFFIXES = {"f": F32, "i": I32, "u": U32}
_VECTOR = re.compile(r"vec([234])([fiu]?)")
_MATRIX = re.compile(r"mat([234])x([234])f?")
# How settled a type is. Where two meet, the less settled takes the other's.
_ABSTRACT_INTEGER, _ABSTRACT_FLOAT, _TYPED = range(3)


def is_type_name(name: str) -> bool:
    return name in (*_SCALARS, "array") or bool(_VECTOR.fullmatch(name) or _MATRIX.fullmatch(name))


def zero_of(ops: Operators, name: str, template: Sequence[Evaluated]) -> Evaluated:
    """The zero of a built-in type. Where the name leaves the element open, it is abstract."""
    if name in _SCALARS:
        return ops.b.const(0, _SCALARS[name])
    if name != "array" and template:
        allowed = (F32,) if name.startswith("mat") else tuple(ScalarType)
        if (
            len(template) > 1
            or not isinstance(template[0], Value)
            or template[0].type not in allowed
        ):
            raise ShaderError(f"{name} cannot hold {' and '.join(map(describe, template))}")
    if found := _VECTOR.fullmatch(name):
        size, suffix = int(found[1]), found[2]
        if suffix:
            return vector([ops.b.const(0, _SUFFIXES[suffix])] * size)
        return vector([template[0] if template else 0] * size)
    if found := _MATRIX.fullmatch(name):
        columns, rows = int(found[1]), int(found[2])
        return Aggregate("mat", (vector([ops.b.const(0, F32)] * rows),) * columns)
    length = template[1] if len(template) == 2 else None
    if isinstance(length, Value) and length.op == "const":
        length = length.attr
    if not isinstance(length, int) or length < 1:
        raise ShaderError("an array needs a type and a constant length above 0: array<f32, 4>")
    check_size(template[:1], length)
    return Aggregate("array", (template[0],) * length)


def check_size(parts: Sequence[Evaluated], repeats: int = 1) -> None:
    if repeats * sum(1 for part in parts for _ in leaves(storable(part))) > MAX_ARRAY_NUMBERS:
        raise ShaderError(f"an array or a struct may hold at most {MAX_ARRAY_NUMBERS} numbers")


def inferred_array(ops: Operators, args: Sequence[Evaluated]) -> Evaluated:
    """`array(a, b, ...)`."""
    if not args:
        raise ShaderError("array() needs a type or some elements")
    check_size(args)
    model = max(args, key=_specificity)
    if _specificity(model) == _TYPED:
        return Aggregate("array", tuple(like(ops.b, arg, model, ops.promote) for arg in args))
    for arg in args:
        # Only the shapes must agree: an abstract number need not fit an i32.
        like(ops.b, mapped(arg, lambda _: 0), model)
    array = Aggregate("array", tuple(args))
    if _specificity(model) == _ABSTRACT_FLOAT:
        return mapped(array, lambda n: n if isinstance(n, Value) else float(n))
    return array


def _specificity(item: Evaluated) -> int:
    if any(isinstance(number, Value) for number in leaves(item)):
        return _TYPED
    if any(isinstance(number, float) for number in leaves(item)):
        return _ABSTRACT_FLOAT
    return _ABSTRACT_INTEGER


def construct(ops: Operators, zero: Evaluated, args: Sequence[Evaluated]) -> Evaluated:
    if not args:
        return zero
    if isinstance(zero, Value) and len(args) == 1:
        return ops.convert(scalar(args[0]), zero.type)
    if parts_of(zero, "vec"):
        return _vector(ops, parts_of(zero, "vec"), args)
    if columns := parts_of(zero, "mat"):
        rows = len(parts_of(columns[0], "vec"))
        if len(args) == rows * len(columns):
            args = [vector(args[i : i + rows]) for i in range(0, len(args), rows)]
        args = parts_of(args[0], "mat") if len(args) == 1 else args
    if not isinstance(zero, Aggregate) or len(args) != len(zero.parts):
        raise ShaderError(f"{describe(zero)} cannot be made from {len(args)} arguments")
    return like(ops.b, replace(zero, parts=tuple(args)), zero, ops.promote)


def _vector(ops: Operators, zeros: Sequence[Evaluated], args: Sequence[Evaluated]) -> Evaluated:
    numbers = [scalar(part) for arg in args for part in parts_of(arg, "vec") or (arg,)]
    # One vector is converted, as in vec3f(some_vec3i).
    converts = len(args) == 1 and len(numbers) > 1
    if len(numbers) == 1:
        numbers *= len(zeros)
    if len(numbers) != len(zeros):
        raise ShaderError(f"vec{len(zeros)} needs {len(zeros)} components, not {len(numbers)}")
    if isinstance(zeros[0], Value):
        type = zeros[0].type
        return vector(
            ops.convert(n, type) if converts else as_type(ops.b, n, type) for n in numbers
        )
    return vector(parts_of(inferred_array(ops, numbers), "array"))
