"""Text to syntax tree: the parts that WGSL and GLSL share."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token

from ..ir.errors import ShaderError, SourcePosition
from ..ir.values import BOOL, F32, I32, MAX_F32, U32
from . import tree

_COMMENT_MARKS = re.compile(r"//[^\n]*|/\*|\*/")
_NESTED_MARKS = re.compile(r"/\*|\*/")
_CLOSERS = {"SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}"}


@cache
def parser_of(language: str) -> lark.Lark:
    folder = Path(__file__).parent
    files = (folder / f"{name}.lark" for name in ("expressions", language))
    grammar = "".join(file.read_text("utf-8") for file in files)
    return lark.Lark(grammar, parser="lalr", propagate_positions=True)


def position_in(text: str, offset: int, file: str) -> SourcePosition:
    return SourcePosition(
        file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    )


def blank(text: str) -> str:
    """Spaces in place of `text`, so that what follows keeps its line and column."""
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str, file: str) -> str:
    """Block comments nest, which a lexer's regular expressions cannot follow."""
    pieces, done, depth, start = [], 0, 0, 0
    offset = 0
    while mark := (_NESTED_MARKS if depth else _COMMENT_MARKS).search(text, offset):
        offset = mark.end()
        if not depth and mark[0] == "*/":
            offset -= 1
            continue
        start = start if depth else mark.start()
        depth += {"/*": 1, "*/": -1}.get(mark[0], 0)
        if not depth:
            pieces += [text[done:start], blank(text[start:offset])]
            done = offset
    if depth:
        raise ShaderError("this comment is never closed", position_in(text, start, file))
    return "".join(pieces) + text[done:]


def read_number(text: str, at: SourcePosition) -> tree.LiteralExpression:
    text = text.lower()
    hexadecimal = text.startswith("0x")
    whole = not re.search(r"[.p]" if hexadecimal else r"[.efh]", text)
    f_is_digit = hexadecimal and "p" not in text
    suffix = text[-1] if text[-1] in ("iu" if f_is_digit else "iufh") else ""
    digits = text.removesuffix(suffix)
    if suffix == "h":
        raise ShaderError("f16 is not supported; use f32", at)
    try:
        if not whole and suffix in ("", "f"):
            value = float.fromhex(digits) if hexadecimal else float(digits)
            if value > (MAX_F32 if suffix else sys.float_info.max):
                raise ShaderError(f"{text[:40]} is too large for its type", at)
            return tree.LiteralExpression(at, value, F32 if suffix else None)
        number = int(digits, 16 if hexadecimal else 10)
    except (ValueError, OverflowError):
        raise ShaderError(f"{text[:40]} is not a number", at) from None
    if number >= {"i": 2**31, "u": 2**32, "": 2**63}[suffix]:
        raise ShaderError(f"{text[:40]} is too large for its type", at)
    return tree.LiteralExpression(at, number, {"i": I32, "u": U32}.get(suffix))


