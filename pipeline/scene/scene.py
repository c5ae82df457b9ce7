"""Builds a job's graph, one frame at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base.environment import Environment
from ..base.errors import Problems, located
from ..base.files import Files
from ..base.region import Region
from ..color.manager import Colors
from ..color.space import RAW, Space
from ..fills.kinds import is_image
from ..fills.plate import Plate
from ..images.metadata import TIMECODE_KEY
from ..images.timecode import Timecode
from ..job.job import Job, Render
from ..job.layer import Layer, chains_in, first_plate, inputs_within
from ..job.output import Output
from ..job.timecodes import image_timecode
from ..language.variables import CHANNEL_NAMES
from ..picture.context import Canvas, Context
from ..picture.credits import NO_CREDITS, Credits
from ..picture.inputs import ArrayShape, Dependencies, Inputs
from ..picture.picture import Picture
from .delivery import Delivery, deliver, refuse_missing_pictures
from .losses import Original
from .originals import original_of
from .pictures import PictureBuilder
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
        leading = first_plate(_first_layers(job.renders(first)))
        with located(job.settings.where.child("color").child("config")):
            variables = tuple(sorted(settings.context.items()))
            self.colors = colors(job.config()).variant(variables, settings.file_rules)
        inputs = Inputs(first, files, {}, environment)
        with located(settings.where.child("working")):
            self.working = self._working_space(settings.working, leading, inputs)
        # By the index of the output, or under None for the composite: one for each picture.
        self._originals: dict[int | None, list[Original]] = {}
        renders = job.renders(first)
        for number, render in enumerate(renders):
            if _original_key(render) not in self._originals:
                frame = job.frame_to_try(render.output, first)
                there = render if frame == first else job.renders(frame)[number]
                stacks = [(key.layer,) for key in there.output.pictures] or [there.layers]
                self._originals[_original_key(render)] = [
                    original_of(each, job, self.colors, self.working, inputs.at(frame))
                    for each in stacks
                ]
        self._films = {render.output_index for render in renders if render.output.is_film}
        self._pictures = PictureBuilder(job.memo)
        self._wants_timecode = job.reads("timecode")
        self._names_channels = job.reads(CHANNEL_NAMES)
        self._first_files = inputs.used.snapshots

    def is_current(self) -> bool:
        """Whether the files that it has settled on or pinned are still as they were."""
        return not self._files.have_changed() and all(s.is_current() for s in self._first_files)

    def _working_space(self, name: str | None, leading: Sequence[Layer], inputs: Inputs) -> Space:
        if name is not None:
            return self.colors.space(name, None)
        space = None
        if leading and isinstance(plate := leading[-1].fill, Plate):
            space = plate.known_space(inputs_within(leading, inputs), self.colors, None)
        if space and space != RAW and self.colors.is_scene_linear(space):
            return space
        return self.colors.default_working()

    def build(
        self,
        frame: int,
        choose: Choice,
        arrays: Mapping[str, ArrayShape] | None = None,
        credits: Credits = NO_CREDITS,
        edit: Callable[[Render], Render] = lambda render: render,
    ) -> Built:
        """`edit` may change the tables of each render, before `choose` sees it."""
        inputs = Inputs(frame, self._files, arrays or {}, self._environment)
        renders = self.job.renders(frame)
        if self._wants_timecode:
            timecode = self._timecode(_first_layers(renders), frame, inputs)
            if timecode != self.job.clock.timecode(frame):
                renders = self.job.renders(frame, timecode)
        problems, deliveries = Problems(), []
        # By the identity of their layers, which outputs share where they can.
        composites: dict[tuple[int, int], Picture] = {}
        for number, render in enumerate(map(edit, renders)):
            if (output := choose(render)) is None:
                continue
            with problems.gathering(), located(self.job.settings.where):
                context, key = (
                    self._context(render, inputs, credits),
                    (render.viewport_index, id(render.layers)),
                )
                if not output.pictures and key not in composites:
                    composites[key] = self._pictures.composite(render.layers, context)
                pictures = list(map(context.picture, output.pictures)) or [composites[key]]
                # An output has the same channels in every frame.
                pictures = [p.but(has_alpha=True) if p.has_gaps else p for p in pictures]
                if render.output_index in self._films:
                    pictures = [self._with_timecode(p, render, frame, inputs) for p in pictures]
                given = output, render.viewport, pictures, self._originals[_original_key(render)]
                deliveries.append(Recall(self._memo, context)(("output", number), deliver, *given))
                credits.note("output", output, deliveries[-1].packed)
        problems.raise_any()
        if inputs.used.lacks_picture:
            refuse_missing_pictures(deliveries)
        return Built(deliveries, inputs.used)

    def build_each(self, frame: int, credits: Credits = NO_CREDITS) -> list[Delivery]:
        """Every wanted output once, whether or not it is written in that frame."""
        renders = [render for render in self.job.renders(frame) if render.wanted]
        frames = [self.job.frame_to_try(render.output, frame) for render in renders]

        def tried_in(own: int) -> Iterator[Delivery]:
            def choose(render: Render) -> Output | None:
                is_due = render.wanted and self.job.frame_to_try(render.output, frame) == own
                return render.output if is_due else None

            return iter(self.build(own, choose, credits=credits).deliveries)

        built = {own: tried_in(own) for own in dict.fromkeys(frames)}
        return [next(built[own]) for own in frames]

    def _with_timecode(
        self, picture: Picture, render: Render, frame: int, inputs: Inputs
    ) -> Picture:
        """A movie always has a timecode, which must agree with a burn-in of `{timecode}`."""
        if TIMECODE_KEY in picture.metadata:
            return picture
        text = self._timecode(render.shown, frame, inputs)
        if text == self.job.clock.timecode(frame) or not (timecode := Timecode.parse(text)):
            return picture
        return picture.but(metadata={**picture.metadata, TIMECODE_KEY: timecode.as_attribute()})

    def _timecode(self, layers: Sequence[Layer], frame: int, inputs: Inputs) -> str:
        chain = _timed_chain(layers, inputs)
        if not chain or not is_image(image := chain[-1].fill):
            return self.job.clock.timecode(frame)
        beyond = sum(layer.beyond for layer in chain)
        with located(image.where):
            return image_timecode(image, inputs_within(chain, inputs), beyond, self.job.clock)

    def _context(self, render: Render, inputs: Inputs, credits: Credits) -> Context:
        viewport = render.viewport
        box = Region.of_size(*viewport.size) if viewport else Region.of_size(1, 1)
        axes = (viewport and viewport.wrap) or ""
        canvas = Canvas(box, ("x" in axes, "y" in axes), self.working, render.viewport_index)
        context = Context(
            self.colors,
            self.working,
            self.job.clock,
            inputs,
            self._pictures,
            canvas,
            names_channels=self._names_channels,
            is_draft=self._environment.is_draft,
            credits=credits,
        )
        if viewport is None:
            return self._pictures.led_by(_leading_layers(render), context)
        size, physical = viewport.size, viewport.physical
        return context.but(
            size=size,
            scale=viewport.scale,
            pixels_per_metre=physical
            and (size[0] / physical[0].metres, size[1] / physical[1].metres),
            latent=viewport.latent,
            wrap=canvas.wrap,
        )


def _original_key(render: Render) -> int | None:
    return render.output_index if render.output.pictures else None


def due_in(frame: int) -> Choice:
    """The outputs that are wanted, and are written in that frame."""

    def choose(render: Render) -> Output | None:
        output = render.output
        return output if render.wanted and (not output.frames or frame in output.frames) else None

    return choose


def every_wanted(render: Render) -> Output | None:
    return render.output if render.wanted else None


def _leading_layers(render: Render) -> Sequence[Layer]:
    """Those among which to look for the first image."""
    is_own = render.output.pictures and not first_plate(render.layers)
    return render.shown if is_own else render.layers


def _first_layers(renders: Sequence[Render]) -> Sequence[Layer]:
    return _leading_layers(renders[0]) if renders else ()


def _timed_chain(layers: Sequence[Layer], inputs: Inputs) -> tuple[Layer, ...]:
    """The chain to the image that gives the timecode.

    That is the first. But where images take turns, it is the sequence that is nearest in time.
    """
    chains = []
    for chain in chains_in(layers):
        if isinstance(chain[-1].fill, Plate):
            chains.append(chain)
            if not any(layer.frames for layer in chain):
                break
    for chain in sorted(chains, key=_distance) if len(chains) > 1 else ():
        if is_image(image := chain[-1].fill) and (
            image.path.varies or image.picture_count(inputs_within(chain, inputs)) > 1
        ):
            return chain
    return chains[0] if chains else ()


def _distance(chain: Sequence[Layer]) -> int:
    return sum(abs(layer.beyond) for layer in chain)
