"""Brings to the device what one launch reads of spills."""

from collections.abc import Mapping

from ...backends.device import Buffer, Queue
from ..base.region import Y
from ..plan.bindings import Excerpt
from ..plan.footprint import batch_rows, pitch_of, row_bytes
from ..plan.template import Stage
from .ring import View, view_of
from .spill import Spill

_SMALLEST_BUFFER = 256
# By a launch's source slot.
Wanted = Mapping[int, tuple[Stage, Excerpt]]


def view_of_excerpt(excerpt: Excerpt, period: tuple[int, int]) -> View:
    if not excerpt.rows:
        return view_of(excerpt.region, period)
    # See `is_picked` in `pictures.wgsl`.
    top = excerpt.rows[0]
    return view_of(excerpt.region.with_span(Y, top, top + excerpt.height), (period[0], -1))


class Excerpts:
    """A buffer for each source slot. Together they are never larger than one launch needs."""

    def __init__(self, queue: Queue, spills: Mapping[Stage, Spill]) -> None:
        self._queue, self._spills = queue, spills
        self.buffers: dict[int, Buffer] = {}
        self._sizes: dict[int, int] = {}
        # The channels of a Fourier transform ask for the same again and again.
        self._held: dict[int, tuple[Stage, Excerpt]] = {}

    def has(self, wanted: Wanted) -> bool:
        return all(self._held.get(slot) == each for slot, each in wanted.items())

    def fetch(self, wanted: Wanted) -> None:
        """No launch may be under way."""
        sizes = {slot: row_bytes(stage, it) * it.height for slot, (stage, it) in wanted.items()}
        if any(size > self._sizes.get(slot, 0) for slot, size in sizes.items()):
            for slot in [slot for slot, size in self._sizes.items() if size != sizes.get(slot)]:
                del self.buffers[slot], self._sizes[slot]
                self._held.pop(slot, None)
            for slot in sizes.keys() - self._sizes.keys():
                self.buffers[slot] = self._queue.allocate(max(sizes[slot], _SMALLEST_BUFFER))
                self._sizes[slot] = sizes[slot]
        for slot, each in wanted.items():
            if self._held.get(slot) != each:
                self._upload(self.buffers[slot], *each)
                self._held[slot] = each

    def _upload(self, buffer: Buffer, stage: Stage, excerpt: Excerpt) -> None:
        (region, planes, picked), spill = excerpt, self._spills[stage]
        size = row_bytes(stage, excerpt)
        step = batch_rows(size, excerpt.height)
        for first in range(0, excerpt.height, step):
            count, top = min(step, excerpt.height - first), region.y0 + first
            with self._queue.writing(buffer, first * size, count * size) as place:
                shape = count, len(planes), pitch_of(region.width), stage.layout.channels
                out = place.view(stage.layout.element).reshape(shape)
                for index, y in enumerate(picked[first : first + count]):
                    spill.read(region.with_span(Y, y, y + 1), planes, out[index : index + 1])
                if not picked:
                    spill.read(region.with_span(Y, top, top + count), planes, out)
