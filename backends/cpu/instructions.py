"""The LLVM for each arithmetic instruction, on scalars or on vectors."""

import math
from collections.abc import Sequence

from ...shaders.compiler.ir.values import BOOL, F32, I32, U32, Value
from .writer import LlvmText

# The tables have a column each for floats, signed integers and unsigned ones.
_COLUMNS = {F32: 0, I32: 1, U32: 2, BOOL: 2}
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
}
_INTRINSICS = {
    "min": ("", "smin", "umin"),
    "max": ("", "smax", "umax"),
    "abs": ("fabs", "abs", ""),
    "fma": ("fmuladd", "", ""),
    "round": ("rint", "", ""),
    "popcount": ("", "ctpop", "ctpop"),
    "clz": ("", "ctlz", "ctlz"),
    "reverse": ("", "bitreverse", "bitreverse"),
} | {name: (name, "", "") for name in ("sqrt", "floor", "ceil", "trunc")}


def instruction(w: LlvmText, value: Value, args: Sequence[str], wide: bool) -> str:
    op, source = value.op, value.args[0].type
    kind = _COLUMNS[source]
    given, result = w.type(source, wide), w.type(value.type, wide)

    def spread(element: str, number: str = "") -> str:
        if number:
            return f"splat ({element} {number})" if wide else number
        return w.vector(element) if wide else element

    if op in _BINARY:
        return w.let(f"{_BINARY[op][kind]} {given} {args[0]}, {args[1]}")
    if op in ("min", "max") and source is F32:
        return _extreme(w, value, args, wide)
    if op in _INTRINSICS:
        name = _INTRINSICS[op][kind]
        # These two would else be undefined for the lowest integer, and for 0.
        flags = [("i1", "false")] if name in ("abs", "ctlz") else []
        return w.intrinsic(name, result, *((given, a) for a in args), *flags)
    if op == "select":
        return w.let(f"select {given} {args[0]}, {result} {args[1]}, {result} {args[2]}")
    if op == "neg" and source is F32:
        return w.let(f"fneg {given} {args[0]}")
    if op == "neg":
        return w.let(f"sub {given} zeroinitializer, {args[0]}")
    if op == "not":
        ones = spread("i1", "true") if source is BOOL else spread("i32", "-1")
        return w.let(f"xor {given} {args[0]}, {ones}")
    conversions = {F32: "fptosi" if value.type is I32 else "fptoui", I32: "sitofp"}
    chains = {
        "bitcast": [("bitcast", result)],
        "convert": [(conversions.get(source, "uitofp"), result)],
        "to_half": [("fptrunc", spread("half")), ("bitcast", spread("i16")), ("zext", result)],
        "from_half": [("trunc", spread("i16")), ("bitcast", spread("half")), ("fpext", result)],
    }
    name = args[0]
    for cast, type in chains[op]:
        name, given = w.let(f"{cast} {given} {name} to {type}"), type
    return name


def _extreme(w: LlvmText, value: Value, args: Sequence[str], wide: bool) -> str:
    """A compare and a select, which x86 does in one instruction; then the other NaN's case."""
    type, flags = w.type(F32, wide), w.type(BOOL, wide)
    a, b = args
    wins = w.let(f"fcmp {'olt' if value.op == 'min' else 'ogt'} {type} {a}, {b}")
    result = w.let(f"select {flags} {wins}, {type} {a}, {type} {b}")
    if value.args[1].op == "const" and not math.isnan(value.args[1].attr):
        return result
    lost = w.let(f"fcmp uno {type} {b}, {b}")
    return w.let(f"select {flags} {lost}, {type} {a}, {type} {result}")
