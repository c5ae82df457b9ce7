"""The kernel IR: typed scalar SSA with structured control flow, describing one pixel.

Instructions are pure. A kernel's only effects are its stores and its fault code.

| Ops | Notes |
|---|---|
| `const`, `param` | `attr` is the number, or the index of a 32-bit launch parameter |
| `x`, `y` | the pixel, counted from the launch's corner |
| `load` | `attr` is (slot, channel); the index counts pixels and must be in range |
| `add sub mul div min max neg abs` | integer `div` truncates; float `min` and `max` drop a NaN |
| `rem and or xor not shl shr popcount clz reverse` | divisors and shifts must be valid |
| `fma sqrt floor ceil trunc round log2 exp2` | `round` takes ties to even |
| `lt le eq ne`, `select` | `select` takes (condition, if true, if false) |
| `convert`, `bitcast`, `to_half`, `from_half` | a float must fit the integer it converts to |
| `consecutive` | (i, low, high): SIMD lanes hold i, i+1, ... and all lie in [low, high) |
| `first_lane`, `all_lanes` | of an integer, and of a condition; unused SIMD lanes count too |
| `load_zipped` | `attr` is (slot, n): the nth vector of elements from the first lane's pixel |
| `unzip` | from such vectors, number `attr` of each lane's own elements |
| `prefetch` | (value, index): the value. Hints at a load from slot `attr`, in range or not |
| `carried`, `result` | defined by a `Loop` or a `Branch` |
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from ..records import record


class ScalarType(Enum):
    """The type of a scalar."""

    F32 = "f32"
    I32 = "i32"
    U32 = "u32"
    BOOL = "bool"


F32, I32, U32, BOOL = ScalarType.F32, ScalarType.I32, ScalarType.U32, ScalarType.BOOL
# Just short of what would round to infinity.
MAX_F32 = 3.40282356e38


class Layout(NamedTuple):
    """How a buffer holds a pixel: `channels` adjacent elements of one NumPy type."""

    element: str
    channels: int = 1

    @property
    def type(self) -> ScalarType:
        return F32 if self.element.startswith("float") else U32

    @property
    def element_bytes(self) -> int:
        return {"uint8": 1, "uint16": 2, "float16": 2, "uint32": 4, "float32": 4}[self.element]

    @property
    def pixel_bytes(self) -> int:
        return self.element_bytes * self.channels


LOADS = ("load", "load_zipped")
# Buffer slots. Sources follow the target.
CONSTANTS, TABLES, TARGET, FIRST_SOURCE = range(4)
# The first two parameter words are the launch's width and height.
FIRST_PARAM = 2


@dataclass(eq=False, slots=True)
class Value:
    """One instruction, which also stands for the scalar that it gives."""

    op: str
    type: ScalarType
    args: tuple["Value", ...] = ()
    attr: Any = None

    def equals(self, number: float) -> bool:
        return self.op == "const" and bool(self.attr == number)


@dataclass(eq=False)
class Block:
    """Statements that run in order, and the values that they hand to their branch or loop."""

    statements: list["BlockEntry"] = field(default_factory=list)
    yields: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Branch:
    """Runs one of two blocks. `results` are what the one that was taken yields."""

    condition: Value
    then: Block
    otherwise: Block
    results: list[Value]


@dataclass(eq=False)
class Loop:
    """Runs `body` once, then for as long as `again` holds.

    `carried` starts as `initial` and then takes the body's yields; `results` are the last yields.
    """

    initial: list[Value]
    carried: list[Value]
    body: Block
    again: Value
    results: list[Value]


BlockEntry = Value | Branch | Loop


class PixelStore(NamedTuple):
    """Writes a pixel of the target. `position` must be `x` plus something constant along a row."""

    position: Value
    channels: tuple[Value, ...]


@record
class Kernel:
    """All the work for one pixel, ready for a backend to emit."""

    body: Block
    stores: tuple[PixelStore, ...]
    fault: Value  # a non-zero code stops the launch
    layouts: tuple[Layout, ...]  # by slot
    words: int  # of launch parameters
    constants: bytes  # the contents of the CONSTANTS slot
    rows: int = 1  # that it writes at once; `y` is the first, and a multiple of this
    # Where this holds, the stores would write what the target already has.
    idle: Value | None = None

    def outputs(self) -> list[Value]:
        stored = (v for s in self.stores for v in (s.position, *s.channels))
        return [self.fault, *stored, *filter(None, [self.idle])]


def walk(block: Block) -> Iterator[BlockEntry]:
    """Every statement of `block`, nested ones too, in order."""
    for statement in block.statements:
        yield statement
        if isinstance(statement, Branch):
            yield from walk(statement.then)
            yield from walk(statement.otherwise)
        elif isinstance(statement, Loop):
            yield from walk(statement.body)


def operands(statement: BlockEntry) -> list[Value]:
    if isinstance(statement, Branch):
        return [statement.condition, *statement.then.yields, *statement.otherwise.yields]
    if isinstance(statement, Loop):
        return [statement.again, *statement.initial, *statement.body.yields]
    return list(statement.args)


def made_by(statement: BlockEntry) -> list[Value]:
    if isinstance(statement, Value):
        return [statement]
    return (
        [*statement.carried, *statement.results]
        if isinstance(statement, Loop)
        else statement.results
    )
