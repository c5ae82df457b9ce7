"""Builds a job's graph, one frame at a time."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..base.environment import Environment
from ..base.errors import Problems, located
from ..base.files import Files
from ..color.manager import Colors
from ..color.space import RAW, Space
from ..fills.image import Image
from ..fills.plate import Plate
from ..images.read.reader import ImageFile
from ..job.job import Job, Render
from ..job.schema import Output, Viewport
from ..picture.context import Context
from ..picture.inputs import ArrayShape, Dependencies, Inputs
from ..picture.picture import Picture
from .delivery import Delivery, deliver
from .layers import composite, first_plate
from .recall import Recall

# Gives the output to build for a render, or None to leave that out.
Choice = Callable[[Render], Output | None]


class Built(NamedTuple):
    """One frame's outputs, and all that building them has asked for."""

    deliveries: list[Delivery]
    used: Dependencies


class Scene:
    """A job with its colours settled, which can build any of its frames. It needs no device."""

    def __init__(
        self,
        job: Job,
        files: Files,
        environment: Environment,
        colors: Callable[[str | None], Colors],
        first: int,
    ) -> None:
        """The first image of the frame `first` decides the working space and default depth."""
        self.job, self._files, self._memo, self._environment = job, files, job.memo, environment
        settings = job.settings.color
        plate = _leading_plate(job.renders(first))
        with located(job.settings.where.child("color").child("config")):
            self.colors = colors(job.config())
        inputs = Inputs(first, files, {}, environment)
        file = plate.file(inputs) if isinstance(plate, Image) else None
        self._float_input = bool(file and file.is_float and file.format.layout.element == "float32")
        with located(settings.where.child("working")):
            self.working = self._working_space(settings.working, plate, inputs)
        self._wants_timecode = job.reads("timecode")
        # The first frame is built next, and need not open the file again.
        self._first_files = inputs.used.snapshots

    def _working_space(self, name: str | None, plate: Plate | None, inputs: Inputs) -> Space:
        if name is not None:
            return self.colors.space(name, None)
        space = plate.known_space(inputs, self.colors, None) if plate else None
        if space and space != RAW and self.colors.is_scene_linear(space):
            return space
        return self.colors.default_working()

    def build(
        self,
        frame: int,
        choose: Choice,
        arrays: Mapping[str, ArrayShape] | None = None,
    ) -> Built:
        inputs = Inputs(frame, self._files, arrays or {}, self._environment)
        renders = self.job.renders(frame)
        image = _leading_plate(renders)
        # A plate's own timecode wins over one counted from the frame number.
        if self._wants_timecode and isinstance(image, Image) and image.file(inputs).timecode:
            renders = self.job.renders(frame, image.file(inputs).timecode)
        base = Context(self.colors, self.working, self.job.clock, inputs)
        problems, deliveries = Problems(), []
        # By the identity of their layers, which outputs share where they can.
        pictures: dict[int, Picture] = {}
        for number, render in enumerate(renders):
            if (output := choose(render)) is None:
                continue
            viewport, layers, within = render.viewport, render.layers, render.viewport_index
            context = _in_viewport(base, viewport)
            with problems.gathering(), located(self.job.settings.where):
                if id(layers) not in pictures:
                    has_viewport = viewport is not None
                    pictures[id(layers)] = composite(
                        layers, context, has_viewport, self._memo, within
                    )
                recall = Recall(self._memo, context, "outputs")
                given = output, viewport, pictures[id(layers)], self._float_input
                deliveries.append(recall(number, deliver, *given))
        problems.raise_any()
        if isinstance(image, Image) and image.channels is None:
            self._tell_of_lost_channels(image, image.file(inputs), deliveries, inputs)
        return Built(deliveries, inputs.used)

    def _tell_of_lost_channels(
        self, image: Image, file: ImageFile, deliveries: list[Delivery], inputs: Inputs
    ) -> None:
        """Aloud only where the output could have held them."""
        for delivery in deliveries:
            header, output = delivery.panels[0].header, delivery.output
            written = dict(header.extras)
            lost = [name for name in file.unused if name not in written]
            if not lost or output.channels != "all":
                continue
            text = f"{output.path} lacks these channels of {image.path}: {', '.join(lost)}"
            if header.extension != "exr":
                inputs.assume(text)
            elif self.job.viewports:
                inputs.notify(f"{text}; a job with a viewport passes none on")
            else:
                inputs.notify(text)


def due_in(frame: int) -> Choice:
    """The outputs that are wanted, and are written in that frame."""

    def choose(render: Render) -> Output | None:
        output = render.output
        return output if render.wanted and (not output.frames or frame in output.frames) else None

    return choose


def every_wanted(render: Render) -> Output | None:
    return render.output if render.wanted else None


def _leading_plate(renders: list[Render]) -> Plate | None:
    layer = first_plate(renders[0].layers) if renders else None
    return layer.fill if layer and isinstance(layer.fill, Plate) else None


def _in_viewport(context: Context, viewport: Viewport | None) -> Context:
    if viewport is None:
        return context
    size, physical, wrap = viewport.size, viewport.physical, viewport.wrap or ""
    density = physical and (size[0] / physical[0].metres, size[1] / physical[1].metres)
    return context.but(
        size=size,
        scale=viewport.scale,
        pixels_per_metre=density,
        latent=viewport.latent,
        wrap=("x" in wrap, "y" in wrap),
    )
