"""What the shader fill and the shader op share: the code, and the arguments of its `main`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from ...backends.device import MAX_SOURCES
from ...shaders.compiler.ir.errors import ShaderError
from ...shaders.compiler.ir.program import ShaderText
from ..base.errors import JobError, Problem, Where, located
from ..base.limits import MAX_SHADER_PICTURES
from ..base.region import Region, X, Y
from ..color.space import Space
from ..graph.atlas import Boxed, as_arguments
from ..graph.makers import framed
from ..graph.nodes import PIXEL, Apply, Edge, Input, Numbers, call, floats, ints, unsigned
from ..language.decoder import Decoder
from ..language.paths import Pattern
from ..language.values import Color
from .context import Context
from .keys import PictureKey
from .picture import Picture
from .shader_code import ShaderCode, read_shader
from .shader_reach import Reads, Surveyed


class _PictureParam(PictureKey, frozen=True, eq=False):
    """A picture among a shader's params, where a bare word is far likelier a slip than a path."""

    @classmethod
    def from_text(cls, text: str, decoder: Decoder, where: Where) -> PictureKey:
        if re.fullmatch(r"#?[\w ]*", text):
            raise JobError(
                'expected numbers, true or false, a colour as "#rrggbb", or a picture as "@name" '
                f"or a path, not {text[:60]!r}"
            )
        return PictureKey.from_text(text, decoder, where)


_Constant = bool | float | tuple[float, ...] | tuple[tuple[float, ...], ...] | Color
ShaderParam = _Constant | tuple[_PictureParam, ...] | _PictureParam
MAX_PARAM_NUMBERS = 512
# A param of any other name wins over the argument that it shares its name with.
_RESERVED = ("uv", "pixel", "size", "time", "frame")
_INPUT = "picture"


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


def check_source(keys: ShaderKeys) -> None:
    if keys.path and keys.code:
        raise JobError(Problem("give either path or code, not both", keys.where.child("code")))
    if not (keys.path or keys.code):
        raise JobError("path is required, or else code")


