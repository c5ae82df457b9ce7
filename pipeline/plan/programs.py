"""Writes the program and the launch for one fused group of nodes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...shaders.compiler.ir.program import Argument, Call, Guard, Param, Program, Result
from ...shaders.compiler.ir.values import FIRST_PARAM, FIRST_SOURCE, TARGET, Layout
from ...shaders.compiler.records import record
from ..graph.nodes import (
    Added,
    Apply,
    Edge,
    FirstAdded,
    Formula,
    Here,
    Lookup,
    Node,
    Numbers,
    Patched,
    PieceBox,
    Remapped,
    Sampled,
    Stored,
    Thinned,
    ints,
)
from ..graph.reach import EVERYWHERE
from ..graph.terms import Term
from .expansion import Below, Fallback
from .fusion import Fusion
from .template import VIEW_WORDS, Blanks, Box, Launch, Piecewise, Read, Stage, Use

_WORDS = Layout("uint32")
_CLAMPED = (Edge.CLAMP, Edge.CLAMP)


class Directory(NamedTuple):
    """What all the launches of a template look up."""

    fusion: Fusion
    # The graph's own terms. One that expansion has made has none, and is the same in any frame.
    numbers: Mapping[Term, int]
    box_of: Callable[[Node], Box]
    stage_of: Callable[[Node], Stage]
    work_of: Callable[[Node], list[Term]]


@record(eq=False, repr=False)
class _Place:
    """Where in the graph a value is wanted."""

    pixel: Result
    way: tuple[int | Box, ...]  # as in `Use`
    known: dict[object, Argument]
    below: Argument | None = None


class Recipe:
    """One launch while it is being written."""

    def __init__(self, directory: Directory, target: Stage) -> None:
        self._fusion, self._numbers, self._box_of, self._stage_of, self._work_of = directory
        self._target = target
        self._calls: list[Call | Guard] = []
        self._words = bytearray(4 * FIRST_PARAM)
        self._blanks = Blanks([], [], [], [])
        self._reads: dict[Stage, Read] = {}
        self._labels: list[str | int] = []
        self._work: list[Term] = []
        self._piecewise: Piecewise | None = None
        self._corner = self._blank(2)
        self._target_view = self._blank(VIEW_WORDS)
        self._here = _Place(self._call("absolute_pixel", self._corner), (), {})

    def whole(self, node: Node) -> Launch:
        return self._launch(self._value(node, self._here), self._target.box)

    def in_place(self, node: Patched) -> Launch:
        self._work += self._work_of(node)
        picture = self._target_picture(node.base.opaque)
        if isinstance(node, Added):
            share = self._value(node.patch, self._here, node)
            adds: Argument = int(not isinstance(node, FirstAdded))
            if self._piecewise and not adds:
                adds = Param("i32", self._piecewise.word + 4)
            pixel: Argument = self._call("added_in_place", picture, self._here.pixel, share, adds)
        else:
            below = self._call("sample", picture, self._here.pixel)
            pixel = self._value(node.patch, replace(self._here, below=below), node)
        return self._launch(pixel, self._patch_box(node))

    def _launch(self, pixel: Argument, bounds: Box) -> Launch:
        target = self._target
        if target.is_output:
            pitch = Param("i32", self._target_view.word + VIEW_WORDS - 1)
            self._call("write_packed", pixel, pitch, target.layout.element.startswith("uint"))
        else:
            write = "write_points" if target.is_strip else "write_planes"
            self._call(write, pixel, self._here.pixel, self._target_picture(False))
        layouts = (_WORDS, _WORDS, target.layout, *(stage.layout for stage in self._reads))
        return Launch(
            Program(tuple(self._calls), layouts, len(self._words) // 4),
            bytes(self._words),
            self._blanks,
            tuple(self._reads.values()),
            bounds,
            tuple(label for label in self._labels if label != ""),
            frozenset(self._numbers[term] for term in self._work if term in self._numbers),
            self._corner.word,
            self._target_view.word,
            self._piecewise,
        )

    def _call(self, function: str, *args: Argument) -> Result:
        return self._add(Call(function, args))

    def _add(self, call: Call | Guard) -> Result:
        self._calls.append(call)
        return Result(len(self._calls) - 1)

    def _blank(self, count: int) -> Param:
        """Integers that are filled in later."""
        self._words += bytes(4 * count)
        return Param("i32", len(self._words) // 4 - count, count)

    def _box(self, box: Box) -> tuple[Param, Param]:
        low, high = self._blank(2), self._blank(2)
        self._blanks.boxes.append((low.word, box))
        return low, high

    def _patch_box(self, node: Patched) -> Box:
        return self._box_of(node) + self._box_of(node.patch)

    def _value(self, node: Node, place: _Place, user: Node | None = None) -> Argument:
        node = self._fusion.resolve(node)
        if self._fusion.is_stored(node) or (user, node) in self._fusion.cuts:
            key = "sample", node
            if key not in place.known:
                picture = self._picture(node, Use(_CLAMPED, place.way))
                place.known[key] = self._call("sample", picture, place.pixel)
            return place.known[key]
        if node not in place.known:
            place.known[node] = self._computed(node, place)
        return place.known[node]

    def _computed(self, node: Node, place: _Place) -> Argument:
        self._work += self._work_of(node)
        if isinstance(node, Formula):
            result = self._argument(node.apply, place, node)
            self._labels.append(node.label)
            return self._call("opaque", result) if node.opaque else result
        if isinstance(node, Remapped):
            offset, number = self._blank(2), self._numbers[node]
            self._blanks.offsets.append((offset.word, number))
            if isinstance(node, Thinned):
                pixel = self._call("thinned_rows", place.pixel, offset)
            else:
                pixel = self._call("remap", place.pixel, offset, *node.signs, node.swap)
            return self._value(node.input, _Place(pixel, (*place.way, number), {}), node)
        if isinstance(node, Below):
            assert place.below is not None
            return place.below
        assert isinstance(node, Patched)
        base, box = self._value(node.base, place, node), self._patch_box(node)
        inside = self._call("is_inside", place.pixel, *self._box(box))
        result = self._add(Guard(inside, 0, base, base))
        within = _Place(place.pixel, (*place.way, box), dict(place.known), base)
        patch = self._value(node.patch, within, node)
        self._calls[result.index] = Guard(inside, len(self._calls) - result.index - 1, patch, base)
        return self._call("opaque", result) if node.opaque else result

    def _argument(self, arg: object, place: _Place, user: Node) -> Argument:
        if isinstance(arg, Node):
            return self._value(arg, place, user)
        if isinstance(arg, Sampled):
            use = Use(arg.edges, (*place.way, self._numbers[arg]))
            return self._picture(self._fusion.resolve(arg.node), use)
        if isinstance(arg, PieceBox):
            nodes = (self._fusion.resolve(each.node) for each in (arg.picture, arg.places))
            read, places = (self._reads[self._stage_of(node)] for node in nodes)
            # A picture that is its own map has another use, which a piece would not serve.
            assert len(read.uses) == 1
            self._piecewise = Piecewise(read, places, len(self._words) // 4)
            piece = self._argument(ints(*EVERYWHERE), place, user)
            self._blank(1)
            return piece
        if isinstance(arg, Fallback):
            return self._fallback(arg, place, user)
        if isinstance(arg, Apply):
            if arg not in place.known:
                place.known[arg] = self._add(self._bound(arg, place, user))
            return place.known[arg]
        if isinstance(arg, Lookup):
            start, length = self._blank(1), self._blank(1)
            self._blanks.tables.append((start.word, self._numbers[arg]))
            return self._call("Table", start, length)
        if isinstance(arg, Numbers):
            word = len(self._words) // 4
            self._words += arg.words
            if arg in self._numbers:
                self._blanks.numbers.append((word, self._numbers[arg]))
            return Param(arg.type, word, arg.count)
        if isinstance(arg, Here):
            return place.pixel
        assert isinstance(arg, int | float)
        return arg

    def _fallback(self, fallback: Fallback, place: _Place, user: Node) -> Result:
        answer = self._argument(fallback.args[0], place, user)
        is_needed = self._call("is_unanswered", answer)
        result = self._add(Guard(is_needed, 0, answer, answer))
        value = self._argument(fallback.args[1], replace(place, known=dict(place.known)), user)
        length = len(self._calls) - result.index - 1
        self._calls[result.index] = Guard(is_needed, length, value, answer)
        return result

    def _bound(self, apply: Apply, place: _Place, user: Node) -> Call:
        args = tuple(self._argument(arg, place, user) for arg in apply.args)
        imports = tuple((name, self._bound(bound, place, user)) for name, bound in apply.imports)
        return Call(apply.function, args, apply.source, apply.names, imports)

    def _picture(self, node: Node, use: Use) -> Result:
        stage = self._stage_of(node)
        if stage not in self._reads:
            self._reads[stage] = Read(stage, [], self._blank(VIEW_WORDS).word)
            if stage.stored is not None:
                self._labels.append(stage.stored)
        read = self._reads[stage]
        read.uses.append(use)
        slot = FIRST_SOURCE + list(self._reads).index(stage)
        if isinstance(node, Stored):
            format = self._call("Format", slot, stage.planes, *node.format[1:])
        else:
            format = self._planar_format(stage, slot, node.opaque)
        return self._view(stage, format, use.edges, read.view_word)

    def _target_picture(self, opaque: bool) -> Result:
        format = self._planar_format(self._target, TARGET, opaque)
        return self._view(self._target, format, _CLAMPED, self._target_view.word)

    def _planar_format(self, stage: Stage, slot: int, opaque: bool) -> Result:
        alpha = -1 if opaque or stage.planes == 3 else 3
        return self._call("Format", slot, stage.planes, 0, 1, 2, alpha, 1.0, False)

    def _view(self, stage: Stage, format: Result, edges: tuple[Edge, Edge], word: int) -> Result:
        pairs = (Param("i32", word + i, 2) for i in (0, 2, 4))
        box, pitch = self._box(stage.box), Param("i32", word + 6)
        return self._call("Picture", format, *map(int, edges), *box, *pairs, pitch)
