"""Which files a job's tables read in which frames, told from the tables of any one frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from ..base.errors import JobError, Problem, Where
from ..base.limits import MAX_RETIMED
from ..fills.group import LayerGroup
from ..language.paths import Pattern
from ..language.values import Table
from ..ops.draw import Draw
from .contents import SCALARS
from .layer import Layer, first_plate


class _Turn(NamedTuple):
    """A layer with `frames` or `frame`, on the way to a file."""

    layer: Layer
    # If not, it is read at its nearest frame, for its size.
    is_left_out_beyond: bool


class PathRead(NamedTuple):
    """A key that holds a path, and the layers whose timing lies between it and the job."""

    table: Table
    key: str
    pattern: Pattern
    route: tuple[_Turn, ...]

    def frames_for(self, frames: Iterable[int]) -> dict[int, int]:
        """For each of the job's frames in which it is read, the frame that it is read at."""
        found = {frame: frame for frame in frames}
        for layer, is_left_out_beyond in self.route:
            if layer.frames and is_left_out_beyond:
                found = {job: own for job, own in found.items() if own in layer.frames.frames}
            elif layer.frames:
                found = {job: layer.frames.frames.nearest(own) for job, own in found.items()}
            if layer.frame:
                found = {job: layer.frame.at(own) for job, own in found.items()}
        return found


def paths_read(layers: Sequence[Layer], others: Sequence[Table] = ()) -> list[PathRead]:
    """Of layers that are drawn together, and of other tables."""
    reads: list[PathRead] = []
    # A value, the turns before it, and whether it is a layer that is only drawn.
    pending: list[tuple[Any, tuple[_Turn, ...], bool]] = [
        *((layer, (), is_only_drawn) for layer, is_only_drawn in _stack(layers)),
        *((table, (), False) for table in others),
    ]
    pending.reverse()
    seen, turns = set[object](), 0
    while pending:
        value, route, is_only_drawn = pending.pop()
        if isinstance(value, Layer) and (value.frames or value.frame):
            route = (*route, _Turn(value, is_only_drawn))
            if (turns := turns + 1) > MAX_RETIMED:
                raise too_many_retimed(value.where)
        if (mark := (id(value), *[(id(layer), flag) for layer, flag in route])) in seen:
            continue
        seen.add(mark)
        if isinstance(value, Table):
            reads += (PathRead(value, key, path, route) for key, path in _paths_in(value))
        pending += [(item, route, flag) for item, flag in _within(value)][::-1]
    return reads


def too_many_retimed(where: Where) -> JobError:
    message = f"one frame may take at most {MAX_RETIMED} pictures from other frames"
    return JobError(Problem(message, where))


def _paths_in(table: Table) -> Iterator[tuple[str, Pattern]]:
    """A key may hold a list of them, as `font` does."""
    for key, value in msgspec.structs.asdict(table).items():
        if type(value) in SCALARS:
            continue
        for item in value if type(value) is tuple else (value,):
            if isinstance(item, Pattern):
                yield key, item


def _stack(layers: Sequence[Layer]) -> Iterator[tuple[Layer, bool]]:
    """The one that holds the first image passes on its size and metadata in every frame."""
    carrier = next(iter(first_plate(layers)), None)
    return ((layer, layer is not carrier) for layer in layers)


def _within(value: Any) -> Iterable[tuple[Any, bool]]:
    if isinstance(value, LayerGroup):
        return _stack(value.layers)
    if isinstance(value, Draw):
        return [(value.picture.layer, True), (value.mask, False)]
    if isinstance(value, Table):
        value = msgspec.structs.astuple(value)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return [(item, False) for item in items if type(item) not in SCALARS]
