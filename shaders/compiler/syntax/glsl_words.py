"""Tells what each name in GLSL is, where a grammar that looks one token ahead cannot."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..ir.errors import ShaderError
from .glsl_macros import preprocessed
from .glsl_tokens import GlslToken

_KEYWORDS = {
    *("if", "else", "for", "while", "do", "switch", "case", "default", "struct"),
    *("break", "continue", "return", "discard"),
}
_QUALIFIERS = {"const", "uniform", "in", "out", "inout", "varying", "attribute"}
# They change nothing here. Older shaders use some as names, so they count only before a name.
_HINTS = {
    *("highp", "mediump", "lowp", "precise", "invariant"),
    *("flat", "smooth", "centroid", "noperspective"),
}
_REFUSED = {
    r"double|dvec[234]|dmat[234](x[234])?": "use float",
    r"[iu]?(samplerCube|sampler2DArray|sampler2DShadow|sampler2DMS|image[123]D)|[iu]sampler2D": (
        "a picture is a sampler2D"
    ),
}
_BEFORE_A_TYPE = {"", ";", "{", "}", "(", ")", ",", ":", "else", *_QUALIFIERS}


def is_reserved(name: str) -> bool:
    is_type = re.fullmatch(r"void|float|u?int|bool|[iub]?vec[234]|mat[234](x[234])?", name)
    return bool(is_type) or name in {*_KEYWORDS, *_QUALIFIERS, "true", "false"}


@lru_cache(64)
def glsl_words(text: str, file: str) -> tuple[GlslToken, ...]:
    """Preprocessed tokens, with the further kinds keyword, qualifier, type and constructor."""
    tokens = list(_without_hints(preprocessed(text, file)))
    kinds = (_kind(tokens, i) if t.kind == "name" else t.kind for i, t in enumerate(tokens))
    return tuple(GlslToken(kind, t.text, t.at) for kind, t in zip(kinds, tokens, strict=True))


def _without_hints(tokens: Sequence[GlslToken]) -> Iterator[GlslToken]:
    last_skipped, depth = "", 0
    for token, following in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
        if last_skipped:
            last_skipped = "" if token.text == last_skipped else last_skipped
        elif token.text == "precision" and following.text in _HINTS:
            last_skipped = ";"
        elif token.text == "layout" and following.text == "(" and not depth:
            last_skipped = ")"
        elif token.text not in _HINTS or following.kind != "name":
            depth += {"{": 1, "}": -1}.get(token.text, 0)
            yield token


def _kind(tokens: Sequence[GlslToken], index: int) -> str:
    token = tokens[index]
    if token.text in _KEYWORDS:
        return "keyword"
    if token.text in _QUALIFIERS:
        return "qualifier"
    after = _after_brackets(tokens, index + 1)
    if after == len(tokens):
        return "name"
    following = tokens[after]
    if following.text == "(" and after > index + 1:
        return "constructor"
    before = tokens[index - 1].text if index else ""
    if before == "uniform" and following.text == "{":
        raise ShaderError("a uniform block is not supported: declare each uniform", token.at)
    if following.kind != "name" or following.text in _KEYWORDS or before not in _BEFORE_A_TYPE:
        return "name"
    for pattern, remedy in _REFUSED.items():
        if re.fullmatch(pattern, token.text):
            raise ShaderError(f"{token.text} is not supported: {remedy}", token.at)
    return "type"


def _after_brackets(tokens: Sequence[GlslToken], index: int) -> int:
    depth = 0
    while index < len(tokens) and (depth or tokens[index].text == "["):
        depth += {"[": 1, "]": -1}.get(tokens[index].text, 0)
        index += 1
    return index
