"""The op graph. A node is a picture that is defined within its window, in absolute coordinates.

Nodes say which shader functions to call and which regions they need. They know nothing of tiles.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from ...shaders.compiler.ir.program import ShaderText
from ...shaders.compiler.ir.values import Layout
from ..base.region import Region


class Edge(IntEnum):
    """What lies beyond a window. The numbers are those in `pictures.wgsl`."""

    CLAMP = 0
    WRAP = 1
    BLACK = 2


class Here(Enum):
    PIXEL = "the position of the pixel, as a vec2i"


PIXEL = Here.PIXEL


class Numbers(NamedTuple):
    """Passed at launch, so that changing them compiles nothing."""

    type: str
    values: tuple[float, ...]


def floats(*values: float) -> Numbers:
    return Numbers("f32", values)


def ints(*values: int) -> Numbers:
    return Numbers("i32", values)


def unsigned(*values: int) -> Numbers:
    return Numbers("u32", values)


@dataclass(frozen=True, eq=False)
class Node:
    window: Region
    opaque: bool  # alpha is exactly 1 throughout the window


@dataclass(frozen=True, eq=False)
class Sampled:
    """A node as a `Picture` argument, which a function may read anywhere within `needs`."""

    node: Node
    needs: Callable[[Region], Region]
    edges: tuple[Edge, Edge] = (Edge.CLAMP, Edge.CLAMP)


@dataclass(frozen=True, eq=False)
class Apply:
    """A call to a shader function; see `program.Call`."""

    function: str
    args: tuple["Argument", ...] = ()
    source: ShaderText | None = None
    names: tuple[str, ...] = ()
    imports: tuple[tuple[str, "Apply"], ...] = ()

    def leaves(self) -> Iterator["Argument"]:
        for arg in (*self.args, *(bound for _, bound in self.imports)):
            yield from arg.leaves() if isinstance(arg, Apply) else (arg,)


# A node stands for its pixel here, an array of 32-bit items for a `Table`, and a plain number
# is compiled in.
Argument = Node | Sampled | Apply | Numbers | Here | np.ndarray | int | float | bool


def call(function: str, *args: Argument) -> Apply:
    return Apply(function, args)


@dataclass(frozen=True, eq=False)
class Formula(Node):
    label: str
    apply: Apply


class Format(NamedTuple):
    """Where an interleaved pixel keeps its channels; see `Format` in `pictures.wgsl`."""

    layout: Layout
    red: int
    green: int
    blue: int
    alpha: int = -1
    unit: float = 1.0
    straight: bool = False


class Rows(Protocol):
    """Pixels on the host, which are read from the top down."""

    @property
    def overhead(self) -> int:
        """The bytes that reading takes besides the rows asked for."""

    def identity(self) -> object:
        """Plain data that differs if the pixels do; None if they are not the ones asked for."""

    def open(self) -> AbstractContextManager[Callable[[int, int], np.ndarray]]:
        """A function from a first row and an end row to an array of (rows, width, channels)."""


@dataclass(frozen=True, eq=False)
class Stored(Node):
    label: str
    format: Format
    rows: Rows


@dataclass(frozen=True)
class Step:
    """A change to unpremultiplied colour."""

    label: str


@dataclass(frozen=True)
class Affine(Step):
    rows: tuple[tuple[float, ...], ...]  # 3x4
    # Rewrites leave an animated step alone, so that every frame has the same kernel.
    animated: bool = False
    # Whether it only scales each channel; for an animated step, in every frame.
    is_gain: bool = False


@dataclass(frozen=True)
class Shade(Step):
    """`apply` takes the colour as a vec4f with alpha 1, before its own arguments."""

    apply: Apply
    # Does the same in place on an array of RGBA, if the compiler cannot take `apply`.
    on_host: Callable[[np.ndarray], None] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Conversion(Step):
    source: object
    to: object
    steps: tuple[Step, ...]

    def undone_by(self, other: "Conversion") -> bool:
        return (self.source, self.to) == (other.to, other.source)


@dataclass(frozen=True, eq=False)
class Colored(Node):
    input: Node
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Remapped(Node):
    """The input at `signs * p + offset`, where p has x and y swapped if `swap`."""

    input: Node
    offset: tuple[int, int]
    signs: tuple[int, int] = (1, 1)
    swap: bool = False

    def needs(self, wanted: Region) -> Region:
        (x0, x1), (y0, y1) = (
            sorted((sign * low + offset, sign * (high - 1) + offset))
            for (low, high), sign, offset in zip(
                (wanted.span(self.swap), wanted.span(not self.swap)),
                self.signs,
                self.offset,
                strict=True,
            )
        )
        return Region(x0, y0, x1 + 1, y1 + 1)


@dataclass(frozen=True, eq=False)
class Patched(Node):
    """`patch` within `region`, and `base` elsewhere."""

    base: Node
    patch: Node
    region: Region


@dataclass(frozen=True, eq=False)
class Below(Node):
    """Within a patch, the pixel of the base."""


@dataclass(frozen=True, eq=False)
class OnHost(Node):
    """The input after `change` has worked in place on an array of its RGBA pixels."""

    label: str
    input: Node
    change: Callable[[np.ndarray], None]
