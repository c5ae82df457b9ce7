"""Replaces stacks and runs of colour steps with the formulas, and host steps, that do them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from ...shaders.compiler.records import record
from ..graph.blending import is_opaque
from ..graph.makers import colored
from ..graph.nodes import (
    Affine,
    Apply,
    Baked,
    Colored,
    Formula,
    Node,
    Patched,
    Shade,
    Stack,
    Step,
    Warp,
    call,
    floats,
)
from ..graph.terms import Term
from .rewrites import Log, rewrite

# A longer run is split, so that fusion has somewhere to cut.
_STEPS_PER_FORMULA = 8
AnyNode = TypeVar("AnyNode", bound=Node)


@record(eq=False, repr=False)
class Below(Node):
    """Within a patch, the pixel of the base."""


@record(eq=False, repr=False)
class OnHost(Node):
    """The input after the host has done a step that the compiler refused."""

    label: str
    input: Node
    step: Shade


class Fallback(Apply):
    """Its first argument, where that has an answer. Only elsewhere is the second worked out."""


class Expansion:
    """The nodes that stand for one graph's stacks and colour steps."""

    def __init__(self, unsupported: Collection[str], log: Log) -> None:
        """`unsupported` names the shaders that the compiler has refused."""
        self._unsupported, self._log = unsupported, log
        self._resolved: dict[Node, Node] = {}
        self._unstacked: dict[Node, Node] = {}
        self._models: dict[Node, tuple[Node, ...]] = {}
        self._stands_for: dict[Node, list[Term]] = defaultdict(list)
        # Those of `unsupported` that this graph uses.
        self.hosted: set[str] = set()
        self.draft_errors: list[float] = []

    def resolve(self, node: Node) -> Node:
        if not isinstance(node, Colored | Stack | Warp):
            return node
        if node not in self._resolved:
            self._resolved[node] = self._expanded(node)
        return self._resolved[node]

    def models(self, node: Node) -> tuple[Node, ...]:
        """The graph's own nodes whose windows overlap in this one's, in any frame."""
        while isinstance(node, Colored):
            node = node.input
        return self._models.get(node, (node,))

    def work_of(self, node: Node) -> list[Term]:
        """The terms whose work a resolved node does: itself, and those that it has replaced."""
        return [node, *self._stands_for.get(node, ())]

    def _like(self, made: AnyNode, *others: Node) -> AnyNode:
        self._models[made] = tuple(model for other in others for model in self.models(other))
        return made

    def _expanded(self, node: Node) -> Node:
        steps: tuple[Step, ...] = ()
        replaced: list[Node] = []
        while isinstance(node, Colored | Stack | Warp):
            replaced.append(node)
            if isinstance(node, Stack):
                node = self._unstack(node)
            elif isinstance(node, Warp):
                if node.count > 1:
                    self._log(f"merged {node.count} transforms into one")
                node = node.result
            else:
                steps, node = node.steps + steps, node.input
        self._stands_for[node] += (each for each in replaced if not isinstance(each, Colored))
        rewritten = self._with_usable_bakes(rewrite(steps, self._log))
        for is_hosted, group in groupby(rewritten, self._is_unsupported):
            run = list(group)
            if is_hosted:
                for step in run:
                    node = self._on_host(node, step)
            else:
                for first in range(0, len(run), _STEPS_PER_FORMULA):
                    node = self._like(_shaded(node, run[first : first + _STEPS_PER_FORMULA]), node)
        self._stands_for[node] += (each for each in replaced if isinstance(each, Colored))
        return node

    def _with_usable_bakes(self, steps: Sequence[Step]) -> Iterator[Step]:
        """A kernel must be able to fall back on a bake's steps."""
        for step in steps:
            if not isinstance(step, Baked):
                yield step
            elif any(map(self._is_unsupported, step.steps)):
                yield from step.steps
            else:
                self._log(f"{step.label}, within {step.error:.2f} of a code")
                self.draft_errors.append(step.error)
                yield step

    def _is_unsupported(self, step: Step) -> bool:
        shader = step.apply.source if isinstance(step, Shade) else None
        return shader is not None and shader.name in self._unsupported

    def _on_host(self, node: Node, step: Step) -> Node:
        assert isinstance(step, Shade) and step.apply.source
        self.hosted.add(step.apply.source.name)
        straight = self._like(Formula(node.window, True, "", _straight(node)), node)
        label = f"{step.label} on the host"
        changed = self._like(OnHost(node.window, True, label, straight, step), node)
        apply = call("recolor", node, changed)
        return self._like(Formula(node.window, node.opaque, "", apply), node)

    def _unstack(self, stack: Stack) -> Node:
        if stack in self._unstacked:
            return self._unstacked[stack]
        window, node = stack.window, stack.base
        for index, sheet in enumerate(stack.sheets):
            covers, layer = index in stack.covering, sheet.node
            below = node if covers else self._like(Below(window, node.opaque), stack)
            function = f"blend_{sheet.mode.replace('-', '_')}"
            apply = call(function, colored(below, sheet.there), colored(layer, sheet.there))
            opaque = is_opaque(sheet.mode, node.opaque, layer.opaque)
            blend = Formula(window & layer.window, opaque, sheet.mode, apply)
            self._stands_for[blend] += stack, sheet
            result = colored(self._like(blend, stack, layer), sheet.back)
            if not covers:
                result = self._like(Patched(window, node.opaque and opaque, node, result), stack)
            node = result
        self._unstacked[stack] = node
        return node


def _straight(node: Node) -> Apply:
    return call("opaque", call("unpremultiply", node))


def _shaded(node: Node, steps: Sequence[Step]) -> Node:
    label = ", ".join(dict.fromkeys(step.label for step in steps))
    color = _after(steps, _straight(node), node)
    return Formula(node.window, node.opaque, label, call("recolor", node, color))


def _after(steps: Sequence[Step], color: Apply, pixel: Node) -> Apply:
    for step in steps:
        if isinstance(step, Baked):
            answer = replace(step.lookup, args=(color, pixel, *step.lookup.args))
            color = call("opaque", Fallback("", (answer, _after(step.steps, color, pixel))))
        elif isinstance(step, Shade):
            color = call("opaque", replace(step.apply, args=(color, *step.apply.args)))
        elif isinstance(step, Affine) and step.is_gain:
            color = call("gain", color, floats(*(step.rows[i][i] for i in range(3))))
        elif isinstance(step, Affine):
            color = call("matrix", color, *(floats(*row) for row in step.rows))
    return color
