import numpy as np

from ..base.region import Region, X, Y
from ..graph.blending import stacked
from ..graph.makers import framed, from_array, half_up, inked, shifted
from ..graph.nodes import Sheet
from ..language.values import CLEAR, WHITE, Color, Length, Point
from ..picture.anchors import Anchor, halves_of
from ..picture.context import Context
from ..picture.lettering.directions import has_right_to_left
from ..picture.lettering.fonts import FontKey, fonts_of
from ..picture.lettering.hinted import letter, shapes_scripts
from ..picture.picture import Picture
from .base import Op


class Text(Op, frozen=True):
    """A burn-in: lines of text over the picture, hinted, on whole pixels, and in its own space."""

    text: str
    """It may have several lines."""
    anchor: Anchor = "center"
    """Where in the picture it stands."""
    size: Length = Length(percent=3)
    """The font's em."""
    color: Color = WHITE
    """It is converted to the picture's space, so white after a view is the display's white."""
    background: Color = CLEAR
    """A box behind the text."""
    font: FontKey = "regular"
    """One of [the fonts](text.md#fonts)."""
    margin: Length | None = None
    """The distance from the edge. Default: a quarter of `size`."""
    offset: Point = (Length(), Length())
    """A further shift, right and down."""

    def apply(self, picture: Picture, context: Context) -> Picture:
        size, display = context.length(self.size), picture.display
        text = self.text
        if size <= 0 and "size" in self.animated:
            text, size = "", 1.0
        side, level = halves_of(self.anchor)
        coverage, absent = letter(text, fonts_of(self.font, context.inputs)[0], size, side)
        if absent:
            context.inputs.notify(f"the font has no {absent!r}; set font to a file that has")
        if has_right_to_left(text) and not shapes_scripts():
            context.inputs.notify(
                f"{self.where.key} cannot order or join right-to-left letters, as FriBiDi is not "
                'installed; use a layer with fill = "text"'
            )
        ink, paper = (
            context.color(color, picture.space) for color in (self.color, self.background)
        )
        box = inked(from_array("text", coverage), ink, paper)
        margin = half_up(context.length(self.margin) if self.margin else size / 4)
        x, y = (
            low + margin + (high - low - 2 * margin - length) * place // 2 + half_up(offset)
            for (low, high), length, place, offset in zip(
                (display.span(X), display.span(Y)),
                box.window.size,
                (side, level),
                context.point(self.offset),
                strict=True,
            )
        )
        # Its size and place may differ in the next frame, which should not need another kernel.
        box = shifted(box, x, y, animated=True)
        moves = "offset" in self.animated or "size" in self.animated
        if not moves and _has_ink_beyond(coverage, box.window, display):
            context.inputs.notify(
                f"the text of {self.where.key} is cut off at the picture's edge; set its size, "
                "anchor or offset so that it fits"
            )
        backdrop = framed(picture.node, picture.node.window | (box.window & display))
        return picture.but(stacked(backdrop, [Sheet(box, moves=True)]))


def _has_ink_beyond(coverage: np.ndarray, place: Region, display: Region) -> bool:
    if display.covers(place):
        return False
    inside = (place & display).shifted(-place.x0, -place.y0)
    shown = coverage[inside.y0 : inside.y1, inside.x0 : inside.x1] if inside else coverage[:0]
    return bool(np.count_nonzero(shown) < np.count_nonzero(coverage))
