"""Decides which nodes share a kernel: all between two filters, unless that grows too large.

Each decision looks only at the node's own inputs, never at memory or at other outputs, so a
pixel always comes from the same kernels.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...backends.device import MAX_SOURCES, MAX_WORDS
from ..base.errors import JobError
from ..graph.nodes import (
    Added,
    Apply,
    Formula,
    Lookup,
    Node,
    Numbers,
    Patched,
    Remapped,
    Reused,
    Sampled,
    Stored,
    Strip,
)
from .expansion import Below, Expansion, OnHost

# Compile time, and the registers that a kernel needs, grow with this. A colour op weighs 1.
MAX_WEIGHT = 48
_SHADER_WEIGHT = 4
_SHARED_WEIGHT = 8
# What a kernel's parameters hold besides its formulas' numbers: its target, sources and boxes.
_RESERVED_WORDS = 200


class Cost(NamedTuple):
    """Of a kernel that ends in some node. Sets, since a node can be reached along several paths."""

    fused: frozenset[Node] = frozenset()
    reads: frozenset[Node] = frozenset()
    # It uses the base of a patch that it is part of, and so cannot stand alone.
    open: bool = False

    def __or__(self, other: "Cost") -> "Cost":
        return Cost(self.fused | other.fused, self.reads | other.reads, self.open or other.open)


class Fusion:
    """Where one graph is cut into kernels."""

    def __init__(self, expansion: Expansion) -> None:
        self.resolve = expansion.resolve
        self._costs: dict[Node, Cost] = {}
        self._sizes: dict[Node, tuple[int, int]] = {}
        # (node, input): the node's kernel reads that input from memory.
        self.cuts: set[tuple[Node, Node]] = set()
        # Patches that get a launch of their own, over their region alone, on their base's pixels.
        self.in_place: set[Node] = set()

    def is_stored(self, node: Node) -> bool:
        return isinstance(node, Stored | OnHost) or node in self.in_place

    def visit(self, root: Node) -> Iterator[Node]:
        """Decides for the nodes not yet seen, and yields them, inputs first."""
        pending = [self.resolve(root)]
        while pending:
            node = pending[-1]
            pixels, pictures = self._inputs(node)
            if waiting := [n for n in (*pixels, *pictures) if n not in self._costs]:
                pending += waiting[::-1]
            elif pending.pop() not in self._costs:
                self._costs[node] = self._decide(node, pixels, pictures)
                yield node

    def _inputs(self, node: Node) -> tuple[list[Node], list[Node]]:
        """Those read at one pixel, and those sampled."""
        if isinstance(node, Formula):
            leaves = list(node.apply.leaves())
            pixels = [self.resolve(leaf) for leaf in leaves if isinstance(leaf, Node)]
            return pixels, [self.resolve(leaf.node) for leaf in leaves if isinstance(leaf, Sampled)]
        if isinstance(node, Patched):
            return [self.resolve(node.base), self.resolve(node.patch)], []
        return [self.resolve(node.input)] if isinstance(node, Remapped | OnHost) else [], []

    def _decide(self, node: Node, pixels: list[Node], pictures: list[Node]) -> Cost:
        self._sizes[node] = _size(node.apply) if isinstance(node, Formula) else (0, 4)
        own = Cost(frozenset([node]), frozenset(pictures), isinstance(node, Below))
        parts = {input: self._costs[input] for input in pixels}

        def total() -> Cost:
            cost = own
            for part in parts.values():
                cost |= part
            return cost

        def cut(input: Node) -> None:
            if not parts[input].open:
                self.cuts.add((node, input))
                parts[input] = Cost(reads=frozenset([input]))

        for input in pixels:
            if isinstance(input, Reused) and self._is_costly(parts[input]):
                cut(input)
        if isinstance(node, OnHost) and total().open:
            raise JobError(f"a blend_space cannot need {node.label}")
        if isinstance(node, Patched):
            is_apart = isinstance(node, Added) or pixels[0] in self.in_place
            if not is_apart and self._load(total()) <= 1:
                return total()._replace(open=parts[pixels[0]].open)
            self.in_place.add(node)
        if self.is_stored(node):
            return Cost(reads=frozenset([node]))
        # A filter's taps are vector loads only while x runs forwards along a row.
        turns = isinstance(node, Remapped) and (node.swap or node.signs[0] < 0)
        upends = isinstance(node, Remapped) and node.signs[1] < 0
        for input in sorted(parts, key=lambda input: -self._load(parts[input])):
            filters = not all(isinstance(read, Stored) for read in parts[input].reads)
            # Read from the bottom up, a strip would be kept whole, and it spills badly.
            has_strip = any(isinstance(read, Strip) for read in parts[input].reads)
            if self._load(total()) > 1 or (turns and filters) or (upends and has_strip):
                cut(input)
        return total()

    def _is_costly(self, cost: Cost) -> bool:
        """Whether computing it again would take longer than storing it."""
        formulas = [node.apply for node in cost.fused if isinstance(node, Formula)]
        return sum(self._sizes[node][0] for node in cost.fused) > _SHARED_WEIGHT or any(
            apply.source or any(isinstance(leaf, Sampled | Lookup) for leaf in apply.leaves())
            for apply in formulas
        )

    def _load(self, cost: Cost) -> float:
        """Above 1 if the kernel would be too large."""
        weight, words = (sum(self._sizes[node][i] for node in cost.fused) for i in (0, 1))
        room = MAX_WORDS - _RESERVED_WORDS
        return max(weight / MAX_WEIGHT, words / room, len(cost.reads) / MAX_SOURCES)


class Uncut(Fusion):
    """Makes one kernel of all between two filters, however large that is."""

    def _is_costly(self, cost: Cost) -> bool:
        return False

    def _load(self, cost: Cost) -> float:
        return 0


def _size(apply: Apply) -> tuple[int, int]:
    """Its weight, and at most how many words of parameters it takes."""
    calls, pending, words = set(), [apply], 0
    while pending:
        calls.add(current := pending.pop())
        for arg in (*current.args, *(bound for _, bound in current.imports)):
            if isinstance(arg, Apply):
                if arg not in calls:
                    pending.append(arg)
            else:
                words += arg.count if isinstance(arg, Numbers) else 2
    return 1 + len(calls) // 4 + _SHADER_WEIGHT * sum(c.source is not None for c in calls), words
