"""Deflates the grainy blocks of a 16-bit PNG, each with a code of its own."""

from .....backends.cpu.assembler import Operand, Routine, assemble
from ..grain_rules import suits_png_block
from ..huffman import WORK
from .grain import Grain
from .png import filter_average


def pack_deep_blocks(
    r: Routine,
    rows: Operand,
    stride: Operand,
    height: Operand,
    size: Operand,
    above: Operand,
    step: Operand,
    block_rows: Operand,
    count: Operand,
    scratch: Operand,
    adler: Operand,
    out: Operand,
    results: Operand,
) -> None:
    """As `pack_blocks`, but `scratch` takes a `WORK` and a filtered block."""
    into, filtered = r.variable(out), scratch + WORK.itemsize
    for i in r.range(0, count):
        first = rows + i * block_rows * stride
        lines = block_rows.min(height - i * block_rows)
        before, length = above.where(i.equals(0), first - stride), lines * (size + 1)
        filter_average(r, first, stride, lines, size, before, step, filtered)
        grain, result = Grain(r, filtered, length, scratch), results + i * 24
        grain.survey()
        r.store(result + 16, (grain.cost < grain.saving * 2).to(64))
        with r.when(suits_png_block(grain.saving, grain.cost, length)):
            end = grain.pack(into.value)
            r.store(result, end - into.value)
            r.store(result + 8, r.call(adler, 1, filtered, length) & 0xFFFFFFFF)
            into.value = end


def source() -> str:
    return assemble(pack_deep_blocks)
