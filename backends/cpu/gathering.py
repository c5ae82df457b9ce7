"""Finds the work on a block's many gathers, which is done for a few lanes at a time.

Each lane's address takes a register, and each gathered word another. With all lanes at once, most
of the time would go into spilling them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...shaders.compiler.ir.values import LOADS, BlockEntry, Kernel, Value, operands, walk
from .addresses import Cluster

GROUP_LANES = 8
_FEWEST_CLUSTERS = 8
_ACROSS_LANES = ("consecutive", "first_lane", "all_lanes", "unzip", "prefetch")


class Gathering(NamedTuple):
    """The gathers of a block, and all its instructions that depend on them."""

    values: list[Value]
    # What they take from before, but for addresses, and those of them that are needed afterwards.
    inputs: list[Value]
    outputs: list[Value]


def find_gathering(
    kernel: Kernel, statements: Sequence[BlockEntry], clusters: Mapping[Value, Cluster]
) -> Gathering | None:
    """None unless the gathers are many, and it can all be put off until the block's end."""
    if len({id(cluster) for cluster in clusters.values()}) < _FEWEST_CLUSTERS:
        return None
    values: dict[Value, None] = {}
    for statement in statements:
        if not isinstance(statement, Value):
            return None
        follows = any(arg in values for arg in statement.args)
        if follows and statement.op in (*LOADS, *_ACROSS_LANES):
            return None
        if follows or statement in clusters:
            values[statement] = None
    args = (arg for value in values if value not in clusters for arg in value.args)
    inputs = [arg for arg in dict.fromkeys(args) if arg not in values]
    others = (statement for statement in walk(kernel.body) if statement not in values)
    needed = {*kernel.outputs(), *(value for other in others for value in operands(other))}
    return Gathering(list(values), inputs, [value for value in values if value in needed])
