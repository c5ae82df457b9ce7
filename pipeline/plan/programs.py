"""Writes the program and the launch parameters for one fused group of nodes."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...shaders.compiler.ir import program
from ...shaders.compiler.ir.program import Call, Guard, Param, Program, Result
from ...shaders.compiler.ir.values import FIRST_PARAM, FIRST_SOURCE, TARGET, Layout
from ..base.region import EMPTY, Region
from ..graph import nodes as graph
from ..graph.nodes import (
    Apply,
    Below,
    Edge,
    Formula,
    Here,
    Node,
    Numbers,
    Patched,
    Remapped,
    Sampled,
    ints,
)
from .fusion import Fusion
from .stages import VIEW_WORDS, Launch, Read, Stage

_WORDS = Layout("uint32")
_CLAMPED = (Edge.CLAMP, Edge.CLAMP)


@dataclass(frozen=True, eq=False)
class _Place:
    """Where in the graph a value is wanted."""

    pixel: Result
    # From the launch's region to the region wanted here.
    region: Callable[[Region], Region]
    known: dict[object, program.Argument]
    below: program.Argument | None = None

    def then(self, step: Callable[[Region], Region]) -> Callable[[Region], Region]:
        return lambda wanted: step(region) if (region := self.region(wanted)) else EMPTY


class Recipe:
    def __init__(self, fusion: Fusion, stage_of: Callable[[Node], Stage], target: Stage) -> None:
        self.fusion, self.stage_of, self.target = fusion, stage_of, target
        self.calls: list[Call | Guard] = []
        self.words = bytearray(4 * FIRST_PARAM)
        self.tables: list[np.ndarray] = []
        self.reads: dict[Stage, Read] = {}
        self.labels: list[str] = []
        self.corner = self.param(ints(0, 0))
        self.target_view = self.param(ints(*[0] * VIEW_WORDS))
        self.here = _Place(self.call("absolute_pixel", self.corner), lambda wanted: wanted, {})

    def whole(self, node: Node) -> Launch:
        return self._launch(self.value(node, self.here), self.target.window)

    def in_place(self, node: Patched) -> Launch:
        picture = self._target_picture(node.base.opaque)
        below = self.call("sample", picture, self.here.pixel)
        return self._launch(self.value(node.patch, replace(self.here, below=below)), node.region)

    def _launch(self, pixel: program.Argument, bounds: Region) -> Launch:
        target = self.target
        if target.delivery:
            pitch = Param("i32", self.target_view.word + VIEW_WORDS - 1)
            self.call("write_packed", pixel, pitch, target.layout.element.startswith("uint"))
        else:
            self.call("write_planes", pixel, self.here.pixel, self._target_picture(False))
        layouts = (_WORDS, _WORDS, target.layout, *(stage.layout for stage in self.reads))
        params = np.frombuffer(self.words, np.uint32)
        return Launch(
            Program(tuple(self.calls), layouts, len(params)),
            params,
            tuple(self.tables),
            tuple(self.reads.values()),
            bounds,
            tuple(filter(None, self.labels)),
            self.corner.word,
            self.target_view.word,
        )

    def call(self, function: str, *args: program.Argument) -> Result:
        return self._add(Call(function, args))

    def _add(self, call: Call | Guard) -> Result:
        self.calls.append(call)
        return Result(len(self.calls) - 1)

    def param(self, numbers: Numbers) -> Param:
        first, count = len(self.words) // 4, len(numbers.values)
        if numbers.type == "f32":
            with np.errstate(over="ignore"):
                self.words += np.array(numbers.values, np.float32).tobytes()
        else:
            self.words += struct.pack(f"={count}I", *(int(n) & 0xFFFFFFFF for n in numbers.values))
        return Param(numbers.type, first, count)

    def value(self, node: Node, place: _Place, user: Node | None = None) -> program.Argument:
        node = self.fusion.resolve(node)
        if self.fusion.is_stored(node) or (user, node) in self.fusion.cuts:
            if (key := ("sample", node)) not in place.known:
                picture = self._picture(Sampled(node, lambda wanted: wanted), place)
                place.known[key] = self.call("sample", picture, place.pixel)
            return place.known[key]
        if node not in place.known:
            place.known[node] = self._computed(node, place)
        return place.known[node]

    def _computed(self, node: Node, place: _Place) -> program.Argument:
        if isinstance(node, Formula):
            result = self.argument(node.apply, place, node)
            self.labels.append(node.label)
            return self.call("opaque", result) if node.opaque else result
        if isinstance(node, Remapped):
            offset = self.param(ints(*node.offset))
            pixel = self.call("remap", place.pixel, offset, *node.signs, node.swap)
            return self.value(node.input, _Place(pixel, place.then(node.needs), {}), node)
        if isinstance(node, Below):
            assert place.below is not None
            return place.below
        assert isinstance(node, Patched)
        base = self.value(node.base, place)
        inside = self.call("is_inside", place.pixel, *self._box(node.region))
        within = place.then(lambda wanted: wanted & node.region)
        result = self._add(Guard(inside, 0, base, base))
        patch = self.value(node.patch, _Place(place.pixel, within, dict(place.known), base))
        self.calls[result.index] = Guard(inside, len(self.calls) - result.index - 1, patch, base)
        return self.call("opaque", result) if node.opaque else result

    def _box(self, region: Region) -> tuple[Param, Param]:
        return self.param(ints(*region[:2])), self.param(ints(*region[2:]))

    def argument(self, arg: graph.Argument, place: _Place, user: Node) -> program.Argument:
        if isinstance(arg, Node):
            return self.value(arg, place, user)
        if isinstance(arg, Sampled):
            return self._picture(arg, place)
        if isinstance(arg, Apply):
            if arg not in place.known:
                place.known[arg] = self._add(self._bound(arg, place, user))
            return place.known[arg]
        if isinstance(arg, np.ndarray):
            start = sum(table.size for table in self.tables)
            self.tables.append(arg)
            return self.call("Table", self.param(ints(start)), self.param(ints(arg.size)))
        if isinstance(arg, Numbers):
            return self.param(arg)
        return place.pixel if isinstance(arg, Here) else arg

    def _bound(self, apply: Apply, place: _Place, user: Node) -> Call:
        args = tuple(self.argument(arg, place, user) for arg in apply.args)
        imports = tuple((name, self._bound(bound, place, user)) for name, bound in apply.imports)
        return Call(apply.function, args, apply.source, apply.names, imports)

    def _picture(self, sampled: Sampled, place: _Place) -> Result:
        node = self.fusion.resolve(sampled.node)
        stage = self.stage_of(node)
        if stage not in self.reads:
            self.reads[stage] = Read(stage, [], self.param(ints(*[0] * VIEW_WORDS)).word)
            self.labels += [stage.source.label] if stage.source else []
        read = self.reads[stage]
        read.uses.append((sampled.edges, place.then(sampled.needs)))
        slot = FIRST_SOURCE + list(self.reads).index(stage)
        return self._view(stage, slot, node.opaque, sampled.edges, read.view_word)

    def _target_picture(self, opaque: bool) -> Result:
        return self._view(self.target, TARGET, opaque, _CLAMPED, self.target_view.word)

    def _view(
        self, stage: Stage, slot: int, opaque: bool, edges: tuple[Edge, Edge], word: int
    ) -> Result:
        if stage.source:
            format = self.call("Format", slot, stage.planes, *stage.source.format[1:])
        else:
            alpha = -1 if opaque or stage.planes == 3 else 3
            format = self.call("Format", slot, stage.planes, 0, 1, 2, alpha, 1.0, False)
        pairs = (Param("i32", word + i, 2) for i in (0, 2, 4))
        box = self._box(stage.window)
        return self.call("Picture", format, *map(int, edges), *box, *pairs, Param("i32", word + 6))
