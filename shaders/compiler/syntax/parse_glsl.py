"""Reads GLSL. Its types get the names that they have in WGSL."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import lark
from lark import Token

from ..ir.errors import ShaderError, SourcePosition
from ..ir.values import F32, I32, MAX_F32, U32
from . import tree
from .glsl_tokens import GlslToken, integer_in
from .glsl_words import glsl_words
from .parse import SyntaxReader, flattened, parser_of

_SIZES = (2, 3, 4)
_TYPES = {
    "float": "f32",
    "int": "i32",
    "uint": "u32",
    "sampler2D": "Picture",
    "sampler2DRect": "Picture",
    **{f"{p}vec{n}": f"vec{n}{s}" for p, s in (("", "f"), ("i", "i"), ("u", "u")) for n in _SIZES},
    **{f"mat{n}": f"mat{n}x{n}f" for n in _SIZES},
    **{f"mat{columns}x{rows}": f"mat{columns}x{rows}f" for columns in _SIZES for rows in _SIZES},
}
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+|\d+(?=f))(f|lf)?")
_Dimensions = tuple[tree.Expression | None, ...]


@lru_cache(64)
def parse_glsl(text: str, file: str) -> tree.ShaderModule:
    return _GlslReader(file).read(text)


@cache
def _terminals() -> dict[str, str]:
    """The grammar's name for each mark and keyword."""
    terminals = parser_of("glsl").terminals
    names = {each.pattern.value: each.name for each in terminals if each.pattern.type == "str"}
    compound = {f"{op}=": "COMPOUND" for op in (*"+-*/%&|^", "<<", ">>")}
    return names | compound | {"++": "STEP", "--": "STEP"}


def _for_lark(token: GlslToken) -> Token:
    terminal = token.kind.upper()
    if token.kind in ("mark", "keyword") and not (terminal := _terminals().get(token.text, "")):
        raise ShaderError(f"unexpected character {token.text[0]!r}", token.at)
    return Token(terminal, token.text, 0, token.at.line, token.at.column)


def _named(at: SourcePosition, name: str) -> tree.Identifier:
    if name in ("bvec2", "bvec3", "bvec4"):
        return tree.Identifier(at, name[1:], (tree.Identifier(at, "bool"),))
    return tree.Identifier(at, _TYPES.get(name, str(name)))


def _array_of(element: tree.Identifier, dimensions: _Dimensions) -> tree.Identifier:
    """An array whose length is left open has only its element in its template."""
    for length in reversed(dimensions):
        element = tree.Identifier(element.at, "array", (element, length) if length else (element,))
    return element


def _made_of(at: SourcePosition, type: tree.Identifier, items: Sequence[Any]) -> tree.Expression:
    """A call to the type's constructor. An item that is a list stood in braces."""
    if type.name == "array" and len(type.template) == 1:
        length = tree.LiteralExpression(at, len(items), None)
        type = replace(type, template=(*type.template, length))
    args = []
    for item in items:
        if isinstance(item, list):
            if type.name != "array" or not isinstance(type.template[0], tree.Identifier):
                raise ShaderError("braces within braces need a constructor, as in vec2(0, 1)", at)
            item = _made_of(at, type.template[0], item)
        args.append(item)
    return tree.CallExpression(at, type, tuple(args))


def _number(text: str, at: SourcePosition) -> tree.LiteralExpression:
    if found := _FLOAT.fullmatch(text.lower()):
        value = float(found[1])
        return tree.LiteralExpression(at, value, F32 if found[2] or value > MAX_F32 else None)
    if (number := integer_in(GlslToken("number", text, at))) is None:
        raise ShaderError(f"{text[:40]} is not a number", at)
    if number >= 2**32:
        raise ShaderError(f"{text[:40]} is too large for its type", at)
    type = U32 if text[-1] in "uU" else I32 if number >= 2**31 else None
    return tree.LiteralExpression(at, number, type)


def _ends_in_jump(statements: Sequence[tree.Statement]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, tree.Scope):
        return _ends_in_jump(last.body)
    return isinstance(last, tree.JumpStatement)


