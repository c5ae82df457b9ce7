"""Finds the work that a map needs only if it shrinks its input: the pyramid, and reading it.

A level adds nothing to a pixel whose ellipse is too small for it, so leaving it out changes no bit.
"""

from collections.abc import Collection

from ..graph.mapping import Mapped
from ..graph.pyramid import NO_SIZE
from ..plan.bindings import Bindings
from ..plan.template import Launch, Stage


def least_size(bindings: Bindings, launch: Launch) -> float | None:
    """If it reads a smaller copy for a map: the size that an ellipse must pass to use that."""
    if launch.piecewise is None:
        return None
    (use,) = launch.piecewise.read.uses
    reach = bindings.arguments[launch].ways[use][-1]
    assert isinstance(reach, Mapped)
    return reach.sizes[0] if reach.sizes[0] > NO_SIZE else None


def smaller_copies(bindings: Bindings, whole: Collection[Stage]) -> set[Stage]:
    """The stages that only such launches need, and that can be made at any later time.

    The `whole` stages keep all their rows until the frame ends.
    """
    stages = bindings.template.stages
    needed = {stage for stage in stages if not stage.launches or stage.host_step is not None}
    for stage in reversed(stages):
        if stage.is_output or stage in needed:
            needed.add(stage)
            for launch in stage.launches:
                piecewise = launch.piecewise
                spared = piecewise.read if piecewise and least_size(bindings, launch) else None
                needed.update(read.stage for read in launch.reads if read is not spared)
    copies = set(stages) - needed
    inputs = {read.stage for stage in copies for each in stage.launches for read in each.reads}
    return copies if inputs <= {*copies, *whole} else set()
