"""A user's WGSL in one frame: the arguments of its `main`."""

from collections.abc import Mapping

from ...backends.device import MAX_SOURCES
from ...shaders.compiler.ir.program import ShaderText
from ..base.errors import JobError, located
from ..base.region import Region, X, Y
from ..color.space import Space
from ..graph.atlas import Boxed, as_arguments
from ..graph.makers import framed
from ..graph.nodes import Apply, Edge, Input, Numbers, call, floats, ints
from .context import Context
from .keys import PictureKey
from .picture import Picture
from .shader_params import (
    ShaderKeys,
    ShaderParam,
    as_job_error,
    as_numbers,
    check_counts,
    pictures_in,
    position_arguments,
)
from .shader_reach import Reads, Surveyed

# A param of any other name wins over the argument that it shares its name with.
_RESERVED = ("uv", "pixel", "size", "time", "frame")
_INPUT = "picture"


class UserShader:
    """A WGSL shader in one frame, over a box. Its colours and pictures are in `space`."""

    def __init__(
        self,
        keys: ShaderKeys,
        source: ShaderText,
        box: Region,
        space: Space,
        context: Context,
    ) -> None:
        self._keys, self._source, self._box, self._space = keys, source, box, space
        self._edges, self._context = context.edges(keys.edge), context
        # Most shaders take no picture, and need not be parsed while their kernel is in the cache.
        is_parsed = "Picture" in self._source.text or any(map(pictures_in, keys.params.values()))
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
        clock, frame = self._context.clock, self._context.inputs.frame
        params = self._keys.params
        arguments: list[tuple[str, Input | Picture]] = [
            *position_arguments(self._box),
            ("time", floats(clock.seconds(frame))),
            ("frame", ints(frame)),
            *more.items(),
        ]
        if clock.period and "phase" not in params:
            arguments.append(("phase", floats((frame - clock.first) % clock.period / clock.period)))
        where = self._keys.where.child("params")
        check_counts(self._keys)
        given: list[tuple[str, Numbers | Picture]] = []
        for name, value in params.items():
            with located(where.child(name)):
                if name in _RESERVED or name in more:
                    raise JobError(f"{name} is a built-in argument; give the param another name")
                given += ((name, each) for each in self._param(name, value))
        check_counts(self._keys, (each for _, each in given if isinstance(each, Numbers)))
        return [*arguments, *given]

    def _param(self, name: str, value: ShaderParam) -> list[Numbers | Picture]:
        keys, is_picture = pictures_in(value), self._is_picture.get(name)
        if is_picture and not keys:
            raise JobError(
                f'main takes {name} as a Picture, so expected "@name", a path, or a table with a '
                "fill"
            )
        if not keys:
            return [as_numbers(name, value, self._space, self._context)]
        if is_picture is False:
            raise JobError(
                f"main does not take {name} as a Picture, so expected numbers, true or false, or a "
                'colour as "#rrggbb"'
            )
        # One that `main` does not take is checked all the same.
        pictures = list(map(self._picture, keys))
        return [*pictures] if is_picture else []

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
            with as_job_error():
                reads = Reads.of(self._source, arguments, self._box)
            own = [i for i, picture in pictures.items() if picture is input]
            for indices, count in ((own, 1), ([i for i in pictures if i not in own], buffers)):
                boxes = ((i, pictures[i].node, pictures[i].display) for i in indices)
                boxed = [Boxed(node, box, Surveyed(reads, i, box)) for i, node, box in boxes]
                bound.update(zip(indices, as_arguments(boxed, self._edges, count), strict=True))
        args = tuple(bound[i] for i in range(len(arguments)))
        main = Apply("main", args, self._source, tuple(name for name, _ in arguments), imports)
        return call("opaque", main) if self._keys.alpha == "none" else main


def _signature(source: ShaderText) -> Mapping[str, bool]:
    from ...shaders.compiler.lower.survey import signature

    with as_job_error():
        return signature(source)
