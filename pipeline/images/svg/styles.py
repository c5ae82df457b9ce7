"""Rewrites the CSS that resvg would quietly paint black, and names what it cannot draw."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from ...language.css import css_color
from .tree import name_of

_PAINTS = ("style", "fill", "stroke", "color", "stop-color", "flood-color", "lighting-color")
_COLOR = re.compile(r"\b(?:rgba?|hsla?|hwb|lab|lch|oklab|oklch|color)\([^()]*\)", re.I)
_DEFINITION = re.compile(r"(?<![\w-])(--[\w-]+)\s*:\s*([^;{}]{1,1000})")
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,((?:[^()]|\([^()]*\))*))?\)")
_UNKNOWN_CSS = re.compile(r"@import|@keyframes|\b(?:var|calc|color-mix|light-dark)\(")
# Variables may be defined by others, so many times over.
_MOST_STEPS = 3
_UNKNOWN_ELEMENTS = frozenset({
    "foreignObject", "flowRoot", "meshgradient", "meshGradient", "hatch", "script", "video",
    "animate", "animateMotion", "animateTransform", "set",
})  # fmt: skip


def sheets_of(root: Element) -> list[Element]:
    return [element for element in root.iter() if name_of(element) == "style" and element.text]


def _styles(root: Element) -> Iterator[str]:
    yield from (sheet.text or "" for sheet in sheets_of(root))
    yield from (each.attrib[key] for each in root.iter() for key in _PAINTS if key in each.attrib)


def _rewrite(root: Element, change: Callable[[str], str]) -> None:
    for sheet in sheets_of(root):
        sheet.text = change(sheet.text or "")
    for element in root.iter():
        for key in filter(element.attrib.__contains__, _PAINTS):
            element.set(key, change(element.attrib[key]))


def simplify(root: Element) -> list[str]:
    """Puts in variables and plain colours. Returns what resvg will not draw as a browser does."""
    values = defaultdict[str, list[str]](list)
    for name, value in (pair for text in _styles(root) for pair in _DEFINITION.findall(text)):
        values[name].append(value.strip())

    def value_of(use: re.Match[str]) -> str:
        return values[use[1]][0] if use[1] in values else (use[2] or use[0]).strip()

    def plain(text: str) -> str:
        for _ in range(_MOST_STEPS):
            text = _VARIABLE.sub(value_of, text)
        return _COLOR.sub(_as_rgba, text)

    _rewrite(root, plain)
    unknown = [f"{name} with several values" for name, own in values.items() if len(set(own)) > 1]
    unknown += (use.replace("(", "()") for s in _styles(root) for use in _UNKNOWN_CSS.findall(s))
    for parent in root.iter():
        # A switch offers something else in its place.
        if name_of(parent) != "switch" or len(parent) < 2:
            unknown += (f"<{name}>" for name in map(name_of, parent) if name in _UNKNOWN_ELEMENTS)
    return list(dict.fromkeys(unknown))


def _as_rgba(color: re.Match[str]) -> str:
    if (rgba := css_color(color[0].lower())) is None:
        return color[0]
    red, green, blue = (round(255 * min(max(value, 0), 1)) for value in rgba[:3])
    return f"rgba({red},{green},{blue},{rgba[3]:.4f})"
