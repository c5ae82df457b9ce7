"""Random well-typed WGSL expressions, each with a Python function that evaluates it.

A float is always a multiple of 1/4 from -16 to 16, so no operation on floats rounds.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from . import semantics as sem
from .semantics import BOOL, F32, I32, SCALARS, U32, Type, array, each, mat, vec

INNER = Type("Inner", (vec(2, I32), BOOL), ("cell", "on"))
OUTER = Type("Outer", (F32, INNER, array(U32, 3)), ("weight", "inner", "codes"))
TYPES = [
    *SCALARS * 4,
    *(vec(size, element) for size in (2, 3, 4) for element in SCALARS),
    *(mat(2, 2), mat(3, 3), mat(2, 3), array(I32, 5), array(vec(2, F32), 3), array(INNER, 2)),
    *(INNER, OUTER),
]
_EDGES = {I32: (-1, -(2**31), 2**31 - 1, -7), U32: (2**31, 2**32 - 1, 31, 32)}

# wgpu refuses a constant expression that overflows or divides by zero. `same_` hides a constant
# from it, but not from a compiler that inlines.
PRELUDE = """
struct Inner { cell: vec2i, on: bool }
struct Outer { weight: f32, inner: Inner, codes: array<u32, 3>, }
var<private> ticks: u32;
fn tick(flag: bool) -> bool { ticks = ticks * 3 + 1; return flag; }
""" + "".join(f"fn same_{t.name}(v: {t.name}) -> {t.name} {{ return v; }}\n" for t in SCALARS)


class Code(NamedTuple):
    text: str
    # Takes a dictionary from each `Variable` to its reference: a one-item list and a path in it.
    run: Callable


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    kind: str = "let"  # or var, const, pointer or counter
    uniform: bool = False  # the same along a row of pixels

    @property
    def text(self):
        return f"(*{self.name})" if self.kind == "pointer" else self.name


TICKS = Variable("ticks", U32, "var")


def read(reference):
    box, path = reference
    return sem.part_at(box[0], path)


def write(reference, value):
    box, path = reference
    box[0] = sem.replaced(box[0], path, value)


def combined(form, function, *args):
    text = form.format(*(arg.text for arg in args))
    return Code(text, lambda env: function(*[arg.run(env) for arg in args]))


def componentwise(form, function, *args):
    return combined(form, lambda *values: each(function, *values), *args)


def tamed(code, type):
    """Brings a result back to what its type may hold."""
    if type.element == BOOL:
        return code
    if type.element != F32:
        return componentwise("{}", lambda x: sem.wrapped(x, type.element), code)
    form = f"(clamp(floor({{}} * 4), {type.name}(-64), {type.name}(64)) * 0.25)"
    return componentwise(form, lambda x: sem.clamp(math.floor(x * 4), -64, 64) / 4, code)


def contains(type, wanted):
    return type == wanted or any(contains(part, wanted) for part in type.parts)


class Expressions:
    def __init__(self, random):
        self.random = random
        self.scope = {}
        self.uniform_only = False

    def number(self, type):
        r = self.random
        if type == BOOL:
            return r.random() < 0.5
        if type == F32:
            return r.choice((0.0, 1.0, r.randint(-64, 64) / 4, r.randint(-8, 8) / 4))
        return r.choice((r.randrange(3), r.randrange(9), r.choice(_EDGES[type]), r.getrandbits(31)))

    def constant(self, type):
        if type.parts:
            return self.constructed(type, [self.constant(part) for part in type.parts])
        number = self.number(type)
        return Code(f"{type.name}({str(number).lower()})", lambda env: number)

    def constructed(self, type, parts):
        return combined(f"{type.name}({', '.join(['{}'] * len(parts))})", lambda *v: v, *parts)

    def reference(self, variable, type, depth):
        """A part of `variable` with that type. Running it gives a reference."""
        text, steps, current = variable.text, [], variable.type
        while current != type:
            i = self.random.choice([i for i, t in enumerate(current.parts) if contains(t, type)])
            step = Code(str(i), lambda env, i=i: i)
            if current.fields or (current.is_vector and self.random.random() < 0.6):
                text += "." + (current.fields or "xyzw")[i]
            else:
                if depth > 0 or (variable.kind == "const" and not steps):
                    step = self.below(len(current.parts), depth - 1)
                text += f"[{step.text}]"
            steps.append(step)
            current = current.parts[i]

        def run(env):
            box, path = env[variable]
            return box, (*path, *[step.run(env) for step in steps])

        return Code(text, run)

    def below(self, limit, depth):
        if self.random.random() < 0.5:
            return combined(f"({{}} % {limit})", lambda x: x % limit, self.value(U32, depth))
        form = f"(({{}} & 0xff) % {limit})"
        return combined(form, lambda x: (x & 255) % limit, self.value(I32, depth))

    def uniform(self, make):
        before, self.uniform_only = self.uniform_only, True
        code = make()
        self.uniform_only = before
        return code

    def value(self, type, depth):
        if depth <= 0 or self.random.random() < 0.15:
            return self.leaf(type, depth)
        if type.parts and not type.is_vector:
            makers = [self.leaf, self.from_parts] + [self.matrix] * 2 * type.name.startswith("mat")
        else:
            special = {BOOL: self.logic, F32: self.geometry}.get(type.element, self.bits)
            makers = [self.operation, special] * 3 + [self.selection, self.conversion, self.swizzle]
            makers += [self.leaf] + [self.from_parts] * type.is_vector
        return self.random.choice(makers)(type, depth - 1)

    def leaf(self, type, depth):
        found = [
            v
            for v in self.scope.values()
            if contains(v.type, type) and (v.uniform or not self.uniform_only)
        ]
        if found and self.random.random() < 0.85:
            return combined("{}", read, self.reference(self.random.choice(found), type, depth))
        if type.parts:
            return self.from_parts(type, 0)
        return combined(f"same_{type.name}({{}})", lambda x: x, self.constant(type))

    def from_parts(self, type, depth):
        if type.is_vector and self.random.random() < 0.3:
            size = len(type.parts)
            return combined(
                f"vec{size}({{}})", lambda x: (x,) * size, self.value(type.element, depth)
            )
        if type.is_vector and len(type.parts) > 2 and self.random.random() < 0.5:
            tail = self.value(vec(len(type.parts) - 1, type.element), depth)
            head = self.value(type.element, depth)
            return combined(f"{type.name}({{}}, {{}})", lambda a, b: (a, *b), head, tail)
        return self.constructed(type, [self.value(part, depth - 1) for part in type.parts])

    def operation(self, type, depth):
        form, function = self.random.choice(list(sem.FORMS[type.element].items()))
        args = [self.value(type, depth) for _ in range(form.count("{}"))]
        if form[4:5] in sem.ARITHMETIC and len(args) == 2 and self.random.random() < 0.5:
            number = self.number(type.element)
            other = self.random.choice((Code(f"({number})", lambda env: number), None))
            args[self.random.randrange(2)] = other or self.value(type.element, depth)
        return tamed(componentwise(form, function, *args), type)

    def selection(self, type, depth):
        condition = self.value(self.random.choice((BOOL, type.of(BOOL))), depth)
        sides = self.value(type, depth), self.value(type, depth)
        return componentwise("select({}, {}, {})", lambda a, b, c: b if c else a, *sides, condition)

    def conversion(self, type, depth):
        source = self.random.choice(SCALARS)
        code = self.value(type.of(source), depth)
        if (source, type.element) == (F32, U32):
            code = componentwise("abs({})", abs, code)
        if source in (I32, U32) and type.element == F32:
            code = componentwise(f"({{}} & {type.of(source).name}(15))", lambda x: x & 15, code)
        return componentwise(f"{type.name}({{}})", lambda x: sem.converted(x, type.element), code)

    def swizzle(self, type, depth):
        size, letters = self.random.randint(2, 4), self.random.choice(("xyzw", "rgba"))
        picks = [self.random.randrange(size) for _ in type.parts or "x"]
        return combined(
            "{}." + "".join(letters[i] for i in picks),
            lambda v: tuple(v[i] for i in picks) if type.parts else v[picks[0]],
            self.value(vec(size, type.element), depth),
        )

    def logic(self, type, depth):
        choice = self.random.random()
        if type == BOOL and choice < 0.3:
            left, right = self.value(BOOL, depth), self.ticking(self.value(BOOL, depth))
            if choice < 0.15:
                return Code(
                    f"({left.text} && {right.text})", lambda e: left.run(e) and right.run(e)
                )
            return Code(f"({left.text} || {right.text})", lambda e: left.run(e) or right.run(e))
        if type == BOOL and choice < 0.4:
            function = self.random.choice((any, all))
            return combined(function.__name__ + "({})", function, self.value(vec(3, BOOL), depth))
        symbol, function = self.random.choice(list(sem.COMPARISONS.items()))
        operand = type.of(self.random.choice((F32, I32, U32)))
        sides = self.value(operand, depth), self.value(operand, depth)
        return componentwise(f"({{}} {symbol} {{}})", function, *sides)

    def ticking(self, flag):
        def run(env):
            value = flag.run(env)
            write(env[TICKS], (read(env[TICKS]) * 3 + 1) % 2**32)
            return value

        return Code(f"tick({flag.text})", run)

    def bits(self, type, depth):
        x, other = self.value(type, depth), type.of(I32 if type.element == U32 else U32)
        match self.random.randrange(7):
            case 0:
                count = self.value(type.of(U32), depth)
                code = componentwise("({} << {})", lambda a, b: a << b % 32, x, count)
            case 1:
                count = self.value(type.of(U32), depth)
                code = componentwise("({} >> {})", lambda a, b: a >> b % 32, x, count)
            case 2:
                code = componentwise(f"bitcast<{type.name}>({{}})", int, self.value(other, depth))
            case 3:
                form = f"bitcast<{type.name}>(abs({{}}) + 1)"
                number = self.value(type.of(F32), depth)
                code = componentwise(form, lambda a: sem.float_bits(abs(a) + 1), number)
            case 4:
                form = f"clamp({{}}, {type.name}(2), {type.name}(900))"
                code = componentwise(form, lambda a: sem.clamp(a, 2, 900), x)
            case 5:
                pair = [self.value(vec(2, type.element), depth) for _ in range(2)]
                code = componentwise(
                    "({} + {})", int.__add__, x, combined("dot({}, {})", sem.dot, *pair)
                )
            case _:
                lanes = self.value(type.element, 0)
                code = componentwise(
                    "({} * 747796405 + {})", lambda a, b: a * 747796405 + b, x, lanes
                )
        return tamed(code, type)

    def geometry(self, type, depth):
        size, inner = len(type.parts), self.random.randint(2, 3)
        if size == 0:
            options = [
                ("dot({}, {})", sem.dot, vec(inner, F32), vec(inner, F32)),
                ("determinant({})", lambda m: sem.dot(m[0], sem.cross(m[1], m[2])), mat(3, 3)),
            ]
        else:
            options = [
                ("({} * {})", sem.transform, mat(inner, size), vec(inner, F32)),
                (
                    "({} * {})",
                    lambda v, m: sem.transform(sem.transpose(m), v),
                    vec(inner, F32),
                    mat(size, inner),
                ),
            ] + [("cross({}, {})", sem.cross, type, type)] * (size == 3)
        form, function, *types = self.random.choice(options)
        return tamed(combined(form, function, *(self.value(t, depth) for t in types)), type)

    def matrix(self, type, depth):
        columns, rows = len(type.parts), len(type.parts[0].parts)
        if self.random.random() < 0.5:
            return combined("transpose({})", sem.transpose, self.value(mat(rows, columns), depth))

        def product(a, b):
            return tuple(sem.transform(a, column) for column in b)

        form, function, *types = self.random.choice(
            [
                ("({} * {})", product, mat(2, rows), mat(columns, 2)),
                ("({} - {})", lambda a, b: each(sem.ARITHMETIC["-"], a, b), type, type),
                ("({} * {})", lambda a, b: each(sem.ARITHMETIC["*"], a, b), F32, type),
            ]
        )
        whole = combined(form, function, *(self.value(t, 0) for t in types))
        # This repeats the operands, so they have to be free of side effects.
        if "tick" in whole.text:
            return self.leaf(type, 0)
        parts = [combined(f"{{}}[{i}]", lambda m, i=i: m[i], whole) for i in range(columns)]
        return self.constructed(type, [tamed(part, type.parts[0]) for part in parts])
