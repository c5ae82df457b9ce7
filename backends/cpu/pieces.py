"""Cuts a long kernel into pieces, each a function that is compiled by itself.

LLVM's time grows faster than a function's length, and no signal is handled while it works. Values
pass from piece to piece through slots on the stack.
"""

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from ...shaders.compiler.ir.values import (
    Block,
    BlockEntry,
    Branch,
    Kernel,
    Loop,
    Value,
    operands,
    walk,
)

# In statements. Up to here, LLVM's time is still about linear.
LONGEST_WHOLE = 4000
PIECE_LENGTH = 1000


def is_cut(kernel: Kernel) -> bool:
    return sum(1 for _ in walk(kernel.body)) > LONGEST_WHOLE


@dataclass(eq=False)
class Piece:
    """Consecutive statements of one block."""

    statements: list[BlockEntry]


class Partition:
    """The pieces of a kernel, and the slots of the values that cross from one to another."""

    def __init__(self, kernel: Kernel) -> None:
        # Only for the blocks that are cut.
        self.pieces: dict[Block, list[Piece]] = {}
        self.slots: dict[Value, int] = {}
        self.slot_count = 0
        if is_cut(kernel):
            self._cut(kernel.body)
            self._assign_slots(_Lifetimes(kernel, self.pieces).crossing())

    def _cut(self, block: Block) -> int:
        """Returns how many statements and calls the block leaves in the function round it."""
        lengths = [1 + sum(map(self._cut, _blocks_of(entry))) for entry in block.statements]
        if sum(lengths) <= PIECE_LENGTH:
            return sum(lengths)
        pieces, room = list[Piece](), 0
        for statement, length in zip(block.statements, lengths, strict=True):
            if room <= 0:
                pieces.append(Piece([]))
                room = PIECE_LENGTH
            pieces[-1].statements.append(statement)
            room -= length
        self.pieces[block] = pieces
        return len(pieces)

    def _assign_slots(self, lifetimes: list[tuple[int, int, Value]]) -> None:
        """A slot is used again once its value is no longer needed, to keep the stack small."""
        taken: list[tuple[int, int]] = []  # when each slot is last read, and the slot
        for start, end, value in lifetimes:
            if taken and taken[0][0] < start:
                _, slot = heapq.heappop(taken)
            else:
                slot = self.slot_count
                self.slot_count += 1
            self.slots[value] = slot
            heapq.heappush(taken, (end, slot))


class _Lifetimes:
    """Finds when values are made and last needed, on a clock that ticks through the statements."""

    def __init__(self, kernel: Kernel, pieces: dict[Block, list[Piece]]) -> None:
        self._pieces, self._clock = pieces, itertools.count()
        # A piece of None is the kernel's own function.
        self._made: dict[Value, tuple[int, Piece | None]] = {}
        # Only for the values that are needed outside the piece that makes them.
        self._last_needed: dict[Value, int] = {}
        self._block(kernel.body, None)
        self._need(kernel.outputs(), None)

    def crossing(self) -> list[tuple[int, int, Value]]:
        """When each such value is made and last needed, in the order that they are made."""
        return [
            (start, self._last_needed[value], value)
            for value, (start, _) in self._made.items()
            if value in self._last_needed
        ]

    def _make(self, values: Iterable[Value], piece: Piece | None) -> None:
        self._made.update(dict.fromkeys(values, (next(self._clock), piece)))

    def _need(self, values: Iterable[Value], piece: Piece | None) -> None:
        now = next(self._clock)
        for value in values:
            if value.op != "const" and self._made[value][1] is not piece:
                self._last_needed[value] = now

    def _block(self, block: Block, piece: Piece | None) -> None:
        if block not in self._pieces:
            self._statements(block.statements, piece)
        for inner in self._pieces.get(block, ()):
            self._statements(inner.statements, inner)

    def _statements(self, statements: list[BlockEntry], piece: Piece | None) -> None:
        for statement in statements:
            if isinstance(statement, Loop):
                self._loop(statement, piece)
            elif isinstance(statement, Branch):
                self._block(statement.then, piece)
                self._block(statement.otherwise, piece)
            self._need(operands(statement), piece)
            self._make([statement] if isinstance(statement, Value) else statement.results, piece)

    def _loop(self, loop: Loop, piece: Piece | None) -> None:
        start = next(self._clock)
        self._make(loop.carried, piece)
        self._block(loop.body, piece)
        # What comes from before the loop is needed again in the next iteration.
        end = next(self._clock)
        for statement in walk(loop.body):
            for value in operands(statement):
                if value in self._last_needed and self._made[value][0] < start:
                    self._last_needed[value] = end


def _blocks_of(statement: BlockEntry) -> list[Block]:
    if isinstance(statement, Branch):
        return [statement.then, statement.otherwise]
    return [statement.body] if isinstance(statement, Loop) else []
