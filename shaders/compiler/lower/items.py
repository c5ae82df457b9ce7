"""What an expression evaluates to while lowering: scalars, and trees of them.

A type is represented by an item of that type.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from ..ir.builder import Builder
from ..ir.errors import ShaderError
from ..ir.values import F32, I32, MAX_F32, U32, ScalarType, Value
from ..records import record

# Python numbers are WGSL's abstract numbers: they take the type of what they meet.
Scalar = Value | int | float

RANGES = {F32: (-MAX_F32, MAX_F32), I32: (-(2**31), 2**31 - 1), U32: (0, 2**32 - 1)}
# The type that a user's shader has for pictures, and the kind of its items.
PICTURE = "Picture"


@record
class Aggregate:
    """A vector, matrix, array or struct."""

    kind: str  # vec, mat (of columns), array, Picture, or "struct" and its name
    parts: tuple["Evaluated", ...]
    fields: tuple[str, ...] = ()


@dataclass(eq=False)
class Cell:
    """The identity of a variable, constant or parameter. `VariableState` says what it holds."""

    name: str
    keyword: str = "var"  # or let, or const

    @property
    def mutable(self) -> bool:
        return self.keyword == "var"


@record
class Pointer:
    """Points at part of a cell. A step of the path is an index, or a swizzle's indices."""

    cell: Cell
    path: tuple[Value | int | tuple[int, ...], ...] = ()


Evaluated = Scalar | Aggregate | Pointer


def vector(parts: Iterable[Evaluated]) -> Aggregate:
    return Aggregate("vec", tuple(parts))


def from_numbers(parts: tuple[Value, ...]) -> Evaluated:
    """A scalar, a vector of 2 to 4, or else an array."""
    if len(parts) > 4:
        return Aggregate("array", parts)
    return vector(parts) if len(parts) > 1 else parts[0]


def picture_handle(b: Builder, number: int) -> Aggregate:
    """A shader's pictures count from 1. The field has a name that no shader can write."""
    return Aggregate(PICTURE, (b.const(number, I32),), ("its number",))


def parts_of(item: Evaluated, kind: str) -> tuple[Evaluated, ...]:
    """The parts of a composite of that kind; empty for anything else."""
    return item.parts if isinstance(item, Aggregate) and item.kind == kind else ()


def scalar(item: Evaluated) -> Scalar:
    if isinstance(item, Aggregate | Pointer):
        raise ShaderError(f"expected a single number, found {describe(item)}")
    return item


def storable(item: Evaluated) -> Evaluated:
    if isinstance(item, Pointer):
        raise ShaderError("only a let or a parameter can hold a pointer")
    return item


def leaves(item: Evaluated) -> Iterator[Scalar]:
    """Those of a pointer are its indices that are known only at run time."""
    if isinstance(item, Aggregate):
        for part in item.parts:
            yield from leaves(part)
    elif isinstance(item, Pointer):
        yield from (step for step in item.path if isinstance(step, Value))
    else:
        yield item


def values_of(item: Evaluated) -> list[Value]:
    return [leaf for leaf in leaves(item) if isinstance(leaf, Value)]


def mapped(item: Evaluated, change: Callable[[Scalar], Evaluated]) -> Evaluated:
    if isinstance(item, Aggregate):
        return replace(item, parts=tuple(mapped(part, change) for part in item.parts))
    if isinstance(item, Pointer):
        path = (values_of(change(s))[0] if isinstance(s, Value) else s for s in item.path)
        return replace(item, path=tuple(path))
    return change(item)


def refilled(item: Evaluated, values: Iterator[Value]) -> Evaluated:
    """The inverse of `values_of`."""
    return mapped(item, lambda leaf: next(values) if isinstance(leaf, Value) else leaf)


def describe(item: Evaluated) -> str:
    if isinstance(item, Pointer):
        return "a pointer"
    if not isinstance(item, Aggregate):
        return type_of(item).value
    first, count = item.parts[0], len(item.parts)
    if item.kind == "vec":
        return f"vec{count}<{describe(first)}>"
    if item.kind == "mat":
        return f"mat{count}x{len(parts_of(first, 'vec'))}<f32>"
    return f"array<{describe(first)}, {count}>" if item.kind == "array" else item.kind


def type_of(number: Scalar) -> ScalarType:
    if isinstance(number, Value):
        return number.type
    return I32 if isinstance(number, int) else F32


def concrete(b: Builder, item: Evaluated) -> Evaluated:
    return mapped(item, lambda leaf: as_type(b, leaf, type_of(leaf)))


def as_type(b: Builder, number: Scalar, type: ScalarType, promote: bool = False) -> Value:
    """An implicit conversion. With `promote`, as in GLSL, i32 may become u32, and either f32."""
    if isinstance(number, Value):
        if number.type is type:
            return number
        if promote and number.type in (I32, U32) and type in (F32, U32):
            return b.emit("convert" if type is F32 else "bitcast", number, type=type)
    elif type is F32 or (isinstance(number, int) and type in (I32, U32)):
        low, high = RANGES[type]
        if not low <= number <= high:
            raise ShaderError(f"{number} does not fit in {type.value}")
        return b.const(number, type)
    raise ShaderError(f"expected {type.value}, found {describe(number)}")


def like(b: Builder, item: Evaluated, model: Evaluated, promote: bool = False) -> Evaluated:
    """`item` implicitly converted to the type of `model`."""
    if isinstance(model, Aggregate):
        if len(parts := parts_of(item, model.kind)) == len(model.parts):
            pairs = zip(parts, model.parts, strict=True)
            return replace(model, parts=tuple(like(b, p, m, promote) for p, m in pairs))
    elif isinstance(model, Pointer):
        if isinstance(item, Pointer):
            return item
    elif not isinstance(item, Aggregate | Pointer):
        return as_type(b, item, type_of(model), promote)
    raise ShaderError(f"expected {describe(model)}, found {describe(item)}")
