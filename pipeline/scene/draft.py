"""Draft precision: puts a baked table in the place of an output's view, where that is safe.

A bake's error is known only at the end of its own steps. So nothing may follow them but what
leaves an error no larger: moving pixels, dropping alpha, and drawing over them. The exception is
a resize, whose weights say how much larger it can get. A finer grid makes up for that.
"""

import math
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from ..base.digests import source_digest
from ..base.environment import Environment
from ..base.store import Store, StoreKey
from ..color.baking import GRIDS, Bake, Grid, bake
from ..graph.nodes import (
    Added,
    Affine,
    Baked,
    Colored,
    Conversion,
    Formula,
    Node,
    Patched,
    Remapped,
    Sampled,
    Shade,
    Stack,
    Step,
    call,
)
from ..graph.resampling import Tapped
from ..graph.terms import digest_of
from ..images.header import Header
from ..picture.context import Context
from ..plan.rewrites import rewrite

_NAMESPACE = uuid.UUID("6d1f0c52-3b7e-4a89-8f0d-2c5e9a41b7d6")
_KEPT_BAKES = 8
# Frames that are built side by side wait for one bake.
_baking = threading.Lock()


def drafted(node: Node, header: Header, key: str, context: Context) -> Node:
    """`node` is what the output of that key is about to turn into codes."""
    passed, last = list[Node](), node
    while inner := _passed_on(last):
        passed.append(last)
        last = inner
    # The output codes that an error of 1 in the view's result can come to.
    codes = (2**header.bits - 1) * math.prod(map(_gain, passed))
    grid = next((grid for grid in GRIDS if codes < 2**grid.bits), None)
    if grid is None:
        why = "a draft has at most 10 bits" if header.bits > 10 else "it is resized after its view"
        context.inputs.assume(f"{key} is exact, since {why}")
        return node
    result = _Drafting(grid, codes / (2**grid.bits - 1), key, context).with_bake(last)
    if result is None:
        context.inputs.assume(f"{key} is exact, since it does not end in a view that can be baked")
        return node
    for outer in reversed(passed):
        result = _around(outer, result)
        context.credits.inherit(result, outer)
    return result


class _Drafting:
    """The baking of one output's view. `scale` takes the grid's codes to the output's."""

    def __init__(self, grid: Grid, scale: float, key: str, context: Context) -> None:
        self._grid, self._scale, self._key, self._context = grid, scale, key, context

    def with_bake(self, node: Node) -> Node | None:
        later: tuple[Step, ...] = ()
        while isinstance(node, Colored):
            start = _start_of_view(node.steps)
            later = node.steps[start or 0 :] + later
            if not all(map(_is_formula, _flattened(later))):
                return None
            if start is not None:
                if (baked := self._baked(rewrite(later, lambda note: None))) is None:
                    return None
                result = replace(node, steps=(*node.steps[:start], baked))
                self._context.credits.inherit(result, node)
                return result
            node = node.input
        return None

    def _baked(self, steps: Sequence[Step]) -> Baked | None:
        grid, kept = self._grid, self._context.colors.bakes
        label = ", ".join(dict.fromkeys(step.label for step in steps if isinstance(step, Shade)))
        recipe = f"{grid} {[digest_of(step) for step in steps]}"
        with _baking:
            if recipe not in kept:
                if len(kept) == _KEPT_BAKES:
                    del kept[next(iter(kept))]
                environment = self._context.inputs.steady_environment
                words, error = _stored_bake(recipe, steps, grid, environment)
                lookup = call("baked_color", words, grid.per_octave, grid.side, grid.words)
                kept[recipe] = Baked(f"baked {label}", tuple(steps), grid.bits, lookup, error)
            baked = replace(kept[recipe], error=kept[recipe].error * self._scale)
        if baked.error <= 1:
            return baked
        self._context.inputs.notify(
            f"{self._key} is exact, since a bake of {label} was off by {baked.error:.1f} codes"
        )
        return None


def _stored_bake(recipe: str, steps: Sequence[Step], grid: Grid, environment: Environment) -> Bake:
    code = source_digest(Path(__file__).parents[1])
    key = StoreKey("bake", uuid.uuid5(_NAMESPACE, f"{code} {recipe}"))
    store = Store(environment.cache_folder)
    if (payload := store.read(key)) is not None:
        words, error = msgspec.msgpack.decode(payload, type=tuple[bytes, float])
        return Bake(np.frombuffer(words, "<u4"), error)
    with environment.recorder.timing("compile"):
        made = bake(steps, grid, environment.threads, environment.check_stop)
    # The kernels, which are kept beside it, tell of a store that cannot be written.
    with suppress(OSError):
        store.write(key, msgspec.msgpack.encode((made.words.astype("<u4").tobytes(), made.error)))
    return made


def _passed_on(node: Node) -> Node | None:
    """The input whose pixels it passes on, with at most `_gain` times their error."""
    if resized := _resized(node):
        return resized.node
    if isinstance(node, Remapped):
        return node.input
    if isinstance(node, Stack):
        is_plain = all(s.mode == "normal" and not (s.there or s.back) for s in node.sheets)
        return node.base if is_plain else None
    if isinstance(node, Patched) and not isinstance(node, Added):
        return node.patch
    if isinstance(node, Formula) and node.apply.function == "opaque":
        return node.apply.args[0] if isinstance(node.apply.args[0], Node) else None
    return None


def _resized(node: Node) -> Sampled | None:
    """The input, if it is a pass of a resize. Dividing by an alpha would leave no bound."""
    if isinstance(node, Formula) and node.apply.function == "resample" and node.opaque:
        return next(arg for arg in node.apply.args if isinstance(arg, Sampled))
    return None


def _gain(node: Node) -> float:
    if (resized := _resized(node)) is None:
        return 1.0
    assert isinstance(resized.reach, Tapped)
    return float(np.abs(resized.reach.taps.weights).sum(0).max())


def _around(outer: Node, inner: Node) -> Node:
    """`outer`, passing on that node instead."""
    if isinstance(outer, Remapped):
        return replace(outer, input=inner)
    if isinstance(outer, Stack):
        return replace(outer, base=inner)
    if isinstance(outer, Patched):
        return replace(outer, patch=inner)
    assert isinstance(outer, Formula)
    if resized := _resized(outer):
        args = (replace(resized, node=inner) if arg is resized else arg for arg in outer.apply.args)
        return replace(outer, apply=replace(outer.apply, args=tuple(args)))
    return replace(outer, apply=call("opaque", inner))


def _start_of_view(steps: Sequence[Step]) -> int | None:
    """Where the last slow step begins, with the matrices that lead to it from the op's input.

    A conversion does not count as slow, since an earlier one may cancel it.
    """
    slow = [i for i, step in enumerate(steps) if isinstance(step, Shade) and step.is_slow]
    if not slow:
        return None
    start = slow[-1]
    while start and all(isinstance(step, Affine) for step in _flattened([steps[start - 1]])):
        start -= 1
    return start


def _is_formula(step: Step) -> bool:
    """A file's table may hide a spike between any samples, and an op's keys may be animated."""
    return isinstance(step, Affine) or (isinstance(step, Shade) and step.is_formula)


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from step.steps if isinstance(step, Conversion) else (step,)
