"""Turns characters into glyphs and their places, with HarfBuzz."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import uharfbuzz

from ...base.digests import bytes_digest
from ...base.errors import JobError
from ...base.fonts import FontFile
from .fonts import MAX_FONTS

# Every font is scaled to this many units an em, so that runs in different fonts add up.
EM = 1 << 14
NO_LIGATURES = {"liga": False, "clig": False, "calt": False}
_REGULAR = 400
_AS_EMOJI = "\ufe0f"


class Shaped(NamedTuple):
    """One glyph, in the font's units, with y up."""

    glyph: int
    cluster: int  # the index of its first character
    advance: int
    x: int
    y: int


class Typeface(NamedTuple):
    """A font that HarfBuzz has opened. Threads may share it."""

    font: Any
    digest: str
    has_color: bool
    has_weights: bool


def scaled_font(data: bytes, units: int) -> Any:
    font = uharfbuzz.Font(uharfbuzz.Face(data))
    font.scale = (units, units)
    return font


@lru_cache(MAX_FONTS)
def typeface_of(file: FontFile, weight: float | None) -> Typeface:
    font = scaled_font(file.data, EM)
    face = font.face
    if file.data.startswith((b"wOFF", b"wOF2")):
        raise JobError(f"cannot use the font {file.name}: it is WOFF; give its .ttf or .otf")
    has_outlines = not {"glyf", "CFF ", "CFF2"}.isdisjoint(face.table_tags)
    if not (face.glyph_count and (has_outlines or face.has_color_png)):
        raise JobError(f"cannot use the font {file.name}: it is not a TrueType or OpenType font")
    has_color = face.has_color_png or face.has_color_layers or face.has_color_paint
    has_weights = any(axis.tag == "wght" for axis in face.axis_infos)
    if has_weights:
        # Many such files would be thin otherwise.
        font.set_variations({"wght": weight or _REGULAR})
    return Typeface(font, f"{bytes_digest(file.data)} {weight}", has_color, has_weights)


def shaped(
    font: Any,
    text: str,
    span: tuple[int, int] | None = None,
    is_right_to_left: bool = False,
    features: Mapping[str, bool] | None = None,
) -> list[Shaped]:
    """From left to right. The text round the `span` decides only how its ends are joined."""
    first, end = span or (0, len(text))
    if first == end:
        return []
    # HarfBuzz looks at five characters on each side.
    start = max(first - 5, 0)
    buffer = uharfbuzz.Buffer()
    buffer.add_codepoints(list(map(ord, text[start : end + 5])), first - start, end - first)
    buffer.direction = "rtl" if is_right_to_left else "ltr"
    # Left alone, it would be that of the machine's locale.
    buffer.language = "und"
    buffer.guess_segment_properties()
    uharfbuzz.shape(font, buffer, dict(features or {}))
    return [
        Shaped(info.codepoint, start + info.cluster, at.x_advance, at.x_offset, at.y_offset)
        for info, at in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True)
    ]


@lru_cache(1 << 14)
def script_of(letter: str) -> str | None:
    """None for digits, spaces and all else that many scripts share."""
    buffer = uharfbuzz.Buffer()
    buffer.add_codepoints(list(map(ord, letter)))
    buffer.guess_segment_properties()
    return buffer.script


def face_for(letter: str, faces: tuple[Typeface, ...]) -> int | None:
    """The first that has the letter with all its marks. One that asks to be an emoji may skip."""
    able = [i for i, face in enumerate(faces) if all(g.glyph for g in shaped(face.font, letter))]
    colored = (i for i in able if faces[i].has_color and _AS_EMOJI in letter)
    return next(colored, able[0] if able else None)
