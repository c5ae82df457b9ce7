"""Convolution with any kernel: as a direct sum, in separable passes, or by Fourier transforms.

An array of weights is known while the graph is built. A picture of weights is not, so its sum and
its spectrum are nodes too; `convolution.wgsl` says what its channels hold.
"""

import math

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import Region, X, Y
from .makers import derived, framed, from_array, reread
from .nodes import PIXEL, Apply, Edge, Formula, Input, Node, Sampled, call, floats, ints
from .reach import Margins, Whole
from .resampling import weighted
from .spectral import LARGE_SIDE, MAX_SIDE, SMALL_SIDE, correlated, step_of

Edges = tuple[Edge, Edge]
# A pass through memory costs about as much as so many taps; one of a transform, as twice that.
_PASS_TAPS = 8
# The passes of a convolution, by the side of its blocks.
_PASSES = {SMALL_SIDE: 8, LARGE_SIDE: 10}
# As in `convolution.wgsl`.
_OUTLIER_ROWS = 24


def convolved(node: Node, kernel: np.ndarray, edges: Edges, animated: bool) -> Node:
    """Spreads each pixel in the shape of an array. An animated one is never factored."""
    # Reversed, since each pixel gathers what the others spread.
    weights, size = kernel[::-1, ::-1], (kernel.shape[1], kernel.shape[0])
    side = min(_PASSES, key=lambda side: _spectral_taps(size, side))
    taps = min(weights.size, _spectral_taps(size, side))
    if terms := [] if animated else _separable_terms(weights, taps):
        result = _sum([_separably(node, column, row, edges) for column, row in terms])
    elif taps == weights.size:
        table = np.ascontiguousarray(weights, np.float32)
        apply = call("weigh_area", _under(node, size, edges), PIXEL, ints(*size), table)
        result = _filtered(node, edges, apply)
    else:
        picture = from_array("kernel", np.ascontiguousarray(weights[..., None], np.float32))
        result = _spectrally(node, picture, floats(np.abs(weights).sum()), edges, side)
    return _with_alpha_restored(result, node, floats(1 - weights.sum()))


def convolved_with_node(
    node: Node, kernel: Node, edges: Edges, normalize: bool, size_varies: bool = False
) -> Node:
    """Spreads each pixel in the shape of a node at the origin, whose luminance is the weight.

    If its size varies, it always takes large blocks, so that each frame has the same kernels.
    """
    weights, size = _gathering_weights(kernel, normalize), kernel.window.size
    side = min(_PASSES, key=lambda side: _spectral_taps(size, side))
    if size_varies or _spectral_taps(size, side) < kernel.window.area:
        bulk = call("bulk_of_weights", _whole(weights))
        result = _spectrally(node, weights, bulk, edges, LARGE_SIDE if size_varies else side)
    else:
        apply = call("weigh_by_picture", _under(node, size, edges), PIXEL, _whole(weights))
        result = _filtered(node, edges, apply)
    return _with_alpha_restored(result, node, call("lacking_weight", _whole(weights)))


def _whole(node: Node) -> Sampled:
    return Sampled(node, Whole())


