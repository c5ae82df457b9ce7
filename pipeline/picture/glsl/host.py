"""What a kind of GLSL shader expects to find round it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from enum import Enum
from typing import NamedTuple

from ....shaders.compiler.ir.program import FRAGMENT_ENTRY
from ....shaders.compiler.records import record

Size = tuple[int, int]


class Moment(NamedTuple):
    """The time of a frame. Both count from the job's first."""

    seconds: float
    frame: int


class Surroundings(NamedTuple):
    """What a host works out its uniforms from. A shader that asks for no time is a still."""

    size: Size
    fps: float
    moment: Callable[[], Moment]
    # That of the picture in a sampler, or zeros.
    size_of: Callable[[str], Size]


Supplier = Callable[[Surroundings], Sequence[float]]


class PassNumbers(Enum):
    """The numbers that a pass keeps."""

    FIXED = "from 0 to 1"
    FLOAT = "any"


class RenderPass(NamedTuple):
    """One run of a shader, whose result later ones read as the sampler `target`."""

    target: str
    numbers: PassNumbers
    # Given the shader's size, and its uniforms that are single numbers.
    size: Callable[[Size, Mapping[str, float]], Size]


@record(eq=False)
class Host:
    """The GLSL that makes a shader whole, and where its uniforms get their values."""

    # It declares the host's uniforms, and defines `FRAGMENT_ENTRY`.
    code: str
    supplied: Mapping[str, Supplier]
    defaults: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # The sampler that an op's input goes to, unless `params` sets it.
    input: str | None = None
    # Samplers that read as transparent if nothing sets them.
    optional: frozenset[str] = frozenset()
    # The files of samplers, relative to the shader's.
    imported: Mapping[str, str] = field(default_factory=dict)
    # Params that any shader of the kind takes, so that one job can try several.
    customary: frozenset[str] = frozenset()
    # Those before the last, which makes the picture.
    passes: tuple[RenderPass, ...] = ()
    last_target: str = ""
    is_shadertoy: bool = False
    is_isf: bool = False


# What every host declares.
COMMON = "uniform vec4 gl_FragCoord; vec4 gl_FragColor; vec4 gl_FragData[1];"


def entry(body: str) -> str:
    return f"vec4 {FRAGMENT_ENTRY}() {{ {body} }}"


def size(around: Surroundings) -> Sequence[float]:
    return around.size


def seconds(around: Surroundings) -> Sequence[float]:
    return [around.moment().seconds]


def frame(around: Surroundings) -> Sequence[float]:
    return [around.moment().frame]


def frame_time(around: Surroundings) -> Sequence[float]:
    return [1 / around.fps]


def date(first_month: int) -> Supplier:
    """A job must give the same picture on any day, so it begins as the year 2000 does."""
    return lambda around: [2000, first_month, 1, around.moment().seconds]
