"""WGSL's types and operations in plain Python, from the specification.

A vector, matrix, array or struct is a tuple.
"""

import math
import operator
import struct
from typing import NamedTuple


class Type(NamedTuple):
    name: str
    parts: tuple = ()
    fields: tuple = ()

    @property
    def is_vector(self):
        return self.name.startswith("vec")

    @property
    def element(self):
        return self.parts[0].element if self.parts else self

    def of(self, element):
        """The scalar or vector of the same size with another element."""
        return vec(len(self.parts), element) if self.parts else element


F32, I32, U32, BOOL = SCALARS = tuple(map(Type, ("f32", "i32", "u32", "bool")))


def vec(size, element):
    return Type(f"vec{size}<{element.name}>", (element,) * size)


def mat(columns, rows):
    return Type(f"mat{columns}x{rows}f", (vec(rows, F32),) * columns)


def array(element, length):
    return Type(f"array<{element.name}, {length}>", (element,) * length)


def zero(type):
    return tuple(map(zero, type.parts)) if type.parts else 0


def each(function, *args):
    """Applies `function` to the numbers in tuples, repeating arguments that are not tuples."""
    sizes = [len(arg) for arg in args if isinstance(arg, tuple)]
    if not sizes:
        return function(*args)
    rows = zip(*(a if isinstance(a, tuple) else (a,) * sizes[0] for a in args), strict=True)
    return tuple(each(function, *row) for row in rows)


def wrapped(number, type):
    return (int(number) + 2**31) % 2**32 - 2**31 if type == I32 else int(number) % 2**32


def converted(number, type):
    if type == BOOL:
        return number != 0
    return float(number) if type == F32 else wrapped(number, type)


def float_bits(number):
    return int.from_bytes(struct.pack("<f", number), "little")


def part_at(value, path):
    return part_at(value[path[0]], path[1:]) if path else value


def replaced(value, path, new):
    if not path:
        return new
    i = path[0]
    return (*value[:i], replaced(value[i], path[1:], new), *value[i + 1 :])


def dot(a, b):
    return sum(each(operator.mul, a, b))


def transpose(m):
    return tuple(zip(*m, strict=True))


def transform(m, v):
    return tuple(dot(row, v) for row in transpose(m))


def cross(a, b):
    return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))


def clamp(x, low, high):
    return min(max(x, low), high)


def sign(x):
    return (x > 0) - (x < 0)


def quotient(a, b):
    return a if b == 0 else math.trunc(a / b)


def remainder(a, b):
    return 0 if b == 0 else a - b * quotient(a, b)


def _bits(x):
    return f"{x % 2**32:032b}"


def _extract_bits(x, offset, count):
    """Without the sign's extension."""
    return int("0" + _bits(x)[::-1][offset : offset + count][::-1], 2)


def extract_bits(x, offset, count, type):
    bits, size = _extract_bits(x, offset, count), min(count, max(0, 32 - offset))
    return bits - 2**size if type == I32 and size and bits >> (size - 1) else bits


def insert_bits(x, new, offset, count):
    mask = (2**count - 1) << offset
    return (x & ~mask) | ((new << offset) & mask)


COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}

# WGSL with a {} for each argument, all of the result's type; and what it does to one component.
_NUMBER_FORMS = {
    **{f"({{}} {symbol} {{}})": function for symbol, function in ARITHMETIC.items()},
    "abs({})": abs,
    "min({}, {})": min,
    "max({}, {})": max,
}
_INTEGER_FORMS = {
    **{f"({{}} {symbol} {{}})": function for symbol, function in BITWISE.items()},
    "({} / {})": quotient,
    "(~{})": operator.invert,
    "countOneBits({})": lambda x: _bits(x).count("1"),
    "countLeadingZeros({})": lambda x: (_bits(x) + "1").index("1"),
    "countTrailingZeros({})": lambda x: (_bits(x)[::-1] + "1").index("1"),
    "firstLeadingBit({})": lambda x: (~x if x < 0 else x).bit_length() - 1,
    "firstTrailingBit({})": lambda x: _bits(x)[::-1].find("1"),
    "reverseBits({})": lambda x: int(_bits(x)[::-1], 2),
}
_SIGNED_FORMS = {"(-{})": operator.neg, "sign({})": sign}
FORMS = {
    BOOL: {
        "(!{})": operator.not_,
        "({} & {})": operator.and_,
        "({} | {})": operator.or_,
        "({} == {})": operator.eq,
        "({} != {})": operator.ne,
    },
    # Vulkan leaves the remainder of a negative number open, so wgpu is no reference for that.
    U32: _NUMBER_FORMS | _INTEGER_FORMS | {"({} % {})": remainder},
    I32: _NUMBER_FORMS | _INTEGER_FORMS | _SIGNED_FORMS,
    F32: _NUMBER_FORMS
    | _SIGNED_FORMS
    | {
        "floor({})": math.floor,
        "ceil({})": math.ceil,
        "trunc({})": math.trunc,
        "round({})": round,
        "fract({})": lambda x: x % 1,
        "saturate({})": lambda x: clamp(x, 0, 1),
        "step({}, {})": operator.le,
        "fma({}, {}, {})": lambda a, b, c: a * b + c,
        "mix({}, {}, {})": lambda a, b, t: a * (1 - t) + b * t,
        "({} * {} - {})": lambda a, b, c: a * b - c,
        "({} - {} * {})": lambda a, b, c: a - b * c,
        "({} / 4)": lambda x: x / 4,
        "({} % 2.0)": lambda x: math.fmod(x, 2),
    },
}
