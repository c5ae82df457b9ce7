"""Makes the nodes that many fills and ops share."""

import math
from collections.abc import Sequence

import numpy as np

from ...shaders.compiler.ir.values import Layout
from ..base.region import Region
from .nodes import (
    PIXEL,
    Affine,
    Colored,
    Edge,
    Format,
    Formula,
    Input,
    Node,
    Patched,
    Remapped,
    Reused,
    Sampled,
    Shade,
    Step,
    Stored,
    Warp,
    call,
    floats,
)
from .sources import Drawn


def half_up(number: float) -> int:
    # The margin keeps a half that arithmetic left a hair short, as in 0.35 * 10, a half.
    return math.floor(number + 0.5 + 1e-9)


def derived(node: Node, label: str, function: str, *args: Input, opaque: bool) -> Node:
    """`function(node's pixel, *args)`, in the node's window."""
    return Formula(node.window, opaque, label, call(function, node, *args))


def shared(node: Node) -> Node:
    if isinstance(node, Stored | Reused):
        return node
    return Reused(node.window, node.opaque, "", call("unchanged", node))


def transparent(window: Region) -> Node:
    return Formula(window, False, "", call("transparent"))


def flat(window: Region, color: Sequence[float], opaque: bool) -> Node:
    """`color` has straight alpha."""
    return Formula(window, opaque, "solid", call("premultiply", floats(*color)))


def inked(coverage: Node, ink: Sequence[float], paper: Sequence[float] = (0, 0, 0, 0)) -> Node:
    """The colours have straight alpha."""
    return derived(coverage, "", "inked", floats(*ink), floats(*paper), opaque=False)


def colored(node: Node, steps: Sequence[Step]) -> Node:
    return Colored(node.window, node.opaque, node, tuple(steps)) if steps else node


def _with_offsets(matrix: np.ndarray) -> np.ndarray:
    rows = np.zeros((3, 4))
    rows[:, : matrix.shape[1]] = matrix
    return rows


def affine(label: str, matrix: np.ndarray) -> Affine:
    """From 3x3 or 3x4 numbers."""
    rows = _with_offsets(matrix)
    scale = np.abs(rows.diagonal()).min()
    is_gain = bool(np.all(np.abs(rows * (1 - np.eye(3, 4))) <= 1e-9 * scale))
    return Affine(label, tuple(map(tuple, rows.tolist())), is_gain)


def linear(label: str, matrix: np.ndarray, animated: bool) -> Step:
    """An animated matrix is never folded or dropped, so that every frame has the same kernel."""
    if not animated:
        return affine(label, matrix)
    return Shade(label, call("matrix", *(floats(*row) for row in _with_offsets(matrix))))


def shifted(node: Node, dx: int, dy: int, animated: bool = False) -> Node:
    if (dx, dy) == (0, 0) and not animated:
        return node
    return Remapped(node.window.shifted(dx, dy), node.opaque, node, (-dx, -dy))


def window_moves(node: Node) -> bool:
    """Whether its window is that of an animated warp, and so must not choose a kernel."""
    while not isinstance(node, Warp):
        if isinstance(node, Colored | Remapped):
            node = node.input
        elif isinstance(node, Formula) and isinstance(first := (*node.apply.args, None)[0], Node):
            node = first
        else:
            return False
    return node.warping.animated


def framed(node: Node, window: Region, animated: bool = False) -> Node:
    """The node cut, or padded with transparent black, to `window`."""
    if animated or not node.window.covers(window) or window_moves(node):
        return Patched(window, False, transparent(window), node)
    return node if window == node.window else Remapped(window, node.opaque, node, (0, 0))


def reread(node: Node, window: Region | None = None, edge: Edge = Edge.CLAMP) -> Node:
    """The node read back from memory, rather than computed again, and extended to `window`."""
    picture = Sampled(node, edges=(edge, edge))
    return Formula(window or node.window, node.opaque, "", call("sample", picture, PIXEL))


def format_of(element: str, channels: int, straight: bool) -> Format:
    """For pixels of grey, grey and alpha, RGB or RGBA."""
    unit = float(np.iinfo(element).max) if element.startswith("uint") else 1.0
    red, green, blue = (0, 1, 2) if channels > 2 else (0, 0, 0)
    alpha = channels - 1 if channels % 2 == 0 else -1
    return Format(Layout(element, channels), red, green, blue, alpha, unit, straight and alpha > 0)


def from_array(label: str, pixels: np.ndarray, straight: bool = False) -> Node:
    """From an array of (height, width, channels)."""
    height, width, channels = pixels.shape
    format = format_of(pixels.dtype.name, channels, straight)
    return Stored(Region.of_size(width, height), format.alpha < 0, label, format, Drawn(pixels))
