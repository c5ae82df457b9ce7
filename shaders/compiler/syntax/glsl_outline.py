"""What a GLSL shader declares, found without the parser, which a run with cached kernels skips."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ..ir.errors import SourcePosition
from .glsl_words import glsl_words


class GlobalVariable(NamedTuple):
    """A variable outside any function."""

    qualifier: str
    type: str
    at: SourcePosition
    is_array: bool
    has_value: bool

    @property
    def is_sampler(self) -> bool:
        return self.type.startswith("sampler")

    @property
    def numbers(self) -> int | None:
        """How many it holds, if it is a scalar or a vector."""
        found = re.fullmatch(r"float|u?int|bool|[iub]?vec([234])", self.type)
        return int(found[1] or 1) if found and not self.is_array else None


class GlslOutline(NamedTuple):
    """A shader's functions and global variables, and the names that it uses elsewhere."""

    functions: Mapping[str, SourcePosition]
    variables: Mapping[str, GlobalVariable]
    # Where each is first used.
    names: Mapping[str, SourcePosition]

    @property
    def output(self) -> str:
        """What a `main` leaves its colour in."""
        built_in = "gl_FragData[0]" if "gl_FragData" in self.names else "gl_FragColor"
        own = (name for name, each in self.qualified("out").items() if each.type == "vec4")
        return next(own, built_in)

    def qualified(self, qualifier: str) -> dict[str, GlobalVariable]:
        return {name: each for name, each in self.variables.items() if each.qualifier == qualifier}


@lru_cache(64)
def outline(text: str, file: str) -> GlslOutline:
    tokens = glsl_words(text, file)
    functions: dict[str, SourcePosition] = {}
    variables: dict[str, GlobalVariable] = {}
    depth, qualifier, type, expects_name = 0, "", "", False
    names: dict[str, SourcePosition] = {}
    for before, token, following in zip((*tokens[:1], *tokens), tokens, tokens[1:], strict=False):
        if token.kind == "mark":
            depth += (token.text in "([{") - (token.text in ")]}")
        if token.kind == "name" and (depth or not expects_name or following.text == "("):
            names.setdefault(token.text, token.at)
        if depth:
            continue
        if token.text in (";", "}"):
            qualifier, type, expects_name = "", "", False
        elif token.kind == "qualifier":
            qualifier = token.text
        elif token.kind == "type":
            type, expects_name = token.text, True
        elif token.text == "=" and variables:
            name = next(reversed(variables))
            variables[name] = variables[name]._replace(has_value=True)
        elif token.text == ",":
            expects_name = True
        elif token.kind == "name" and expects_name:
            expects_name = False
            if following.text == "(":
                functions[token.text] = token.at
            else:
                is_array = before.text == "]" or following.text == "["
                variables[token.text] = GlobalVariable(qualifier, type, token.at, is_array, False)
    return GlslOutline(functions, variables, names)
