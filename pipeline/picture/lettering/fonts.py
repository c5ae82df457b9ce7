"""The fonts that a job names, and the text that is set in them."""

import unicodedata
from functools import lru_cache

from ...base.errors import JobError
from ...base.fonts import Face, FontFile, built_in
from ...base.limits import MAX_DRAWN_PIXELS
from ...language.paths import Pattern
from ..inputs import Inputs

FontKey = Face | Pattern
# One font, or several to fall back through.
FontsKey = tuple[FontKey, ...] | Face | Pattern
MAX_FONTS = 64
MAX_FONT_SIZE = 16384
MAX_CHARACTERS = 1 << 16


def fonts_of(key: FontsKey, inputs: Inputs) -> tuple[FontFile, ...]:
    keys = (key,) if isinstance(key, str | Pattern) else key
    if not 1 <= len(keys) <= MAX_FONTS:
        raise JobError(f"expected 1 to {MAX_FONTS} fonts")
    return tuple(
        FontFile(str(each.path), inputs.bytes_of(each))
        if isinstance(each, Pattern)
        else built_in(each)
        for each in keys
    )


@lru_cache(16)
def paragraphs_of(text: str) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", text).expandtabs(4).splitlines()) or ("",)


def check_limits(text: str, size: float) -> None:
    if not 0 < size <= MAX_FONT_SIZE or len(text) > MAX_CHARACTERS:
        raise JobError(
            f"text may be above 0 and up to {MAX_FONT_SIZE} pixels high, and {MAX_CHARACTERS} long"
        )


def check_area(width: int, height: int) -> None:
    if width * height > MAX_DRAWN_PIXELS:
        raise JobError(
            f"the text would be {width}x{height} pixels; the limit is {MAX_DRAWN_PIXELS} in all"
        )
