"""Resamples a node through a matrix, in the cheapest way that suits the matrix."""

import math

import numpy as np

from ..base.errors import JobError
from ..base.limits import MAX_SIDE
from ..base.region import EMPTY, Region, X, Y
from .matrices import centre_of, corners_of, rows_of, translation
from .nodes import PIXEL, Edge, Formula, Node, Remapped, Sampled, Warping, call, floats, ints
from .pyramid import (
    FILTER_NUMBERS,
    HANDOVER,
    LONGEST_ELLIPSE,
    Level,
    ellipse_margin,
    filter_radius,
    pyramid,
    shrunk,
    summed,
)
from .reach import Projected
from .resampling import resampled, taps_for

_BLACK = (Edge.BLACK, Edge.BLACK)
# A change of fewer pixels than this, over a whole picture, is what arithmetic has left of none.
_NEGLIGIBLE = 1e-7
# A picture that becomes thinner than this many pixels has no area left.
_THINNEST = 1e-6
# How far from the origin a result may lie, as for a length.
_FARTHEST = 16 * MAX_SIDE
# An affine warp shrinks its input first, until an ellipse is this wide and at most this long.
_ELLIPSE_WIDTH, _ELLIPSE_LENGTH = 2, 12


def projected(warping: Warping) -> Node:
    """The input through the matrix. Beyond its window it is transparent."""
    node, filter = warping.input, warping.filter
    matrix = _normalised(warping.matrix, node.window)
    if matrix is None:
        if not warping.animated:
            raise JobError("the transform is singular: it leaves the picture no width or no height")
        # The kernels of any other frame, reading beside the picture.
        window = Region.of_size(1, 1, *node.window.corner)
        back = translation(-4 * LONGEST_ELLIPSE, 0)
    else:
        is_affine = not matrix[2, :2].any()
        if is_affine and not warping.animated and (exact := _permuted(node, matrix)):
            return exact
        window, back = _window(node.window, matrix, filter), np.linalg.inv(matrix)
    if warping.perspective if warping.animated else not is_affine:
        return _in_perspective(warping, window, back)
    stretches = back.diagonal()[:2]
    is_upright = not (back[0, 1] or back[1, 0]) and all(stretches > 0)
    if is_upright and not warping.animated and all(stretches <= node.window.size):
        return _separable(node, window, back, filter)
    return _affine(warping, window, back)


def _normalised(matrix: np.ndarray, window: Region) -> np.ndarray | None:
    """With a third coordinate that is positive all over the window; None if it is singular."""
    if not np.isfinite(matrix).all():
        raise JobError("the transform's numbers are too large to work with")
    corners = matrix @ corners_of(window)
    depths, deepest = corners[2], np.abs(corners[2]).max()
    if not deepest or not np.linalg.det(matrix / deepest):
        return None
    if depths.min() <= 0 <= depths.max():
        raise JobError(
            "the transform's perspective takes part of the picture beyond the horizon; "
            "corners must outline a convex shape, or else crop the picture first"
        )
    points = corners[:2] / depths
    width = np.linalg.svd(points - points.mean(1, keepdims=True), compute_uv=False)[-1]
    if width < _THINNEST and np.abs(points).max() <= _FARTHEST:
        return None
    matrix = matrix / depths.mean()
    if np.ptp(depths) / deepest * max(np.abs(points).max(), 1) < _NEGLIGIBLE:
        matrix[2] = 0, 0, 1
    return matrix


def _window(window: Region, matrix: np.ndarray, filter: str) -> Region:
    """The pixels whose filter meets the input."""
    # `auto` keeps within the range of the pixels under its main lobe.
    radius = 1.0 if filter == "auto" else filter_radius(filter)
    corners = matrix @ corners_of(window)
    points = corners[:2] / corners[2]
    # For each corner, the derivatives of the result's x and y by the input's.
    slopes = matrix[:2, :2] - points.T[:, :, np.newaxis] * matrix[2, :2]
    slopes /= corners[2, :, np.newaxis, np.newaxis]
    # A filter spans pixels of the input where that is enlarged, and else pixels of the result.
    margins = np.abs(slopes).sum(2).T * (radius - 0.5)
    if filter != "nearest":
        left, lengths, right = np.linalg.svd(slopes)
        spans = np.abs(left * np.maximum(lengths, 1)[:, np.newaxis] @ right).sum(2).T
        margins = np.maximum(margins, spans * radius - np.abs(slopes).sum(2).T / 2)
    low, high = (points - margins).min(1), (points + margins).max(1)
    if max(high - low) > MAX_SIDE:
        width, height = high - low
        raise JobError(
            f"the transform gives {width:.0f}x{height:.0f} pixels; each side may be {MAX_SIDE}"
        )
    if max(*-low, *high) > _FARTHEST:
        raise JobError(f"the transform moves the picture more than {_FARTHEST} pixels away")
    x0, y0 = (math.ceil(side - 0.5 - _NEGLIGIBLE) for side in low)
    x1, y1 = (math.floor(side + 0.5 + _NEGLIGIBLE) for side in high)
    return Region(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))


