"""A template: the stages and launches of all graphs of one form.

It holds no term. Whatever differs between frames it names by the term's number, and `Bindings`
says which term has that number in one frame.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...shaders.compiler.ir.program import Program
from ...shaders.compiler.ir.values import Layout
from ..graph.nodes import Edge

PLANAR = Layout("float32")
# A buffer's place in a picture: origin, period and held size, each as x and y, then the pitch.
VIEW_WORDS = 7

# The numbers of some nodes. It stands for the region in which their windows overlap.
Box = tuple[int, ...]


@dataclass(eq=False, repr=False)
class Use:
    """One place where a kernel samples a stage."""

    edges: tuple[Edge, Edge]
    # From the launch's region to the region sampled: terms that have a reach, and boxes that clip.
    way: tuple[int | Box, ...]


@dataclass(eq=False, repr=False)
class Read:
    """One of a kernel's source buffers."""

    stage: "Stage"
    uses: list[Use]
    view_word: int


class Blanks(NamedTuple):
    """The words of a launch that a frame fills in. Each entry starts with its first word."""

    numbers: list[tuple[int, int]]
    offsets: list[tuple[int, int]]  # of `Remapped` nodes
    boxes: list[tuple[int, Box]]
    tables: list[tuple[int, int]]  # each one's start and length


class Piecewise(NamedTuple):
    """A read that can be made piece by piece; see `PieceBox`."""

    read: Read
    places: Read
    # The first of the four that say which piece it is. A fifth is 1 unless it is the only one.
    word: int


@dataclass(eq=False, repr=False)
class Launch:
    """A kernel, and where its arguments come from."""

    program: Program
    words: bytes
    blanks: Blanks
    reads: tuple[Read, ...]
    bounds: Box
    # A number stands for the label of that `Stored` node.
    labels: tuple[str | int, ...]
    # The numbers of the terms whose work it does, for `plan` to show.
    computes: frozenset[int]
    corner_word: int
    target_word: int
    piecewise: Piecewise | None = None

    def terms(self) -> set[int]:
        """The numbers of all that its arguments depend on."""
        numbers, offsets, boxes, tables = self.blanks
        found = {number for _, number in (*numbers, *offsets, *tables)}
        found.update(self.bounds, *(box for _, box in boxes))
        for use in (use for read in self.reads for use in read.uses):
            for step in use.way:
                found.update(step if isinstance(step, tuple) else (step,))
        return found


@dataclass(eq=False, repr=False)
class Stage:
    """A picture that is held in memory, or written out."""

    box: Box
    layout: Layout
    planes: int
    # It is read, as the `Stored` node of this number, or else made by launches. Each launch after
    # the first works in place.
    stored: int | None = None
    launches: list[Launch] = field(default_factory=list)
    # The number of a step that the host then does to its RGBA.
    host_step: int | None = None
    # Which of the graph's outputs it belongs to, and which of that one's parts it is.
    output: int | None = None
    part: int = 0
    # The stages whose sources have one origin, itself included. They go in step.
    siblings: "tuple[Stage, ...]" = ()
    # Whether its source is read as planes.
    as_planes: bool = False
    # Whether it holds a `Strip`, whose rows are blocks of a picture and not its rows.
    is_strip: bool = False

    @property
    def pixel_bytes(self) -> int:
        return self.layout.pixel_bytes * self.planes

    @property
    def is_source(self) -> bool:
        return self.stored is not None

    @property
    def is_output(self) -> bool:
        return self.output is not None


@dataclass(eq=False, repr=False)
class Template:
    """How to compute any graph of one form."""

    # Each comes after those that it reads.
    stages: list[Stage]
    launches: list[Launch]
    # By a term's number: how many times it is an input, and the launches that depend on it.
    use_counts: list[int]
    dependents: dict[int, list[Launch]]
    rewrites: list[str]
    # The shaders that the host stands in for.
    hosted: set[str]
    # The measured error of each of its bakes, in output codes.
    draft_errors: list[float]
