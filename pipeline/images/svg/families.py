"""Finds fonts for an SVG's text, which resvg leaves out without a word if it has none."""

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args
from xml.etree.ElementTree import Element

from ...base.errors import JobError
from ...base.fonts import Face, FontFile, built_in
from .links import Links, is_remote
from .styles import sheets_of
from .tree import name_of

_FONT_FACE = re.compile(r"@font-face\s*\{([^}]*)\}", re.I)
_ADDRESS = re.compile(r"""url\(\s*(?:"([^"]*)"|'([^']*)'|([^)]*))\s*\)""")
# The families of `font-family`, and those that follow the size in `font`.
_FAMILIES = re.compile(
    r"((?<![\w-])font-family\s*:|(?<![\w-])font\s*:[^;{}]{0,99}?\d(?:[a-z]+|%)(?:\s*/\s*\S+)?\s)"
    r"([^;{}!]+)"
)
_SANS_SERIF = ("sans-serif", "sans", "system-ui", "ui-sans-serif")
_MONOSPACE = ("monospace", "ui-monospace")
_OPENTYPE_MARKS = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf")


class SvgFonts(NamedTuple):
    """The fonts for an SVG's text, and what they lack."""

    files: tuple[FontFile, ...] = ()
    # The family of text that names none of them.
    default: str = ""
    absent_families: tuple[str, ...] = ()
    absent_letters: str = ""


def chosen_fonts(root: Element, path: Path, given: Sequence[FontFile], links: Links) -> SvgFonts:
    """Leaves each list of families in the tree with the one that is to be used."""
    texts = [element for element in root.iter() if name_of(element) == "text"]
    letters = dict.fromkeys(letter for text in texts for letter in "".join(text.itertext()))
    visible = [letter for letter in letters if unicodedata.category(letter)[0] not in "ZCM"]
    if not visible:
        return SvgFonts()
    own = list(_own_fonts(root, path, links))
    files = (*given, *(file for _, file in own), *map(built_in, get_args(Face)))
    described = {file: _described(file) for file in files}
    default, mono = described[(*given, built_in("regular"))[0]][0], described[built_in("mono")][0]
    named = {family.lower(): family for family, _ in described.values()}
    named |= {alias.lower(): described[file][0] for alias, file in own}
    known = dict.fromkeys(_SANS_SERIF, default) | dict.fromkeys(_MONOSPACE, mono) | named
    absent = dict[str, None]()

    def choose(families: str) -> str:
        if (names := _names_in(families)) == ["inherit"]:
            return families
        lowered = [name.lower() for name in names]
        # A list that ends in `sans-serif` still wants its first.
        if lowered[0] not in known and named.keys().isdisjoint(lowered):
            absent[names[0]] = None
        return repr(next((known[name] for name in lowered if name in known), default))

    def restyled(css: str) -> str:
        return _FAMILIES.sub(lambda found: found[1] + choose(found[2]), _FONT_FACE.sub("", css))

    for sheet in sheets_of(root):
        sheet.text = restyled(sheet.text or "")
    for element in _round(texts, root):
        for key, change in (("font-family", choose), ("style", restyled)):
            if element.get(key, "").strip():
                element.set(key, change(element.attrib[key]))
    lacking = (c for c in visible if not any(ord(c) in has for _, has in described.values()))
    return SvgFonts(tuple(described), default, tuple(absent), "".join(lacking))


def _names_in(families: str) -> list[str]:
    return [name.strip().strip("'\"") for name in families.split(",")]


def _round(texts: Sequence[Element], root: Element) -> list[Element]:
    """The elements that style them. Shapes that were once text keep a family that nothing uses."""
    parents = {child: parent for parent in root.iter() for child in parent}
    found = dict.fromkeys(inner for text in texts for inner in text.iter())
    for element in (*texts, *(each for each in root.iter() if name_of(each) == "use")):
        found[element] = None
        while element in parents:
            found[element := parents[element]] = None
    return list(found)


def _own_fonts(root: Element, path: Path, links: Links) -> Iterator[tuple[str, FontFile]]:
    """For each `@font-face`, its name and the first of its sources that can be used."""
    for rule in (
        rule for sheet in sheets_of(root) for rule in _FONT_FACE.findall(sheet.text or "")
    ):
        family = _FAMILIES.search(rule)
        for address in map("".join, _ADDRESS.findall(rule)) if family else ():
            if is_remote(address) or re.search(r"\.(woff2?|eot|svg)([?#]|$)", address):
                continue
            data, _ = links.read(address.strip(), path)
            if family and data.startswith(_OPENTYPE_MARKS):
                yield _names_in(family[2])[0], FontFile(address[:100], data)
                break


def _described(file: FontFile) -> tuple[str, Container[int]]:
    """Its family, and the characters that it has."""
    import uharfbuzz

    face, names = uharfbuzz.Face(file.data), uharfbuzz.OTNameIdPredefined
    family = face.get_name(names.TYPOGRAPHIC_FAMILY) or face.get_name(names.FONT_FAMILY)
    if not family:
        raise JobError(f"cannot use the font {file.name}: it is not a TrueType or OpenType font")
    return family, face.unicodes
