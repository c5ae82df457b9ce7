"""Reads and writes parts of composites: fields, swizzles, and indices known only at run time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ir.builder import Builder
from ..ir.errors import ShaderError
from ..ir.folding import bits_of
from ..ir.values import CONSTANTS, I32, U32, Value
from .items import (
    Aggregate,
    Evaluated,
    concrete,
    describe,
    like,
    parts_of,
    refilled,
    values_of,
    vector,
)

PathStep = Value | int | tuple[int, ...]


def member_step(item: Evaluated, name: str) -> PathStep:
    if isinstance(item, Aggregate) and name in item.fields:
        return item.fields.index(name)
    for letters in ("xyzw", "rgba"):
        if len(name) <= 4 and set(name) <= set(letters[: len(parts_of(item, "vec"))]):
            indices = tuple(map(letters.index, name))
            return indices if len(name) > 1 else indices[0]
    raise ShaderError(f"{describe(item)} has no .{name}")


class Indexer:
    """Follows paths into aggregates, and collects the constant arrays that this needs."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self._words: list[int] = []
        self._starts: dict[tuple[int, ...], int] = {}

    def constants(self) -> bytes:
        """The constant arrays that were indexed at run time."""
        return np.array(self._words or [0], np.uint32).tobytes()

    def index_step(self, item: Evaluated, index: Evaluated) -> PathStep:
        """An index outside the composite is clamped, which WGSL allows."""
        if not isinstance(item, Aggregate) or item.fields:
            raise ShaderError(f"{describe(item)} cannot be indexed")
        last = len(item.parts) - 1
        if isinstance(index, int):
            if not 0 <= index <= last:
                raise ShaderError(f"index {index} is outside {describe(item)}")
            return index
        if not isinstance(index, Value) or index.type not in (I32, U32):
            raise ShaderError(f"an index must be an integer, not {describe(index)}")
        b = self.b
        index = b.emit("bitcast", b.emit("min", index, b.const(last, index.type)), type=I32)
        index = b.emit("max", index, b.const(0, I32))
        return int(index.attr) if index.op == "const" else index

    def read(self, item: Evaluated, path: Sequence[PathStep]) -> Evaluated:
        for step in path:
            assert isinstance(item, Aggregate)
            if isinstance(step, int):
                item = item.parts[step]
            elif isinstance(step, tuple):
                item = vector([item.parts[i] for i in step])
            else:
                parts = [concrete(self.b, part) for part in item.parts]
                columns = zip(*map(values_of, parts), strict=True)
                item = refilled(parts[0], (self.pick(column, step) for column in columns))
        return item

    def pick(self, choices: Sequence[Value], index: Value) -> Value:
        b = self.b
        type = choices[0].type
        if len(choices) > 4 and type.value != "bool" and all(c.op == "const" for c in choices):
            words = tuple(map(bits_of, choices))
            if words not in self._starts:
                self._starts[words] = len(self._words)
                self._words.extend(words)
            position = b.emit("add", index, b.const(self._starts[words], I32))
            word = b.emit("load", position, type=U32, attr=(CONSTANTS, 0))
            return b.emit("bitcast", word, type=type)
        picked = choices[0]
        for i, choice in enumerate(choices[1:], 1):
            picked = b.emit("select", b.emit("eq", index, b.const(i, I32)), choice, picked)
        return picked

    def written(
        self, item: Evaluated, path: Sequence[PathStep], new: Evaluated, promote: bool
    ) -> Evaluated:
        """`item` with `new` at `path`."""
        if not path:
            return like(self.b, new, item, promote)
        assert isinstance(item, Aggregate)
        b, step, parts = self.b, path[0], list(item.parts)
        part = self.written(self.read(item, [step]), path[1:], new, promote)
        if isinstance(step, int):
            parts[step] = part
        elif isinstance(step, tuple):
            for i, component in zip(step, parts_of(part, "vec"), strict=True):
                parts[i] = component
        else:
            for i, old in enumerate(parts):
                here = b.emit("eq", step, b.const(i, I32))
                pairs = zip(values_of(part), values_of(old), strict=True)
                parts[i] = refilled(old, iter([b.emit("select", here, p, q) for p, q in pairs]))
        return replace(item, parts=tuple(parts))
