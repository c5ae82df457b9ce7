"""Builds IR, folding constants and sharing equal instructions as it goes."""

import struct
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any

from .errors import ShaderError
from .folding import fold, representable
from .identities import shortcut
from .values import BOOL, F32, LOADS, U32, Block, Branch, Loop, ScalarType, Value

_COMMUTATIVE = {"add", "mul", "min", "max", "and", "or", "xor", "eq", "ne"}
_RESULT_TYPES = dict.fromkeys(("lt", "le", "eq", "ne", "consecutive"), BOOL) | {
    "to_half": U32,
    "from_half": F32,
}


class Builder:
    """Appends instructions, branches and loops to the block that is being built."""

    def __init__(self, max_operations: int | None = None) -> None:
        self.block = Block()
        self._known: ChainMap[tuple[Any, ...], Value] = ChainMap()
        self._constants: dict[tuple[ScalarType, bytes], Value] = {}
        self._count, self._max_operations = 0, max_operations

    def count_operation(self) -> None:
        self._count += 1
        if self._max_operations is not None and self._count > self._max_operations:
            raise ShaderError(
                "the shader is too large once its function calls are inlined: a kernel may have "
                f"{self._max_operations} operations"
            )

    def const(self, number: Any, type: ScalarType) -> Value:
        number = representable(number, type)
        # The bytes tell 0.0 from -0.0, and one NaN from another.
        key = (type, struct.pack("d", number))
        return self._constants.setdefault(key, Value("const", type, (), number))

    def emit(
        self, op: str, *args: Value, type: ScalarType | None = None, attr: Any = None
    ) -> Value:
        self.count_operation()
        if type is None:
            type = args[1].type if op == "select" else _RESULT_TYPES.get(op, args[0].type)
        if op in _COMMUTATIVE and args[0].op == "const":
            args = args[::-1]
        if (
            args
            and op not in (*LOADS, "select", "unzip", "prefetch")
            and all(a.op == "const" for a in args)
        ):
            return self.const(fold(op, type, args), type)
        simpler = shortcut(self, op, type, args)
        if simpler is not None:
            return simpler
        key = (op, type, args, attr)
        value = self._known.get(key)
        if value is None:
            value = self._known[key] = Value(op, type, args, attr)
            self.block.statements.append(value)
        return value

    def nested(self, fill: Callable[[], Sequence[Value]]) -> Block:
        """A block of what `fill` emits, which yields what `fill` returns."""
        outer, known = self.block, self._known
        self.block, self._known = Block(), known.new_child()
        inner = self.block
        inner.yields = list(fill())
        self.block, self._known = outer, known
        return inner

    def branch(self, condition: Value, then: Block, otherwise: Block) -> list[Value]:
        """What the chosen block yields."""
        pairs = list(zip(then.yields, otherwise.yields, strict=True))
        results = {pair: Value("result", pair[0].type) for pair in pairs if pair[0] is not pair[1]}
        then.yields, otherwise.yields = [a for a, _ in results], [b for _, b in results]
        self.block.statements.append(Branch(condition, then, otherwise, list(results.values())))
        return [results.get(pair, pair[0]) for pair in pairs]

    def loop(
        self, initial: Sequence[Value], step: Callable[[list[Value]], Sequence[Value]]
    ) -> list[Value]:
        """`step` maps the carried values to the next ones, followed by whether to go again."""
        carried = [Value("carried", value.type) for value in initial]
        body = self.nested(lambda: step(carried))
        again = body.yields.pop()
        results = [Value("result", value.type) for value in initial]
        self.block.statements.append(Loop(list(initial), carried, body, again, results))
        # What the loop leaves alone must stay known. Else the flag of a `return` that never
        # happens would seem to differ between lanes, and with it all that an outer loop counts.
        columns = zip(initial, carried, body.yields, results, strict=True)
        return [first if last in (first, own) else end for first, own, last, end in columns]
