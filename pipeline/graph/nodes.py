"""The op graph. A node is a picture that is defined within its window, in absolute coordinates.

Nodes say which shader functions to call and which regions they need. They know nothing of tiles.
"""

import array
from collections.abc import Callable, Iterator
from enum import Enum, IntEnum
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xxhash

from ...shaders.compiler.ir.program import ShaderText
from ...shaders.compiler.ir.values import Layout
from ...shaders.compiler.records import record
from ..base.region import Region
from .reach import NO_MARGINS, Permuted, Reach, SomeRows
from .sources import Source, array_contents
from .terms import Term


class Edge(IntEnum):
    """What lies beyond a window. The numbers are those in `pictures.wgsl`."""

    CLAMP = 0
    WRAP = 1
    BLACK = 2


class Here(Enum):
    """An argument that stands for the place where a function is evaluated."""

    PIXEL = "the position of the pixel, as a vec2i"


PIXEL = Here.PIXEL
# As in `spectral.wgsl`.
STRIP_WIDTH = 256


@record(eq=False, repr=False)
class Numbers(Term):
    """Numbers that are passed at launch, so that changing them compiles nothing."""

    type: str
    count: int
    words: bytes
    bound = ("words",)


def floats(*values: float) -> Numbers:
    # Tables that differ only in the sign of a zero are equal, so they must give the same words.
    return Numbers("f32", len(values), array.array("f", [v + 0.0 for v in values]).tobytes())


def ints(*values: int) -> Numbers:
    return Numbers("i32", len(values), _wrapped(values))


def unsigned(*values: int) -> Numbers:
    return Numbers("u32", len(values), _wrapped(values))


def _wrapped(values: tuple[int, ...]) -> bytes:
    return array.array("I", [int(value) & 0xFFFFFFFF for value in values]).tobytes()


@record(eq=False, repr=False)
class Lookup(Term):
    """An array of 32-bit items, which a function takes as a `Table`."""

    items: np.ndarray
    bound = ("items",)

    def contents(self) -> tuple[Any, ...]:
        return array_contents(self.items)

    def binds_as(self, other: "Lookup") -> bool:
        return self.items is other.items or self.items.tobytes() == other.items.tobytes()


@record(eq=False, repr=False)
class Node(Term):
    """A picture. As an argument, it stands for its pixel here."""

    window: Region
    opaque: bool  # alpha is exactly 1 throughout the window
    bound: ClassVar[tuple[str, ...]] = ("window",)
    incidental: ClassVar[tuple[str, ...]] = ("label",)


@record(eq=False, repr=False)
class Sampled(Term):
    """A node as a `Picture` argument, which a function may read anywhere within `reach`."""

    node: Node
    reach: Reach = NO_MARGINS
    edges: tuple[Edge, Edge] = (Edge.CLAMP, Edge.CLAMP)
    bound = incidental = ("reach",)


@record(eq=False, repr=False)
class PieceBox(Term):
    """Lets the patch of an `Added` read anywhere in a picture that does not fit the device.

    Such a patch is launched once for each piece of the picture that a tile reads. The argument is
    a vec4i, the piece's low and high corner, and a pixel whose place lies outside it must give 0.
    """

    # Both are earlier arguments of the same call. `Mapped` is the first's reach, and says what the
    # second holds.
    picture: Sampled
    places: Sampled


@record(eq=False, repr=False)
class Apply(Term):
    """A call to a shader function; see `program.Call`."""

    function: str
    args: tuple["Term | Here | int | float | bool", ...] = ()
    source: ShaderText | None = None
    names: tuple[str, ...] = ()
    imports: tuple[tuple[str, "Apply"], ...] = ()

    def leaves(self) -> Iterator[object]:
        for arg in (*self.args, *(bound for _, bound in self.imports)):
            yield from arg.leaves() if isinstance(arg, Apply) else (arg,)

    def contents(self) -> tuple[Any, ...]:
        shader = self.source and (self.source.language, *map(_text_digest, self.source.texts))
        return self.function, self.args, shader, self.names, self.imports


@lru_cache(64)
def _text_digest(text: str) -> str:
    """White space at the start only says where in a job file the code stands."""
    return xxhash.xxh3_128_hexdigest(text.lstrip().encode(errors="replace"))


# A plain number is compiled in.
Input = Node | Sampled | PieceBox | Apply | Numbers | Lookup | Here | int | float | bool


def call(function: str, *args: Input | np.ndarray) -> Apply:
    """An array becomes a `Lookup`."""
    return Apply(function, tuple([Lookup(a) if isinstance(a, np.ndarray) else a for a in args]))


@record(eq=False, repr=False)
class Formula(Node):
    """What a call gives at each pixel."""

    label: str
    apply: Apply


@record(eq=False, repr=False)
class Reused(Formula):
    """Its input, which several nodes may read. If that is costly, they read it from memory."""


@record(eq=False, repr=False)
class Strip(Formula):
    """A pass of a Fourier transform, whose call gives `Points`. It can only be `Sampled`."""

    planes: int


class Format(NamedTuple):
    """Where an interleaved pixel keeps its channels; see `Format` in `pictures.wgsl`."""

    layout: Layout
    red: int
    green: int
    blue: int
    alpha: int = -1
    unit: float = 1.0
    straight: bool = False