def _margins(size: tuple[int, int]) -> Margins:
    width, height = size
    return Margins((width - 1) // 2, (height - 1) // 2, width // 2, height // 2)


def _under(node: Node, size: tuple[int, int], edges: Edges) -> Sampled:
    """The pixels under a kernel of that size."""
    return Sampled(node, _margins(size), edges)


def _filtered(node: Node, edges: Edges, apply: Apply) -> Node:
    return Formula(node.window, node.opaque and Edge.BLACK not in edges, "convolve", apply)


def _sum(parts: list[Node]) -> Node:
    result = parts[0]
    for part in parts[1:]:
        result = derived(result, "", "sum", part, opaque=part.opaque)
    return result


def _with_alpha_restored(result: Node, node: Node, lacking: Input) -> Node:
    if not result.opaque:
        result = derived(result, "", "restore_alpha", reread(node), lacking, opaque=False)
    return framed(result, node.window)


def _gathering_weights(kernel: Node, normalize: bool) -> Node:
    window = kernel.window
    sums = spread = derived(kernel, "", "weight_and_size", opaque=True)
    for axis in (Y, X):
        apply = call("sum_along", _whole(sums), PIXEL, axis)
        sums = Formula(sums.window.with_span(axis, 0, 1), True, "kernel's sum", apply)
    apply = call("gathering_weights", _whole(spread), PIXEL, _whole(sums), normalize)
    return Formula(window, True, "kernel", apply)


def _separable_terms(weights: np.ndarray, taps: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Columns and rows whose products add up to the kernel; none unless that beats `taps`."""
    taps_a_term = sum(weights.shape) + _PASS_TAPS
    if taps_a_term >= taps:
        return []
    columns, values, rows = np.linalg.svd(weights, full_matrices=False)
    # What float32 could not resolve does not count towards the rank.
    rank = max(1, int((values > 2e-7 * values[0]).sum()))
    if rank * taps_a_term >= taps:
        return []
    return [(columns[:, i] * values[i], rows[i]) for i in range(rank)]


def _separably(node: Node, column: np.ndarray, row: np.ndarray, edges: Edges) -> Node:
    return weighted("convolve", weighted("convolve", node, X, row, edges[X]), Y, column, edges[Y])


def _pieces(size: tuple[int, int]) -> list[Region]:
    """A kernel that is too large for a block is cut up, and the results are added."""

    def spans(length: int) -> list[tuple[int, int]]:
        count = -(-length // MAX_SIDE)
        return [(length * i // count, length * (i + 1) // count) for i in range(count)]

    return [Region(x0, y0, x1, y1) for x0, x1 in spans(size[X]) for y0, y1 in spans(size[Y])]


def _spectral_taps(size: tuple[int, int], side: int) -> float:
    """How many taps of a direct sum cost as much as the transforms."""
    steps = [[step_of(side, length) for length in piece.size] for piece in _pieces(size)]
    if min(map(min, steps)) <= 0:
        return math.inf
    return 2 * _PASS_TAPS * _PASSES[side] * sum(side**2 / (x * y) for x, y in steps)


def _spectrally(node: Node, weights: Node, bulk: Input, edges: Edges, side: int) -> Node:
    """`bulk` is the sum of the weights' sizes."""
    size, parts = weights.window.size, []
    margins = _margins(size)
    for piece in _pieces(size):
        lead = margins.left - piece.x0, margins.top - piece.y0
        parts.append(correlated(node, framed(weights, piece), lead, edges, side))
    result = _sum(parts)
    if not result.opaque:
        result = derived(result, "", "clear_rounding", bulk, opaque=False)
    marks = Sampled(_marks_of_outliers(node, margins, edges), _MarksUnder(margins))
    args = _under(node, size, edges), PIXEL, marks, _whole(weights)
    return derived(result, "", "add_outliers", *args, opaque=result.opaque)


@record
class _MarkedRows:
    """The reach of a map of outliers: the rows that each of its pixels stands for."""

    def needs(self, wanted: Region) -> Region:
        return wanted.with_span(Y, wanted.y0 * _OUTLIER_ROWS, wanted.y1 * _OUTLIER_ROWS)


@record
class _MarksUnder:
    """The part of a map of outliers that lies under the kernel."""

    margins: Margins

    def needs(self, wanted: Region) -> Region:
        under = self.margins.needs(wanted)
        return under.with_span(Y, under.y0 // _OUTLIER_ROWS, -(-under.y1 // _OUTLIER_ROWS))


def _marks_of_outliers(node: Node, margins: Margins, edges: Edges) -> Node:
    """Says where the values are that a transform would smear over their blocks."""
    window = _MarksUnder(margins).needs(node.window)
    apply = call("mark_outliers", Sampled(node, _MarkedRows(), edges), PIXEL)
    marks = Formula(window, True, "outliers", apply)
    width = margins.left + 1 + margins.right
    row = Sampled(marks, Margins(left=margins.left, right=margins.right))
    apply = call("widen_marks", row, PIXEL, ints(margins.left), ints(width))
    return Formula(window, True, "outliers", apply)