class _GlslReader(SyntaxReader):
    """The rules that only glsl.lark has, and those whose meaning differs from WGSL's."""

    language = "glsl"

    def __init__(self, file: str) -> None:
        super().__init__(file)
        self._structs: list[tree.StructDefinition] = []

    def _parse(self, text: str) -> Any:
        parser = parser_of(self.language).parse_interactive()
        last = Token("$END", "", 0, 1, 1)
        words, fed = glsl_words(text, self.file), 0
        try:
            for last in map(_for_lark, words):
                parser.feed_token(last)
                fed += 1
            return parser.feed_token(Token("$END", "", 0, last.line, last.column))
        except lark.UnexpectedToken as error:
            if error.token == "(" and fed > 1 and words[fed - 2].kind == "type":
                name = words[fed - 1]
                problem = f"{name.text} is defined inside a function; is a '}}' missing before it?"
                raise ShaderError(problem, name.at) from None
            error.interactive_parser = parser
            raise

    def start(self, at: SourcePosition, *items: Any) -> tuple[Any, ...]:
        """The structs come first, those from within functions too."""
        functions: dict[str, list[tree.FunctionDefinition]] = {}
        variables = []
        for item in flattened(items):
            if isinstance(item, tree.FunctionDefinition):
                functions.setdefault(item.name, []).append(item)
            else:
                variables.append(item)
        overloads = (tree.Overloads(each[0].at, n, tuple(each)) for n, each in functions.items())
        return *self._structs, *variables, *overloads

    def function(
        self, at: SourcePosition, _: Any, type: Any, name: Token, fields: Any, body: Any
    ) -> tree.FunctionDefinition:
        returns = None if type.name == "void" else type
        return tree.FunctionDefinition(self._at(name), str(name), fields, returns, body)

    def prototype(self, at: SourcePosition, *_: Any) -> tuple[()]:
        return ()

    def field(
        self, at: SourcePosition, words: set[str], type: Any, name: Token, dimensions: _Dimensions
    ) -> tree.Declaration:
        direction = "inout" if words >= {"in", "out"} else min(words & {"out", "inout"}, default="")
        # A sampler cannot be changed, so a loop need not carry it.
        keyword = "let" if "const" in words or type.name == "Picture" else "var"
        type = _array_of(type, dimensions)
        return tree.Declaration(self._at(name), str(name), type, None, keyword, direction)

    def unnamed_field(self, at: SourcePosition, words: set[str], type: Token) -> Any:
        at = self._at(type)
        name = Token("NAME", f"argument at {at.line}:{at.column}", 0, at.line, at.column)
        return () if type == "void" else self.field(at, words, _named(at, type), name, ())

    def qualifiers(self, at: SourcePosition, *words: Token) -> set[str]:
        return set(map(str, words))

    def dimension(self, at: SourcePosition, length: Any) -> Any:
        return length

    def dimensions(self, at: SourcePosition, *lengths: Any) -> _Dimensions:
        return lengths

    def type(self, at: SourcePosition, name: Token, dimensions: _Dimensions) -> tree.Identifier:
        return _array_of(_named(self._at(name), name), dimensions)

    def struct(self, at: SourcePosition, name: Token | None, *fields: Any) -> tree.Identifier:
        spelling = str(name or f"at {at.line}:{at.column}")
        self._structs.append(self._struct(at, spelling, flattened(fields)))
        return tree.Identifier(at, spelling)

    def declarator(self, at: SourcePosition, name: Token, dimensions: Any, value: Any) -> Any:
        return at, str(name), dimensions, value

    def initializer_list(self, at: SourcePosition, *items: Any) -> list[Any]:
        return list(items)

    def declarations(
        self, at: SourcePosition, words: set[str], element: tree.Identifier, *items: Any
    ) -> tuple[tree.Declaration, ...]:
        keyword = "const" if words & {"const", "uniform"} else "var"
        qualifier, declarations = min(words - {"const"}, default=""), []
        for place, name, dimensions, value in items:
            type = _array_of(element, dimensions)
            value = _made_of(place, type, value) if isinstance(value, list) else value
            is_open = type.name == "array" and len(type.template) == 1 and value is not None
            declarations.append(
                tree.Declaration(place, name, None if is_open else type, value, keyword, qualifier)
            )
        return tuple(declarations)

    def number(self, at: SourcePosition, text: Token) -> tree.LiteralExpression:
        return _number(text, at)

    def table(self, at: SourcePosition, text: Token) -> tree.Expression:
        element, length, *entries = re.split(r"\[|\]\(|, ", text.removesuffix(")"))
        items: list[tree.Expression] = []
        for entry in entries:
            number = _number(entry.removeprefix("-"), at)
            items.append(tree.UnaryExpression(at, "-", number) if entry.startswith("-") else number)
        return _made_of(at, _array_of(_named(at, element), (_number(length, at),)), items)

    def array(self, at: SourcePosition, name: Token, dimensions: Any, args: Any) -> tree.Expression:
        return _made_of(at, self.type(at, name, dimensions), args)

    def call(self, at: SourcePosition, callee: Any, args: tuple[Any, ...]) -> tree.CallExpression:
        call = super().call(at, callee, args)
        is_void = len(args) == 1 and isinstance(args[0], tree.Identifier) and args[0].name == "void"
        return tree.CallExpression(at, _named(at, call.callee.name), () if is_void else args)

    def method(self, at: SourcePosition, base: tree.Expression, name: Token) -> tree.Expression:
        if name != "length":
            raise ShaderError(f"unknown method {name}: there is only length()", self._at(name))
        return tree.CallExpression(at, tree.Identifier(at, ".length"), (base,))

    def positive(self, at: SourcePosition, _: Token, operand: tree.Expression) -> tree.Expression:
        return operand

    def unary(self, at: SourcePosition, op: Token, operand: Any) -> tree.UnaryExpression:
        if op in ("*", "&"):
            raise ShaderError(f"unexpected '{op}'", at)
        return super().unary(at, op, operand)

    def assignment(self, at: SourcePosition, target: Any, op: Token, value: Any) -> Any:
        return tree.AssigningExpression(at, tree.Assignment(at, target, op[:-1], value))

    def prefix_step(self, at: SourcePosition, op: Token, target: Any) -> tree.Expression:
        return tree.AssigningExpression(at, self.step(at, target, op))

    def postfix_step(self, at: SourcePosition, target: Any, op: Token) -> tree.Expression:
        return tree.AssigningExpression(at, self.step(at, target, op), gives_old_value=True)

    def ternary(self, at: SourcePosition, test: Any, yes: Any, no: Any) -> tree.Expression:
        return tree.ConditionalExpression(at, test, yes, no)

    def several(self, at: SourcePosition, first: Any, second: Any) -> tree.Expression:
        return tree.SequenceExpression(at, first, second)

    def effects(self, at: SourcePosition, node: tree.Expression) -> Any:
        """The statements that do what `node` does. Its parts need have no value."""
        match node:
            case tree.AssigningExpression():
                return node.assignment
            case tree.SequenceExpression():
                return flattened(self.effects(at, part) for part in (node.first, node.second))
            case tree.ConditionalExpression():
                arms = (self.effects(at, arm) for arm in (node.then, node.otherwise))
                return self.conditional(node.at, node.condition, *arms)
        return tree.ExpressionStatement(node.at, node)

    def discard(self, at: SourcePosition) -> tree.JumpStatement:
        return tree.JumpStatement(at, "discard")

    def do_loop(self, at: SourcePosition, body: Any, test: tree.Expression) -> tree.LoopStatement:
        ending = self.conditional(at, test, None, tree.JumpStatement(at, "break"))
        return tree.LoopStatement(at, None, (self.scope(at, body),), (ending,))

    def case(self, at: SourcePosition, selector: Any, *body: Any) -> tree.SwitchCase:
        return tree.SwitchCase(at, (selector,), self.scope(at, *body))

    def switch(
        self, at: SourcePosition, subject: tree.Expression, *labelled: tree.SwitchCase
    ) -> tree.SwitchStatement:
        """A case that falls through gets a copy of what follows it."""
        cases: list[tree.SwitchCase] = []
        for case in reversed(labelled):
            if cases and not case.body.body:
                case = replace(cases[-1], selectors=case.selectors + cases.pop().selectors)
            elif cases and not _ends_in_jump(case.body.body):
                case = replace(case, body=self.scope(at, case.body.body, cases[-1].body.body))
            cases.append(case)
        if not any(None in case.selectors for case in cases):
            cases.append(tree.SwitchCase(at, (None,), self.scope(at)))
        return tree.SwitchStatement(at, subject, tuple(cases))
