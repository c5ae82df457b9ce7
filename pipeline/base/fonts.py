"""Fonts as bytes, and the built-in ones."""

from functools import cache
from typing import Literal, NamedTuple

Face = Literal["regular", "bold", "italic", "bold-italic", "mono", "mono-bold"]
# FiraGO and Fira Mono.
_FACES = {
    "regular": "figo",
    "bold": "figbo",
    "italic": "figit",
    "bold-italic": "figbi",
    "mono": "fimo",
    "mono-bold": "fimbo",
}


class FontFile(NamedTuple):
    """A font's bytes, and what the job calls it."""

    name: str
    data: bytes


@cache
def built_in(face: Face) -> FontFile:
    import pymupdf_fonts

    return FontFile(face, pymupdf_fonts.myfont(_FACES[face]))
