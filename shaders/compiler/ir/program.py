"""The recipe for a kernel: which functions to call, on what. It holds no parameter's value."""

from dataclasses import field

from ..records import record
from .values import Layout

# The function that the host of a user's GLSL defines, and what begins a uniform's name in a call.
FRAGMENT_ENTRY, UNIFORM_PREFIX = "gl_Shade", "uniform "


@record
class ShaderText:
    """Shader text from outside the library."""

    language: str  # wgsl or glsl
    name: str  # for messages
    text: str = field(repr=False)
    # A user's GLSL lacks an entry and its inputs. These pieces of GLSL supply them.
    host: tuple[str, ...] = field(default=(), repr=False)
    # What gives it its `in` variables.
    vertex: "ShaderText | None" = None

    @property
    def texts(self) -> tuple[str, ...]:
        """All that shapes what it computes."""
        return self.text, *self.host, *(self.vertex.texts if self.vertex else ())

    @property
    def is_users(self) -> bool:
        """If not, it is OpenColorIO's."""
        return self.language == "wgsl" or bool(self.host)


@record
class Result:
    """What an earlier call returned."""

    index: int


@record
class Param:
    """Consecutive launch parameters: a scalar, a vector of 2 to 4, or else an array."""

    type: str  # f32, i32 or u32
    word: int
    count: int = 1


# A plain number is compiled in.
Argument = Result | Param | int | float | bool


@record
class Call:
    """A call to a function or a struct's constructor, in the library unless `source` is given."""

    function: str
    args: tuple[Argument, ...] = ()
    source: ShaderText | None = None
    # Names for `args`. The function then takes the ones it wants, in the types it wants.
    names: tuple[str, ...] = ()
    # Library calls that `source` may make under these names, adding its own arguments at the end.
    imports: tuple[tuple[str, "Call"], ...] = ()


@record
class Guard:
    """Runs the next `length` calls only where `condition` holds.

    Its own result is `value` where the condition holds, and `otherwise` elsewhere.
    """

    condition: Result
    length: int
    value: Argument
    otherwise: Argument


@record
class Program:
    """The calls that make up one kernel, in order, with its buffers and parameter count."""

    calls: tuple[Call | Guard, ...]
    layouts: tuple[Layout, ...]  # by slot
    words: int


@record
class Target:
    """What lowering needs to know of a device."""

    simd: bool  # a lane is a pixel along x
    native_logs: bool  # its log2 and exp2 are as good as the polynomials
    stacks_rows: bool = True  # without `simd`, a thread may write several rows
