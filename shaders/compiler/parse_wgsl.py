"""Reads WGSL."""

import re
from typing import Any

from lark import Token

from . import syntax as s
from .errors import Position, ShaderError
from .parse import Reader, blank, flattened, position_in, without_comments

_HARMLESS = re.compile(r"@must_use\b|@?\bdiagnostic\s*\([^()]*\)|\bconst_assert\b[^;]*")
_REFUSED = {
    r"@\s*\w+": "write plain functions; values arrive as arguments of main",
    r"\bvar\s*<\s*(?:uniform|storage|workgroup)\b": "pass values through the job's params",
    r"\boverride\b": "pass values through the job's params",
    r"\b(?:texture_\w*[123]d\w*|texture_\w*cube\w*|texture(?:Sample|Load|Store|Gather)\w*)\b": (
        "read the picture with source()"
    ),
    r"\b(?:dpd[xy]|fwidth)(?:Coarse|Fine)?\b": "a pixel is 1.0 / size in uv",
    r"\b(?:atomic(?=\s*<)|atomic[A-Z]\w*|\w+Barrier)\b": "pixels are independent of each other",
    r"\b(?:f16|vec[234]h|mat[234]x[234]h)\b": "use f32",
    r"\b(?:enable|requires)\b": "no extension is available",
    r"\bdiscard\b": "return a transparent colour",
}


def parse_wgsl(text: str, file: str) -> s.Module:
    text = _HARMLESS.sub(lambda found: blank(found[0]), without_comments(text, file))
    refusals = [(m, why) for pattern, why in _REFUSED.items() if (m := re.search(pattern, text))]
    if refusals:
        found, remedy = min(refusals, key=lambda refusal: refusal[0].start())
        name = "".join(found[0].split()) + (">" if "<" in found[0] else "")
        raise ShaderError(
            f"{name} is not supported: {remedy}", position_in(text, found.start(), file)
        )
    return _WgslReader(file).read(text)


class _WgslReader(Reader):
    language = "wgsl"

    def function(self, at: Position, name: Token, fields: Any, type: Any, body: Any) -> s.Function:
        return s.Function(at, str(name), fields, type, body)

    def struct(self, at: Position, name: Token, fields: tuple[s.Declare, ...]) -> s.Struct:
        return s.Struct(at, str(name), fields)

    def alias(self, at: Position, name: Token, type: s.Name) -> s.Alias:
        return s.Alias(at, str(name), type)

    def field(self, at: Position, name: Token, type: s.Name) -> s.Declare:
        return s.Declare(at, str(name), type)

    def declaration(
        self, at: Position, word: Token, name: Token, type: Any, value: Any
    ) -> s.Declare:
        return s.Declare(at, str(name), type, value, keyword=str(word))

    def variable(self, at: Position, space: Any, name: Token, type: Any, value: Any) -> s.Declare:
        if space not in (None, "private", "function"):
            raise ShaderError(f"var<{space}> is not supported", at)
        if type is None and value is None:
            raise ShaderError(f"{name} needs a type or a value", at)
        return s.Declare(at, str(name), type, value, keyword="var")

    def templated(self, at: Position, opening: Token, *template: s.Expression) -> s.Name:
        return s.Name(at, opening[:-1].strip(), template)

    def evaluate(self, at: Position, call: s.Call) -> s.Evaluate:
        return s.Evaluate(at, call)

    def loop(self, at: Position, *parts: Any) -> s.Repeat:
        return s.Repeat(at, None, flattened(parts[:-1]), flattened(parts[-1:]))

    continuing = Reader.start

    def break_if(self, at: Position, _: Token, test: s.Expression) -> s.If:
        return self.conditional(at, test, s.Jump(at, "break"), None)

    def switch(self, at: Position, subject: s.Expression, *cases: s.Case) -> s.Switch:
        if sum(case.selectors.count(None) for case in cases) != 1:
            raise ShaderError("a switch needs exactly one default", at)
        return s.Switch(at, subject, cases)

    def case(self, at: Position, *parts: Any) -> s.Case:
        return s.Case(at, parts[:-1], parts[-1])

    def default(self, at: Position) -> None:
        return None
