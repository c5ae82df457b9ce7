"""How a kernel goes through its pixels. No choice here can change a bit of the result."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from ...shaders.compiler.ir.lanes import Spread, find_spreads, find_steps
from ...shaders.compiler.ir.values import (
    FIRST_SOURCE,
    LOADS,
    Block,
    Branch,
    Kernel,
    Loop,
    Value,
    made_by,
    operands,
    walk,
)
from .addresses import address_of
from .pieces import is_cut

# Those of a picture's planes. A pass of a Fourier transform has many more.
FEW_STORES = 4
# A kernel that gathers more than this from pictures is a warp.
_FEW_GATHERS = 8
_LONG_CHAIN = 300
WHOLE_ROW = 1 << 30
_BLOCKS = ((WHOLE_ROW, 1), (32, 4), (32, 16), (64, 8), (128, 8), (256, 8), (256, 64))


class Shape(NamedTuple):
    """A kernel works on `lanes` pixels at once, and finishes one block before the next.

    With a width of 0, `NativeKernel.set_block_size` chooses the block, which saves compiling.
    """

    lanes: int
    block_width: int
    block_height: int


class TuningRecord(msgspec.Struct):
    """The shape that was measured to be a kernel's fastest, as the store keeps it."""

    version: Literal[1]
    shape: Shape


def tuning_record(shape: Shape) -> bytes:
    return msgspec.json.encode(TuningRecord(1, shape))


def shape_in(record: bytes, register_lanes: int) -> Shape | None:
    """None if another version has written it."""
    try:
        shape = msgspec.json.decode(record, type=TuningRecord).shape
    except msgspec.DecodeError:
        return None
    return shape if shape in candidates(register_lanes) else None


def candidates(register_lanes: int) -> list[Shape]:
    """What tuning tries."""
    counts = (register_lanes, 2 * register_lanes, 4 * register_lanes)
    return [Shape(n, max(width, n), height) for n in counts for width, height in _BLOCKS]


def usual_shape(kernel: Kernel, register_lanes: int) -> Shape:
    """For a kernel that has not been tuned. One register holds `register_lanes` floats."""
    if len(kernel.stores) > FEW_STORES:
        # It needs its registers, but its planes evict each other, so it finishes each cache line.
        return Shape(16, WHOLE_ROW, 1)
    spreads = find_spreads(kernel)
    steps, reads = find_steps(kernel, spreads), list(_usual_reads(kernel.body, spreads, False))
    if sum(load.args[0] not in steps for load, _ in reads) > _FEW_GATHERS:
        if any(load.args[0] in steps and not is_in_loop for load, is_in_loop in reads):
            # It also reads along rows, as of a map, and each row is a stream of its own.
            return Shape(32, 64, 8)
        # Small squares read the fewest lines of the cache, whichever way a picture is turned.
        return Shape(32, 32, 16)
    if max(_chains(kernel.body, {}).values(), default=0) > _LONG_CHAIN and not is_cut(kernel):
        # As in a view of ACES, each step waits for the last, and spills cost less than that.
        return Shape(32, WHOLE_ROW, 1)
    if any(steps.get(load.args[0], 0) > 1 for load, _ in reads):
        # A shrink along x. With few lanes, few pixels take the slow way beside an edge.
        return Shape(16, WHOLE_ROW, 1)
    if taps := [load for load, is_in_loop in reads if is_in_loop]:
        # A filter's loop must keep enough sums going.
        if not any(isinstance(s, Value) and s.op == "prefetch" for s in walk(kernel.body)):
            # Narrow blocks are slow unless the kernel fetches the next one's pixels itself.
            return Shape(32, 256, 8)
        # Along y, rows share most of their taps.
        counters = _counters(kernel)
        is_along_x = all(counters.intersection(address_of(tap).terms) for tap in taps)
        return Shape(32, WHOLE_ROW, 1) if is_along_x else Shape(32, 64, 8)
    if any(isinstance(s, Loop) and spreads[s.again] is Spread.UNIFORM for s in walk(kernel.body)):
        # As for the octaves of noise, much of such a loop's work is done once for all lanes.
        return Shape(32, WHOLE_ROW, 1)
    # Two registers' worth hide the latency of most chains. More would spill, and compile slowly.
    return Shape(2 * register_lanes, WHOLE_ROW, 1)


def _counters(kernel: Kernel) -> set[Value]:
    """The values that a loop counts up by one."""
    loops = (statement for statement in walk(kernel.body) if isinstance(statement, Loop))
    return {
        carried
        for loop in loops
        for carried, last in zip(loop.carried, loop.body.yields, strict=True)
        if last.op == "add" and last.args[0] is carried and last.args[1].equals(1)
    }


def _chains(block: Block, lengths: dict[Value, int]) -> dict[Value, int]:
    """For each value, the longest run of instructions that leads to it. A loop counts as one."""
    for statement in block.statements:
        if isinstance(statement, Branch):
            _chains(statement.then, lengths)
            _chains(statement.otherwise, lengths)
        before = max((lengths.get(value, 0) for value in operands(statement)), default=0)
        lengths.update(dict.fromkeys(made_by(statement), before + 1))
    return lengths


def _usual_reads(
    block: Block, spreads: Mapping[Value, Spread], is_in_loop: bool
) -> Iterator[tuple[Value, bool]]:
    """Loads from pictures, but for those of the slow ways that lanes take when they disagree."""
    for statement in block.statements:
        if isinstance(statement, Loop):
            yield from _usual_reads(statement.body, spreads, True)
        elif isinstance(statement, Branch):
            yield from _usual_reads(statement.then, spreads, is_in_loop)
            if spreads[statement.condition] is not Spread.UNIFORM:
                yield from _usual_reads(statement.otherwise, spreads, is_in_loop)
        elif statement.op in LOADS and statement.attr[0] >= FIRST_SOURCE:
            yield statement, is_in_loop
