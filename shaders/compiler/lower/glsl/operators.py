"""GLSL's operators, which take more kinds of operand than WGSL's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from ...ir.builder import Builder
from ...ir.errors import ShaderError
from ...ir.values import I32, U32, ScalarType, Value
from ..items import Aggregate, Evaluated, Scalar, describe, leaves, mapped, parts_of, type_of
from ..operators import Operators


def same_shape(a: Evaluated, c: Evaluated) -> bool:
    if isinstance(a, Aggregate) and isinstance(c, Aggregate):
        is_alike = (a.kind, len(a.parts)) == (c.kind, len(c.parts))
        return is_alike and all(map(same_shape, a.parts, c.parts))
    return not (isinstance(a, Aggregate) or isinstance(c, Aggregate))


class GlslOperators(Operators):
    """Lowers operators, promoting an int to a uint and either to a float."""

    def __init__(self, b: Builder) -> None:
        super().__init__(b, promote=True)

    def common_type(self, numbers: Sequence[Scalar]) -> ScalarType:
        type = super().common_type(numbers)
        return U32 if type is I32 and U32 in map(type_of, numbers) else type

    def unary(self, op: str, item: Evaluated) -> Evaluated:
        if isinstance(item, Aggregate) and item.kind == "mat":
            return mapped(item, partial(self.unary, op))
        if op == "-" and type_of(next(leaves(item))) is U32:
            return self.binary(op, 0, item)
        return super().unary(op, item)

    def dot(self, left: Evaluated, right: Evaluated) -> Evaluated:
        if isinstance(left, Aggregate) or isinstance(right, Aggregate):
            return super().dot(left, right)
        return self.binary("*", left, right)

    def compared(self, op: str, left: Evaluated, right: Evaluated) -> Value:
        """`==` and `!=` give one bool, whatever they compare."""
        if not same_shape(left, right):
            raise ShaderError(f"{op} cannot take {describe(left)} and {describe(right)}")
        flags = map(partial(self._scalars, op), leaves(left), leaves(right))
        joined = reduce(partial(self._scalars, "&" if op == "==" else "|"), flags)
        assert isinstance(joined, Value)
        return joined

    def by_entry(self, op: str, left: Evaluated, right: Evaluated) -> Evaluated:
        """Of two matrices, or of a matrix and a number."""
        if isinstance(left, Aggregate) and isinstance(right, Aggregate):
            if not same_shape(left, right):
                raise ShaderError(f"{op} cannot take {describe(left)} and {describe(right)}")
            columns = map(partial(self.binary, op), left.parts, right.parts)
            return replace(left, parts=tuple(columns))
        if parts_of(left, "mat"):
            return mapped(left, lambda entry: self.binary(op, entry, right))
        return mapped(right, lambda entry: self.binary(op, left, entry))

    def _matrices(self, op: str, left: Evaluated, right: Evaluated) -> Evaluated:
        if op in ("+", "-", "/"):
            return self.by_entry(op, left, right)
        return super()._matrices(op, left, right)

    def _abstract(self, op: str, evaluate: Callable[[Any, Any], Any], a: Any, c: Any) -> Scalar:
        if op == "/" and c == 0:
            # It is how GLSL spells infinity.
            return self._scalars(op, self.b.const(a, type_of(a)), c)
        return super()._abstract(op, evaluate, a, c)
