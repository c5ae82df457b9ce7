"""Finds the memory that a whole run needs, once one of its frames has not fitted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..base.errors import JobError, RenderError
from ..plan.planner import Planner
from ..plan.tiles import Shortage
from ..scene.scene import due_in
from .checked import CheckedShot
from .engine import graph_of

# Of a longer run, this many frames are planned, evenly spread.
_MOST_FRAMES = 256


def of_whole_run(shortage: Shortage, shots: Sequence[CheckedShot]) -> Shortage:
    """A later frame or shot may need more, as with a blur that grows or a larger plate."""
    planner, needed = Planner(), shortage.needed
    for shot, frame in _spread(shots):
        # Only the total can be short, and a frame that fits it costs little to plan.
        limits = shortage.limits._replace(total=needed, device=needed, host=needed)
        try:
            # A frame that cannot be built will say so in its turn.
            with suppress(JobError, RenderError):
                if deliveries := shot.scene.build(frame, due_in(frame)).deliveries:
                    sink_bytes = sum(delivery.sink_bytes for delivery in deliveries)
                    planner.plan(graph_of(deliveries), limits, sink_bytes)
        except Shortage as larger:
            needed = max(needed, larger.needed)
    return Shortage(needed, shortage.limits, shortage.cause)


def _spread(shots: Sequence[CheckedShot]) -> Iterator[tuple[CheckedShot, int]]:
    """The ends come first, as what grows or shrinks is largest at one of them."""
    frames = [(shot, frame) for shot in shots for frame in shot.agenda.targets]
    count = min(len(frames), _MOST_FRAMES)
    chosen = [frames[i * (len(frames) - 1) // max(1, count - 1)] for i in range(count)]
    yield from (*chosen[-1:], *chosen[:-1])
