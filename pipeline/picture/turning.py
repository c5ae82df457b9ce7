"""Flips and quarter turns, which move pixels without changing them."""

from ..base.region import Region
from ..graph.nodes import Remapped
from .picture import Picture


def turned(picture: Picture, swap: bool, mirror_x: bool, mirror_y: bool) -> Picture:
    """Swaps x and y if `swap`, then mirrors the result's axes within the display window."""
    window, display = picture.node.window, picture.display
    if swap:
        window, display = (Region(r.y0, r.x0, r.y1, r.x1) for r in (window, display))
    signs, offset = [1, 1], [0, 0]
    for axis, mirrors in enumerate((mirror_x, mirror_y)):
        if mirrors:
            total, (low, high) = sum(display.span(axis)), window.span(axis)
            window = window.with_span(axis, total - high, total - low)
            signs[axis ^ swap], offset[axis ^ swap] = -1, total - 1
    node = picture.node
    node = Remapped(window, node.opaque, node, (offset[0], offset[1]), (signs[0], signs[1]), swap)
    if swap:
        density = picture.pixels_per_metre and picture.pixels_per_metre[::-1]
        picture = picture.but(pixel_aspect=1 / picture.pixel_aspect, pixels_per_metre=density)
    return picture.but(node, display=display)


def upright(picture: Picture, orientation: int) -> Picture:
    """Applies an EXIF orientation."""
    if not 2 <= orientation <= 8:
        return picture
    return turned(
        picture, orientation > 4, orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    )
