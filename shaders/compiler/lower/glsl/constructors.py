"""GLSL's constructors, which convert any numbers and may leave the last ones out."""

from collections.abc import Sequence

from ...ir.errors import ShaderError
from ..constructors import construct
from ..items import Aggregate, Evaluated, Scalar, describe, leaves, parts_of, refilled, type_of
from ..operators import Operators


def construct_glsl(ops: Operators, zero: Evaluated, args: Sequence[Evaluated]) -> Evaluated:
    if not args:
        raise ShaderError(f"{describe(zero)} cannot be made from nothing")
    if not _is_numeric(zero):
        return construct(ops, zero, args)
    for arg in args:
        if not _is_numeric(arg):
            raise ShaderError(f"{describe(zero)} cannot be made from {describe(arg)}")
    zeros = list(leaves(zero))
    numbers = [number for arg in args for number in leaves(arg)]
    if parts_of(zero, "mat") and len(args) == 1 and not parts_of(args[0], "vec"):
        numbers = _matrix_entries(zero, args[0])
    elif len(numbers) == 1:
        numbers *= len(zeros)
    elif not len(numbers) - len(list(leaves(args[-1]))) < len(zeros) <= len(numbers):
        raise ShaderError(f"{describe(zero)} needs {len(zeros)} components, not {len(numbers)}")
    type = type_of(zeros[0])
    return refilled(zero, (ops.convert(number, type) for number in numbers))


def _is_numeric(item: Evaluated) -> bool:
    return not isinstance(item, Aggregate) or item.kind in ("vec", "mat")


def _matrix_entries(zero: Evaluated, arg: Evaluated) -> list[Scalar]:
    """A number fills the diagonal. Another matrix is cut, or extended as the identity is."""
    given = {
        (x, y): entry
        for x, column in enumerate(parts_of(arg, "mat"))
        for y, entry in enumerate(leaves(column))
    }
    diagonal = 1.0 if given else next(leaves(arg))
    return [
        given.get((x, y), diagonal if x == y else 0.0)
        for x, column in enumerate(parts_of(zero, "mat"))
        for y, _ in enumerate(leaves(column))
    ]
