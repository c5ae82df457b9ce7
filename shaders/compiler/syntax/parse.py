"""Text to syntax tree: the parts that WGSL and GLSL share."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token

from ..ir.errors import Position, ShaderError
from ..ir.values import BOOL, F32, I32, MAX_F32, U32
from . import tree as s

_COMMENT_MARKS = re.compile(r"//[^\n]*|/\*|\*/")
_NESTED_MARKS = re.compile(r"/\*|\*/")
_CLOSERS = {"SEMICOLON": ";", "RPAR": ")", "RSQB": "]", "RBRACE": "}"}


@cache
def _parser(language: str) -> lark.Lark:
    folder = Path(__file__).parent
    files = (folder / f"{name}.lark" for name in (language, "expressions"))
    grammar = "".join(file.read_text("utf-8") for file in files)
    return lark.Lark(grammar, parser="lalr", propagate_positions=True)


def position_in(text: str, offset: int, file: str) -> Position:
    return Position(file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))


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


def read_number(text: str, at: Position) -> s.Literal:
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
            return s.Literal(at, value, F32 if suffix else None)
        number = int(digits, 16 if hexadecimal else 10)
    except (ValueError, OverflowError):
        raise ShaderError(f"{text[:40]} is not a number", at) from None
    if number >= {"i": 2**31, "u": 2**32, "": 2**63}[suffix]:
        raise ShaderError(f"{text[:40]} is too large for its type", at)
    return s.Literal(at, number, {"i": I32, "u": U32}.get(suffix))


class Reader:
    """Turns lark's tree into `syntax`. Each rule has a method, given its position and children."""

    language: str

    def __init__(self, file: str) -> None:
        self.file = file

    def read(self, text: str) -> s.Module:
        try:
            tree = _parser(self.language).parse(text)
        except lark.UnexpectedInput as error:
            at = Position(self.file, max(error.line, 1), max(error.column, 1))
            raise ShaderError(self._complaint(error), at) from None
        module = s.Module(self.language)
        for definition in self._convert(tree):
            if module.definitions.setdefault(definition.name, definition) is not definition:
                raise ShaderError(f"{definition.name} is defined twice", definition.at)
        return module

    def _complaint(self, error: lark.UnexpectedInput) -> str:
        if not isinstance(error, lark.UnexpectedToken):
            return f"unexpected character {getattr(error, 'char', '')!r}"
        spellings = {"$END": "end of file", "_OPEN": "'<'", "_CLOSE": "'>'"}
        found = spellings.get(error.token.type, repr(str(error.token)))
        accepted = error.accepts or error.expected
        if "CONST" in accepted:
            # Between statements a ";" is accepted too, but is not what is missing.
            accepted = {"RBRACE"} if error.token.type == "$END" else set()
        for terminal, mark in _CLOSERS.items():
            if terminal in accepted:
                return f"unexpected {found}; is a '{mark}' missing before it?"
        return f"unexpected {found}"

    def _convert(self, tree: Any) -> Any:
        if not isinstance(tree, lark.Tree):
            return tree
        at = Position(self.file, getattr(tree.meta, "line", 1), getattr(tree.meta, "column", 1))
        return getattr(self, tree.data)(at, *map(self._convert, tree.children))

    def _at(self, token: Token) -> Position:
        return Position(self.file, token.line or 1, token.column or 1)

    def start(self, at: Position, *items: Any) -> tuple[Any, ...]:
        return flattened(items)

    arguments = fields = start

    def empty(self, at: Position) -> tuple[()]:
        return ()

    def number(self, at: Position, text: Token) -> s.Literal:
        return read_number(text, at)

    def name(self, at: Position, name: Token) -> s.Expression:
        if name in ("true", "false"):
            return s.Literal(at, name == "true", BOOL)
        return s.Name(at, str(name))

    def unary(self, at: Position, op: Token, operand: s.Expression) -> s.Unary:
        return s.Unary(at, str(op), operand)

    def binary(self, at: Position, left: s.Expression, op: Token, right: s.Expression) -> s.Binary:
        return s.Binary(self._at(op), str(op), left, right)

    def index(self, at: Position, base: s.Expression, index: s.Expression) -> s.Index:
        return s.Index(at, base, index)

    def member(self, at: Position, base: s.Expression, name: Token) -> s.Member:
        return s.Member(self._at(name), base, str(name))

    def call(self, at: Position, callee: s.Expression, args: tuple[s.Expression, ...]) -> s.Call:
        if not isinstance(callee, s.Name):
            raise ShaderError("this is not a function", at)
        return s.Call(at, callee, args)

    def assignment(self, at: Position, target: s.Expression, op: Token, value: Any) -> s.Statement:
        if isinstance(target, s.Name) and target.name == "_":
            return s.Evaluate(at, value)
        return s.Assign(at, target, op[:-1], value)

    def step(self, at: Position, target: s.Expression, op: Token) -> s.Assign:
        return s.Assign(at, target, op[0], s.Literal(at, 1, None))

    def jump(self, at: Position, kind: Token, value: s.Expression | None) -> s.Jump:
        if value is not None and kind != "return":
            raise ShaderError(f"{kind} takes no value", at)
        return s.Jump(at, str(kind), value)

    def scope(self, at: Position, *body: Any) -> s.Scope:
        return s.Scope(at, flattened(body))

    def conditional(self, at: Position, test: s.Expression, then: Any, otherwise: Any) -> s.If:
        return s.If(at, test, self.scope(at, then), self.scope(at, otherwise))

    def for_loop(self, at: Position, first: Any, test: Any, step: Any, body: Any) -> s.Scope:
        return self.scope(at, first, s.Repeat(at, test, (self.scope(at, body),), flattened([step])))

    def while_loop(self, at: Position, test: s.Expression, body: Any) -> s.Repeat:
        return s.Repeat(at, test, (self.scope(at, body),), ())


def flattened(items: Iterable[Any]) -> tuple[Any, ...]:
    """A rule may give no statement, one or several."""
    groups = (item if isinstance(item, tuple) else (item,) for item in items if item is not None)
    return tuple(item for group in groups for item in group)
