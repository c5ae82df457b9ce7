"""Where a layer lies on the canvas: its position, scale and rotation, and wrapping round."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.errors import JobError, located
from ..base.limits import MAX_DRAWN_PIXELS
from ..base.region import Region, X, Y
from ..fills.base import Fill
from ..graph.blending import stacked
from ..graph.makers import framed, half_up, shared, shifted, transparent
from ..graph.matrices import centre_of, placement, translation
from ..graph.nodes import PIXEL, Edge, Formula, Node, Patched, Sampled, Sheet, call, floats
from ..graph.reach import Margins
from ..job.layer import Layer, chains_in
from ..picture.anchors import halves_of
from ..picture.context import Context, Matte
from ..picture.picture import Picture
from ..picture.warping import ends_in_warp, transformed, warped

# How many times a layer may go round a wrapped canvas.
MAX_TURNS = 16
# What the filters that bring a matte to a layer may read round it.
_MATTE_MARGIN = 4
_BLURRING_SCALE = 1.5


class Shift(NamedTuple):
    """How far a layer's box goes to reach its place."""

    x: float
    y: float
    # Whether that differs between frames.
    moves: bool

    @property
    def whole(self) -> tuple[int, int]:
        return math.floor(self.x), math.floor(self.y)

    @property
    def fractions(self) -> tuple[float, float]:
        return self.x % 1, self.y % 1

    @property
    def is_smooth(self) -> bool:
        return self.moves or any(self.fractions)


