"""The recipe for a kernel: which functions to call, on what. It holds no parameter's value."""

from dataclasses import dataclass, field

from .values import Layout


@dataclass(frozen=True)
class ShaderText:
    """Shader text from outside the library."""

    language: str  # wgsl or glsl
    name: str  # for messages
    text: str = field(repr=False)


@dataclass(frozen=True)
class Result:
    """What an earlier call returned."""

    index: int


@dataclass(frozen=True)
class Param:
    """Consecutive launch parameters: a scalar, a vector of 2 to 4, or else an array."""

    type: str  # f32, i32 or u32
    word: int
    count: int = 1


# A plain number is compiled in.
Argument = Result | Param | int | float | bool


@dataclass(frozen=True)
class Call:
    """A call to a function or a struct's constructor, in the library unless `source` is given."""

    function: str
    args: tuple[Argument, ...] = ()
    source: ShaderText | None = None
    # Names for `args`. The function then takes the ones it wants, in the types it wants.
    names: tuple[str, ...] = ()
    # Library calls that `source` may make under these names, adding its own arguments at the end.
    imports: tuple[tuple[str, "Call"], ...] = ()


@dataclass(frozen=True)
class Guard:
    """Runs the next `length` calls only where `condition` holds.

    Its own result is `value` where the condition holds, and `otherwise` elsewhere.
    """

    condition: Result
    length: int
    value: Argument
    otherwise: Argument


@dataclass(frozen=True)
class Program:
    """The calls that make up one kernel, in order, with its buffers and parameter count."""

    calls: tuple[Call | Guard, ...]
    layouts: tuple[Layout, ...]  # by slot
    words: int


@dataclass(frozen=True)
class Target:
    """What lowering needs to know of a device."""

    simd: bool  # a lane is a pixel along x
    native_logs: bool  # its log2 and exp2 are as good as the polynomials
    stacks_rows: bool = True  # without `simd`, a thread may write several rows
