"""Works out the side of an ISF pass from a formula such as `floor($WIDTH / 4.0)`."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from ...base.limits import MAX_SIDE

_LONGEST = 400
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "round": lambda x: math.floor(x + 0.5),
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "pow")},
}


def pass_size(formula: str, variables: Mapping[str, float]) -> int:
    """At least 1. A `ValueError` says what is wrong, as the end of a sentence."""
    if len(formula) > _LONGEST:
        raise ValueError(f"is longer than {_LONGEST} characters")
    try:
        side = int(
            _value(ast.parse(formula.replace("$", "_").strip(), mode="eval").body, variables)
        )
    except KeyError as error:
        raise ValueError(f"names ${error.args[0]}, which is no input of one number") from None
    except (ArithmeticError, SyntaxError, TypeError, ValueError):
        takes = f"arithmetic, $WIDTH, $HEIGHT, inputs and {', '.join(_FUNCTIONS)}"
        raise ValueError(f"gives no number: it takes {takes}") from None
    if side > MAX_SIDE:
        raise ValueError(f"gives more than {MAX_SIDE} pixels")
    return max(side, 1)


def _value(node: ast.expr, variables: Mapping[str, float]) -> float:
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return float(number)
        case ast.Name(id=name) if name.startswith("_"):
            return variables[name[1:]]
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            function, operands = _OPERATORS[type(node.op)], [node.operand]
        case ast.BinOp() if type(node.op) in _OPERATORS:
            function, operands = _OPERATORS[type(node.op)], [node.left, node.right]
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
            function, operands = _FUNCTIONS[name], node.args
        case _:
            raise SyntaxError
    return float(function(*(_value(operand, variables) for operand in operands)))
