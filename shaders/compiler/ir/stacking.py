"""Gives each GPU thread several rows of a light kernel.

Such a kernel waits on memory. Stacked, it has that many loads in flight, and works out what
depends only on x once.
"""

from dataclasses import replace

from .builder import Builder
from .values import I32, Kernel, PixelStore, Value

ROWS = 4
# A longer kernel is bound by arithmetic, and its registers are better spent on more threads.
_MAX_INSTRUCTIONS = 256


def stacked(kernel: Kernel) -> Kernel:
    values = [s for s in kernel.body.statements if isinstance(s, Value)]
    straight = len(values) == len(kernel.body.statements) and kernel.fault.op == "const"
    if not straight or len(values) > _MAX_INSTRUCTIONS or len(kernel.stores) > 1:
        return kernel
    b = Builder()
    last = b.emit("sub", b.emit("param", type=I32, attr=1), b.const(1, I32))
    copies: dict[tuple[Value, int], Value] = {}

    def new(value: Value, row: int) -> Value:
        return b.const(value.attr, value.type) if value.op == "const" else copies[value, row]

    for value in values:
        for row in range(ROWS):
            args = (new(arg, row) for arg in value.args)
            copy = b.emit(value.op, *args, type=value.type, attr=value.attr)
            if value.op == "y" and row:
                # Rows beyond the launch repeat its last, which the same thread writes.
                copy = b.emit("min", b.emit("add", copy, b.const(row, I32)), last)
            copies[value, row] = copy
    stores = tuple(
        PixelStore(new(position, row), tuple(new(channel, row) for channel in channels))
        for row in range(ROWS)
        for position, channels in kernel.stores
    )
    return replace(kernel, body=b.block, stores=stores, rows=ROWS)
