import numpy as np

from ..graph.makers import affine, colored, derived, linear
from ..graph.nodes import Node, floats
from ..picture.context import Context, graded
from ..picture.picture import Picture
from .base import Op


class Matrix(Op, frozen=True):
    """A matrix times a column vector: 3x3, 3x4 with an offset, or 4x4 on RGBA."""

    rows: tuple[tuple[float, ...], ...]
    """The last column of a 3x4 is the offset. A 4x4 works on straight RGBA, and can change
    alpha."""

    def __post_init__(self) -> None:
        if [len(row) for row in self.rows] not in ([3] * 3, [4] * 3, [4] * 4):
            raise self.error("rows", "expected 3 rows of 3, 3 rows of 4, or 4 rows of 4")

    def apply(self, picture: Picture, context: Context) -> Picture:
        matrix, animated = np.array(self.rows), bool(self.animated)
        if len(matrix) == 3:
            return graded(picture, [linear("matrix", matrix, animated)])
        keeps_alpha = self.rows[3] == (0, 0, 0, 1) and not animated
        if keeps_alpha and not matrix[:3, 3].any():
            return graded(picture, [affine("matrix", matrix[:3, :3])])
        rows = (floats(*row) for row in self.rows)
        opaque = picture.node.opaque and keeps_alpha
        node = derived(picture.node, "matrix", "matrix_rgba", *rows, opaque=opaque)
        return picture.but(node, has_alpha=picture.has_alpha or not keeps_alpha)

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        matrix = np.array(self.rows)
        if matrix[:3, 3:].any() or self.rows[3:] not in ((), ((0, 0, 0, 1),)):
            raise self.error("rows", "with an offset, or a change to alpha, this is not linear")
        return colored(weights, [linear("matrix", matrix[:3, :3].T, bool(self.animated))])
