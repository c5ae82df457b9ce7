"""What shaders of either language share: their keys, their code and their params."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, Protocol

import numpy as np

from ...shaders.compiler.ir.errors import ShaderError
from ...shaders.compiler.ir.program import ShaderText
from ..base.errors import JobError, Problem, Where
from ..base.limits import MAX_SHADER_PICTURES
from ..base.region import Region
from ..color.space import Space
from ..graph.nodes import PIXEL, Input, Numbers, call, floats, ints, unsigned
from ..language.css import name_hint
from ..language.decoder import Decoder
from ..language.paths import Pattern
from ..language.values import Color
from .context import Context
from .keys import PictureKey
from .shader_code import ShaderCode, read_shader


class _PictureParam(PictureKey, frozen=True, eq=False):
    """A picture among a shader's params, where a bare word is far likelier a slip than a path."""

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> PictureKey:
        if re.fullmatch(r"#?[\w ]*", text):
            raise JobError(
                'expected numbers, true or false, a colour as "#rrggbb", or a picture as "@name" '
                f"or a path, not {text[:60]!r}{name_hint(text.lower())}"
            )
        return PictureKey.from_text(text, decoder, where)


_Constant = bool | float | tuple[float, ...] | tuple[tuple[float, ...], ...] | Color
ShaderParam = _Constant | tuple[_PictureParam, ...] | _PictureParam
ShaderAlpha = Literal["straight", "none"]
MAX_PARAM_NUMBERS = 512


class ShaderKeys(Protocol):
    """The table of a shader fill or op."""

    @property
    def where(self) -> Where: ...
    @property
    def path(self) -> Pattern | None: ...
    @property
    def code(self) -> ShaderCode | None: ...
    @property
    def params(self) -> Mapping[str, ShaderParam]: ...
    @property
    def edge(self) -> str | tuple[str, str] | None: ...
    @property
    def alpha(self) -> ShaderAlpha | None: ...


def check_source(keys: ShaderKeys) -> None:
    if keys.path and keys.code:
        raise JobError(Problem("give either path or code, not both", keys.where.child("code")))
    if not (keys.path or keys.code):
        raise JobError("path is required, or else code")


def source_of(keys: ShaderKeys, context: Context) -> tuple[ShaderText, str]:
    """Its code, and a label for its nodes."""
    if keys.code:
        return keys.code.source, "shader"
    assert keys.path
    return context.inputs.load(keys.path, "shader", read_shader), f"shader {keys.path.path.name}"


def position_arguments(box: Region) -> list[tuple[str, Input]]:
    pixel, size = call("pixel_center", PIXEL, ints(*box.corner)), floats(*box.size)
    return [("uv", call("as_fraction", pixel, size)), ("pixel", pixel), ("size", size)]


def check_counts(keys: ShaderKeys, numbers: Iterable[Numbers] = ()) -> None:
    if (count := sum(len(pictures_in(v)) for v in keys.params.values())) > MAX_SHADER_PICTURES:
        message = f"params may hold {MAX_SHADER_PICTURES} pictures in all, not {count}"
        raise JobError(Problem(message, keys.where.child("params")))
    if (count := sum(each.count for each in numbers)) > MAX_PARAM_NUMBERS:
        raise JobError(f"params may hold {MAX_PARAM_NUMBERS} numbers in all, not {count}")


def as_numbers(name: str, value: ShaderParam, space: Space, context: Context) -> Numbers:
    if isinstance(value, Color):
        return floats(*context.color(value, space))
    if isinstance(value, tuple) and len({np.shape(np.array(row)) for row in value}) != 1:
        raise JobError(f"the param {name} needs some numbers, in rows of one length")
    # A float32 would lose the last digits of a large seed.
    if isinstance(value, float) and value.is_integer() and 2**24 < abs(value) < 2**32:
        return unsigned(int(value)) if value > 0 else ints(int(value))
    return floats(*map(float, np.ravel(np.array(value))))


def pictures_in(value: ShaderParam) -> list[PictureKey]:
    items = value if isinstance(value, tuple) else (value,)
    return [item for item in items if isinstance(item, PictureKey)]


@contextmanager
def as_job_error() -> Iterator[None]:
    """A shader's error has its own place, so it is not given that of the layer."""
    try:
        yield
    except ShaderError as error:
        raise JobError(Problem(str(error), Where())) from None
