"""Colours as CSS writes them: by name, or as `rgb()`, `oklch()` and the like."""

import re
from functools import lru_cache

from ..base.errors import suggestion

# Paths are tried as colours too, and should not cost the library's import.
_NAME = re.compile(r"[a-z]{3,24}")
_FUNCTION = re.compile(r"[a-z]+\([-+\w\s.,/%]{1,200}\)")
# CSS keeps these within sRGB. The others may lie beyond it, for a wider output to show.
_CLAMPED = ("rgb", "hsl", "hwb")
# CSS clamps it. Else `oklch(70 0.2 30)`, which lacks its %, would be 343,000 times white.
_MOST_LIGHTNESS = {"oklab": 1, "oklch": 1, "lab": 100, "lch": 100}


@lru_cache(1024)
def css_color(text: str) -> tuple[float, ...] | None:
    """In sRGB with straight alpha, or None if the text, which is in lower case, is no colour."""
    if not (_NAME.fullmatch(text) or _FUNCTION.fullmatch(text)):
        return None
    from coloraide import Color

    try:
        color = Color(text)
        if most := _MOST_LIGHTNESS.get(color.space()):
            color["l"] = min(max(color.get("l", nans=False), 0), most)
        rgb = color.convert("srgb").coords(nans=False)
        linear = color.convert("srgb-linear").coords(nans=False)
    except (ValueError, OverflowError):
        return None
    if any(abs(value) > 1e30 for value in (*color.coords(nans=False), *linear)):
        return None
    if text.startswith(_CLAMPED):
        rgb = [min(max(value, 0.0), 1.0) for value in rgb]
    else:
        # Below 0, CSS mirrors the curve, while OpenColorIO goes on with its straight part.
        rgb = [v if v >= 0 else 12.92 * light for v, light in zip(rgb, linear, strict=True)]
    return (*rgb, color.alpha(nans=False))


def name_hint(text: str) -> str:
    """For the end of a message about a word that is no colour."""
    if not _NAME.fullmatch(text):
        return ""
    from coloraide.css.color_names import name2val_map

    hint = suggestion(text, name2val_map)
    return f"; {hint}" if hint.endswith("?") else ""
