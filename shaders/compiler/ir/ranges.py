"""Bounds some of a block's values, given bounds on its parameters: interval arithmetic.

A bound holds on every device: floats are widened by more than any rounding or contraction moves
them, and what is not understood may be anything. These ops occur only in such blocks:

| Op | Value |
|---|---|
| `probe` | none: its arguments are what is to be bounded, under the name in `attr` |
| `within`, `any` | something in the interval `attr`; one of its arguments |
| `sin`, `cos` | as the library has them |
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from typing import Any

from .folding import truncated_quotient
from .values import BOOL, F32, I32, U32, Block, Branch, Loop, ScalarType, Value, walk

# The least and the greatest. False is 0 and true is 1. Only `ANYTHING` may be NaN.
Interval = tuple[float, float]
ANYTHING = (-math.inf, math.inf)
Probed = dict[Hashable, list[Interval]]

_FULL: dict[ScalarType, Interval] = {
    F32: ANYTHING,
    I32: (-(2**31), 2**31 - 1),
    U32: (0, 2**32 - 1),
    BOOL: (0, 1),
}
_TRUE, _FALSE = (1, 1), (0, 0)
_ROUNDING, _POLYNOMIAL_ERROR = 2**-20, 1e-5
# Beyond these a float may overflow or be flushed to 0, and an angle loses its digits.
_HUGE, _TINY, _WIDEST_ANGLE = 1e37, 1e-37, 1e4
# Where a loop's counter is guessed to end. Adding to it overflows nothing.
_FAR = 2**30
# Planning bounds a block for each band of rows, so one evaluation must stay cheap.
_MOST_STEPS, _STEPS_PER_PROBE = 5000, 50


class _TooLong(Exception):
    """An evaluation has taken all its steps."""


class Ranges:
    """The part of a block that its probes depend on."""

    def __init__(self, block: Block) -> None:
        self._definers: dict[Value, Branch | Loop] = {}
        self._needed: set[object] = set()
        self._gather(block)
        self._block = self._pruned(block)
        values = [each for each in walk(self._block) if isinstance(each, Value)]
        # The `attr` of each parameter that matters.
        self.inputs: tuple[Any, ...] = tuple(
            dict.fromkeys(value.attr for value in values if value.op == "param")
        )
        self._probes = {value.attr: len(value.args) for value in values if value.op == "probe"}

    def probed(self, inputs: Mapping[Hashable, Interval]) -> Probed:
        """For each name of a probe that can be reached, the bounds of its arguments."""
        steps = _MOST_STEPS + _STEPS_PER_PROBE * len(self._probes)
        evaluation = _Evaluation(inputs, self._needed, self._definers, steps)
        try:
            evaluation.run(self._block)
        except _TooLong:
            return {name: [ANYTHING] * count for name, count in self._probes.items()}
        return evaluation.probed

    def _gather(self, block: Block) -> None:
        """Finds the values that probes depend on, and the branches and loops that hold them."""
        feeds: dict[object, list[object]] = {}
        pending: list[object] = []

        def visit(block: Block, around: list[object]) -> None:
            for each in block.statements:
                if isinstance(each, Value):
                    feeds[each] = [*each.args, *around]
                    pending.extend([each] if each.op == "probe" else [])
                    continue
                self._definers |= dict.fromkeys(each.results, each)
                if isinstance(each, Branch):
                    feeds[each] = [each.condition, *around]
                    rows = zip(each.results, each.then.yields, each.otherwise.yields, strict=True)
                    feeds.update((result, [each, yes, no]) for result, yes, no in rows)
                    visit(each.then, [each])
                    visit(each.otherwise, [each])
                else:
                    feeds[each] = [each.again, *around]
                    for i, last in enumerate(each.body.yields):
                        feeds[each.carried[i]] = [each, each.initial[i], last]
                        feeds[each.results[i]] = [each.carried[i]]
                    visit(each.body, [each])

        visit(block, [])
        while pending:
            if (item := pending.pop()) not in self._needed:
                self._needed.add(item)
                pending += feeds.get(item, ())

    def _pruned(self, block: Block) -> Block:
        block.statements = [each for each in block.statements if each in self._needed]
        for each in block.statements:
            if isinstance(each, Branch):
                self._pruned(each.then)
                self._pruned(each.otherwise)
            elif isinstance(each, Loop):
                self._pruned(each.body)
        return block


class _Evaluation:
    """One pass through a block, with an interval in the place of each number."""

    def __init__(
        self,
        inputs: Mapping[Hashable, Interval],
        needed: set[object],
        definers: Mapping[Value, Branch | Loop],
        steps: int,
    ) -> None:
        self._inputs, self._needed, self._definers = inputs, needed, definers
        self._known: dict[Value, Interval] = {}
        self._steps_left = steps
        self.probed: Probed = {}

    def _of(self, value: Value) -> Interval:
        if value.op == "const":
            return _checked(value.type, (value.attr, value.attr))
        return self._known.get(value) or _FULL[value.type]

    def run(self, block: Block) -> None:
        self._steps_left -= len(block.statements) + 1
        if self._steps_left < 0:
            raise _TooLong
        for each in block.statements:
            if isinstance(each, Branch):
                self._branch(each)
            elif isinstance(each, Loop):
                self._loop(each)
            elif each.op == "probe":
                now = list(map(self._of, each.args))
                self.probed[each.attr] = list(map(_hull, now, self.probed.get(each.attr, now)))
            elif each.op == "param":
                self._known[each] = _checked(each.type, self._inputs[each.attr])
            else:
                self._known[each] = _result(each, list(map(self._of, each.args)))

    def _arms(self, branch: Branch) -> list[tuple[Block, bool]]:
        """Those that may be taken, each with what the condition then is."""
        low, high = self._of(branch.condition)
        arms = (branch.then, True), (branch.otherwise, False)
        return [(arm, truth) for arm, truth in arms if low <= truth <= high]

    def _branch(self, branch: Branch) -> None:
        arms = [arm for arm, _ in self._arms(branch)]
        for arm in arms:
            self.run(arm)
        for i, result in enumerate(branch.results):
            if result in self._needed:
                self._known[result] = reduce(_hull, [self._of(arm.yields[i]) for arm in arms])

    def _loop(self, loop: Loop) -> None:
        """Widens the carried values until no round leaves their bounds, then narrows them once."""
        indices = [i for i, carried in enumerate(loop.carried) if carried in self._needed]
        initial = {i: self._of(loop.initial[i]) for i in indices}

        def after_round(bounds: dict[int, Interval]) -> dict[int, Interval]:
            self._known |= {loop.carried[i]: bounds[i] for i in indices}
            self.run(loop.body)
            if self._of(loop.again) == _FALSE:
                return initial
            narrowed = self._assuming(loop.again, True)
            lasts = {i: loop.body.yields[i] for i in indices}
            return {i: _hull(initial[i], narrowed.get(v) or self._of(v)) for i, v in lasts.items()}

        # Guesses must leave no trace in the probes.
        probed, self.probed, guess = self.probed, {}, initial
        while True:
            found = after_round(guess)
            if all(_hull(found[i], guess[i]) == guess[i] for i in indices):
                break
            guess = {i: _widened(loop.carried[i].type, guess[i], found[i]) for i in indices}
        self.probed = probed
        after_round(found)
        self._known |= {loop.results[i]: self._of(loop.body.yields[i]) for i in indices}

    def _assuming(self, condition: Value, truth: bool) -> dict[Value, Interval]:
        """Narrower bounds for some values, which hold where the condition is `truth`."""
        op, args, branch = condition.op, condition.args, self._definers.get(condition)
        if op == "not":
            return self._assuming(args[0], not truth)
        if op == ("and" if truth else "or"):
            return self._assuming(args[0], truth) | self._assuming(args[1], truth)
        if op in ("lt", "le") and (truth or ANYTHING not in map(self._of, args)):
            lesser, greater = args if truth else args[::-1]
            gap = (op == "lt") == truth and lesser.type is not F32
            (a, b), (c, d) = self._of(lesser), self._of(greater)
            return {lesser: (a, max(a, min(b, d - gap))), greater: (min(d, max(c, a + gap)), d)}
        if isinstance(branch, Branch):
            index = branch.results.index(condition)
            ways = [(arm.yields[index], taken) for arm, taken in self._arms(branch)]
            ways = [way for way in ways if self._of(way[0]) != (_FALSE if truth else _TRUE)]
            if len(ways) == 1:
                value, taken = ways[0]
                return self._assuming(branch.condition, taken) | self._assuming(value, truth)
        return {}


def _hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def _widened(type: ScalarType, old: Interval, new: Interval) -> Interval:
    (least, greatest), (low, high) = _FULL[type], _hull(old, new)
    if low < old[0]:
        low = max(least, -_FAR) if low >= -_FAR else least
    if high > old[1]:
        high = min(greatest, _FAR) if high <= _FAR else greatest
    return low, high


def _checked(type: ScalarType, interval: Interval) -> Interval:
    """An integer that overflows may be any, and so may a float that is not finite."""
    (low, high), (least, greatest) = interval, (-_HUGE, _HUGE) if type is F32 else _FULL[type]
    if not least <= low <= high <= greatest:
        return _FULL[type]
    if type is F32:
        return 0 if 0 < low < _TINY else low, 0 if -_TINY < high < 0 else high
    return interval


def _result(value: Value, args: Sequence[Interval]) -> Interval:
    op, type = value.op, value.type
    if op == "within":
        interval: Interval = value.attr
        return interval
    if op == "any":
        return reduce(_hull, args)
    if op == "select":
        low, high = args[0]
        return args[1] if low else _hull(args[1], args[2]) if high else args[2]
    if op in ("min", "max"):
        # These drop a NaN, so a clamp bounds whatever it is given.
        pick = min if op == "min" else max
        return pick(args[0][0], args[1][0]), pick(args[0][1], args[1][1])
    if any(math.isinf(end) for arg in args for end in arg):
        return _FULL[type]
    if op == "mul" and value.args[0] is value.args[1]:
        args = [_magnitude(args[0])] * 2
    rules = _LOGIC if type is BOOL else _FLOAT if type is F32 else _INTEGER
    is_reinterpreted = op == "bitcast" and value.args[0].type is F32
    if op not in rules or is_reinterpreted:
        return _FULL[type]
    return _checked(type, rules[op](*args))


def _spread(interval: Interval, error: float = _ROUNDING) -> Interval:
    low, high = interval
    return low - abs(low) * error, high + abs(high) * error


def _corners(function: Callable[..., float], a: Interval, b: Interval) -> Interval:
    found = [function(x, y) for x in a for y in b]
    return min(found), max(found)


def _rising(function: Callable[[float], float]) -> Callable[[Interval], Interval]:
    return lambda a: (function(a[0]), function(a[1]))


def _negated(a: Interval) -> Interval:
    return -a[1], -a[0]


def _magnitude(a: Interval) -> Interval:
    return max(a[0], -a[1], 0), max(-a[0], a[1])


def _sum(a: Interval, b: Interval) -> Interval:
    return a[0] + b[0], a[1] + b[1]


def _product(a: Interval, b: Interval) -> Interval:
    return _corners(lambda x, y: x * y, a, b)


def _float_sum(a: Interval, b: Interval) -> Interval:
    return _sum(_spread(a), _spread(b))


def _float_quotient(a: Interval, b: Interval) -> Interval:
    return ANYTHING if b[0] <= 0 <= b[1] else _spread(_corners(lambda x, y: x / y, a, b))


def _logarithm(a: Interval) -> Interval:
    if a[0] <= 0:
        return ANYTHING
    return _float_sum(_rising(math.log2)(a), (-_POLYNOMIAL_ERROR, _POLYNOMIAL_ERROR))


def _exponential(a: Interval) -> Interval:
    if a[1] > 126:
        return ANYTHING
    return _spread((2.0 ** a[0], max(2.0 ** a[1], _TINY)), _POLYNOMIAL_ERROR)


def _wave(function: Callable[[float], float]) -> Callable[[Interval], Interval]:
    """For a function that stays within 1, and whose slope does too."""

    def bounds(a: Interval) -> Interval:
        if _magnitude(a)[1] > _WIDEST_ANGLE:
            return ANYTHING
        middle, radius = function((a[0] + a[1]) / 2), (a[1] - a[0]) / 2
        low, high = max(middle - radius, -1), min(middle + radius, 1)
        return low - _POLYNOMIAL_ERROR, high + _POLYNOMIAL_ERROR

    return bounds


def _quotient(a: Interval, b: Interval) -> Interval:
    if b[0] <= 0 <= b[1]:
        return -_magnitude(a)[1], _magnitude(a)[1]
    return _corners(truncated_quotient, a, b)


def _remainder(a: Interval, b: Interval) -> Interval:
    most = max(_magnitude(b)[1] - 1, 0)
    return max(min(a[0], 0), -most), min(max(a[1], 0), most)


def _masked(a: Interval, b: Interval) -> Interval:
    greatest = [high for low, high in (a, b) if low >= 0]
    return (0, min(greatest)) if greatest else ANYTHING


def _equal(a: Interval, b: Interval) -> Interval:
    return a[0] == a[1] == b[0] == b[1], a[0] <= b[1] and b[0] <= a[1]


def _opposite(a: Interval) -> Interval:
    return 1 - a[1], 1 - a[0]


_Rules = dict[str, Callable[..., Interval]]
_FLOAT: _Rules = {
    "add": _float_sum,
    "sub": lambda a, b: _float_sum(a, _negated(b)),
    "mul": lambda a, b: _spread(_product(a, b)),
    "fma": lambda a, b, c: _float_sum(_product(a, b), c),
    "div": _float_quotient,
    "neg": _negated,
    "abs": _magnitude,
    "sqrt": lambda a: _spread(_rising(math.sqrt)(a)) if a[0] >= 0 else ANYTHING,
    "floor": _rising(math.floor),
    "ceil": _rising(math.ceil),
    "trunc": _rising(math.trunc),
    "round": _rising(round),
    "log2": _logarithm,
    "exp2": _exponential,
    "sin": _wave(math.sin),
    "cos": _wave(math.cos),
    "convert": lambda a: a if _magnitude(a)[1] <= 2**24 else _spread(a),
}
_INTEGER: _Rules = {
    "add": _sum,
    "sub": lambda a, b: _sum(a, _negated(b)),
    "mul": _product,
    "div": _quotient,
    "rem": _remainder,
    "neg": _negated,
    "abs": _magnitude,
    "and": _masked,
    "shl": lambda a, b: _corners(lambda x, y: x << y, a, b),
    "shr": lambda a, b: _corners(lambda x, y: x >> y, a, b),
    "convert": _rising(math.trunc),
    "bitcast": lambda a: a,
}
_LOGIC: _Rules = {
    "lt": lambda a, b: (a[1] < b[0], a[0] < b[1]),
    "le": lambda a, b: (a[1] <= b[0], a[0] <= b[1]),
    "eq": _equal,
    "ne": lambda a, b: _opposite(_equal(a, b)),
    "not": _opposite,
    "and": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "or": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
}
