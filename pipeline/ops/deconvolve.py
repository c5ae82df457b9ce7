from typing import Annotated

import numpy as np
from msgspec.structs import replace

from ..base.errors import located
from ..base.limits import MAX_ITERATIONS
from ..graph.adjoints import as_opaque
from ..graph.makers import derived, flat, reread
from ..graph.nodes import Node
from ..language.values import Fixed, Length, Point, Range
from ..picture.context import Context
from ..picture.keys import PathOrPicture
from ..picture.picture import Picture
from .base import EdgeKey, Op
from .blur import Blur
from .convolve import Convolve


class Deconvolve(Op, frozen=True):
    """Undoes a `blur` of that sigma, or a `convolve` with that kernel, by Richardson-Lucy."""

    kernel: tuple[tuple[float, ...], ...] | PathOrPicture | None = None
    """As for `convolve`. Give this or `sigma`."""
    sigma: Length | Point | None = None
    """As for `blur`."""
    iterations: Annotated[int, Range(0, MAX_ITERATIONS), Fixed] = 10
    """[How many steps](fitting.md#deconvolve) it takes."""
    normalize: bool | None = None
    """As for `convolve`."""
    edge: EdgeKey | None = None
    """What lies [beyond the picture](ops.md#edges)."""
    changes_aovs = True

    def __post_init__(self) -> None:
        if (self.kernel is None) == (self.sigma is None):
            raise self.error("", "give one of kernel or sigma")
        if self.kernel is None and self.normalize is not None:
            raise self.error("normalize", "needs a kernel")

    def apply(self, picture: Picture, context: Context) -> Picture:
        node, spread = picture.padded(), self._spread(context)
        result = self._restored(as_opaque(node), spread, picture, context)
        if not node.opaque:
            # A kernel's gain applies to light, not to coverage.
            spread = replace(spread, normalize=True) if isinstance(spread, Convolve) else spread
            alpha = derived(node, "", "alpha_as_grey", opaque=True)
            alpha = self._restored(alpha, spread, picture, context)
            result = derived(result, "", "with_coverage", alpha, opaque=False)
        return picture.but(result)

    def _spread(self, context: Context) -> Blur | Convolve:
        """The op that it undoes."""
        where, animated = self.where, self.animated
        if self.kernel is None:
            assert self.sigma is not None
            return Blur(self.sigma, self.edge, where=where, animated=animated)
        op = Convolve(self.kernel, self.normalize, self.edge, where=where, animated=animated)
        with located(where.child("kernel")):
            weights = op.weights(context)
        if isinstance(weights, np.ndarray) and (weights.min() < 0 or not weights.any()):
            raise self.error("kernel", "no weight may be negative, and some must be above 0")
        return op

    def _restored(self, node: Node, op: Blur | Convolve, like: Picture, context: Context) -> Node:
        """x becomes x A*(y / Ax) / A*1, from x = y. All these nodes are opaque."""
        estimate = light = derived(node, "", "light_of", opaque=True)
        before = like.but(light)
        after = op.apply(before, context)
        ones = flat(node.window, (1, 1, 1, 1), True)
        seen = as_opaque(op.adjoint(ones, before, after, context))
        for _ in range(self.iterations):
            spread = op.apply(like.but(estimate), context).node
            ratio = derived(reread(light), "ratio", "light_ratio", spread, opaque=True)
            back = op.adjoint(ratio, before, after, context), reread(seen)
            estimate = derived(reread(estimate), "deconvolve", "corrected", *back, opaque=True)
        return derived(estimate, "", "with_the_rest", reread(node), opaque=True)
