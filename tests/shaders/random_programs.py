"""Random WGSL programs that always end, with the pictures that they must give.

A program folds its variables into the hash `trace` as it goes, so a wrong value anywhere shows.
Running a statement gives None, or the jump that it takes: "break", "continue" or "return".
"""

import itertools
import random
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from . import semantics as sem
from .random_expressions import (
    PRELUDE,
    TICKS,
    TYPES,
    Code,
    Expressions,
    Variable,
    combined,
    componentwise,
    contains,
    read,
    write,
)
from .semantics import BOOL, F32, I32, SCALARS, U32, array, vec

TRACE, RESULT = Variable("trace", U32, "var"), Variable("result", U32)
_HEAD = """
var<private> trace = 1u;
fn note(word: u32) { trace = (trace ^ word) * 16777619 + (trace >> 15); }
"""
_MAIN = """
fn main(p: vec2i, n: i32) -> vec4f {
    let noise = vec3u(u32(p.x), u32(p.y), u32(n)) * 2654435761u;
    let word = body(p.x, p.y, n, (noise.x >> 7) ^ noise.y, f32(p.x % 23) * 0.75 - 8.0) ^ ticks;
    return vec4f(vec4u(trace, trace >> 16, word, word >> 16) & vec4u(0xffff));
}"""


class Function(NamedTuple):
    name: str
    parameters: list
    returns: sem.Type
    body: Code


def boxed(value):
    return [value], ()


def sequence(codes):
    def run(env):
        return next(filter(None, (code.run(env) for code in codes)), None)

    return Code("\n".join(code.text for code in codes), run)


def _scalars_of(text, type):
    if not type.parts:
        return [f"u32(i32({text} * 4))" if type == F32 else f"u32({text})"]
    steps = [f".{name}" for name in type.fields] or [f"[{i}]" for i in range(len(type.parts))]
    pairs = zip(steps, type.parts, strict=True)
    return [word for step, part in pairs for word in _scalars_of(text + step, part)]


def _words_of(value, type):
    if not type.parts:
        return [sem.wrapped(value * 4 if type == F32 else value, U32)]
    return [word for pair in zip(value, type.parts, strict=True) for word in _words_of(*pair)]


def noted(variable):
    def run(env):
        for word in _words_of(read(env[variable]), variable.type):
            trace = read(env[TRACE])
            write(env[TRACE], ((trace ^ word) * 16777619 + (trace >> 15)) % 2**32)

    return Code(" ".join(f"note({w});" for w in _scalars_of(variable.text, variable.type)), run)


