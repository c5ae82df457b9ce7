"""Cuts GLSL into tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..ir.errors import ShaderError, SourcePosition

_ENTRY = r"-?\d++\.?\d*+(?:e[-+]\d+)?"
_TOKEN = re.compile(
    r"(?P<space>(?:[^\S\n]|\\\r?\n|\ufeff)+|//(?:\\\r?\n|[^\n])*|/\*(?s:.*?)\*/)"
    r"|(?P<end>\n)"
    # OpenColorIO's tables hold hundreds of numbers, so each is one token.
    rf"|(?P<table>(?:float|int)\[\d+\]\((?:{_ENTRY}, ){{4,}}{_ENTRY}\))"
    # A number takes the letters after it, so that no macro is found in 1e-3 or 1.0f.
    r"|(?P<number>0[xX]\w*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w*)"
    r"|(?P<name>[^\W\d]\w*)"
    r"|(?P<mark>/\*|(?:<<|>>|[-+*/%&|^<>=!])=|\+\+|--|<<|>>|&&|\|\||\^\^|##|.)"
)


class GlslToken(NamedTuple):
    """A name, a number, a table of numbers, or a mark."""

    kind: str
    text: str
    at: SourcePosition
    follows_space: bool = False


def token_lines(text: str, file: str) -> Iterator[list[GlslToken]]:
    """The lines that hold tokens. A comment or a backslash may join several of the text's."""
    line: list[GlslToken] = []
    number, line_start, follows_space = 1, 0, False
    for found in _TOKEN.finditer(text):
        kind, spelling = str(found.lastgroup), found[0]
        if kind not in ("space", "end"):
            at = SourcePosition(file, number, found.start() - line_start + 1)
            if spelling == "/*":
                raise ShaderError("this comment is never closed", at)
            line.append(GlslToken(kind, spelling, at, follows_space))
        elif "\n" in spelling:
            number += spelling.count("\n")
            line_start = found.start() + spelling.rindex("\n") + 1
        if kind == "end" and line:
            yield line
            line = []
        follows_space = kind == "space"
    if line:
        yield line


def integer_in(token: GlslToken) -> int | None:
    """None if it is not a whole number. One that begins with 0 is octal."""
    digits = token.text.lower().removesuffix("u")
    for pattern, base in (("0x[0-9a-f]{1,16}", 16), ("0[0-7]{0,22}", 8), ("[1-9][0-9]{0,19}", 10)):
        if re.fullmatch(pattern, digits):
            return int(digits, base)
    return None
