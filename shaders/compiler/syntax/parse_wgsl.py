"""Reads WGSL."""

import re
from typing import Any

from lark import Token

from ..ir.errors import ShaderError, SourcePosition
from . import tree
from .parse import SyntaxReader, blank, flattened, position_in, without_comments

_HARMLESS = re.compile(
    r"^\ufeff|@must_use\b|(?:@?\bdiagnostic|@align|@size)\s*\([^()]*\)|\bconst_assert\b[^;]*"
)
_FEATURE = (
    "(?:packed_4x8_integer_dot_product|pointer_composite_access|unrestricted_pointer_parameters)"
)
# A directive that asks only for language features that are always here.
_SATISFIED = re.compile(rf"\brequires\s+{_FEATURE}(?:\s*,\s*{_FEATURE})*(?:\s*,)?(?=\s*;)")
_REFUSED = {
    r"@\s*\w+": "write plain functions; values arrive as arguments of main",
    r"\bvar\s*<\s*(?:uniform|storage|workgroup)\b": "pass values through the job's params",
    r"\boverride\b": "pass values through the job's params",
    r"\b(?:texture_\w+(?=\s*<\s*[fiur]\w+\s*[>,])|texture[A-Z]\w*(?=\s*\())": (
        "take a Picture, and read it with sample()"
    ),
    r"\b(?:texture_(?:depth_\w+|external)|sampler(?:_comparison)?)(?=\s*[;,)])": (
        "take a Picture, and read it with sample()"
    ),
    r"\b(?:dpd[xy]|fwidth)(?:Coarse|Fine)?(?=\s*\()": "a pixel is 1.0 / size in uv",
    r"\b(?:atomic(?=\s*<)|(?:atomic[A-Z]\w*|(?:storage|workgroup)Barrier)(?=\s*\())": (
        "pixels are independent of each other"
    ),
    r"\b(?:enable|requires)\b": "no extension is available",
    r"\b(?:f16|vec[234]h|mat[234]x[234]h)\b": "use f32",
    r"\bdiscard\b": "return a transparent colour",
}
_DECLARED = re.compile(r"\b(?:fn|let|const|struct|alias|var(?:\s*<\w+>)?)\s+(\w+)|\b(\w+)\s*:")
_KEYWORDS = {"override", "enable", "requires", "discard"}
_TEMPLATE_MARKS = re.compile(
    r"(?P<opens>\b(?:vec[234]|mat[234]x[234]|array|ptr|bitcast|var)\s*<(?![<=]))"
    r"|[>()\[\];{}:=]|&&|\|\|"
)


def parse_wgsl(text: str, file: str) -> tree.ShaderModule:
    text = without_comments(text, file)
    for pattern in (_HARMLESS, _SATISFIED):
        text = pattern.sub(lambda found: blank(found[0]), text)
    _refuse_unsupported(text, file)
    return _WgslReader(file).read(_with_templates_marked(text))


def _refuse_unsupported(text: str, file: str) -> None:
    # Built-in names are not reserved, so a shader may have a `dpdx` of its own.
    own = {found[1] or found[2] for found in _DECLARED.finditer(text)} - _KEYWORDS
    refusals = [
        (found, remedy)
        for pattern, remedy in _REFUSED.items()
        for found in re.finditer(pattern, text)
        if found[0] not in own
    ]
    if refusals:
        found, remedy = min(refusals, key=lambda refusal: refusal[0].start())
        name = "".join(found[0].split()) + (">" if "<" in found[0] else "")
        at = position_in(text, found.start(), file)
        raise ShaderError(f"{name} is not supported: {remedy}", at)


def _with_templates_marked(text: str) -> str:
    """WGSL's template list discovery: a lexer cannot tell these brackets from `<`, `>>` or `>=`."""
    characters, depth = list(text), 0
    pending: list[tuple[int, int]] = []  # the offset of a "<", and the depth of brackets there
    for found in _TEMPLATE_MARKS.finditer(text):
        mark = found[0]
        if found["opens"]:
            pending.append((found.end() - 1, depth))
        elif mark == ">":
            if pending and pending[-1][1] == depth:
                characters[pending.pop()[0]], characters[found.start()] = "⟨", "⟩"
        elif mark in "([":
            depth += 1
        else:
            pending = [p for p in pending if p[1] < depth and mark not in ";{}"]
            if mark in ")]":
                depth -= 1
    return "".join(characters)


class _WgslReader(SyntaxReader):
    """The rules that only wgsl.lark has."""

    language = "wgsl"

    def function(
        self, at: SourcePosition, name: Token, fields: Any, type: Any, body: Any
    ) -> tree.FunctionDefinition:
        return tree.FunctionDefinition(at, str(name), fields, type, body)

    def struct(
        self, at: SourcePosition, name: Token, fields: tuple[tree.Declaration, ...]
    ) -> tree.StructDefinition:
        return self._struct(at, str(name), fields)

    def alias(self, at: SourcePosition, name: Token, type: tree.Identifier) -> tree.AliasDefinition:
        return tree.AliasDefinition(at, str(name), type)

    def field(self, at: SourcePosition, name: Token, type: tree.Identifier) -> tree.Declaration:
        return tree.Declaration(at, str(name), type)

    def declaration(
        self, at: SourcePosition, word: Token, name: Token, type: Any, value: Any
    ) -> tree.Declaration:
        return tree.Declaration(at, str(name), type, value, keyword=str(word))

    def variable(
        self, at: SourcePosition, space: Any, name: Token, type: Any, value: Any
    ) -> tree.Declaration:
        if space not in (None, "private", "function"):
            raise ShaderError(f"var<{space}> is not supported", at)
        if type is None and value is None:
            raise ShaderError(f"{name} needs a type or a value", at)
        return tree.Declaration(at, str(name), type, value, keyword="var")

    def templated(
        self, at: SourcePosition, name: Token, *template: tree.Expression
    ) -> tree.Identifier:
        return tree.Identifier(at, str(name), template)

    def evaluate(self, at: SourcePosition, call: tree.CallExpression) -> tree.ExpressionStatement:
        return tree.ExpressionStatement(at, call)

    def loop(self, at: SourcePosition, *parts: Any) -> tree.LoopStatement:
        return tree.LoopStatement(at, None, flattened(parts[:-1]), flattened(parts[-1:]))

    continuing = SyntaxReader.start

    def break_if(self, at: SourcePosition, _: Token, test: tree.Expression) -> tree.IfStatement:
        return self.conditional(at, test, tree.JumpStatement(at, "break"), None)

    def switch(
        self, at: SourcePosition, subject: tree.Expression, *cases: tree.SwitchCase
    ) -> tree.SwitchStatement:
        if sum(case.selectors.count(None) for case in cases) != 1:
            raise ShaderError("a switch needs exactly one default", at)
        return tree.SwitchStatement(at, subject, cases)

    def case(self, at: SourcePosition, *parts: Any) -> tree.SwitchCase:
        return tree.SwitchCase(at, parts[:-1], parts[-1])
