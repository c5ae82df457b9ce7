from functools import partial
from pathlib import Path

import numpy as np

from ..base.errors import JobError, located
from ..base.limits import MAX_KERNEL_SIDE
from ..base.region import Region, Y
from ..graph.adjoints import gathered_back, half_turned
from ..graph.convolution import convolved, convolved_with_node
from ..graph.makers import derived, flat, framed, reread, shifted
from ..graph.nodes import Edge, Node, Stored
from ..graph.terms import walk
from ..images.read.reader import ImageFile
from ..picture.context import Context
from ..picture.keys import PathOrPicture
from ..picture.picture import Picture
from .base import REC709_LUMA, EdgeKey, Op


class Convolve(Op, frozen=True):
    """Spreads each pixel in the shape of a kernel."""

    kernel: tuple[tuple[float, ...], ...] | PathOrPicture
    """Rows, or [a picture](ops.md#kernels): its luminance, times its alpha. It is a true
    convolution, centred on entry n / 2."""
    normalize: bool | None = None
    """Divides the weights by their sum. Default: only for an integer image."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""
    changes_aovs = True

    def apply(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("kernel")):
            kernel = self.weights(context)
        return picture.but(self._spread(kernel, picture.padded(), context.edges(self.edge)))

    def adjoint(self, weights: Node, before: Picture, after: Picture, context: Context) -> Node:
        kernel, edges = self.weights(context), context.edges(self.edge)
        size = kernel.window.size if isinstance(kernel, Node) else kernel.shape[::-1]
        turned = partial(self._spread, half_turned(kernel))
        color = gathered_back(weights, size, edges, turned)
        if before.node.opaque:
            return color
        alpha = derived(weights, "", "alpha_as_grey", opaque=True)
        alpha = gathered_back(alpha, size, edges, turned)
        total = turned(flat(Region.of_size(1, 1), (1, 1, 1, 1), True), (Edge.CLAMP, Edge.CLAMP))
        rest = alpha, reread(weights), reread(total, weights.window)
        return derived(color, "", "with_alpha_weight", *rest, opaque=False)

    def weights(self, context: Context) -> np.ndarray | Node:
        if isinstance(self.kernel, PathOrPicture) and self.kernel.picture:
            # Weights are for device pixels. Enlarged, they would add up to more.
            return _boxed(context.but(scale=1.0).picture(self.kernel.picture, raw=True))
        return self._known_weights(context)

    def _spread(self, kernel: np.ndarray | Node, node: Node, edges: tuple[Edge, Edge]) -> Node:
        if isinstance(kernel, np.ndarray):
            return convolved(node, kernel, edges, "kernel" in self.animated)
        normalize = self._normalizes(_is_from_integers(kernel))
        return convolved_with_node(node, kernel, edges, normalize)

    def _normalizes(self, has_integers: bool) -> bool:
        """Integer pixels cannot hold small enough weights, so there only the shape counts."""
        return has_integers if self.normalize is None else self.normalize

    def _known_weights(self, context: Context) -> np.ndarray:
        """Those of rows or a path, which are known now and so can be checked and factored."""
        if isinstance(self.kernel, PathOrPicture):
            assert self.kernel.path
            weights, is_float = context.inputs.load(self.kernel.path, "kernel", _read_kernel)
        else:
            if len({len(row) for row in self.kernel}) != 1:
                raise JobError("expected rows of one length")
            weights, is_float = np.array(self.kernel), True
            _check_size(*weights.shape)
        normalize = self._normalizes(not is_float)
        if not np.isfinite(weights).all() or (normalize and not weights.sum()):
            raise JobError("the weights must be finite and, to be normalised, not add up to 0")
        return np.asarray(weights / weights.sum() if normalize else weights)


def _boxed(kernel: Picture) -> Node:
    """What lies in its box, moved to the origin."""
    box = kernel.display
    _check_size(*box.size)
    return shifted(framed(kernel.node, box), -box.x0, -box.y0)


def _is_from_integers(node: Node) -> bool:
    """Whether it is made from images, and all of them have integer pixels."""
    units = [term.format.unit for term in walk(node) if isinstance(term, Stored)]
    return bool(units) and 1 not in units


def _read_kernel(path: Path) -> tuple[np.ndarray, bool]:
    """The weights, and whether the file holds floats."""
    file = ImageFile(path, 0, None)
    _check_size(*file.window.size)
    with file.open() as read:
        pixels = read(*file.window.span(Y)) / np.float64(file.format.unit)
    weights = pixels[..., :3] @ REC709_LUMA if pixels.shape[2] > 2 else pixels[..., 0]
    return weights * pixels[..., -1] if file.format.straight else weights, file.is_float


def _check_size(*sides: int) -> None:
    if not 1 <= min(sides) <= max(sides) <= MAX_KERNEL_SIDE:
        raise JobError(f"each side of a kernel must be 1 to {MAX_KERNEL_SIDE}")
