"""A user's GLSL in one frame: the values of its uniforms, and a node for each of its passes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from ....backends.device import MAX_SOURCES
from ....shaders.compiler.ir.program import FRAGMENT_ENTRY, UNIFORM_PREFIX, ShaderText
from ....shaders.compiler.syntax.glsl_outline import GlobalVariable, outline
from ...base.errors import JobError, Problem, located, suggestion
from ...base.limits import checked_size
from ...base.region import Region
from ...color.space import RAW, Space
from ...graph.atlas import Boxed, as_arguments
from ...graph.makers import derived, framed, shared, shifted, transparent
from ...graph.nodes import Apply, Edge, Formula, Input, Node, Numbers, call, floats
from ...language.values import Color
from ..context import Context
from ..picture import Picture
from ..shader_params import (
    ShaderKeys,
    ShaderParam,
    as_job_error,
    as_numbers,
    check_counts,
    pictures_in,
    position_arguments,
)
from ..shader_reach import Reads, Surveyed
from .host import Moment, PassNumbers, Size, Surroundings
from .hosts import host_of
from .side_files import imported_picture, vertex_shader

# Each of them may need a buffer. That leaves one for an op's input, and one for an atlas.
_MOST_FUSED = MAX_SOURCES - 2


class GlslShader:
    """A GLSL shader in one frame, over a box. Its colours and pictures are in `space`."""

    def __init__(
        self,
        keys: ShaderKeys,
        source: ShaderText,
        label: str,
        box: Region,
        space: Space,
        context: Context,
    ) -> None:
        self._keys, self._source, self._label = keys, source, label
        self._box, self._space, self._context = box, space, context.but(size=box.size)
        with as_job_error():
            self._host = host = host_of(source)
            file = keys.path if host.is_isf else None
            self._vertex = vertex_shader(file.path, context.inputs) if file else None
            texts = [(host.code, ""), *((s.text, s.name) for s in (self._vertex, source) if s)]
            outlines = [outline(*each) for each in texts]
        self._uniforms = {n: v for each in outlines for n, v in each.qualified("uniform").items()}
        del self._uniforms["gl_FragCoord"]
        self._used = [name for name in self._uniforms if any(name in o.names for o in outlines)]
        self._numbers: dict[str, Numbers] = {}
        self._pictures: dict[str, Picture] = {}
        # The sampler that has an op's input.
        self._input: str | None = None

    def node(self, input: Picture | None = None) -> Node:
        """With the `input` of an op. It is premultiplied, and covers the box."""
        host, alpha = self._host, self._keys.alpha
        self._take_params()
        if input and host.input and host.input not in self._pictures:
            self._input, self._pictures[host.input] = host.input, _as_texture(input)
        with as_job_error():
            self._run_early_passes()
            color = self._call(self._box, len(host.passes))
        if alpha is None:
            alpha = "none" if host.is_shadertoy and not (input and input.has_alpha) else "straight"
        is_opaque = alpha == "none"
        return Formula(self._box, is_opaque, self._label, call("as_on_screen", color, is_opaque))

    def _take_params(self) -> None:
        params, where = self._keys.params, self._keys.where.child("params")
        for name, value in params.items():
            with located(where.child(name)):
                if name in self._uniforms:
                    self._take_param(name, self._uniforms[name], value)
                elif name not in self._host.customary:
                    known = [each for each in self._uniforms if not each.startswith(("_", "gl_"))]
                    raise JobError(f"the shader has no uniform {name}; {suggestion(name, known)}")
        check_counts(self._keys, self._numbers.values())
        for name, path in self._host.imported.items():
            if name not in self._pictures and self._keys.path:
                with located(self._keys.where.child("path")):
                    file = self._keys.path.path.parent / path
                    self._pictures[name] = _as_texture(imported_picture(file, self._context.inputs))

    def _take_param(self, name: str, uniform: GlobalVariable, value: ShaderParam) -> None:
        keys, context = pictures_in(value), self._context
        if uniform.is_sampler:
            if len(keys) != 1:
                raise JobError(
                    f'{name} is a picture, so expected "@name", a path, or a table with a fill'
                )
            picture = context.picture(keys[0], raw=self._space.kind == "raw")
            self._pictures[name] = _as_texture(
                context.converted(picture.but(extras=()), self._space)
            )
            return
        if keys:
            raise JobError(f"{name} is declared {uniform.type}, so it takes no picture")
        numbers, wanted = as_numbers(name, value, self._space, context), uniform.numbers
        if wanted and wanted != numbers.count and not (wanted == 3 and isinstance(value, Color)):
            noun = "number" if wanted == 1 else "numbers"
            problem = f"expected {wanted} {noun}, not {numbers.count}"
            raise JobError(f"{name} is declared {uniform.type}, so {problem}")
        self._numbers[name] = numbers

    def _run_early_passes(self) -> None:
        """Each leaves its result in its target. Before that, a target is transparent."""
        host, boxes = self._host, []
        for each in host.passes:
            size = checked_size(*each.size(self._box.size, self._single_numbers))
            boxes.append(Region.of_size(*size))
            self._pictures.setdefault(each.target, _empty(boxes[-1]))
        if host.last_target:
            self._pictures.setdefault(host.last_target, _empty(self._box))
        for index, (each, box) in enumerate(zip(host.passes, boxes, strict=True)):
            if each.target:
                color = self._call(box, index)
                color = call(
                    "within_unit" if each.numbers is PassNumbers.FIXED else "unchanged", color
                )
                node = Formula(box, False, f"{self._label}, pass {index}", color)
                self._pictures[each.target] = Picture(node, box, RAW, has_alpha=True)

    @cached_property
    def _single_numbers(self) -> Mapping[str, float]:
        defaults = {name: each[0] for name, each in self._host.defaults.items() if len(each) == 1}
        params = self._keys.params.items()
        return defaults | {name: float(v) for name, v in params if isinstance(v, float | bool)}

    def _call(self, box: Region, index: int) -> Apply:
        """The pass of that number, which draws `box`."""
        host = (self._host.code, *[f"const int PASSINDEX = {index};"] * self._host.is_isf)
        vertex = self._vertex and replace(self._vertex, host=host)
        source = replace(self._source, host=host, vertex=vertex)
        around = Surroundings(box.size, float(self._context.clock.fps), self._moment, self._size_of)
        values = {name: self._value(name, around) for name in self._used}
        arguments: list[tuple[str, Input | Picture]] = [
            *position_arguments(box),
            *((UNIFORM_PREFIX + name, value) for name, value in values.items() if value),
        ]
        bound = {i: v for i, (_, v) in enumerate(arguments) if not isinstance(v, Picture)}
        if len(bound) < len(arguments):
            bound |= self._bound_pictures(source, arguments, box)
        order = sorted(bound)
        args, names = tuple(bound[i] for i in order), tuple(arguments[i][0] for i in order)
        return Apply(FRAGMENT_ENTRY, args, source, names)

    def _moment(self) -> Moment:
        clock, frame = self._context.clock, self._context.inputs.frame
        return Moment(clock.seconds(frame), frame - clock.first)

    def _size_of(self, sampler: str) -> Size:
        return self._pictures[sampler].display.size if sampler in self._pictures else (0, 0)

    def _value(self, name: str, around: Surroundings) -> Numbers | Picture | None:
        """None leaves it to the initializer that it has in the shader."""
        host, uniform = self._host, self._uniforms[name]
        if uniform.is_sampler:
            # Whether it is missed shows only once the shader's reads are known.
            return self._pictures.get(name) or _empty(Region.of_size(1, 1))
        if name in self._numbers or uniform.has_value:
            return self._numbers.get(name)
        if name in host.supplied:
            return floats(*host.supplied[name](around)[: uniform.numbers])
        if name in host.defaults:
            return floats(*host.defaults[name][: uniform.numbers])
        problem = f"the shader needs a value for its {uniform.type} {name}: set it in params"
        raise JobError(Problem(problem, self._keys.where))

    def _bound_pictures(
        self, source: ShaderText, arguments: list[tuple[str, Input | Picture]], box: Region
    ) -> dict[int, Input]:
        """For those arguments that are pictures which the pass reads."""
        reads, context = Reads.of(source, arguments, box), self._context
        if reads.wants_mipmaps:
            context.inputs.notify(
                f"{source.name} asks for a mipmap level and gets the picture itself; blur or "
                "resize the picture before the shader"
            )
        fused: dict[int, Input] = {}
        own: dict[int, Boxed] = {}
        others: dict[int, Boxed] = {}
        for index in sorted(reads.used):
            name, picture = arguments[index][0].removeprefix(UNIFORM_PREFIX), arguments[index][1]
            assert isinstance(picture, Picture)
            if name not in self._pictures:
                self._miss(name)
            if index in reads.at_own_pixel and len(fused) < _MOST_FUSED:
                node = shifted(
                    picture.node, box.x0 - picture.display.x0, box.y0 - picture.display.y0
                )
                node = shared(node) if self._host.passes else node
                fused[index] = call("OwnPixel", node, floats(*box.size))
                continue
            reach = Surveyed(reads, index, picture.display)
            group = own if name == self._input else others
            group[index] = Boxed(picture.node, picture.display, reach)
        edges = context.edges(self._keys.edge)
        repeats = self._host.is_shadertoy and self._keys.edge is None
        bound = [
            *as_arguments(list(own.values()), edges, 1),
            *as_arguments(
                list(others.values()),
                (Edge.WRAP, Edge.WRAP) if repeats else edges,
                MAX_SOURCES - len(fused) - len(own),
            ),
        ]
        return fused | dict(zip([*own, *others], bound, strict=True))

    def _miss(self, sampler: str) -> None:
        if sampler in self._host.optional:
            text = f"{self._source.name} reads {sampler} as transparent: params has no such picture"
            self._context.inputs.notify(text)
            return
        problem = f"the shader reads {sampler}: give it a picture in params"
        if self._host.is_shadertoy:
            problem += " (audio, and buffers that keep state between frames, are not supported)"
        raise JobError(Problem(problem, self._keys.where))


def _as_texture(picture: Picture) -> Picture:
    """Its box and nothing beyond, with straight alpha."""
    node = framed(picture.node, picture.display)
    return picture.but(node if node.opaque else derived(node, "", "unpremultiply", opaque=False))


def _empty(box: Region) -> Picture:
    return Picture(transparent(box), box, RAW, has_alpha=True)
