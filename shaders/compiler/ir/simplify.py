"""Whole-kernel passes: dead code, cheap branches into selects, and fused multiply-adds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .builder import Builder
from .values import (
    F32,
    LOADS,
    Block,
    BlockEntry,
    Branch,
    Kernel,
    Loop,
    PixelStore,
    Value,
    operands,
    walk,
)

# Both arms of a branch are run when together they hold no more instructions than this.
FLATTEN_LIMIT = 24


def simplify(kernel: Kernel) -> Kernel:
    for _ in range(2):
        kernel = _Copy(kernel).run()
    return _Copy(_Contract(kernel).run()).run()


def live_values(kernel: Kernel) -> set[Value]:
    sources: dict[Value, Sequence[Value]] = {}
    for s in walk(kernel.body):
        if isinstance(s, Branch):
            for result, a, b in zip(s.results, s.then.yields, s.otherwise.yields, strict=True):
                sources[result] = (s.condition, a, b)
        elif isinstance(s, Loop):
            for first, carried, last, result in _columns(s):
                if last in (carried, first):
                    sources[carried], sources[result] = (first,), (first,)
                else:
                    sources[carried], sources[result] = (first, last, s.again), (carried,)
    live: set[Value] = set()
    pending = kernel.outputs()
    while pending:
        value = pending.pop()
        if value not in live:
            live.add(value)
            pending.extend(sources.get(value, value.args))
    return live


def _columns(loop: Loop) -> list[tuple[Value, Value, Value, Value]]:
    return list(zip(loop.initial, loop.carried, loop.body.yields, loop.results, strict=True))


class _Copy:
    """Rebuilds the live part of a kernel, which lets the builder fold and share once more."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.live = live_values(kernel)
        self.b = Builder()
        self.copies: dict[Value, Value] = {}

    def run(self) -> Kernel:
        self.block(self.kernel.body)
        stores = tuple(
            PixelStore(self.new(s.position), tuple(map(self.new, s.channels)))
            for s in self.kernel.stores
        )
        fault = self.new(self.kernel.fault)
        idle = self.kernel.idle and self.new(self.kernel.idle)
        return replace(self.kernel, body=self.b.block, stores=stores, fault=fault, idle=idle)

    def new(self, value: Value) -> Value:
        return self.b.const(value.attr, value.type) if value.op == "const" else self.copies[value]

    def block(self, block: Block, wanted: Sequence[Value] = ()) -> list[Value]:
        for statement in block.statements:
            if isinstance(statement, Branch):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            elif statement in self.live:
                self.copies[statement] = self.instruction(statement)
        return [self.new(value) for value in wanted]

    def instruction(self, value: Value) -> Value:
        return self.b.emit(value.op, *map(self.new, value.args), type=value.type, attr=value.attr)

    def branch(self, branch: Branch) -> None:
        kept = [i for i, result in enumerate(branch.results) if result in self.live]
        if not kept:
            return

        def arm(block: Block) -> list[Value]:
            return self.block(block, [block.yields[i] for i in kept])

        condition = self.new(branch.condition)
        if condition.op == "const":
            results = arm(branch.then if condition.attr else branch.otherwise)
        elif self.is_cheap([*walk(branch.then), *walk(branch.otherwise)]):
            pairs = zip(arm(branch.then), arm(branch.otherwise), strict=True)
            results = [self.b.emit("select", condition, a, b) for a, b in pairs]
        else:
            then = self.b.nested(lambda: arm(branch.then))
            results = self.b.branch(condition, then, self.b.nested(lambda: arm(branch.otherwise)))
        self.copies.update(zip((branch.results[i] for i in kept), results, strict=True))

    def is_cheap(self, statements: list[BlockEntry]) -> bool:
        """A load may be out of range, and a loop endless, unless its branch is taken."""
        values = [s for s in statements if isinstance(s, Value) and s in self.live]
        unsafe = any(isinstance(s, Loop) for s in statements) or any(v.op in LOADS for v in values)
        return not unsafe and len(values) <= FLATTEN_LIMIT

    def loop(self, loop: Loop) -> None:
        changing = []
        for first, carried, last, result in _columns(loop):
            is_steady = last in (carried, first)
            if not is_steady and carried in self.live:
                changing.append((first, carried, last, result))
            elif is_steady and (carried in self.live or result in self.live):
                self.copies[carried] = self.copies[result] = self.new(first)
        if not changing:
            return
        firsts, carrieds, lasts, results = zip(*changing, strict=True)

        def step(current: list[Value]) -> list[Value]:
            self.copies.update(zip(carrieds, current, strict=True))
            return self.block(loop.body, [*lasts, loop.again])

        ends = self.b.loop([self.new(first) for first in firsts], step)
        self.copies.update(zip(results, ends, strict=True))


class _Contract(_Copy):
    """Chooses the fused multiply-adds here, so that no code generator's choice can vary."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.uses = Counter(value for s in walk(kernel.body) for value in operands(s))
        self.uses.update(kernel.outputs())

    def instruction(self, value: Value) -> Value:
        if value.type is F32 and value.op in ("add", "sub"):
            for side in (1, 0):
                product = value.args[side]
                if product.op == "mul" and self.uses[product] == 1:
                    a, b, c = map(self.new, (*product.args, value.args[1 - side]))
                    if value.op == "sub" and side == 1:
                        b = self.b.emit("neg", b)
                    elif value.op == "sub":
                        c = self.b.emit("neg", c)
                    return self.b.emit("fma", a, b, c)
        return super().instruction(value)
