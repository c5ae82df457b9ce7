"""Algebraic shortcuts that the builder tries on every instruction."""

from typing import Any, Protocol

from .values import BOOL, F32, ScalarType, Value


class Emitting(Protocol):
    """As much of the builder as a shortcut needs to make what replaces an instruction."""

    def const(self, number: Any, type: ScalarType) -> Value: ...

    def emit(self, op: str, *args: Value, type: ScalarType | None = None) -> Value: ...


def shortcut(b: Emitting, op: str, type: ScalarType, args: tuple[Value, ...]) -> Value | None:
    """Something cheaper that equals the instruction, if there is one. Constants come last."""
    if op == "select":
        return _select(b, *args)
    if len(args) == 1:
        return _unary(b, op, type, args[0])
    if len(args) == 2 and args[0].type is BOOL:
        return _logic(op, *args)
    if len(args) == 2:
        return _arithmetic(b, op, *args) or _blend(b, op, *args)
    return None


def _unary(b: Emitting, op: str, type: ScalarType, a: Value) -> Value | None:
    if op in ("convert", "bitcast") and a.type is type:
        return a
    if op in ("neg", "not") and a.op == op:
        return a.args[0]
    if op == "bitcast" and a.op == op:
        return b.emit(op, a.args[0], type=type)
    return None


def _select(b: Emitting, condition: Value, yes: Value, no: Value) -> Value | None:
    if condition.op == "const":
        return yes if condition.attr else no
    if yes is no:
        return yes
    if condition.op == "not":
        return b.emit("select", condition.args[0], no, yes)
    if yes.op == "select" and yes.args[0] is condition:
        return b.emit("select", condition, yes.args[1], no)
    if no.op == "select" and no.args[0] is condition:
        return b.emit("select", condition, yes, no.args[2])
    if yes.type is BOOL and yes.op == "const":
        other = condition if yes.attr else b.emit("not", condition)
        return b.emit("or" if yes.attr else "and", other, no)
    if yes.type is BOOL and no.op == "const":
        other = b.emit("not", condition) if no.attr else condition
        return b.emit("or" if no.attr else "and", other, yes)
    return None


def _logic(op: str, a: Value, c: Value) -> Value | None:
    if op in ("and", "or") and c.op == "const":
        changes_nothing = c.attr if op == "and" else not c.attr
        return a if changes_nothing else c
    return a if op in ("and", "or") and a is c else None


def _arithmetic(b: Emitting, op: str, a: Value, c: Value) -> Value | None:
    if c.equals(0) and op in ("add", "sub", "or", "xor", "shl", "shr"):
        return a
    if c.equals(1) and op in ("mul", "div"):
        return a
    # Shading languages allow this for floats too. It keeps the zeros of a constant matrix from
    # turning an infinity in one channel into NaN in the others.
    if c.equals(0) and op in ("mul", "and"):
        return c
    if op == "lt" and c.equals(0) and a.op == "abs" and a.type is F32:
        return b.const(False, BOOL)
    return None


def _is_flag(value: Value) -> bool:
    return value.op == "select" and all(a.equals(0) or a.equals(1) for a in value.args[1:])


def _blend(b: Emitting, op: str, a: Value, c: Value) -> Value | None:
    """Turns `m * p + (1 - m) * q`, where m is 0 or 1, into a select.

    OpenColorIO writes piecewise curves so, and a NaN on the unused side would leak through.
    """
    if op == "sub" and a.op == "const" and _is_flag(c):
        return b.emit("select", c.args[0], *(b.emit(op, a, side) for side in c.args[1:]))
    if op == "mul" and (_is_flag(a) or _is_flag(c)):
        flag, other = (a, c) if _is_flag(a) else (c, a)
        return b.emit("select", flag.args[0], *(b.emit(op, other, s) for s in flag.args[1:]))
    if op == "add" and a.op == c.op == "select" and a.args[0] is c.args[0]:
        sides = list(zip(a.args[1:], c.args[1:], strict=True))
        if all(p.equals(0) or q.equals(0) for p, q in sides):
            return b.emit("select", a.args[0], *(b.emit(op, p, q) for p, q in sides))
    return None
