from pathlib import Path

import numpy as np

from ..base.errors import JobError, located
from ..base.limits import MAX_KERNEL_SIDE
from ..base.region import X, Y
from ..graph.makers import derived, framed, reread
from ..graph.nodes import PIXEL, Edge, Formula, Node, Sampled, call, floats, ints
from ..graph.reach import Margins
from ..graph.resampling import weighted
from ..images.read.reader import ImageFile
from ..language.variables import Pattern
from ..picture.context import Context
from ..picture.picture import Picture
from .base import REC709_LUMA, EdgeKey, Op


class Convolve(Op, frozen=True):
    """Spreads each pixel in the shape of a kernel."""

    kernel: tuple[tuple[float, ...], ...] | Pattern
    normalize: bool | None = None
    edge: EdgeKey | None = None
    changes_aovs = True

    def apply(self, picture: Picture, context: Context) -> Picture:
        with located(self.where.child("kernel")):
            # Reversed, since each pixel gathers what the others spread.
            weights = self._weights(context)[::-1, ::-1]
        node, edges = picture.padded(), context.edges(self.edge)
        terms = [] if self.animated else _separable_terms(weights)
        if terms:
            parts = [
                weighted(
                    "convolve", weighted("convolve", node, X, row, edges[X]), Y, column, edges[Y]
                )
                for column, row in terms
            ]
            result = parts[0]
            for part in parts[1:]:
                result = derived(result, "", "sum", part, opaque=part.opaque)
        else:
            result = _directly(node, weights, edges)
        if not result.opaque:
            lacking = floats(1 - weights.sum())
            result = derived(result, "", "restore_alpha", reread(node), lacking, opaque=False)
        return picture.but(framed(result, node.window))

    def _weights(self, context: Context) -> np.ndarray:
        normalize = self.normalize
        if isinstance(self.kernel, Pattern):
            weights, is_float = context.inputs.load(self.kernel, "kernel", _read_kernel)
            # Integer pixels cannot hold small enough weights, so there only the shape counts.
            normalize = not is_float if normalize is None else normalize
        else:
            if len({len(row) for row in self.kernel}) != 1:
                raise JobError("expected rows of one length")
            weights = np.array(self.kernel)
            _check_size(*weights.shape)
        if not np.isfinite(weights).all() or (normalize and not weights.sum()):
            raise JobError("the weights must be finite and, to be normalised, not add up to 0")
        return np.asarray(weights / weights.sum() if normalize else weights)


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


def _separable_terms(weights: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Columns and rows whose products add up to the kernel; none if that would not be faster."""
    columns, values, rows = np.linalg.svd(weights, full_matrices=False)
    # What float32 could not resolve does not count towards the rank.
    rank = max(1, int((values > 2e-7 * values[0]).sum()))
    # A further pass through memory costs about as much as eight taps.
    if rank * (sum(weights.shape) + 8) >= weights.size:
        return []
    return [(columns[:, i] * values[i], rows[i]) for i in range(rank)]


def _directly(node: Node, weights: np.ndarray, edges: tuple[Edge, Edge]) -> Node:
    height, width = weights.shape
    reach = Margins((width - 1) // 2, (height - 1) // 2, width // 2, height // 2)
    table = np.ascontiguousarray(weights, np.float32)
    apply = call("weigh_area", Sampled(node, reach, edges), PIXEL, ints(width, height), table)
    return Formula(node.window, node.opaque and Edge.BLACK not in edges, "convolve", apply)