def shift_of(layer: Layer, picture: Picture, context: Context) -> Shift:
    canvas, box, moves = context.canvas.box, picture.display, "at" in layer.animated
    halves = halves_of(layer.anchor or ("top-left" if layer.at else "center"))
    offset = [0.0, 0.0]
    if layer.at:
        # A fixed layer stays crisp unless the job asks for a fraction of a pixel.
        with located(layer.where.child("at")):
            pairs = zip(context.but(size=canvas.size).point(layer.at), layer.at, strict=True)
        offset = [p if moves or given.pixels % 1 else half_up(p) for p, given in pairs]
    before: list[float] = [(canvas.size[a] - box.size[a]) * halves[a] // 2 for a in (X, Y)]
    if picture.lettered and (exact := picture.lettered.exact_size):
        # Text that grows would shake if its box did so by whole pixels.
        before, moves = [(canvas.size[a] - exact[a]) * halves[a] / 2 for a in (X, Y)], True
    x, y = (canvas.corner[a] - box.corner[a] + before[a] + offset[a] for a in (X, Y))
    return Shift(x, y, moves)


def _turning(layer: Layer, picture: Picture, context: Context) -> np.ndarray:
    """The layer's scale and then its rotation, about its pivot."""
    box, pivot = picture.display, centre_of(picture.display)
    if layer.pivot:
        with located(layer.where.child("pivot")):
            x, y = context.but(size=box.size).point(layer.pivot)
        pivot = box.x0 + x, box.y0 + y
    scale = layer.scale if isinstance(layer.scale, tuple) else (layer.scale, layer.scale)
    if not all(scale) and "scale" not in layer.animated:
        raise layer.error("scale", "0 leaves nothing of the layer; set visible = false to hide it")
    # A viewport's pixels are square.
    pixel_aspect = picture.pixel_aspect if context.canvas.leaders else 1.0
    return placement(scale, layer.rotate, pivot, pixel_aspect=pixel_aspect)


def turned(layer: Layer, picture: Picture, context: Context) -> Picture:
    """With the layer's scale and rotation, in its own box."""
    if not layer.is_turned:
        return picture
    matrix = _turning(layer, picture, context)
    if not picture.artwork and np.abs(layer.scale).max() >= _BLURRING_SCALE and _has_shapes(layer):
        context.inputs.notify(
            f"{layer.where.key} holds text or an SVG that is pixels by the time it is scaled, and "
            "so goes soft; make it larger with size or font_size, and scale it down"
        )
    with located(layer.where.child("scale")):
        return transformed(picture, matrix, animated=layer.changes_shape)


def _has_shapes(layer: Layer) -> bool:
    fills = (chain[-1].fill for chain in chains_in([layer]))
    return any(isinstance(fill, Fill) and fill.has_shapes for fill in fills)


def nudged(node: Node, shift: Shift) -> Node:
    """Moved by the shift's fractions of a pixel."""
    if not shift.is_smooth:
        return node
    if ends_in_warp(node):
        return warped(node, translation(*shift.fractions), animated=shift.moves)
    picture = Sampled(node, Margins.all_round(1), (Edge.BLACK, Edge.BLACK))
    window = node.window._replace(x1=node.window.x1 + 1, y1=node.window.y1 + 1)
    apply = call("nudge", picture, PIXEL, floats(*shift.fractions))
    return Formula(window, False, "sub-pixel shift", apply)


def redrawn(layer: Layer, picture: Picture, shift: Shift, context: Context) -> Node | None:
    """Text or an SVG, drawn at the shift's fractions of a pixel, and only where it can show."""
    artwork, canvas = picture.artwork, context.canvas
    if not artwork:
        return None
    only_slides = shift.moves and not (artwork.drawing.is_quick or layer.changes_shape)
    if only_slides and picture.node.window.area <= MAX_DRAWN_PIXELS:
        return None
    x, y = shift.whole
    seen = canvas.box.shifted(-x, -y)
    if not shift.is_smooth and seen.covers(picture.node.window):
        return None
    # With no viewport, what lies beyond the canvas may be kept as overscan.
    is_all_wanted = bool(canvas.leaders) or (layer.wrap and any(canvas.wrap))
    return artwork.moved(translation(*shift.fractions)).node(None if is_all_wanted else seen)


def off_canvas(
    matte: Matte, layer: Layer, picture: Picture, context: Context, is_turned_yet: bool
) -> Matte:
    """The matte as the layer's picture sees it, so that it is back in place once the layer is."""
    shift, node = shift_of(layer, picture, context), matte.picture.node
    back, animated = Shift(-shift.x, -shift.y, shift.moves), layer.changes_shape
    seen, inverse = picture.node.window | picture.display, None
    if layer.is_turned and not is_turned_yet:
        matrix = _turning(layer, picture, context)
        seen = warped(transparent(seen), matrix, animated=animated).window
        # A layer that has shrunk to nothing shows nothing, whatever its mask.
        inverse = np.linalg.inv(matrix) if abs(np.linalg.det(matrix)) > 1e-9 else np.eye(3)
    seen = seen.grown(_MATTE_MARGIN)
    if layer.wrap:
        node = _repeated(node, seen.shifted(*shift.whole), context)
    node = shifted(nudged(node, back), *back.whole, back.moves)
    moves = matte.moves or shift.moves or animated
    if inverse is not None:
        # An enlarged layer may be far larger than the matte, and shrinking reads all it is given.
        near = node.window.grown(_MATTE_MARGIN)
        seen = seen & near or near
        node = warped(framed(node, seen, True), inverse, "triangle", moves)
    return Matte(matte.picture.but(node, display=picture.display), False, moves)


def _repeated(node: Node, wanted: Region, context: Context) -> Node:
    """What lies on the canvas, and again beyond each wrapped edge."""
    canvas = context.canvas
    if not any(canvas.wrap):
        return node
    x, y = (Edge.WRAP if wraps else Edge.BLACK for wraps in canvas.wrap)
    tile = Sampled(framed(node, canvas.box, True), edges=(x, y))
    return Formula(wanted, False, "", call("sample", tile, PIXEL))


def wrapped(node: Node, is_data: bool, context: Context) -> Node:
    """What leaves one edge of a wrapped axis enters at the other."""
    canvas = context.canvas.box
    for axis in (X, Y):
        if not context.canvas.wrap[axis]:
            continue
        (low, high), (first, end) = canvas.span(axis), node.window.span(axis)
        period = high - low
        # The same in every frame, wherever the node is.
        count = -((first - end) // period) + 1
        if count > MAX_TURNS + 1:
            raise JobError(f"a layer may go round the canvas at most {MAX_TURNS} times")
        start = low + (first - low) % period - first
        steps = [start - turn * period for turn in range(count)]
        node = shared(node)
        copies = [shifted(node, *((0, by) if axis else (by, 0)), animated=True) for by in steps]
        join: Callable[[Node, list[Node]], Node] = _patched if is_data else _joined
        node = join(transparent(node.window.with_span(axis, low, high)), copies)
    return node


def _joined(base: Node, copies: list[Node]) -> Node:
    return stacked(base, [Sheet(copy, "disjoint", moves=True) for copy in copies])


def _patched(base: Node, copies: list[Node]) -> Node:
    for copy in copies:
        base = Patched(base.window, False, base, copy)
    return base
