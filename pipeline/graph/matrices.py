"""The 3x3 matrices that move pictures.

Each takes a column (x, y, 1). Whole coordinates lie between pixels, and y runs down.
"""

import math

import numpy as np

from ..base.region import Region

Pair = tuple[float, float]


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def scaling(x: float, y: float) -> np.ndarray:
    return np.diag([x, y, 1.0])


def placement(
    scale: Pair, degrees: float, pivot: Pair, shift: Pair = (0, 0), pixel_aspect: float = 1.0
) -> np.ndarray:
    """Scales about the pivot, turns clockwise about it, and then shifts."""
    # Rounding makes a quarter turn exact.
    sin, cos = (round(f(math.radians(degrees % 360)), 15) for f in (math.sin, math.cos))
    turn = np.array([[cos, -sin / pixel_aspect, 0], [sin * pixel_aspect, cos, 0], [0, 0, 1]])
    back = translation(pivot[0] + shift[0], pivot[1] + shift[1])
    return back @ turn @ scaling(*scale) @ translation(-pivot[0], -pivot[1])


def pinned(box: Region, corners: list[Pair]) -> np.ndarray:
    """Takes the box's corners to those given, which are in the order of `corners_of`.

    If three of them lie on a line, the matrix is singular.
    """
    top_left, top_right, bottom_left, bottom_right = (np.array([*xy, 1.0]) for xy in corners)

    def area(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> float:
        return float((b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0])

    # A corner's third coordinate is the area of the triangle that the other three make.
    origin = top_left * area(top_right, bottom_right, bottom_left)
    across = top_right * area(top_left, bottom_right, bottom_left) - origin
    down = bottom_left * area(top_left, top_right, bottom_right) - origin
    to_unit_square = scaling(1 / box.width, 1 / box.height) @ translation(-box.x0, -box.y0)
    return np.column_stack([across, down, origin]) @ to_unit_square


def centre_of(box: Region) -> Pair:
    return (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2


def corners_of(box: Region) -> np.ndarray:
    """As columns: top left, top right, bottom left, bottom right."""
    x0, y0, x1, y1 = box
    return np.array([[x0, x1, x0, x1], [y0, y0, y1, y1], [1, 1, 1, 1]], np.float64)


def rows_of(matrix: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))
