"""Draws the text op's lines: hinted, on whole pixels, with Pillow and FreeType.

Users keep goldens of these pixels, so they must not change. `glyphs.py` draws all other text.
"""

import io
import itertools
import math
import sys
import threading
import unicodedata
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...base.errors import JobError
from ...base.fonts import FontFile
from .fonts import check_area, check_limits, paragraphs_of

# A FreeType face must not be used by two threads at once.
_lock = threading.Lock()


class _SpacedLine(NamedTuple):
    """A line of text, in pixels: each letter with its marks and where it starts; and its length."""

    letters: list[tuple[int, str]]
    length: float


@lru_cache(16)
def _font(data: bytes, size: float) -> Any:
    from PIL import ImageFont

    return ImageFont.truetype(io.BytesIO(data), size)


def letter(text: str, font: FontFile, size: float, side: int) -> tuple[np.ndarray, str]:
    """The coverage of a box round the text, and the characters that the font lacks.

    `side` aligns the lines: 0 left, 1 centre, 2 right.
    """
    check_limits(text, size)
    data, lines = font.data, paragraphs_of(text)
    try:
        with _lock:
            sized = _font(data, max(size, 1.0))
            return _drawn(lines, sized, side), _absent("".join(lines), _font(data, 24))
    except OSError as error:
        raise JobError(f"cannot use the font {font.name}: {error}") from None


def shapes_scripts() -> bool:
    """Whether Pillow has found FriBiDi, without which it neither joins nor reorders letters."""
    from PIL import features

    return bool(features.check_feature("raqm"))


def _laid_out(line: str, font: Any) -> _SpacedLine:
    from PIL import ImageFont

    if sys.platform == "linux" or font.layout_engine == ImageFont.Layout.RAQM:
        return _SpacedLine([(0, line)], font.getlength(line))
    return _spaced(line, font)


def _spaced(line: str, font: Any) -> _SpacedLine:
    """As Pillow would with FriBiDi, which Windows and macOS do not come with."""
    from .shaping import NO_LIGATURES, scaled_font, shaped

    # In 64ths of a pixel, as FreeType counts.
    scaled = scaled_font(font.font_bytes, int(font.size * 64))
    starts: dict[int, int] = {}  # by the index of a letter's first character
    pen = 0
    # Pillow draws characters and not glyphs, so each must keep its usual shape.
    for glyph in shaped(scaled, line, features=NO_LIGATURES):
        starts.setdefault(glyph.cluster, (pen + glyph.x + 32) // 64)
        pen += glyph.advance
    spans = itertools.pairwise([*sorted(starts), len(line)])
    return _SpacedLine([(starts[first], line[first:end]) for first, end in spans], pen / 64)


def _drawn(lines: tuple[str, ...], font: Any, side: int) -> np.ndarray:
    from PIL import Image, ImageDraw

    if not any(lines):
        return np.zeros((1, 1, 1), np.uint8)
    ascent, descent = font.getmetrics()
    laid_out = [_laid_out(line, font) for line in lines]
    lengths = [line.length for line in laid_out]
    pad_x, pad_y = math.ceil(font.size / 4), math.ceil(font.size / 8)
    width = math.ceil(max(lengths)) + 2 * pad_x
    height = (ascent + descent) * len(lines) + 2 * pad_y
    check_area(width, height)
    image = Image.new("L", (width, height))
    draw = ImageDraw.Draw(image)
    for i, (letters, length) in enumerate(laid_out):
        x = pad_x + round((max(lengths) - length) * side / 2)
        for start, text in letters:
            draw.text((x + start, pad_y + i * (ascent + descent)), text, 255, font)
    return np.asarray(image)[..., np.newaxis]


def _absent(text: str, font: Any) -> str:
    """A font draws all that it lacks with one glyph, the same as for a non-character."""

    def drawing(character: str) -> tuple[float, bytes]:
        return font.getlength(character), bytes(font.getmask(character))

    placeholder = drawing("\U0010ffff")
    visible = (c for c in dict.fromkeys(text) if unicodedata.category(c)[0] not in "ZC")
    return "".join(c for c in visible if drawing(c) == placeholder)