@record(eq=False, repr=False)
class Stored(Node):
    """Pixels that are read rather than computed."""

    label: str
    format: Format
    source: Source
    bound = ("window", "label")


@record(eq=False, repr=False)
class Step(Term):
    """A change to unpremultiplied colour."""

    label: str
    incidental: ClassVar[tuple[str, ...]] = ("label",)


@record(eq=False, repr=False)
class Affine(Step):
    """A matrix that is the same in every frame, and so may be folded with its neighbours."""

    rows: tuple[tuple[float, ...], ...]  # 3x4
    # Whether it only scales each channel.
    is_gain: bool = False

    def contents(self) -> tuple[Any, ...]:
        numbers: list[float] = []
        for row in self.rows:
            # What an inversion leaves of a 0 differs between processors.
            floor = 1e-12 * max(map(abs, row))
            numbers += (number if abs(number) > floor else 0.0 for number in row)
        return *numbers, self.is_gain


@record(eq=False, repr=False)
class Shade(Step):
    """A call that takes the colour as a vec4f with alpha 1, before its own arguments."""

    apply: Apply
    # Does the same in place on an array of RGBA, if the compiler cannot take `apply`.
    on_host: Callable[[np.ndarray], None] | None = None
    # Whether it is one of OpenColorIO's transforms with no table from a file.
    is_formula: bool = False
    # Whether it costs several times what a look-up in a table does, as a view of ACES does.
    is_slow: bool = False
    bound = ("on_host",)
    incidental = ("label", "on_host", "is_formula", "is_slow")


@record(eq=False, repr=False)
class Baked(Step):
    """Some steps, and a table that stands in for them wherever it is near enough."""

    steps: tuple[Step, ...]
    # Of the table's grid.
    bits: int
    # It takes the colour and the pixel first. Where it gives an alpha of 0, the steps are run.
    lookup: Apply
    # The largest that was measured, in the output's codes.
    error: float
    # They follow from the steps, but for last digits in which machines may differ.
    incidental = ("label", "lookup", "error")


@record(eq=False, repr=False)
class Conversion(Step):
    """The steps from one colour space to another, which the way back cancels."""

    source: object
    to: object
    steps: tuple[Step, ...]

    def undone_by(self, other: "Conversion") -> bool:
        return (self.source, self.to) == (other.to, other.source)


@record(eq=False, repr=False)
class Colored(Node):
    """The input after some steps, in the same window."""

    input: Node
    steps: tuple[Step, ...]


@record(eq=False, repr=False)
class Remapped(Node):
    """The input at `signs * p + offset`, where p has x and y swapped if `swap`."""

    input: Node
    offset: tuple[int, int]
    signs: tuple[int, int] = (1, 1)
    swap: bool = False
    bound = ("window", "offset")

    @property
    def reach(self) -> Reach:
        return Permuted(self.offset, self.signs, self.swap)


@record(eq=False, repr=False)
class Thinned(Remapped):
    """Of each `offset[1]` rows of the input, the first `offset[0]`. The rest are not computed."""

    @property
    def reach(self) -> Reach:
        return SomeRows(*self.offset)


@record(eq=False, repr=False)
class Patched(Node):
    """`patch` within its own window, and `base` elsewhere."""

    base: Node
    patch: Node


@record(eq=False, repr=False)
class Added(Patched):
    """`base` plus `patch`. The patch has a launch of its own, which adds to the base's pixels."""


@record(eq=False, repr=False)
class FirstAdded(Added):
    """Its base is transparent and its patch covers that, so only the patch is launched."""


@record(eq=False)
class Warping:
    """What a warp is asked to do."""

    input: Node
    matrix: np.ndarray  # 3x3, from the input's coordinates to the result's
    filter: str
    animated: bool
    # Whether the matrix may have perspective, in this frame or another.
    perspective: bool


@record(eq=False, repr=False)
class Warp(Node):
    """The pixels of `result`, with how they came about, so that a further warp can start over."""

    result: Node
    warping: Warping
    # How many transforms it stands for.
    count: int
    bound = ("window", "warping")
    incidental = ("warping", "count")

    def binds_as(self, other: "Warp") -> bool:
        return self.window == other.window


@record(eq=False, repr=False)
class Sheet(Term):
    """A node, and how it is blended over what lies below it."""

    node: Node
    mode: str = "normal"
    # To the space that it is blended in, and back.
    there: tuple[Step, ...] = ()
    back: tuple[Step, ...] = ()
    # A sheet that moves gets the same kernel wherever it is.
    moves: bool = False


@record(eq=False, repr=False)
class Stack(Node):
    """Sheets over a base, in its window. One node, so that a change below leaves the rest alone."""

    base: Node
    sheets: tuple[Sheet, ...]
    # Those that do not move, and span the window, by their index.
    covering: frozenset[int]
    incidental = ("covering",)


@record(eq=False, repr=False)
class Part(Term):
    """Some of the bytes of each pixel that an output stores."""

    node: Node
    layout: Layout


@record(eq=False, repr=False)
class Packed(Term):
    """What one output stores. A pixel is its parts, one after the other."""

    parts: tuple[Part, ...]


@record(eq=False, repr=False)
class Graph(Term):
    """All that a frame computes."""

    outputs: tuple[Packed, ...]
