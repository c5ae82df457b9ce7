"""Rewrites the CSS that resvg would quietly ignore, and names what it cannot draw."""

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
_TRANSFORM = re.compile(r"(?<![\w-])transform\s*:[^;{}]{1,1000}")
_REMS = re.compile(r"(?<![^\s:(,/])(-?\d{0,9}\.?\d{1,9})rem\b")
# Other ways to write what resvg knows.
_SPELLINGS = {
    re.compile(r"(?<![\w#.-])currentcolor(?![\w-])", re.I): "currentColor",
    re.compile(r"(?<![\w#.-])rebeccapurple(?![\w-])", re.I): "#663399",
    # A printer's colour, which follows its sRGB value.
    re.compile(r"(?<=\w)\s(?:icc-color|icc-named-color|device-cmyk)\([^()]*\)"): "",
}
# What a browser obeys and resvg does not. The notice quotes the first group that matches.
_UNKNOWN_CSS = re.compile(
    r"""(@(?:import|keyframes|layer|supports|container))
    | (@media)(?![^{]{0,200}(?:prefers-color-scheme\s*:\s*dark|print))
    | (:(?:not|is|where|has|nth-[a-z-]+|(?:last|only)-child|(?:first|last|only)-of-type))\b
    | \b((?:var|calc|color-mix|light-dark)\()
    | clip-path\s*:\s*((?:circle|ellipse|inset|polygon|path)\()
    | vector-effect\s*:\s*(non-scaling-stroke)
    | (transform-box)\s*:\s*(?:fill|stroke|content|border)
    | (text-transform)\s*:\s*(?:upper|lower|cap)
    | (?<![\w.\#-])((?:r|rx|ry|cx|cy|x|y|d|rotate|scale|translate)\s*:)\s*(?:[-.\d]|path)
    | (?<![\w-])transform\s*:[^;{}]{0,1000}?(%|(?<=\d)(?:em|turn|rad)\b|\w+(?:3d|Z)\()""",
    re.X,
)
_ROOT_CLASS = "tensor-render-root"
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
        for spelling, known in _SPELLINGS.items():
            text = spelling.sub(known, text)
        text = _TRANSFORM.sub(_as_attribute, _REMS.sub(_as_pixels, text))
        return _COLOR.sub(_as_rgba, text)

    _rewrite(root, plain)
    _rewrite_root(root)
    for element in root.iter():
        for key, value in element.items():
            if rems := _REMS.fullmatch(value):
                element.set(key, _as_pixels(rems))
    unknown = [f"{name} with several values" for name, own in values.items() if len(set(own)) > 1]
    unknown += (_named(use) for text in _styles(root) for use in _UNKNOWN_CSS.finditer(text))
    for parent in root.iter():
        if parent.get("vector-effect") == "non-scaling-stroke":
            unknown.append("non-scaling-stroke")
        if "pathLength" in parent.attrib:
            unknown.append("pathLength")
        # A switch offers something else in its place.
        if name_of(parent) != "switch" or len(parent) < 2:
            unknown += (f"<{name}>" for name in map(name_of, parent) if name in _UNKNOWN_ELEMENTS)
    return list(dict.fromkeys(unknown))


def _rewrite_root(root: Element) -> None:
    """resvg knows neither `:root` nor `background`."""
    for sheet in sheets_of(root):
        if ":root" in (sheet.text or ""):
            sheet.text = (sheet.text or "").replace(":root", f".{_ROOT_CLASS}")
            root.set("class", f"{root.get('class', '')} {_ROOT_CLASS}")
    if style := root.get("style"):
        root.set("style", re.sub(r"(?<![\w-])background\s*:", "background-color:", style))


def _named(use: re.Match[str]) -> str:
    name = use[use.lastindex or 0].replace("(", "()")
    if use[0].startswith("transform") and name != "transform-box":
        return f"{name} in a transform"
    return f"{name[:-1].strip()} as a style" if name.endswith(":") else name


def _as_pixels(rems: re.Match[str]) -> str:
    return f"{16 * float(rems[1]):g}px"


def _as_attribute(transform: re.Match[str]) -> str:
    """resvg takes a style's transform only as the attribute has it, with no units."""
    text = re.sub(r"(?<=\d)(?:px|deg)\b", "", transform[0])
    for name, rest in (("translate", 0), ("scale", 1)):
        text = re.sub(rf"{name}X\(([^()]*)\)", rf"{name}(\1, {rest})", text)
        text = re.sub(rf"{name}Y\(([^()]*)\)", rf"{name}({rest}, \1)", text)
    return text


def _as_rgba(color: re.Match[str]) -> str:
    if (rgba := css_color(color[0].lower())) is None:
        return color[0]
    red, green, blue = (round(255 * min(max(value, 0), 1)) for value in rgba[:3])
    return f"rgba({red},{green},{blue},{rgba[3]:.4f})"
