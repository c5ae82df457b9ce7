"""Runs a user's GLSL for one pixel, with its uniforms, its vertex shader and its quad."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from ...ir.errors import ShaderError, SourcePosition
from ...ir.program import FRAGMENT_ENTRY, UNIFORM_PREFIX, ShaderText
from ...ir.quads import append_in_quad
from ...ir.values import F32, I32, Value
from ...syntax import tree
from ...syntax.glsl_outline import outline
from ...syntax.library import HOST, parsed
from ..entry import converted_argument
from ..items import PICTURE, Cell, Evaluated, like, refilled, values_of, vector
from ..modules import ImportedFunction, Lowering
from ..provided import Provided
from .expressions import GlslExpressions
from .module import GlslInstance, ShaderStage

# The `attr` of gl_FragCoord's x and y.
POSITION_MARKS = ("the pixel's x", "the pixel's y")
_CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))
# From the names that types have in messages to those that they have in GLSL.
_SPELLINGS = (
    (r"vec(\d)<f32>", r"vec\1"),
    (r"vec(\d)<([iub])\w+>", r"\2vec\1"),
    (r"mat(\d)x\1<f32>", r"mat\1"),
    (r"(mat\dx\d)<f32>", r"\1"),
    (r"array<([^<>]+), (\d+)>", r"\1[\2]"),
    (r"\bf32\b", "float"),
    (r"\bi32\b", "int"),
    (r"\bu32\b", "uint"),
    (rf"\b{PICTURE}\b", "sampler2D"),
)


class Fragment:
    """One call to a GLSL shader. It is given `pixel` and `size` as WGSL is, and its uniforms."""

    def __init__(
        self,
        lowering: Lowering,
        source: ShaderText,
        pictures: Provided,
        arguments: Sequence[tuple[str, Evaluated]],
        imports: Mapping[str, ImportedFunction],
    ) -> None:
        self._lowering, self._source, self._pictures = lowering, source, pictures
        self._imports, self._state, self._b = imports, lowering.state, lowering.state.b
        self._offered: dict[str, list[Evaluated]] = defaultdict(list)
        for name, item in arguments:
            self._offered[name].append(item)
        self._size = values_of(self._offered["size"][0])
        x, y = values_of(self._offered["pixel"][0])
        self._origin = x, self._b.emit("sub", self._size[1], y)
        # Copies that nothing outside shares, so that the quad's other pixels can replace them.
        zero = self._b.const(0, F32)
        self._position = [
            Value("add", F32, (value, zero), mark)
            for value, mark in zip(self._origin, POSITION_MARKS, strict=True)
        ]
        self._corners: list[GlslInstance] = []

    def run(self, metered: bool) -> tuple[Evaluated, Value]:
        """The colour, and whether the loops have kept within their limit."""
        outside = dict(self._state.cells)
        try:
            block = self._b.nested(partial(self._shade, metered))
        except ShaderError as error:
            raise self._for_user(error) from None
        self._state.cells = outside
        beside = [self._b.emit("add", at, self._towards_neighbour(at)) for at in self._origin]
        *color, has_fuel = append_in_quad(self._b, block, self._position, self._origin, beside)
        return vector(color), has_fuel

    def _shade(self, metered: bool) -> list[Value]:
        b, vertex = self._b, self._source.vertex
        for corner in _CORNERS if vertex else ():
            assert vertex
            sides = zip(self._size, corner, strict=True)
            position = [b.emit("mul", side, b.const(share, F32)) for side, share in sides]
            stage = ShaderStage(partial(self._vertex_input, position), self._pictures)
            self._corners.append(self._instance(vertex, stage, metered))
            self._corners[-1].run("main")
        stage = ShaderStage(
            self._fragment_input,
            self._pictures,
            lambda axis: self._towards_neighbour(self._position[axis]),
        )
        instance = self._instance(self._source, stage, metered)
        result, zero = instance.run(FRAGMENT_ENTRY), b.const(0, F32)
        assert result is not None
        discarded = self._state.value(instance.discarded)
        color = [b.emit("select", discarded, zero, value) for value in values_of(result)]
        has_fuel = instance.has_fuel()
        for each in self._corners:
            has_fuel = b.emit("and", has_fuel, each.has_fuel())
        return [*color, has_fuel]

    def _instance(self, source: ShaderText, stage: ShaderStage, metered: bool) -> GlslInstance:
        return GlslInstance(self._lowering, parsed(source), self._imports, stage, metered)

    def _towards_neighbour(self, coordinate: Value) -> Value:
        """Quads begin at even pixels, counted from the bottom left."""
        b = self._b
        parity = b.emit("and", b.emit("convert", coordinate, type=I32), b.const(1, I32))
        is_first = b.emit("eq", parity, b.const(0, I32))
        return b.emit("select", is_first, b.const(1, F32), b.const(-1, F32))

    def _uniform(
        self, position: Sequence[Value], instance: GlslInstance, node: tree.Declaration
    ) -> Evaluated | None:
        if node.name == "gl_FragCoord":
            return vector([*position, self._b.const(0.5, F32), self._b.const(1, F32)])
        items = self._offered.get(UNIFORM_PREFIX + node.name)
        if not items and not (node.type and node.type.name == PICTURE):
            return None
        # A sampler that is never read is given no picture.
        model = GlslExpressions(instance).initial_value(node)
        return converted_argument(instance, node, model, items) if items else model

    def _vertex_input(
        self, position: Sequence[Value], instance: GlslInstance, node: tree.Declaration
    ) -> Evaluated | None:
        if node.qualifier == "varying":
            return GlslExpressions(instance).initial_value(node)
        return self._uniform(position, instance, node) if node.qualifier == "uniform" else None

    def _fragment_input(self, instance: GlslInstance, node: tree.Declaration) -> Evaluated | None:
        if node.qualifier == "uniform":
            return self._uniform(self._position, instance, node)
        written = self._corners[0].module.definitions.get(node.name) if self._corners else None
        if not isinstance(written, tree.Declaration):
            return None
        model, columns = GlslExpressions(instance).initial_value(node), []
        for corner in self._corners:
            cell = corner.global_named(node.name)
            assert isinstance(cell, Cell)
            columns.append(values_of(like(self._b, self._state.cells[cell], model)))
        return refilled(model, map(self._interpolated, *columns))

    def _interpolated(self, *corners: Value) -> Value:
        if corners[0].type is not F32:
            return corners[0]
        b = self._b
        u, v = (b.emit("div", *pair) for pair in zip(self._position, self._size, strict=True))
        along, up = (b.emit("sub", corner, corners[0]) for corner in corners[1:3])
        # It is 0 for nearly every shader, and in this form the bounds on a read stay tight.
        twist = b.emit("sub", b.emit("sub", corners[3], corners[2]), along)
        slope = b.emit("add", up, b.emit("mul", twist, u))
        bottom = b.emit("add", corners[0], b.emit("mul", along, u))
        return b.emit("add", bottom, b.emit("mul", slope, v))

    def _for_user(self, error: ShaderError) -> ShaderError:
        """With GLSL's names for types. What is wrong in the host is so with the shader's entry."""
        message, at, source = error.message, error.at, self._source
        for pattern, spelling in _SPELLINGS:
            message = re.sub(pattern, spelling, message)
        if at is None or at.file == HOST:
            functions = outline(source.text, source.name).functions
            at = functions.get(message.partition(" ")[0], SourcePosition(source.name, 1, 1))
        return ShaderError(message, at)
