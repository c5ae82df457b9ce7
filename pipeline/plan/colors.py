"""Replaces each run of colour ops with the formulas, and if need be host steps, that do it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

from ..graph.nodes import Affine, Apply, Colored, Formula, Node, OnHost, Shade, Step, call, floats
from .rewrites import Log, rewrite

# A longer run is split, so that fusion has somewhere to cut.
_STEPS_PER_FORMULA = 8


def lowered(node: Colored, unsupported: Collection[str], log: Log) -> Node:
    """`unsupported` names the shaders that the compiler has refused."""
    steps: tuple[Step, ...] = ()
    source: Node = node
    while isinstance(source, Colored):
        steps = source.steps + steps
        source = source.input

    def on_host(step: Step) -> bool:
        shader = step.apply.source if isinstance(step, Shade) else None
        return shader is not None and shader.name in unsupported

    for hosted, group in groupby(rewrite(steps, log), on_host):
        run = list(group)
        for first in range(0, len(run), 1 if hosted else _STEPS_PER_FORMULA):
            if hosted:
                source = _hosted(source, run[first])
            else:
                source = _shaded(source, run[first : first + _STEPS_PER_FORMULA])
    return source


def _straight(node: Node) -> Apply:
    return call("opaque", call("unpremultiply", node))


def _shaded(node: Node, steps: Sequence[Step]) -> Node:
    color = _straight(node)
    for step in steps:
        if isinstance(step, Shade):
            color = call("opaque", replace(step.apply, args=(color, *step.apply.args)))
        elif isinstance(step, Affine) and step.is_gain:
            color = call("gain", color, floats(*(step.rows[i][i] for i in range(3))))
        elif isinstance(step, Affine):
            color = call("matrix", color, *(floats(*row) for row in step.rows))
    label = ", ".join(dict.fromkeys(step.label for step in steps))
    return Formula(node.window, node.opaque, label, call("recolor", node, color))


def _hosted(node: Node, step: Step) -> Node:
    assert isinstance(step, Shade) and step.on_host
    straight = Formula(node.window, True, "", _straight(node))
    changed = OnHost(node.window, True, f"{step.label} on the host", straight, step.on_host)
    return Formula(node.window, node.opaque, "", call("recolor", node, changed))