class RandomProgram(Expressions):
    def __init__(self, seed):
        super().__init__(random.Random(seed))
        self.numbers = itertools.count()
        self.functions, self.globals, texts = [], {}, [PRELUDE, _HEAD]
        table = array(self.random.choice((F32, I32, U32, vec(2, I32))), 7)
        for keyword, type in (("const", table), ("var<private>", self.random.choice(TYPES))):
            variable, value = (
                Variable(self.name(), type, keyword.partition("<")[0]),
                self.constant(type),
            )
            self.globals[variable] = value.run({})
            texts.append(f"{keyword} {variable.name} = {value.text};")
        for _ in range(self.random.randint(1, 2)):
            parameters = [Variable(self.name(), self.random.choice(TYPES)) for _ in range(2)]
            parameters[1].kind = self.random.choice(("let", "pointer"))
            texts.append(self.function(self.name(), parameters, self.random.choice(TYPES), 5))
        parameters = [Variable(name, I32, uniform=name != "x") for name in "xyn"]
        parameters += [Variable("noise", U32), Variable("slope", F32)]
        self.text = "\n".join([*texts, self.function("body", parameters, U32, 14), _MAIN])

    def picture(self, width, height, n):
        pixels = [[self.pixel(x, y, n) for x in range(width)] for y in range(height)]
        return np.array(pixels, np.float32)

    def pixel(self, x, y, n):
        env = {v: boxed(value) for v, value in (self.globals | {TICKS: 0, TRACE: 1}).items()}
        noise = (x * 2654435761 % 2**32 >> 7) ^ (y * 2654435761 % 2**32)
        args = map(boxed, (x, y, n, noise, x % 23 * 0.75 - 8))
        word = self.invoke(self.functions[-1], args, env) ^ read(env[TICKS])
        trace = read(env[TRACE])
        return trace & 0xFFFF, trace >> 16, word & 0xFFFF, word >> 16

    def invoke(self, function, references, env):
        # Nothing recurses, so one dictionary serves all functions.
        env.update(zip(function.parameters, references, strict=True))
        function.body.run(env)
        return env[RESULT]

    def name(self):
        return f"v{next(self.numbers)}"

    def function(self, name, parameters, returns, budget):
        self.scope = {v.name: v for v in (*self.globals, *parameters)}
        self.local, self.returns, self.budget = set(self.scope), returns, budget
        statements = [self.declaration(), self.declaration()]
        while self.budget > 0:
            statements.append(self.statement(3, ()))
        statements += [noted(v) for v in self.scope.values() if v.kind != "const"]
        body = sequence([*statements, self.jump("return")])
        self.functions.append(Function(name, parameters, returns, body))
        forms = {"let": "{}", "pointer": "ptr<function, {}>"}
        listed = ", ".join(f"{v.name}: {forms[v.kind].format(v.type.name)}" for v in parameters)
        return f"fn {name}({listed}) -> {returns.name} {{\n{body.text}\n}}"

    @contextmanager
    def nested(self):
        before = self.scope, self.local
        self.scope, self.local = dict(self.scope), set()
        yield
        self.scope, self.local = before

    def block(self, depth, jumps, may_jump=True):
        with self.nested():
            codes = [self.statement(depth - 1, jumps) for _ in range(self.random.randint(1, 3))]
            codes += [noted(self.scope[name]) for name in sorted(self.local)]
            if may_jump and self.random.random() < 0.3:
                codes.append(self.jump(self.random.choice((*jumps * 3, "return"))))
        return sequence(codes)

    def statement(self, depth, jumps):
        self.budget -= 1
        if depth > 0 and self.budget > 0 and self.random.random() < 0.55:
            makers = (self.conditional, self.conditional, self.loop, self.loop, self.switch)
            return self.random.choice(makers)(depth, jumps)
        if jumps and self.random.random() < 0.25:
            test, jump = self.condition(), self.jump(self.random.choice(jumps))
            return Code(f"if {test.text} {{ {jump.text} }}", lambda e: test.run(e) and jump.run(e))
        makers = (self.declaration, self.pointer, self.call, *[self.assignment] * 3)
        return self.random.choice(makers)()

    def sometimes_uniform(self, make):
        return self.uniform(make) if self.random.random() < 0.4 else make()

    def condition(self):
        if self.random.random() < 0.5:
            return self.sometimes_uniform(lambda: self.logic(BOOL, 1))
        return combined("({} == 0)", lambda x: x == 0, self.choice_of(3))

    def choice_of(self, count):
        """An i32 below `count` that is seldom the same in all pixels."""
        return combined("i32({})", int, self.sometimes_uniform(lambda: self.below(count, 1)))

    def declare(self, variable, text, reference):
        self.scope[variable.name] = variable
        self.local.add(variable.name)
        return Code(text, lambda env: env.update({variable: reference(env)}))

    def declaration(self):
        type, keyword = self.random.choice(TYPES), self.random.choice(("let", "var", "var"))
        outer = [n for n, v in self.scope.items() if n not in self.local and v.kind == "var"]
        shadows = outer and keyword == "var" and self.random.random() < 0.3
        name = self.random.choice(outer) if shadows else self.name()
        variable = Variable(name, type, keyword, keyword == "let" and self.random.random() < 0.3)
        if keyword == "var" and self.random.random() < 0.15:
            # Not `var v: T;`, which wgpu fails to zero again in each turn of a loop.
            return self.declare(
                variable, f"var {name} = {type.name}();", lambda _: boxed(sem.zero(type))
            )
        value = (
            self.uniform(lambda: self.value(type, 2)) if variable.uniform else self.value(type, 2)
        )
        annotation = self.random.choice(("", f": {type.name}"))
        text = f"{keyword} {name}{annotation} = {value.text};"
        return self.declare(variable, text, lambda env: boxed(value.run(env)))

    def place(self):
        variable = self.random.choice(
            [v for v in self.scope.values() if v.kind in ("var", "pointer")]
        )
        type = self.random.choice([t for t in TYPES if contains(variable.type, t)])
        return variable, type, self.reference(variable, type, self.random.randint(0, 1))

    def pointer(self):
        variable, type, place = self.place()
        # WGSL has no pointer to a vector's component.
        if type in SCALARS and variable.type != type:
            return self.assignment()
        pointer = Variable(self.name(), type, "pointer")
        return self.declare(pointer, f"let {pointer.name} = &{place.text};", place.run)

    def assignment(self):
        _, type, place = self.place()
        value, symbol, function = self.value(type, 2), "", None
        if type.element in (I32, U32) and (type.is_vector or not type.parts):
            operators = {"": None, "/": sem.quotient} | sem.ARITHMETIC | sem.BITWISE
            symbol, function = self.random.choice(list(operators.items()))

        def run(env):
            reference = place.run(env)
            new = value.run(env)
            if function:
                new = sem.each(
                    lambda a, b: sem.wrapped(function(a, b), type.element), read(reference), new
                )
            write(reference, new)

        return Code(f"{place.text} {symbol}= {value.text};", run)

    def call(self):
        if not self.functions:
            return self.assignment()
        function = self.random.choice(self.functions)
        first, second = (self.value(v.type, 1) for v in function.parameters)
        held = Variable(self.name(), function.parameters[1].type, "var")
        result = Variable(self.name(), function.returns)
        mark = "&" * (function.parameters[1].kind == "pointer")

        def run(env):
            return boxed(self.invoke(function, (boxed(first.run(env)), env[held]), env))

        text = f"let {result.name} = {function.name}({first.text}, {mark}{held.name});"
        hold = self.declare(
            held, f"var {held.name} = {second.text};", lambda e: boxed(second.run(e))
        )
        return sequence([hold, self.declare(result, text, run)])

    def jump(self, kind):
        if kind != "return":
            return Code(f"{kind};", lambda env: kind)
        value = self.value(self.returns, 1)
        return Code(f"return {value.text};", lambda e: e.update({RESULT: value.run(e)}) or kind)

    def conditional(self, depth, jumps):
        test, then = self.condition(), self.block(depth, jumps)
        otherwise, tail = sequence([]), ""
        if (choice := self.random.random()) < 0.2:
            otherwise = self.conditional(depth - 1, jumps)
            tail = f" else {otherwise.text}"
        elif choice < 0.6:
            otherwise = self.block(depth, jumps)
            tail = f" else {{\n{otherwise.text}\n}}"
        text = f"if {test.text} {{\n{then.text}\n}}{tail}"
        return Code(text, lambda env: (then if test.run(env) else otherwise).run(env))

    def switch(self, depth, jumps):
        subject, labels = self.choice_of(5), self.random.sample([0, 1, 2, 3, 4, "default"], 6)
        cuts = [0, *sorted(self.random.sample(range(1, 6), self.random.randint(0, 3))), 6]
        groups = [labels[a:b] for a, b in itertools.pairwise(cuts)]
        groups = [g if len(g) < 3 else [v for v in g if v not in (1, 4)] for g in groups]
        cases = [(g, self.block(depth, tuple(sorted({*jumps, "break"})))) for g in groups]

        def run(env):
            chosen = [b for v in (subject.run(env), "default") for g, b in cases if v in g]
            jump = chosen[0].run(env)
            return None if jump == "break" else jump

        listed = "\n".join(f"case {', '.join(map(str, g))}: {{\n{b.text}\n}}" for g, b in cases)
        return Code(f"switch {subject.text} {{\n{listed}\n}}", run)

    def loop(self, depth, jumps):
        form = self.random.choice(("for", "for", "while", "loop"))
        limit = componentwise("({} + 1)", lambda x: x + 1, self.choice_of(4))
        counter = Variable(self.name(), I32, "counter", uniform=True)
        i, last = counter.name, sequence([])
        with self.nested():
            self.scope[i] = counter
            # A name in `limit` must mean the same in `continuing`, so none is shadowed here.
            self.local.update(self.scope)
            first = self.random.choice((self.declaration, self.pointer))()
            if form == "loop":
                last = self.assignment()
            rest = self.block(depth, ("break", "continue"), self.random.random() < 0.3)
            body = sequence([first, Code(f"{{\n{rest.text}\n}}", rest.run)])

        def advance(env):
            write(env[counter], read(env[counter]) + 1)

        def run(env):
            env[counter] = boxed(0)
            while (form == "loop" and read(env[counter]) == 0) or read(env[counter]) < limit.run(
                env
            ):
                if form == "while":
                    advance(env)
                if (jump := body.run(env)) in ("break", "return"):
                    return None if jump == "break" else jump
                last.run(env)
                if form != "while":
                    advance(env)
            return None

        text = {
            "for": f"for (var {i} = 0; {i} < {limit.text}; {i}++) {{\n{body.text}\n}}",
            "while": f"var {i} = 0; while {i} < {limit.text} {{ {i} += 1;\n{body.text}\n}}",
            # What `continuing` uses is declared after a way out of the loop.
            "loop": f"var {i} = 0; loop {{ if {i} > 9 {{ break; }}\n{body.text}\n"
            f"continuing {{ {last.text} {i}++; break if {i} >= {limit.text}; }} }}",
        }[form]
        return Code(text, run)
