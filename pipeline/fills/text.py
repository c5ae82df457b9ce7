import math
import re
from typing import Annotated

import numpy as np

from ..base.errors import JobError, located
from ..base.limits import checked_size
from ..base.region import Region, X
from ..color.space import SRGB
from ..graph.makers import half_up
from ..language.values import WHITE, Above, Color, Length, Range
from ..picture.artwork import Artwork
from ..picture.context import Context
from ..picture.lettering.fonts import (
    MAX_CHARACTERS,
    FontsKey,
    check_area,
    check_limits,
    fonts_of,
    paragraphs_of,
)
from ..picture.lettering.glyphs import Letters
from ..picture.lettering.layout import Align, TextBlock, TextStyle, share_before, typeset
from ..picture.picture import Lettered, Picture
from .base import Fill

_SIZING_KEYS = frozenset({"font_size", "weight", "width", "line_height", "tracking"})
# How Python keeps such bytes of an argument.
_NOT_UNICODE = re.compile("[\ud800-\udfff]")
# Shrinking by more than this gets a notice.
_MOST_SHRINKING = 3


class TextFill(Fill, frozen=True):
    """Text, wrapped and aligned in a box of its own."""

    text: str
    """A line end starts a paragraph. It is never markup."""
    font: FontsKey = "regular"
    """A [font](text.md#fonts), or a list to fall back through."""
    font_size: Length = Length(percent=3)
    """The em."""
    weight: Annotated[float, Range(1, 1000)] | None = None
    """For a variable font: 400 is regular, and 700 bold."""
    color: Color = WHITE
    """Of the letters."""
    width: Length | None = None
    """Lines wrap at it. Default: the layer's `size`, else none."""
    lines: Annotated[int, Range(1, MAX_CHARACTERS)] | None = None
    """The text shrinks until it takes no more than so many. With no `width`, it wraps at the
    canvas's."""
    align: Align = "start"
    """`start` is the right for a right-to-left paragraph."""
    line_height: Annotated[float, Above(0), Range(0, 100)] | None = None
    """A multiple of the size. As in CSS, the room goes half above and half below. Default: the
    first font's."""
    tracking: Length = Length()
    """Room between letters. A percentage is of `font_size`. Joined scripts take none."""
    makes_room = True

    def make(self, size: tuple[int, int] | None, context: Context) -> Picture:
        block = self._block(size, context)
        self._tell_of(block, size, context)
        if size:
            block = self._centred(block, size)
        with located(self.where.child("text")):
            sides = (max(1, math.ceil(side - 1e-6)) for side in (block.width, block.height))
            box = Region.of_size(*size or checked_size(*sides))
            ink, in_srgb = (context.color(self.color, space) for space in (context.working, SRGB))
            from_srgb = tuple(context.colors.convert(SRGB, context.working))
            letters = Letters(block, box, ink, in_srgb, from_srgb)
            window = letters.ink | box
            check_area(*window.size)
        exact = (block.width, block.height) if self._grows and not size else None
        return Picture(
            letters.node(np.eye(3), window),
            box,
            context.working,
            has_alpha=True,
            artwork=Artwork(letters, box.size),
            lettered=Lettered(letters.ink, exact, self._grows),
        )

    @property
    def has_shapes(self) -> bool:
        return True

    @property
    def _grows(self) -> bool:
        return not _SIZING_KEYS.isdisjoint(self.animated)

    def _block(self, box: tuple[int, int] | None, context: Context) -> TextBlock:
        with located(self.where.child("font_size")):
            text, size = self.text, context.length(self.font_size)
            if size <= 0 and "font_size" in self.animated:
                text, size = "", 1.0
            check_limits("", size)
        with located(self.where.child("text")):
            check_limits(text, size)
            if _NOT_UNICODE.search(text):
                raise JobError("it has bytes that are not UTF-8; give it as UTF-8")
        with located(self.where.child("tracking")):
            tracking = context.length(self.tracking._replace(percent=0), X)
            tracking += self.tracking.percent * size / 100
        width = self._width(box, context)
        style = TextStyle(
            size,
            width,
            self.lines,
            self.align,
            self.line_height,
            tracking,
            self.weight,
            not self._grows,
        )
        with located(self.where.child("font")):
            return typeset(text, fonts_of(self.font, context.inputs), style)

    def _width(self, box: tuple[int, int] | None, context: Context) -> float | None:
        if self.width is None:
            return box[X] if box else context.size[X] if self.lines else None
        with located(self.where.child("width")):
            width = context.length(self.width, X)
        if width <= 0 and "width" not in self.animated:
            raise self.error("width", "must be above 0")
        return max(width, 1e-3)

    def _centred(self, block: TextBlock, box: tuple[int, int]) -> TextBlock:
        """Half way down a layer that has a size."""
        x, y = (box[X] - block.width) * share_before(self.align), (box[1] - block.height) / 2
        y = y if self._grows else half_up(y)
        return block._replace(glyphs=[g._replace(x=g.x + x, y=g.y + y) for g in block.glyphs])

    def _tell_of(self, block: TextBlock, box: tuple[int, int] | None, context: Context) -> None:
        notify, key = context.inputs.notify, self.where.key
        if block.absent:
            shown = "".join(block.absent[:40])
            notify(f"no font of {key} has {shown!r}; set font to a list with one that has")
        if self.weight and not any(face.has_weights for face in block.faces):
            notify(f'no font of {key} is variable, so weight does nothing; set font, as to "bold"')
        if self.lines and (own := len(paragraphs_of(self.text))) > self.lines:
            notify(f"the text of {key} has {own} lines of its own, and lines is {self.lines}")
        if self._grows:
            return
        if block.broken:
            notify(
                f"{block.broken[0][:40]!r} is wider than {key}, and is broken across lines; "
                "set a larger width or a smaller font_size, or mark where it may break"
            )
        if (share := block.size / context.length(self.font_size)) < 1 / _MOST_SHRINKING:
            notify(
                f"the text of {key} has shrunk to {share:.0%} of its font_size to fit; "
                "set more lines, or shorten it"
            )
        if box and self.text and block.height > box[1] + block.size / 2:
            notify(f"the text of {key} is taller than the layer; set lines, or a larger size")
