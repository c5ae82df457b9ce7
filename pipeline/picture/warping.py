"""Moves a picture by a matrix. Warps that follow one another resample it once.

A matrix takes the input's absolute coordinates to the result's; `graph/matrices.py` makes them.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..graph.nodes import Node, Warp, Warping
from ..graph.projection import projected
from .picture import Picture


def transformed(
    picture: Picture,
    matrix: ArrayLike,
    filter: str = "auto",
    animated: bool = False,
    perspective: bool = False,
) -> Picture:
    """The data window follows the matrix, and the display window stays. See `warped`."""

    def moved(part: Picture, is_data: bool) -> Picture:
        chosen = "nearest" if is_data else filter
        artwork, rows = None, np.array(matrix, np.float64)
        if part.artwork and chosen == "auto" and not perspective and (rows[2] == (0, 0, 1)).all():
            artwork = part.artwork.moved(rows)
        drawn = artwork.node() if artwork else None
        node = drawn or warped(part.node, matrix, chosen, animated, perspective)
        is_solid = node.opaque and node.window.covers(part.display)
        return part.moved(node, not is_solid, artwork=artwork)

    return picture.with_each(moved)


def warped(
    node: Node,
    matrix: ArrayLike,
    filter: str = "auto",
    animated: bool = False,
    perspective: bool = False,
) -> Node:
    """If the node `ends_in_warp`, the two become one, with the last filter that is not `auto`.

    An `animated` warp has the same kernels for any matrix, and a singular one leaves it empty.
    `perspective` says that it may have that in other frames, even if it has none in this one.
    """
    product, count = np.array(matrix, np.float64), 1
    perspective = perspective or bool(product[2, :2].any())
    if isinstance(node, Warp):
        first, count = node.warping, node.count + 1
        node, product = first.input, product @ first.matrix
        filter = first.filter if filter == "auto" else filter
        animated, perspective = animated or first.animated, perspective or first.perspective
    warping = Warping(node, product, filter, animated, perspective)
    result = projected(warping)
    return Warp(result.window, result.opaque, result, warping, count)


def ends_in_warp(node: Node) -> bool:
    """Whether a warp of the node would merge with the one that made it."""
    return isinstance(node, Warp)