class SyntaxReader:
    """Turns lark's tree into ours. Each rule has a method, given its position and children."""

    language: str

    def __init__(self, file: str) -> None:
        self.file = file

    def read(self, text: str) -> tree.ShaderModule:
        try:
            parsed = self._parse(text)
        except lark.UnexpectedInput as error:
            at = SourcePosition(self.file, max(error.line, 1), max(error.column, 1))
            raise ShaderError(self._complaint(error), at) from None
        module = tree.ShaderModule(self.language)
        for definition in self._convert(parsed):
            if module.definitions.setdefault(definition.name, definition) is not definition:
                raise ShaderError(f"{definition.name} is defined twice", definition.at)
        return module

    def _parse(self, text: str) -> Any:
        return parser_of(self.language).parse(text)

    def _complaint(self, error: lark.UnexpectedInput) -> str:
        if not isinstance(error, lark.UnexpectedToken):
            return f"unexpected character {getattr(error, 'char', '')!r}"
        spellings = {"$END": "end of file", "_OPEN": "'<'", "_CLOSE": "'>'"}
        found = spellings.get(error.token.type, repr(str(error.token)))
        accepted = error.accepts or error.expected
        if {"CONST", "QUALIFIER"} & accepted:
            # Between statements a ";" is accepted too, but is not what is missing.
            accepted = {"RBRACE"} if error.token.type == "$END" else set()
        for terminal, mark in _CLOSERS.items():
            if terminal in accepted:
                return f"unexpected {found}; is a '{mark}' missing before it?"
        return f"unexpected {found}"

    def _convert(self, parsed: Any) -> Any:
        if not isinstance(parsed, lark.Tree):
            return parsed
        at = SourcePosition(
            self.file, getattr(parsed.meta, "line", 1), getattr(parsed.meta, "column", 1)
        )
        # Unlike `map`, a comprehension recurses without using the C stack.
        children = [self._convert(child) for child in parsed.children]
        return getattr(self, parsed.data)(at, *children)

    def _at(self, token: Token) -> SourcePosition:
        return SourcePosition(self.file, token.line or 1, token.column or 1)

    def _struct(
        self, at: SourcePosition, name: str, fields: tuple[tree.Declaration, ...]
    ) -> tree.StructDefinition:
        if not fields:
            raise ShaderError(f"{name} needs a field", at)
        for i, field in enumerate(fields):
            if any(field.name == earlier.name for earlier in fields[:i]):
                raise ShaderError(f"{field.name} is declared twice", field.at)
        return tree.StructDefinition(at, name, fields)

    def start(self, at: SourcePosition, *items: Any) -> tuple[Any, ...]:
        return flattened(items)

    arguments = fields = start

    def empty(self, at: SourcePosition) -> tuple[()]:
        return ()

    def default(self, at: SourcePosition) -> None:
        return None

    def number(self, at: SourcePosition, text: Token) -> tree.LiteralExpression:
        return read_number(text, at)

    def name(self, at: SourcePosition, name: Token) -> tree.Expression:
        if name in ("true", "false"):
            return tree.LiteralExpression(at, name == "true", BOOL)
        return tree.Identifier(at, str(name))

    def unary(
        self, at: SourcePosition, op: Token, operand: tree.Expression
    ) -> tree.UnaryExpression:
        return tree.UnaryExpression(at, str(op), operand)

    def binary(
        self, at: SourcePosition, left: tree.Expression, op: Token, right: tree.Expression
    ) -> tree.BinaryExpression:
        return tree.BinaryExpression(self._at(op), str(op), left, right)

    def index(
        self, at: SourcePosition, base: tree.Expression, index: tree.Expression
    ) -> tree.IndexExpression:
        return tree.IndexExpression(at, base, index)

    def member(
        self, at: SourcePosition, base: tree.Expression, name: Token
    ) -> tree.MemberExpression:
        return tree.MemberExpression(self._at(name), base, str(name))

    def call(
        self, at: SourcePosition, callee: tree.Expression, args: tuple[tree.Expression, ...]
    ) -> tree.CallExpression:
        if not isinstance(callee, tree.Identifier):
            raise ShaderError("this is not a function", at)
        return tree.CallExpression(at, callee, args)

    def assignment(
        self, at: SourcePosition, target: tree.Expression, op: Token, value: Any
    ) -> tree.Statement:
        if isinstance(target, tree.Identifier) and target.name == "_":
            return tree.ExpressionStatement(at, value)
        return tree.Assignment(at, target, op[:-1], value)

    def step(self, at: SourcePosition, target: tree.Expression, op: Token) -> tree.Assignment:
        return tree.Assignment(at, target, op[0], tree.LiteralExpression(at, 1, None))

    def jump(
        self, at: SourcePosition, kind: Token, value: tree.Expression | None
    ) -> tree.JumpStatement:
        if value is not None and kind != "return":
            raise ShaderError(f"{kind} takes no value", at)
        return tree.JumpStatement(at, str(kind), value)

    def scope(self, at: SourcePosition, *body: Any) -> tree.Scope:
        return tree.Scope(at, flattened(body))

    def conditional(
        self, at: SourcePosition, test: tree.Expression, then: Any, otherwise: Any
    ) -> tree.IfStatement:
        return tree.IfStatement(at, test, self.scope(at, then), self.scope(at, otherwise))

    def for_loop(
        self, at: SourcePosition, first: Any, test: Any, step: Any, body: Any
    ) -> tree.Scope:
        return self.scope(
            at, first, tree.LoopStatement(at, test, (self.scope(at, body),), flattened([step]))
        )

    def while_loop(
        self, at: SourcePosition, test: tree.Expression, body: Any
    ) -> tree.LoopStatement:
        return tree.LoopStatement(at, test, (self.scope(at, body),), ())


def flattened(items: Iterable[Any]) -> tuple[Any, ...]:
    """A rule may give no statement, one or several."""
    groups = (item if isinstance(item, tuple) else (item,) for item in items if item is not None)
    return tuple(item for group in groups for item in group)
