"""Builds a job's graph, one frame at a time."""

from collections.abc import Callable
from dataclasses import replace

from ..base.environment import Environment
from ..base.errors import Problems, located
from ..color.manager import Colors
from ..color.space import RAW, Space
from ..fills.image import Image
from ..images.read.library import Images
from ..images.read.reader import ImageFile
from ..job.job import Job, Render
from ..job.schema import Viewport
from ..picture.context import Context
from ..picture.picture import Picture
from .delivery import Delivery, deliver
from .layers import composite, first_image


class Scene:
    def __init__(
        self, job: Job, environment: Environment, colors: Callable[[str | None], Colors], first: int
    ) -> None:
        """The first image of the frame `first` decides the working space and default depth."""
        self.job, self._environment = job, environment
        settings = job.settings.color
        renders = job.renders(first, job.clock.timecode(first))
        with located(job.settings.where.child("color").child("config")):
            self.colors = colors(job.config())
        image = self._leading_image(renders)
        file = image.file(Images()) if image else None
        self._float_input = bool(file and file.is_float and file.format.layout.element == "float32")
        with located(settings.where.child("working")):
            self.working = self._working_space(settings.working, image, file)
        self._wants_timecode = job.mentions("timecode", "layer", "output")

    def _leading_image(self, renders: list[Render]) -> Image | None:
        layer = first_image(renders[0].layers) if renders else None
        return layer.fill if layer and isinstance(layer.fill, Image) else None

    def _working_space(
        self, name: str | None, image: Image | None, file: ImageFile | None
    ) -> Space:
        if name is not None:
            return self.colors.space(name, None)
        space = image.known_space(file, self.colors, None) if image and file else None
        if space and space != RAW and self.colors.is_scene_linear(space):
            return space
        return self.colors.default_working()

    def deliveries(self, frame: int, every_output: bool = False) -> list[Delivery]:
        images, clock = Images(), self.job.clock
        renders = self.job.renders(frame, clock.timecode(frame))
        image = self._leading_image(renders)
        # A plate's own timecode wins over one counted from the frame number.
        if image and self._wants_timecode and (timecode := image.file(images).timecode):
            renders = self.job.renders(frame, timecode)
        base = Context(self.colors, self.working, images, clock, frame, self._environment)
        problems, deliveries = Problems(), []
        pictures: dict[int, Picture] = {}
        for _, viewport, layers, output, wanted in renders:
            if not wanted or (output.frames and frame not in output.frames and not every_output):
                continue
            context = _in_viewport(base, viewport)
            with problems.gathering(), located(self.job.settings.where):
                if id(layers) not in pictures:
                    pictures[id(layers)] = composite(layers, context, viewport is not None)
                deliveries.append(
                    deliver(output, viewport, pictures[id(layers)], context, self._float_input)
                )
        problems.raise_any()
        if image and image.channels is None:
            self._tell_of_lost_channels(image, image.file(images), deliveries)
        return deliveries

    def _tell_of_lost_channels(
        self, image: Image, file: ImageFile, deliveries: list[Delivery]
    ) -> None:
        """Aloud only where the output could have held them."""
        recorder = self._environment.recorder
        for delivery in deliveries:
            header, output = delivery.panels[0].header, delivery.output
            written = dict(header.extras)
            lost = [name for name in file.unused if name not in written]
            if lost and output.channels == "all":
                is_exr = header.extension == "exr"
                why = "; a job with a viewport passes none on" * bool(is_exr and self.job.viewports)
                (recorder.notify if is_exr else recorder.assume)(
                    f"{output.path} lacks these channels of {image.path}: {', '.join(lost)}{why}"
                )


def _in_viewport(context: Context, viewport: Viewport | None) -> Context:
    if viewport is None:
        return context
    size, physical, wrap = viewport.size, viewport.physical, viewport.wrap or ""
    density = physical and (size[0] / physical[0].metres, size[1] / physical[1].metres)
    return replace(
        context,
        size=size,
        scale=viewport.scale,
        pixels_per_metre=density,
        latent=viewport.latent,
        wrap=("x" in wrap, "y" in wrap),
    )
