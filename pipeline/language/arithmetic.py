"""The arithmetic that braces take, as in `{frame - 1001 + cut_in}`.

It is exact but for `sin` and `cos`, so that `0.1 * 30 // 1` is 3 and `48 / 2` is a whole number.
"""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

from ..base.errors import JobError, suggestion
from ..base.limits import MAX_ARITHMETIC, MAX_NESTING

Number = int | Fraction
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?"
_SIGNED_NUMBER = re.compile(rf"\s*[-+]?{_NUMBER}\s*")
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>{_NUMBER})|(?P<function>\w+)\s*\(|(?P<name>[^\W\d][\w.:-]*)"
    r"|(?P<sign>//|[-+*/%(),]))"
)
_LARGEST = 10**38
_MOST_DECIMALS = 12


def _rounded(value: Number, decimals: Number = 0) -> Number:
    """Halves go up, as they do in sizes and keyframes."""
    if decimals not in range(_MOST_DECIMALS + 1):
        raise JobError(f"round takes 0 to {_MOST_DECIMALS} decimals")
    unit = 10 ** int(decimals)
    return Fraction(math.floor(value * unit + Fraction(1, 2)), unit)


class _Function(NamedTuple):
    """What it does, and how many arguments it takes."""

    apply: Callable[..., Number]
    fewest: int = 1
    most: float = 1


_FUNCTIONS = {
    "min": _Function(min, 2, math.inf),
    "max": _Function(max, 2, math.inf),
    "round": _Function(_rounded, 1, 2),
    "floor": _Function(math.floor),
    "ceil": _Function(math.ceil),
    "abs": _Function(abs),
    "sin": _Function(lambda angle: Fraction(math.sin(angle))),
    "cos": _Function(lambda angle: Fraction(math.cos(angle))),
}
_OPERATIONS: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "%": operator.mod,
} | {name: function.apply for name, function in _FUNCTIONS.items()}


class Variables(Protocol):
    """Where the names in arithmetic are looked up."""

    def has(self, name: str) -> bool: ...

    def value(self, name: str, also: tuple[str, ...] = ()) -> Any: ...


class _Operation(NamedTuple):
    """Takes so many numbers off the stack, and leaves one."""

    name: str
    operands: int


class Line(NamedTuple):
    """slope x variable + offset."""

    slope: Number
    offset: Number


class Calculation(NamedTuple):
    """Arithmetic in which all variables have their values, but for those that were left open."""

    text: str
    # In postfix order: numbers, open variables and operations.
    steps: tuple[Number | str | _Operation, ...]

    @classmethod
    def parse(cls, text: str, variables: Variables, open: tuple[str, ...] = ()) -> "Calculation":
        if len(text) > MAX_ARITHMETIC:
            raise JobError(f"braces may hold at most {MAX_ARITHMETIC} characters")
        return cls(text, _Parser(text, variables, open).steps())

    def uses(self, name: str) -> bool:
        return name in self.steps

    def value(self, given: Mapping[str, int]) -> int | float:
        """An int if it is a whole number."""
        stack: list[Number] = []
        for step in self.steps:
            if isinstance(step, _Operation):
                stack[-step.operands :] = [self._applied(step, stack[-step.operands :])]
            elif isinstance(step, str) and step not in given:
                raise JobError(f"{{{step}}} has no value here")
            else:
                stack.append(given[step] if isinstance(step, str) else step)
        return int(stack[0]) if stack[0].denominator == 1 else float(stack[0])

    def _applied(self, operation: _Operation, operands: Collection[Number]) -> Number:
        try:
            result = _OPERATIONS[operation.name](*operands)
        except ZeroDivisionError:
            raise JobError(f"{{{self.text}}} divides by 0") from None
        if not -_LARGEST <= result <= _LARGEST:
            raise JobError(f"{{{self.text}}} gives a number beyond 1e38")
        return result

    def line(self, name: str) -> Line | None:
        """The calculation as a straight line in that variable, if it is one and uses no other."""
        stack: list[Line] = []
        for step in self.steps:
            if isinstance(step, _Operation):
                if (line := self._joined(step, stack[-step.operands :])) is None:
                    return None
                stack[-step.operands :] = [line]
            elif isinstance(step, str) and step != name:
                return None
            else:
                stack.append(Line(1, 0) if isinstance(step, str) else Line(0, step))
        return stack[0]

    def _joined(self, operation: _Operation, lines: list[Line]) -> Line | None:
        slopes, offsets = zip(*lines, strict=True)
        if not any(slopes):
            slope: Number = 0
        elif operation.name in ("+", "-"):
            slope = self._applied(operation, slopes)
        elif operation.name in ("*", "/") and not slopes[1]:
            slope = self._applied(operation, (slopes[0], offsets[1]))
        elif operation.name == "*" and not slopes[0]:
            slope = offsets[0] * slopes[1]
        else:
            return None
        return Line(slope, self._applied(operation, offsets))


