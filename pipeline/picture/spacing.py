"""Spaces letters as Pillow does on Linux, for the systems where it cannot.

Pillow kerns and keeps fractional advances only where it finds FriBiDi, which Windows and macOS do
not come with. Without it, a burn-in would come out some pixels wider or narrower.
"""

import itertools
from typing import NamedTuple

# Pillow draws characters and not glyphs, so each must keep its usual shape.
_FEATURES = {"liga": False, "clig": False, "calt": False}


class SpacedLine(NamedTuple):
    """A line of text, in pixels: each letter with its marks and where it starts; and its length."""

    letters: list[tuple[int, str]]
    length: float


def spaced(line: str, font_data: bytes, size: float) -> SpacedLine:
    import uharfbuzz

    font = uharfbuzz.Font(uharfbuzz.Face(font_data))
    # In 64ths of a pixel, as FreeType counts.
    font.scale = (int(size * 64), int(size * 64))
    buffer = uharfbuzz.Buffer()
    buffer.add_codepoints(list(map(ord, line)))
    buffer.guess_segment_properties()
    buffer.direction = "ltr"
    uharfbuzz.shape(font, buffer, _FEATURES)
    starts: dict[int, int] = {}  # by the index of a letter's first character
    pen = 0
    for glyph, position in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True):
        starts.setdefault(glyph.cluster, (pen + position.x_offset + 32) // 64)
        pen += position.x_advance
    spans = itertools.pairwise([*sorted(starts), len(line)])
    return SpacedLine([(starts[first], line[first:end]) for first, end in spans], pen / 64)
