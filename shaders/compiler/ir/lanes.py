"""Finds how each value differs between SIMD lanes, where a lane is a pixel along x."""

from collections import defaultdict
from enum import IntEnum

from .values import F32, Block, Branch, Kernel, Loop, Value, operands, walk


class Spread(IntEnum):
    """How a value differs from one SIMD lane to the next."""

    UNIFORM = 0  # the same in all lanes
    RAMP = 1  # one more in each lane than in the lane before
    VARYING = 2


def find_spreads(kernel: Kernel) -> defaultdict[Value, Spread]:
    spreads: defaultdict[Value, Spread] = defaultdict(lambda: Spread.UNIFORM)

    def merge(value: Value, *inputs: Value) -> None:
        varies = any(spreads[v] is not Spread.UNIFORM for v in inputs)
        spreads[value] = Spread.VARYING if varies else Spread.UNIFORM

    def visit(block: Block) -> None:
        for s in block.statements:
            if isinstance(s, Branch):
                visit(s.then)
                visit(s.otherwise)
                for result, a, b in zip(s.results, s.then.yields, s.otherwise.yields, strict=True):
                    merge(result, s.condition, a, b)
            elif isinstance(s, Loop):
                visit_loop(s)
            else:
                spreads[s] = _spread(s.op, [spreads[a] for a in s.args])

    def visit_loop(loop: Loop) -> None:
        for carried, first in zip(loop.carried, loop.initial, strict=True):
            merge(carried, carried, first)
        before = None
        while before != (now := [spreads[carried] for carried in loop.carried]):
            before = now
            visit(loop.body)
            for carried, last in zip(loop.carried, loop.body.yields, strict=True):
                merge(carried, carried, last, loop.again)
        for result, carried in zip(loop.results, loop.carried, strict=True):
            merge(result, carried)

    visit(kernel.body)
    return spreads


def find_steps(kernel: Kernel, spreads: defaultdict[Value, Spread]) -> dict[Value, int]:
    """How much more a value is in each lane than in the one before, where that is known."""
    steps: dict[Value, int] = {}
    for statement in walk(kernel.body):
        for value in operands(statement):
            if spreads[value] is not Spread.VARYING:
                steps[value] = 1 if spreads[value] is Spread.RAMP else 0
        if not isinstance(statement, Value) or statement.op not in ("add", "sub", "mul"):
            continue
        a, b = statement.args
        if a.type is F32 or a not in steps or b not in steps:
            continue
        if statement.op == "add":
            steps[statement] = steps[a] + steps[b]
        elif statement.op == "sub":
            steps[statement] = steps[a] - steps[b]
        elif b.op == "const":
            steps[statement] = steps[a] * b.attr
    return steps


def _spread(op: str, args: list[Spread]) -> Spread:
    if op == "x":
        return Spread.RAMP
    if op == "prefetch":
        return args[0]
    if op in ("load_zipped", "unzip"):
        return Spread.VARYING
    if op in ("consecutive", "first_lane", "all_lanes") or set(args) <= {Spread.UNIFORM}:
        return Spread.UNIFORM
    if op in ("add", "sub") and args == [Spread.RAMP, Spread.UNIFORM]:
        return Spread.RAMP
    if op == "add" and args == [Spread.UNIFORM, Spread.RAMP]:
        return Spread.RAMP
    return Spread.VARYING
