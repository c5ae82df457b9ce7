"""Reads OpenColorIO's GLSL, spelling it as the WGSL that means the same."""

from typing import Any

from lark import Token

from ..ir.errors import Position
from . import tree as s
from .parse import Reader, read_number, without_comments

_NAMES = {"float": "f32", "int": "i32", "mat3": "mat3x3f", "mat4": "mat4x4f"} | {
    f"vec{size}": f"vec{size}f" for size in (2, 3, 4)
}
_COMPARISONS = {"greaterThan": ">", "greaterThanEqual": ">="}
# In GLSL these give one bool, even for vectors.
_WHOLE_COMPARISONS = {"==": "all", "!=": "any"}


def parse_glsl(text: str, file: str) -> s.Module:
    return _GlslReader(file).read(without_comments(text, file))


def _named(at: Position, name: str) -> s.Name:
    return s.Name(at, _NAMES.get(name, str(name)))


class _GlslReader(Reader):
    language = "glsl"

    def function(self, at: Position, type: Token, name: Token, fields: Any, body: Any) -> Any:
        return s.Function(at, str(name), fields, _named(at, type), body)

    def field(self, at: Position, type: Token, name: Token) -> s.Declare:
        return s.Declare(at, str(name), _named(at, type), keyword="var")

    def sampler(self, at: Position, kind: Token, name: Token) -> tuple[()]:
        # The caller binds a function to each sampler's name.
        return ()

    def declarator(self, at: Position, name: Token, length: Any, value: Any) -> Any:
        return at, str(name), length, value

    def declarations(self, at: Position, type: Token, *items: Any, keyword: str = "var") -> Any:
        element = _named(at, type)
        return tuple(
            s.Declare(p, name, s.Name(p, "array", (element, n)) if n else element, value, keyword)
            for p, name, n, value in items
        )

    def constants(self, at: Position, type: Token, *items: Any) -> Any:
        return self.declarations(at, type, *items, keyword="const")

    def table(self, at: Position, text: Token) -> s.Call:
        items: list[s.Expression] = []
        for entry in map(str.strip, text[text.index("(") + 1 : -1].split(",")):
            number = read_number(entry.removeprefix("-"), at)
            items.append(s.Unary(at, "-", number) if entry.startswith("-") else number)
        return s.Call(at, s.Name(at, "array"), tuple(items))

    def prefix_step(self, at: Position, op: Token, target: s.Expression) -> s.Assign:
        return self.step(at, target, op)

    def binary(self, at: Position, left: s.Expression, op: Token, right: s.Expression) -> Any:
        result = super().binary(at, left, op, right)
        if op not in _WHOLE_COMPARISONS:
            return result
        return s.Call(at, s.Name(at, _WHOLE_COMPARISONS[op]), (result,))

    def ternary(self, at: Position, test: s.Expression, yes: Any, no: Any) -> s.Call:
        return s.Call(at, s.Name(at, "select"), (no, yes, test))

    def call(self, at: Position, callee: Any, args: tuple[Any, ...]) -> Any:
        if callee.name in _COMPARISONS and len(args) == 2:
            return s.Binary(at, _COMPARISONS[callee.name], *args)
        if callee.name == "texture" and len(args) == 2:
            return super().call(at, args[0], args[1:])
        name = "atan2" if callee.name == "atan" and len(args) == 2 else callee.name
        return s.Call(at, _named(at, name), args)
