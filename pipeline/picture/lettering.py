"""Draws text into a coverage mask, with Pillow and FreeType."""

import io
import math
import sys
import threading
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ..base.errors import JobError
from .spacing import SpacedLine, spaced

Face = Literal["regular", "bold", "italic", "mono", "mono-bold"]
# FiraGO and Fira Mono.
_FACES = {
    "regular": "figo",
    "bold": "figbo",
    "italic": "figit",
    "mono": "fimo",
    "mono-bold": "fimbo",
}
MAX_TEXT_PIXELS = 1 << 26
MAX_CHARACTERS = 1 << 16
# A FreeType face must not be used by two threads at once.
_lock = threading.Lock()


class FontFile(NamedTuple):
    """A user's font."""

    path: Path
    data: bytes


@lru_cache(len(_FACES))
def _built_in(face: Face) -> bytes:
    import pymupdf_fonts

    return pymupdf_fonts.myfont(_FACES[face])


@lru_cache(16)
def _font(data: bytes, size: float) -> Any:
    from PIL import ImageFont

    return ImageFont.truetype(io.BytesIO(data), size)


def letter(text: str, font: Face | FontFile, size: float, side: int) -> tuple[np.ndarray, str]:
    """The coverage of a box round the text, and the characters that the font lacks.

    `side` aligns the lines: 0 left, 1 centre, 2 right.
    """
    if not 0 < size <= 16384 or len(text) > MAX_CHARACTERS:
        raise JobError(
            f"text may be above 0 and up to 16384 pixels high, and {MAX_CHARACTERS} long"
        )
    data = font.data if isinstance(font, FontFile) else _built_in(font)
    lines = unicodedata.normalize("NFC", text).expandtabs(4).splitlines() or [""]
    try:
        with _lock:
            sized = _font(data, max(size, 1.0))
            return _drawn(lines, sized, side), _absent("".join(lines), _font(data, 24))
    except OSError as error:
        name = font.path if isinstance(font, FontFile) else font
        raise JobError(f"cannot use the font {name}: {error}") from None


def _laid_out(line: str, font: Any) -> SpacedLine:
    from PIL import ImageFont

    if sys.platform == "linux" or font.layout_engine == ImageFont.Layout.RAQM:
        return SpacedLine([(0, line)], font.getlength(line))
    return spaced(line, font.font_bytes, font.size)


def _drawn(lines: list[str], font: Any, side: int) -> np.ndarray:
    from PIL import Image, ImageDraw

    if not any(lines):
        return np.zeros((1, 1, 1), np.uint8)
    ascent, descent = font.getmetrics()
    laid_out = [_laid_out(line, font) for line in lines]
    lengths = [line.length for line in laid_out]
    pad_x, pad_y = math.ceil(font.size / 4), math.ceil(font.size / 8)
    width = math.ceil(max(lengths)) + 2 * pad_x
    height = (ascent + descent) * len(lines) + 2 * pad_y
    if width * height > MAX_TEXT_PIXELS:
        raise JobError(
            f"the text would be {width}x{height} pixels; the limit is {MAX_TEXT_PIXELS} in all"
        )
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
