"""Runs linear nodes backwards.

The adjoint of A takes weights on its result to weights on its input, so that <Ax, y> = <x, A*y>.
Weights are a node like any other, whose four channels multiply nothing.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...shaders.compiler.records import record
from ..base.errors import JobError
from ..base.region import Region, X, Y
from .makers import affine, colored, derived, framed, shifted
from .nodes import (
    PIXEL,
    Affine,
    Colored,
    Conversion,
    Edge,
    Formula,
    Lookup,
    Node,
    Patched,
    Remapped,
    Sampled,
    Step,
    Stored,
    call,
    ints,
)
from .reach import EVERYWHERE
from .resampling import Tapped, Taps, resampled, weighted

Edges = tuple[Edge, Edge]
Adjoint = Callable[[Node], Node]


def transposed(
    weights: Node,
    result: Node,
    given: Node | None,
    declared: Mapping[Node, tuple[Node, Adjoint]] | None = None,
) -> tuple[Node, Node]:
    """Takes weights on `result` back to `given`, or else to stored pixels. Returns both.

    It knows moves, matrices and the passes of separable filters. For any other node, `declared`
    must have its input and its adjoint.
    """
    node = result
    while True:
        weights = framed(weights, node.window)
        if node is given or isinstance(node, Stored):
            return weights, node
        if declared and node in declared:
            node, adjoint = declared[node]
            weights = adjoint(weights)
        else:
            weights, node = _one_back(weights, node)


def _one_back(weights: Node, node: Node) -> tuple[Node, Node]:
    if isinstance(node, Colored):
        return colored(weights, transposed_steps(node.steps)), node.input
    if isinstance(node, Remapped) and node.signs == (1, 1) and not node.swap:
        return shifted(weights, *node.offset), node.input
    if isinstance(node, Patched) and _is_black(node.base):
        return weights, node.patch
    if not isinstance(node, Formula):
        raise JobError("only one layer, blended with nothing and not warped, has an adjoint")
    function, (first, *rest) = node.apply.function, node.apply.args or (None,)
    if isinstance(first, Node) and function == "unchanged":
        return weights, first
    if isinstance(first, Node) and function == "opaque":
        return derived(weights, "", "without_alpha", opaque=False), first
    if isinstance(first, Sampled) and function in ("sample", "weigh_line", "resample"):
        spread = _spread_back(weights, first, rest)
        return folded(spread, first.node.window, first.edges), first.node
    name = 'alpha = "data"' if function == "with_fourth" else node.label or function
    raise JobError(f"{name} has no adjoint")


def _is_black(node: Node) -> bool:
    """Whatever its alpha, since that does not depend on the input."""
    if not isinstance(node, Formula) or node.apply.function not in ("transparent", "premultiply"):
        return False
    return not any(any(getattr(color, "words", b"?")[:12]) for color in node.apply.args)


def transposed_steps(steps: Sequence[Step]) -> list[Step]:
    found: list[Step] = []
    for step in reversed(steps):
        if isinstance(step, Conversion) and all(map(_is_linear, step.steps)):
            found += transposed_steps(step.steps)
        elif isinstance(step, Affine) and _is_linear(step):
            found.append(affine(step.label, np.array(step.rows)[:, :3].T))
        else:
            raise JobError(f"{step.label} is not linear, so it has no adjoint")
    return found


def _is_linear(step: Step) -> bool:
    return isinstance(step, Affine) and not any(row[3] for row in step.rows)


def _spread_back(weights: Node, picture: Sampled, args: Sequence[object]) -> Node:
    """The adjoint of a pass, as if its input had no edges. `args` follow the picture."""
    reach = picture.reach
    if isinstance(reach, Tapped):
        if any(arg is True for arg in args):
            raise JobError(
                'the filter "auto" limits ringing, so it is not linear; resize with '
                'filter = "lanczos3"'
            )
        return resampled("adjoint", weights, reach.axis, _transposed_taps(reach.taps), Edge.BLACK)
    if not (tables := [arg for arg in args if isinstance(arg, Lookup)]):
        return weights
    axis, line = args[1], tables[0].items
    assert isinstance(axis, int) and len(line) % 2
    span = reach.needs(weights.window).span(axis)
    return weighted("adjoint", weights, axis, line[::-1], Edge.BLACK, span)


def _transposed_taps(taps: Taps) -> Taps:
    """Each input gathers from the outputs that it fed."""
    count, outputs = taps.weights.shape
    inputs = np.arange(*taps.needs(*taps.span))
    firsts = np.searchsorted(taps.starts + count, inputs, "right")
    ends = np.searchsorted(taps.starts, inputs, "right")
    fed = firsts + np.arange((ends - firsts).max())[:, np.newaxis]
    held = np.minimum(fed, outputs - 1)
    found = taps.weights[np.clip(inputs - taps.starts[held], 0, count - 1), held]
    starts = (firsts + taps.first).astype(np.int32)
    return Taps(int(inputs[0]), starts, np.where(fed < ends, found, np.float32(0)))


@record
class _Beyond:
    """The reach of a fold: for a pixel at an end of the span, all that lies beyond that end."""

    axis: int
    span: tuple[int, int]
    wraps: bool

    def needs(self, wanted: Region) -> Region:
        (low, high), (least, most) = wanted.span(self.axis), EVERYWHERE.span(self.axis)
        low = least if self.wraps or low <= self.span[0] else low
        high = most if self.wraps or high >= self.span[1] else high
        return wanted.with_span(self.axis, low, high)


def folded(weights: Node, window: Region, edges: Edges) -> Node:
    """The adjoint of reading beyond a window: what lies there goes to the pixel that was read."""
    for axis in (Y, X):
        (low, high), (first, end) = window.span(axis), weights.window.span(axis)
        if edges[axis] == Edge.BLACK or (low <= first and end <= high):
            continue
        wraps = edges[axis] == Edge.WRAP
        picture = Sampled(weights, _Beyond(axis, (low, high), wraps), (Edge.BLACK, Edge.BLACK))
        apply = call("fold_edges", picture, PIXEL, axis, ints(low), ints(high), wraps)
        weights = Formula(weights.window.with_span(axis, low, high), False, "fold edges", apply)
    return framed(weights, window)


def as_opaque(node: Node) -> Node:
    return node if node.opaque else derived(node, "", "opaque", opaque=True)


def gathered_back(
    weights: Node, size: tuple[int, int], edges: Edges, turned: Callable[[Node, Edges], Node]
) -> Node:
    """The adjoint of a convolution's colour. `turned` convolves with the kernel turned half round.

    `size` is that of the kernel.
    """
    window = wider = weights.window
    for axis in (X, Y):
        if edges[axis] != Edge.WRAP:
            (low, high), margin = window.span(axis), size[axis] // 2 + 1
            wider = wider.with_span(axis, low - margin, high + margin)
    # Clamping to a black margin is as good as a black edge, and keeps the node opaque.
    x, y = (Edge.CLAMP if edge == Edge.BLACK else edge for edge in edges)
    return folded(turned(as_opaque(framed(weights, wider)), (x, y)), window, edges)


def half_turned(kernel: np.ndarray | Node) -> np.ndarray | Node:
    """About its centre, entry n / 2, so a side of even length gains a 0."""
    if isinstance(kernel, np.ndarray):
        return np.pad(kernel[::-1, ::-1], [(1 - side % 2, 0) for side in kernel.shape])
    width, height = (side | 1 for side in kernel.window.size)
    box = Region.of_size(width, height)
    return Remapped(box, False, framed(kernel, box), (width - 1, height - 1), (-1, -1))