class UserShader:
    """A shader in one frame, over a box. Its colours and pictures are in `space`."""

    def __init__(
        self,
        keys: ShaderKeys,
        box: Region,
        space: Space,
        edges: tuple[Edge, Edge],
        context: Context,
    ) -> None:
        self._keys, self._box, self._space, self._edges = keys, box, space, edges
        self._context = context
        if keys.code:
            self._source, self.label = keys.code.source, "shader"
        else:
            assert keys.path
            self._source = context.inputs.load(keys.path, "shader", read_shader)
            self.label = f"shader {keys.path.path.name}"
        # Most shaders take no picture, and need not be parsed while their kernel is in the cache.
        is_parsed = "Picture" in self._source.text or any(map(_pictures_in, keys.params.values()))
        self._is_picture = _signature(self._source) if is_parsed else {}

    @property
    def takes_pictures(self) -> bool:
        return any(self._is_picture.values())

    @property
    def takes_input(self) -> bool:
        return self._is_picture.get(_INPUT, False) and _INPUT not in self._keys.params

    def as_fill(self) -> Apply:
        """The call to `main`."""
        return self._call(self._arguments({}), MAX_SOURCES, ())

    def as_op(self, input: Picture, color: Apply, imports: tuple[tuple[str, Apply], ...]) -> Apply:
        """The call to `main`. `color` and `imports` may read no buffer but that of `input`."""
        arguments = self._arguments({"color": color})
        if self.takes_input:
            arguments.append((_INPUT, input))
        return self._call(arguments, MAX_SOURCES - 1, imports, input)

    def _arguments(self, more: Mapping[str, Input]) -> list[tuple[str, Input | Picture]]:
        """An array of pictures repeats its name."""
        context, params, size = self._context, self._keys.params, floats(*self._box.size)
        clock, frame = context.clock, context.inputs.frame
        pixel = call("pixel_center", PIXEL, ints(*self._box.corner))
        arguments: list[tuple[str, Input | Picture]] = [
            ("uv", call("as_fraction", pixel, size)),
            ("pixel", pixel),
            ("size", size),
            ("time", floats(clock.seconds(frame))),
            ("frame", ints(frame)),
            *more.items(),
        ]
        if clock.period and "phase" not in params:
            arguments.append(("phase", floats((frame - clock.first) % clock.period / clock.period)))
        where = self._keys.where.child("params")
        if (count := sum(len(_pictures_in(v)) for v in params.values())) > MAX_SHADER_PICTURES:
            message = f"params may hold {MAX_SHADER_PICTURES} pictures in all, not {count}"
            raise JobError(Problem(message, where))
        given: list[tuple[str, Numbers | Picture]] = []
        for name, value in params.items():
            with located(where.child(name)):
                if name in _RESERVED or name in more:
                    raise JobError(f"{name} is a built-in argument; give the param another name")
                given += ((name, each) for each in self._param(name, value))
        if (count := sum(v.count for _, v in given if isinstance(v, Numbers))) > MAX_PARAM_NUMBERS:
            raise JobError(f"params may hold {MAX_PARAM_NUMBERS} numbers in all, not {count}")
        return [*arguments, *given]

    def _param(self, name: str, value: ShaderParam) -> list[Numbers | Picture]:
        keys, is_picture = _pictures_in(value), self._is_picture.get(name)
        if is_picture and not keys:
            raise JobError(
                f'main takes {name} as a Picture, so expected "@name", a path, or a table with a '
                "fill"
            )
        if not keys:
            return [self._numbers(name, value)]
        if is_picture is False:
            raise JobError(
                f"main does not take {name} as a Picture, so expected numbers, true or false, or a "
                'colour as "#rrggbb"'
            )
        # One that `main` does not take is checked all the same.
        pictures = list(map(self._picture, keys))
        return [*pictures] if is_picture else []

    def _numbers(self, name: str, value: ShaderParam) -> Numbers:
        if isinstance(value, Color):
            return floats(*self._context.color(value, self._space))
        if isinstance(value, tuple) and len({np.shape(np.array(row)) for row in value}) != 1:
            raise JobError(f"the param {name} needs some numbers, in rows of one length")
        # A float32 would lose the last digits of a large seed.
        if isinstance(value, float) and value.is_integer() and 2**24 < abs(value) < 2**32:
            return unsigned(int(value)) if value > 0 else ints(int(value))
        return floats(*map(float, np.ravel(np.array(value))))

    def _picture(self, key: PictureKey) -> Picture:
        context = self._context.but(size=self._box.size)
        picture = context.picture(key, raw=self._space.kind == "raw")
        picture = context.converted(picture.but(extras=()), self._space)
        window = picture.node.window | picture.display
        for axis in (X, Y):
            if self._edges[axis] == Edge.WRAP:
                window = window.with_span(axis, *picture.display.span(axis))
        return picture.but(framed(picture.node, window))

    def _call(
        self,
        arguments: list[tuple[str, Input | Picture]],
        buffers: int,
        imports: tuple[tuple[str, Apply], ...],
        input: Picture | None = None,
    ) -> Apply:
        """The pictures other than `input` share `buffers` buffers."""
        bound = {i: v for i, (_, v) in enumerate(arguments) if not isinstance(v, Picture)}
        pictures = {i: v for i, (_, v) in enumerate(arguments) if isinstance(v, Picture)}
        if pictures:
            with _as_job_error():
                reads = Reads.of(self._source, arguments, self._box)
            own = [i for i, picture in pictures.items() if picture is input]
            for indices, count in ((own, 1), ([i for i in pictures if i not in own], buffers)):
                boxes = ((i, pictures[i].node, pictures[i].display) for i in indices)
                boxed = [Boxed(node, box, Surveyed(reads, i, box)) for i, node, box in boxes]
                bound.update(zip(indices, as_arguments(boxed, self._edges, count), strict=True))
        args = tuple(bound[i] for i in range(len(arguments)))
        return Apply("main", args, self._source, tuple(name for name, _ in arguments), imports)


def _pictures_in(value: ShaderParam) -> list[PictureKey]:
    items = value if isinstance(value, tuple) else (value,)
    return [item for item in items if isinstance(item, PictureKey)]


def _signature(source: ShaderText) -> Mapping[str, bool]:
    from ...shaders.compiler.lower.survey import signature

    with _as_job_error():
        return signature(source)


@contextmanager
def _as_job_error() -> Iterator[None]:
    """A shader's error has its own place, so it is not given that of the layer."""
    try:
        yield
    except ShaderError as error:
        raise JobError(Problem(str(error), Where())) from None
