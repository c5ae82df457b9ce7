"""Settles what one output of a job does to its array, in one frame."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from ..base.errors import JobError, Problem
from ..base.region import Region
from ..color.space import Space
from ..fills.array import Array
from ..job.contents import tables_in
from ..job.job import Render
from ..job.output import Output
from ..language.frames import Frames
from ..picture.credits import Credits
from ..picture.inputs import ArrayShape
from ..run.checked import check_in_job
from ..scene.delivery import Delivery
from ..scene.scene import Choice, Scene
from .refusals import dependence_on_place, refuse_other_work
from .work import PixelWork, pixel_work

# With no viewport, work that is the same at these two sizes is taken to be so at any. The second
# is larger than any layer whose size or place is given in pixels.
_TRIAL_SIZES = (64, 48), (32749, 32719)


class PortableLook(NamedTuple):
    """A job's per-pixel work, and what a program must know to use it."""

    work: PixelWork
    frame: int
    source: Space
    result: Space
    is_scene_linear: bool
    # The only size that it takes, if it depends on a pixel's place.
    size: tuple[int, int] | None

    def comment(self) -> str:
        """For the head of a file of C or WGSL."""
        size = "any size" if self.size is None else "{} x {} pixels only".format(*self.size)
        lines = (
            f"Made by tensor-render compile, from frame {self.frame} of a job. It takes {size}.",
            f"In: {self.source.name}. Out: {self.result.name}.",
        )
        return "".join(f"// {re.sub(r'[^A-Za-z0-9 .,:()+-]', '_', line)}\n" for line in lines)


def look_of(
    scene: Scene, wanted: int | None, as_array: Choice, may_be_placed: bool
) -> PortableLook:
    """If it `may_be_placed`, work that depends on a pixel's place is made for its viewport."""

    def choose(render: Render) -> Output | None:
        output = as_array(render)
        return output and replace(output, depth="float", dither=False, layout="nhwc")

    def built_at(size: tuple[int, int]) -> tuple[Delivery, Credits]:
        shapes = {array.name: ArrayShape(*size, 4, "float32") for array in arrays}
        built = scene.build(frame, choose, shapes, credits := Credits())
        if not built.deliveries:
            raise JobError(Problem(f"it has no picture in frame {frame}", render.output.where))
        (delivery,) = built.deliveries
        refuse_other_work(delivery, Region.of_size(*size), credits)
        return delivery, credits

    frame = scene.job.frames.order[0] if wanted is None else wanted
    check_in_job(scene.job, Frames((frame,)))
    render = next(filter(as_array, scene.job.renders(frame)))
    tables = [*render.layers, *render.output.pictures, *render.output.ops]
    arrays = [table for table in tables_in(tables) if isinstance(table, Array)]
    size = render.viewport.size if render.viewport else _TRIAL_SIZES[0]
    delivery, credits = built_at(size)
    work = pixel_work(delivery)

    is_placed = work.reads_place
    if not is_placed and not render.viewport:
        delivery, credits = built_at(_TRIAL_SIZES[1])
        is_placed = not work.does_as(pixel_work(delivery))
    if is_placed and not may_be_placed:
        raise dependence_on_place(delivery, credits, "a LUT knows only colours")
    if is_placed and not render.viewport:
        raise dependence_on_place(delivery, credits, "add a [viewport] to compile it for one size")

    name = arrays[0].space
    source = scene.working if name is None else scene.colors.space(name, scene.working)
    return PortableLook(
        work,
        frame,
        source,
        delivery.panels[0].header.space,
        scene.colors.is_scene_linear(source),
        size if is_placed else None,
    )
