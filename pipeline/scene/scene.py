"""Builds a job's graph, one frame at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..base.environment import Environment
from ..base.errors import JobError, Problems, RenderError, located
from ..base.files import Files
from ..color.manager import Colors
from ..color.space import RAW, Space
from ..fills.image import Image
from ..fills.plate import Plate
from ..images.header import INTEROP_KEY
from ..job.job import Job, Render
from ..job.output import Output
from ..job.schema import Layer, Viewport
from ..picture.context import Context
from ..picture.inputs import ArrayShape, Dependencies, Inputs
from ..picture.picture import Picture
from .delivery import Delivery, deliver
from .layers import composite, first_plate
from .losses import Depth, Original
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
            variables = tuple(sorted(settings.context.items()))
            self.colors = colors(job.config()).variant(variables, settings.file_rules)
        inputs = Inputs(first, files, {}, environment)
        with located(settings.where.child("working")):
            self.working = self._working_space(settings.working, plate, inputs)
        self._original = self._describe_original(job.renders(first), inputs)
        self._wants_timecode = job.reads("timecode")
        self._first_files = inputs.used.snapshots

    def is_current(self) -> bool:
        """Whether the files that it has settled on or pinned are still as they were."""
        return not self._files.have_changed() and all(s.is_current() for s in self._first_files)

    def _working_space(self, name: str | None, plate: Plate | None, inputs: Inputs) -> Space:
        if name is not None:
            return self.colors.space(name, None)
        space = plate.known_space(inputs, self.colors, None) if plate else None
        if space and space != RAW and self.colors.is_scene_linear(space):
            return space
        return self.colors.default_working()

    def _describe_original(self, renders: list[Render], inputs: Inputs) -> Original:
        image = _leading_plate(renders)
        if not isinstance(image, Image):
            return Original()
        file, layers = image.file(inputs), renders[0].layers
        space = image.known_space(inputs, self.colors, self.working)
        is_stated = image.space is not None or self.job.settings.color.working is not None
        is_unknown = space == RAW or (space is None and file.is_float and not is_stated)
        ids = [str(tag.value) for tag in file.tags if tag.source == INTEROP_KEY]
        if (count := image.picture_count(inputs)) > len(self.job.frames):
            inputs.notify(
                f"{image.path} has {count} pictures, and the job takes only "
                f'{len(self.job.frames)}; set frames = "1-{count}" for all'
            )
        return Original(
            str(image.path),
            file.is_float,
            file.bits,
            has_timecode=bool(file.timecode),
            other_channels=tuple(file.unused) if image.channels is None else (),
            aov_space=(space or self.working) if image.color_channels is None else None,
            is_unknown=is_unknown,
            interop=ids[0] if ids and len(layers) == 1 and image.space is None else "",
            deepest=_deepest(layers, inputs),
            raw_paths=tuple(
                str(layer.source.path)
                for layer in layers
                if isinstance(layer.source, Image)
                if not any(op.encodes for each in layer.chain for op in each.ops)
                if layer.source is image or layer.source.space is not None
                if layer.source.known_space(inputs, self.colors, self.working) == RAW
            ),
        )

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
                given = output, viewport, pictures[id(layers)], self._original
                deliveries.append(recall(number, deliver, *given))
        problems.raise_any()
        return Built(deliveries, inputs.used)


def _deepest(layers: Sequence[Layer], inputs: Inputs) -> Depth:
    depths = [Depth()]
    for image in (layer.source for layer in layers if isinstance(layer.source, Image)):
        # Building the frame tells of it, if that frame is rendered at all.
        with suppress(JobError, RenderError):
            file = image.file(inputs)
            depths.append(Depth(file.is_float, file.bits, str(image.path)))
    return max(depths, key=lambda depth: (depth.is_float, depth.bits))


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
    return layer.source if layer and isinstance(layer.source, Plate) else None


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
