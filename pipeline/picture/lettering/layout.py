"""Sets text in a block: wrapped, shrunk to fit, and aligned."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Literal, NamedTuple

from ...base.fonts import FontFile
from .fonts import paragraphs_of
from .paragraphs import Glyph, Paragraph
from .shaping import EM, Typeface, face_for, typeface_of

Align = Literal["start", "left", "center", "right", "end"]
# Text shrinks by no more than this to keep a word whole.
_MOST_FOR_A_WORD = 2


class TextStyle(NamedTuple):
    """How text is set. Lengths are in device pixels."""

    size: float
    width: float | None
    lines: int | None
    align: Align
    line_height: float | None  # in ems
    tracking: float
    weight: float | None
    # Whether lines start on whole rows of pixels, which is crisp but would jump if it moved.
    snaps: bool


class TextBlock(NamedTuple):
    """Text that has been set. Lengths are in device pixels, from its top left corner."""

    faces: tuple[Typeface, ...]
    glyphs: list[Glyph]
    size: float
    width: float
    height: float
    # The letters that no font has, and the words that have been broken.
    absent: list[str]
    broken: list[str]


@lru_cache(64)
def typeset(text: str, fonts: tuple[FontFile, ...], style: TextStyle) -> TextBlock:
    faces = tuple(typeface_of(font, style.weight) for font in fonts)
    look_up, absent = cache(partial(face_for, faces=faces)), dict[str, None]()

    def choose(letter: str) -> int | None:
        if (face := look_up(letter)) is None:
            absent[letter] = None
        return face

    tracking = style.tracking / style.size
    paragraphs = [Paragraph(each, faces, tracking, choose) for each in paragraphs_of(text)]
    size, measure = style.size, style.width / style.size if style.width else math.inf
    if style.width and style.lines:
        measure = _measure_to_fit(paragraphs, measure, max(style.lines, len(paragraphs)))
        size = style.width / measure
    lines = [(each, each.line(*span)) for each in paragraphs for span in each.spans(measure)]
    width = style.width or size * max(0, *(line.width for _, line in lines))
    # As in CSS, the first font decides, and spare room goes half above and half below.
    extents = faces[0].font.get_font_extents("ltr")
    ascent, descent = extents.ascender / EM, -extents.descender / EM
    pitch = style.line_height or ascent + descent + extents.line_gap / EM
    glyphs = []
    for row, (paragraph, line) in enumerate(lines):
        left = (width - line.width * size) * share_before(style.align, paragraph.is_right_to_left)
        baseline = size * (row * pitch + (pitch + ascent - descent) / 2)
        baseline = math.floor(baseline + 0.5) if style.snaps else baseline
        glyphs += [g._replace(x=left + g.x * size, y=baseline + g.y * size) for g in line.glyphs]
    broken = [word for each in paragraphs for word in each.words_wider_than(measure)]
    return TextBlock(faces, glyphs, size, width, len(lines) * pitch * size, list(absent), broken)


def share_before(align: Align, is_right_to_left: bool = False) -> float:
    """How much of the spare room lies on the left."""
    start = float(is_right_to_left)
    return {"left": 0, "center": 0.5, "right": 1, "start": start, "end": 1 - start}[align]


def _measure_to_fit(paragraphs: Sequence[Paragraph], least: float, lines: int) -> float:
    """The shortest line, in ems, with which the text takes no more than so many."""

    def fits(measure: float) -> bool:
        return sum(len(each.spans(measure)) for each in paragraphs) <= lines

    word = max(each.widest_word for each in paragraphs)
    low = high = word if least < word <= _MOST_FOR_A_WORD * least else least
    while not fits(high):
        low, high = high, 2 * high
    while high - low > 1e-6 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    return high
