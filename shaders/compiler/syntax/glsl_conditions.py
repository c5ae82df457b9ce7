"""Works out the condition of an `#if`."""

import operator
from collections.abc import Callable, Sequence

from ..ir.errors import ShaderError
from ..ir.folding import truncated_quotient
from .glsl_tokens import GlslToken, integer_in

_BITS = 64
# From the loosest to the tightest.
_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % _BITS, ">>": lambda a, b: a >> b % _BITS},
    {"+": operator.add, "-": operator.sub},
    {
        "*": operator.mul,
        "/": truncated_quotient,
        "%": lambda a, b: a - b * truncated_quotient(a, b),
    },
)
_PREFIXES: dict[str, Callable[[int], int]] = {
    "+": operator.pos,
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}


def holds(directive: GlslToken, tokens: Sequence[GlslToken]) -> bool:
    """The tokens' macros have been expanded. A name that is left counts as 0."""
    condition = _Condition([*tokens, directive._replace(kind="end", text="")])
    value = condition.value(0)
    condition.expect("")
    return bool(value)


class _Condition:
    """Reads the tokens of one condition from the left."""

    def __init__(self, tokens: list[GlslToken]) -> None:
        self._left = tokens[::-1]

    def value(self, level: int) -> int:
        if level == len(_LEVELS):
            return self._operand()
        result = self.value(level + 1)
        while self._left[-1].text in _LEVELS[level]:
            function = _LEVELS[level][self._left.pop().text]
            result = function(result, self.value(level + 1))
            result = (result + 2 ** (_BITS - 1)) % 2**_BITS - 2 ** (_BITS - 1)
        return result

    def expect(self, text: str) -> None:
        if (token := self._left.pop()).text != text:
            raise _unexpected(token)

    def _operand(self) -> int:
        token = self._left.pop()
        if token.text in _PREFIXES:
            return _PREFIXES[token.text](self._operand())
        if token.text == "(":
            inner = self.value(0)
            self.expect(")")
            return inner
        if token.kind == "name":
            return int(token.text == "true")
        if (number := integer_in(token)) is None:
            raise _unexpected(token)
        return number


def _unexpected(token: GlslToken) -> ShaderError:
    found = repr(token.text[:40]) if token.text else "end of line"
    return ShaderError(f"unexpected {found} in a condition, which takes whole numbers", token.at)