class _Parser:
    """Recursive descent. A variable is read when it is met."""

    def __init__(self, text: str, variables: Variables, open: tuple[str, ...]) -> None:
        self._text, self._variables, self._open = text.rstrip(), variables, open
        self._at = self._depth = 0
        self._steps: list[Number | str | _Operation] = []

    def steps(self) -> tuple[Number | str | _Operation, ...]:
        self._sum()
        if self._at < len(self._text):
            raise self._expected("one of + - * / // %")
        return tuple(self._steps)

    def _expected(self, what: str) -> JobError:
        rest = self._text[self._at :].strip()
        place = f"at {rest[:20]!r}" if rest else "at the end"
        return JobError(
            f"{{{self._text}}} is neither a variable nor arithmetic: expected {what} {place}; "
            "{{ is a plain brace"
        )

    def _taken(self, *signs: str) -> str | None:
        token = _TOKEN.match(self._text, self._at)
        if token is None or token["sign"] not in signs:
            return None
        self._at = token.end()
        return token["sign"]

    def _sum(self) -> None:
        self._product()
        while sign := self._taken("+", "-"):
            self._product()
            self._steps.append(_Operation(sign, 2))

    def _product(self) -> None:
        self._signed()
        while sign := self._taken("*", "/", "//", "%"):
            self._signed()
            self._steps.append(_Operation(sign, 2))

    def _signed(self) -> None:
        is_negative = False
        while sign := self._taken("+", "-"):
            is_negative ^= sign == "-"
        self._operand()
        if is_negative:
            self._steps += [-1, _Operation("*", 2)]

    def _operand(self) -> None:
        token = _TOKEN.match(self._text, self._at)
        if token is None or token["sign"] not in (None, "("):
            raise self._expected("a number or a variable")
        self._at = token.end()
        if token["number"]:
            self._steps.append(_number(token["number"], token["number"]))
        elif token["function"]:
            self._call(token["function"])
        elif token["name"]:
            name = self._name_in(token["name"])
            self._at = token.start("name") + len(name)
            self._variable(name)
        else:
            self._bracketed(takes_several=False)

    def _name_in(self, run: str) -> str:
        """A hyphen is part of a name if a variable is called that, and is otherwise a minus."""
        ends = [len(run), *(at for at in reversed(range(len(run))) if run[at] == "-")]
        for end in ends:
            if run[:end] in self._open or self._variables.has(run[:end]):
                return run[:end]
        # What the error will name.
        return re.split(r"-(?![^\W\d])", run)[0]

    def _variable(self, name: str) -> None:
        if name == "timecode":
            raise JobError("{timecode} is not a number; count with {frame}")
        if name in self._open:
            self._steps.append(name)
        else:
            self._steps.append(_number(f"{{{name}}}", self._variables.value(name, self._open)))

    def _call(self, name: str) -> None:
        if name not in _FUNCTIONS:
            raise JobError(f"there is no function {name}: {suggestion(name, _FUNCTIONS)}")
        function, count = _FUNCTIONS[name], self._bracketed(takes_several=True)
        if not function.fewest <= count <= function.most:
            wanted = {1.0: "one number", 2.0: "one or two numbers"}.get(
                function.most, "two or more numbers"
            )
            raise JobError(f"{name} takes {wanted}, not {count}")
        self._steps.append(_Operation(name, count))

    def _bracketed(self, takes_several: bool) -> int:
        """Reads up to the closing bracket, and returns how many values it found."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise JobError(f"brackets may nest {MAX_NESTING} deep")
        self._sum()
        count = 1
        while takes_several and self._taken(","):
            self._sum()
            count += 1
        if not self._taken(")"):
            raise self._expected("a closing bracket")
        self._depth -= 1
        return count


def _number(shown: str, value: Any) -> Number:
    """Text counts if it spells one, since that is what a shot list or `--var` gives."""
    text = repr(value) if type(value) is float else value
    if hasattr(value, "literal"):
        text = value.literal()
    if type(value) is int:
        number: Number = value
    elif isinstance(text, str) and len(text) <= MAX_ARITHMETIC and _SIGNED_NUMBER.fullmatch(text):
        number = int(text) if text.isdigit() else Fraction(text)
    else:
        found = "a list or table" if isinstance(value, list | Mapping) else repr(value)[:60]
        raise JobError(f"{shown} is {found}, which is not a number")
    if not -_LARGEST <= number <= _LARGEST:
        raise JobError(f"{shown} is beyond 1e38")
    return number