def _permuted(node: Node, matrix: np.ndarray) -> Node | None:
    """The result if it is made of the input's own pixels: moved, mirrored or turned."""
    whole, corners = np.round(matrix), corners_of(node.window)
    if np.abs((matrix - whole) @ corners).max() > _NEGLIGIBLE:
        return None
    if not np.array_equal(whole[:2, :2] @ whole[:2, :2].T, np.eye(2)):
        return None
    if np.array_equal(whole, np.eye(3)):
        return node
    back, swap = np.round(np.linalg.inv(whole)), not whole[0, 0]
    sign_x, sign_y = (int(row[:2].sum()) for row in back[:2])
    # A mirrored pixel is known by its other side.
    offset = int(back[X, 2]) - (sign_x < 0), int(back[Y, 2]) - (sign_y < 0)
    window = _window(node.window, whole, "nearest")
    return Remapped(window, node.opaque, node, offset, (sign_x, sign_y), swap)


def _separable(node: Node, window: Region, back: np.ndarray, filter: str) -> Node:
    """One pass along each axis, as `resize` makes."""
    name = "lanczos3" if filter == "auto" else filter
    for axis in (Y, X) if 1 < back[Y, Y] <= 4 else (X, Y):
        taps = taps_for(name, window.span(axis), float(back[axis, axis]), 1, float(back[axis, 2]))
        node = resampled("transform", node, axis, taps, Edge.BLACK, filter == "auto")
    return node


def _affine(warping: Warping, window: Region, back: np.ndarray) -> Node:
    """Every ellipse is the same, so one smaller copy serves, which is made to measure."""
    level = Level(warping.input)
    if warping.filter != "nearest":
        axes, lengths, _ = np.linalg.svd(back[:2, :2])
        lengths = np.maximum(lengths, 1)
        # Along x and along y: the ellipse's width through its centre, and the length it spans.
        widths = 1 / np.linalg.norm(axes / lengths, axis=1)
        spans = np.linalg.norm(axes * lengths, axis=1)
        x, y = np.maximum(widths / _ELLIPSE_WIDTH, spans / _ELLIPSE_LENGTH).tolist()
        x, y = (factor if factor > 1 + _NEGLIGIBLE else 1 for factor in (x, y))
        level = shrunk(level, (x, y), _BLACK, warping.animated)
    return _sampled([Level(level.node)], window, level.from_picture @ back, warping)


def _in_perspective(warping: Warping, window: Region, back: np.ndarray) -> Node:
    """Ellipses differ, so each level of a pyramid gives the pixels that suit it."""
    node = warping.input
    levels = [Level(node)] if warping.filter == "nearest" else pyramid(node, _BLACK)
    return _sampled(levels, window, back, warping)


def _sampled(levels: list[Level], window: Region, back: np.ndarray, warping: Warping) -> Node:
    """`back` leads to the coordinates of the first level."""
    # Both ends count from near the picture's middle, where float32 has the most digits to spare.
    middle = [math.floor(side) for side in centre_of(levels[0].node.window)]
    x, y, w = np.linalg.solve(back, (*middle, 1))
    pivot = [math.floor(x / w), math.floor(y / w)]
    local = translation(-middle[X], -middle[Y]) @ back @ translation(pivot[X] + 0.5, pivot[Y] + 0.5)
    is_affine = not (warping.perspective if warping.animated else back[2, :2].any())
    projection = call("Projection", ints(*pivot), *(floats(*row) for row in local), is_affine)
    smallest, longest = _ellipse_range(window, back)
    shares = []
    for level in levels:
        is_used = level.sizes[0] <= longest and smallest <= level.sizes[1] * HANDOVER
        if is_used or warping.animated:
            margin = ellipse_margin(warping.filter, longest / level.pitch[X])
            held = level.node.window if is_used else EMPTY
            reach = Projected(rows_of(level.from_picture @ back), margin, held)
            inputs = Sampled(level.node, reach, _BLACK), PIXEL, projection, level.grid(middle)
            apply = call("project", *inputs, FILTER_NUMBERS[warping.filter])
            shares.append(Formula(window, False, "transform", apply))
    return summed(shares) if len(shares) > 1 else shares[0]


def _ellipse_range(window: Region, back: np.ndarray) -> tuple[float, float]:
    """Bounds on the size of any ellipse in the window, and on its longest axis."""
    corners = back @ corners_of(window)
    depths = corners[2]
    if depths.max() <= 0:
        return 0, math.inf
    # An ellipse's area is the determinant over the cube of the depth.
    smallest = math.sqrt(abs(np.linalg.det(back)) / depths.max() ** 3)
    if depths.min() <= 0:
        return smallest * 0.999, math.inf
    # The derivatives times the square of the depth are linear, so their norm peaks at a corner.
    slopes = [back[:2, :2] * w - np.outer((x, y), back[2, :2]) for x, y, w in corners.T]
    longest = max(np.linalg.norm(slope, 2) for slope in slopes) / depths.min() ** 2
    return smallest * 0.999, max(float(longest), 1) * 1.001
