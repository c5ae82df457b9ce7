"""Finds how each value differs between SIMD lanes, where a lane is a pixel along x."""

from collections import defaultdict
from enum import IntEnum

from .values import Block, Branch, Kernel, Loop, Value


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


def step_of(value: Value, spreads: defaultdict[Value, Spread]) -> int | None:
    """How much more it is in each lane than in the one before, if that is known."""
    if spreads[value] is not Spread.VARYING:
        return int(spreads[value])
    if value.op not in ("add", "sub", "mul"):
        return None
    a, b = (step_of(arg, spreads) for arg in value.args)
    if a is None or b is None:
        return None
    if value.op != "mul":
        return a + b if value.op == "add" else a - b
    factors = [arg.attr for arg in value.args if arg.op == "const"]
    return int(factors[0]) * (a + b) if factors else None


def _spread(op: str, args: list[Spread]) -> Spread:
    if op == "x":
        return Spread.RAMP
    if op in ("consecutive", "first_lane", "all_lanes") or set(args) <= {Spread.UNIFORM}:
        return Spread.UNIFORM
    if op in ("add", "sub") and args == [Spread.RAMP, Spread.UNIFORM]:
        return Spread.RAMP
    if op == "add" and args == [Spread.UNIFORM, Spread.RAMP]:
        return Spread.RAMP
    return Spread.VARYING
