"""Derivatives as a GPU has them: differences within a quad of two by two pixels.

Each pixel works out for itself what it needs of the other three, so no result depends on tiles.
`across` is its argument's value at the quad's other pixel along the axis in `attr`.
"""

from collections.abc import Sequence
from functools import partial

from .builder import Builder
from .values import Block, Branch, Loop, Value, walk

ACROSS = "across"
# One pixel's copy of each value.
_Lane = dict[Value, Value]


def append_in_quad(
    b: Builder,
    block: Block,
    position: Sequence[Value],
    here: Sequence[Value],
    beside: Sequence[Value],
) -> list[Value]:
    """Appends the block's work without `across`, and gives what it yields.

    In the block, `position` stands for x and y. They are `here`, and `beside` in the quad's other
    column and row.
    """
    if not _looks_across(block):
        b.block.statements += [*position, *block.statements]
        return block.yields
    xs, ys = zip(here, beside, strict=True)
    lanes = [dict(zip(position, (x, y), strict=True)) for y in ys for x in xs]
    # The simplifier drops whatever no derivative needs of the other pixels.
    return _copied(b, block, lanes, block.yields)[: len(block.yields)]


def _looks_across(*blocks: Block) -> bool:
    entries = (entry for block in blocks for entry in walk(block))
    return any(isinstance(entry, Value) and entry.op == ACROSS for entry in entries)


def _of(lanes: Sequence[_Lane], values: Sequence[Value]) -> list[Value]:
    return [lane.get(value, value) for lane in lanes for value in values]


def _assign(lanes: Sequence[_Lane], values: Sequence[Value], copies: Sequence[Value]) -> None:
    for index, lane in enumerate(lanes):
        lane.update(zip(values, copies[index * len(values) :], strict=False))


def _copied(
    b: Builder, block: Block, lanes: Sequence[_Lane], wanted: Sequence[Value]
) -> list[Value]:
    """Each pixel takes its own way, except into a derivative: there all follow the first."""
    for entry in block.statements:
        if isinstance(entry, Value):
            for index, lane in enumerate(lanes):
                if entry.op == ACROSS:
                    (lane[entry],) = _of([lanes[index ^ (1 << entry.attr)]], entry.args)
                else:
                    args = _of([lane], entry.args)
                    lane[entry] = b.emit(entry.op, *args, type=entry.type, attr=entry.attr)
            continue
        inner = (entry.body,) if isinstance(entry, Loop) else (entry.then, entry.otherwise)
        for group in [lanes] if _looks_across(*inner) else [[lane] for lane in lanes]:
            copy = _loop(b, entry, group) if isinstance(entry, Loop) else _branch(b, entry, group)
            _assign(group, entry.results, copy)
    return _of(lanes, wanted)


def _branch(b: Builder, branch: Branch, lanes: Sequence[_Lane]) -> list[Value]:
    arms = (branch.then, branch.otherwise)
    then, otherwise = (b.nested(partial(_copied, b, arm, lanes, arm.yields)) for arm in arms)
    return b.branch(_of(lanes, [branch.condition])[0], then, otherwise)


def _loop(b: Builder, loop: Loop, lanes: Sequence[_Lane]) -> list[Value]:
    def step(carried: list[Value]) -> list[Value]:
        _assign(lanes, loop.carried, carried)
        return [*_copied(b, loop.body, lanes, loop.body.yields), _of(lanes, [loop.again])[0]]

    return b.loop(_of(lanes, loop.initial), step)
