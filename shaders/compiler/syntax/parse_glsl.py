"""Reads OpenColorIO's GLSL, spelling it as the WGSL that means the same."""

from typing import Any

from lark import Token

from ..ir.errors import SourcePosition
from . import tree
from .parse import SyntaxReader, read_number, without_comments

_NAMES = {"float": "f32", "int": "i32", "mat3": "mat3x3f", "mat4": "mat4x4f"} | {
    f"vec{size}": f"vec{size}f" for size in (2, 3, 4)
}
_COMPARISONS = {"greaterThan": ">", "greaterThanEqual": ">="}
# In GLSL these give one bool, even for vectors.
_WHOLE_COMPARISONS = {"==": "all", "!=": "any"}


def parse_glsl(text: str, file: str) -> tree.ShaderModule:
    return _GlslReader(file).read(without_comments(text, file))


def _named(at: SourcePosition, name: str) -> tree.Identifier:
    return tree.Identifier(at, _NAMES.get(name, str(name)))


class _GlslReader(SyntaxReader):
    """The rules that only glsl.lark has, and those whose meaning differs from WGSL's."""

    language = "glsl"

    def function(self, at: SourcePosition, type: Token, name: Token, fields: Any, body: Any) -> Any:
        return tree.FunctionDefinition(at, str(name), fields, _named(at, type), body)

    def field(self, at: SourcePosition, type: Token, name: Token) -> tree.Declaration:
        return tree.Declaration(at, str(name), _named(at, type), keyword="var")

    def sampler(self, at: SourcePosition, kind: Token, name: Token) -> tuple[()]:
        # The caller binds a function to each sampler's name.
        return ()

    def declarator(self, at: SourcePosition, name: Token, length: Any, value: Any) -> Any:
        return at, str(name), length, value

    def declarations(
        self, at: SourcePosition, type: Token, *items: Any, keyword: str = "var"
    ) -> Any:
        element = _named(at, type)
        return tuple(
            tree.Declaration(
                p, name, tree.Identifier(p, "array", (element, n)) if n else element, value, keyword
            )
            for p, name, n, value in items
        )

    def constants(self, at: SourcePosition, type: Token, *items: Any) -> Any:
        return self.declarations(at, type, *items, keyword="const")

    def table(self, at: SourcePosition, text: Token) -> tree.CallExpression:
        items: list[tree.Expression] = []
        for entry in map(str.strip, text[text.index("(") + 1 : -1].split(",")):
            number = read_number(entry.removeprefix("-"), at)
            items.append(tree.UnaryExpression(at, "-", number) if entry.startswith("-") else number)
        return tree.CallExpression(at, tree.Identifier(at, "array"), tuple(items))

    def prefix_step(
        self, at: SourcePosition, op: Token, target: tree.Expression
    ) -> tree.Assignment:
        return self.step(at, target, op)

    def binary(
        self, at: SourcePosition, left: tree.Expression, op: Token, right: tree.Expression
    ) -> Any:
        result = super().binary(at, left, op, right)
        if op not in _WHOLE_COMPARISONS:
            return result
        return tree.CallExpression(at, tree.Identifier(at, _WHOLE_COMPARISONS[op]), (result,))

    def ternary(
        self, at: SourcePosition, test: tree.Expression, yes: Any, no: Any
    ) -> tree.CallExpression:
        return tree.CallExpression(at, tree.Identifier(at, "select"), (no, yes, test))

    def call(self, at: SourcePosition, callee: Any, args: tuple[Any, ...]) -> Any:
        if callee.name in _COMPARISONS and len(args) == 2:
            return tree.BinaryExpression(at, _COMPARISONS[callee.name], *args)
        if callee.name == "texture" and len(args) == 2:
            return super().call(at, args[0], args[1:])
        name = "atan2" if callee.name == "atan" and len(args) == 2 else callee.name
        return tree.CallExpression(at, _named(at, name), args)
