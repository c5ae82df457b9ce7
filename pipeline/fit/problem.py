"""A job with free keys, against a picture: what the solver asks its questions of."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..base.errors import JobError, Problem, Where
from ..base.region import Region
from ..base.report import Observer
from ..color.space import RAW, Space
from ..graph.makers import colored, flat, framed, from_array, shifted
from ..images.header import Header
from ..job.job import Render
from ..job.output import Output
from ..language.clock import Clock
from ..language.frames import Frames
from ..language.paths import Pattern
from ..language.source import Section
from ..run.checked import check_in_job
from ..run.one_output import as_array
from ..run.prepared import PreparedJob
from ..run.shots import Shot
from ..scene.scene import Built, Choice, Scene
from .keys import FreeKeys
from .reference import contrast_of, leave_out, mask_levels, read_shown, space_of
from .residuals import Scale, Yardstick, smoothed

# Of the pixels that count at the start, at least this share must stay finite.
_KEPT = 0.9


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """The flags of `fit`."""

    to: str
    free: list[str]
    mask: str | None = None
    space: str | None = None
    keep_clipped: bool = False
    frame: int | None = None
    write: list[Path]


class Distance(NamedTuple):
    """The root mean square difference over the values that count, and their total weight."""

    error: float
    weight: float


class FitProblem:
    """The first output of a job, in one frame, and the picture that it should come near."""

    def __init__(
        self, job: PreparedJob, shot: Shot, request: FitRequest, observer: Observer
    ) -> None:
        self.job, self._shot, scene = job, shot, job.scene
        self.frame = frame = scene.job.frames.order[0] if request.frame is None else request.frame
        check_in_job(scene.job, Frames((frame,)))
        self.render = min(scene.job.renders(frame), key=_place)
        self.keys = FreeKeys(request.free, shot.raw, scene, frame)
        for key in self.keys.keys:
            if key.position[0] == "vars" and key.position[1] in shot.variables:
                raise key.error("--var holds this fixed; give its start with --set instead")
        if not isinstance(self.render.output.channels, str):
            observer.notice("the output lists channels, but it is R, G and B that are compared")
        header = self._header(_in_one_piece)
        self._written_space = header.space
        self.box = Region.of_size(*header.display.size)

        reference = read_shown("--to", request.to, job, shot, frame, header)
        self._has_alpha = reference.has_alpha and header.layout.channels % 2 == 0
        written = self._space_if_written(header, reference.is_float)
        self.space = space_of(reference, request.space, written, scene, observer)
        self._steps = scene.colors.convert(self._space_of_floats(), self.space)
        leave_out(reference, self._has_alpha, request.keep_clipped)
        self.contrast = contrast_of(reference)
        mask, paths = flat(self.box, (1, 1, 1, 1), True), [reference.path]
        if request.mask is not None:
            shown = read_shown("--mask", request.mask, job, shot, frame, header)
            mask, paths = from_array("mask", mask_levels(shown)), [*paths, shown.path]
        self.paths = list(filter(None, paths))
        node = from_array("reference", reference.pixels)
        self._yardstick = Yardstick(node, mask, not reference.is_float)

    def _choice(self, change: Callable[[Output], Output]) -> Choice:
        def choose(render: Render) -> Output | None:
            return change(render.output) if _place(render) == _place(self.render) else None

        return choose

    def as_written(self) -> Choice:
        """The output as an array, but in the space that its own file has."""

        def change(output: Output) -> Output:
            output, space = as_array(_in_one_piece(output)), self._written_space
            return output if space == RAW else replace(output, space=space.name)

        return self._choice(change)

    def _header(self, change: Callable[[Output], Output]) -> Header:
        built = self.job.scene.build(self.frame, self._choice(change))
        if built.used.is_skipped:
            raise JobError(f'frame {self.frame} has no image, and missing is "skip"; set --frame')
        return built.deliveries[0].panels[0].header

    def _as_floats(self, output: Output) -> Output:
        """Before it is rounded or cut into panels."""
        channels, output = "rgba" if self._has_alpha else "rgb", as_array(_in_one_piece(output))
        return replace(output, depth="float", dither=False, channels=channels, alpha=None)

    def _space_if_written(self, header: Header, is_float: bool) -> Space:
        """Of a file of floats, or of integers, in the place of the output's own."""
        scene = self.job.scene
        if is_float == header.layout.element.startswith("float"):
            return header.space
        if is_float:
            return self._space_of_floats()
        is_chosen = header.space not in (scene.working, RAW)
        return header.space if is_chosen else scene.colors.srgb_for(header.space)

    def _space_of_floats(self) -> Space:
        """Floats that come from an untagged image are not tagged, though they have a space."""

        def as_png(output: Output) -> Output:
            return replace(
                self._as_floats(output), path=_file_of_kind("png"), depth=8, layout="nhwc"
            )

        space = self._header(self._as_floats).space
        is_untagged = space == RAW and self._header(as_png).space != RAW
        return self.job.scene.working if is_untagged else space

    def build(self, scene: Scene) -> Built:
        return scene.build(self.frame, self._choice(self._as_floats))

    def scene_of(self, raw: Section) -> Scene:
        return self.job.scene_of(raw, self._shot.variables, self.job.scene.job.clock.first)

    def scene_with(self, values: np.ndarray, as_tracks: bool = False) -> Scene:
        return self.scene_of(self.keys.job_with(values, as_tracks))

    def allows(self, values: np.ndarray) -> bool:
        """Whether a job in which they are written would render, at the same size."""
        try:
            return self.build(self.scene_with(values)).deliveries[0].size == self.box.size
        except JobError:
            return False

    def residuals(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        cells = self._cells(self.scene_with(values, as_tracks=True), scale, False)
        return (smoothed(cells) if scale.is_coarse else cells).ravel()

    def distance(self, scene: Scene, scale: Scale) -> Distance:
        squares, count = self._cells(scene, scale, True).sum((0, 1), np.float64)[:2]
        return Distance(math.sqrt(squares / count) if count else 0.0, count * scale.side**2)

    def keeps_pixels(self, start: Distance, scale: Scale, values: np.ndarray) -> bool:
        """Whether nearly all that counted at the start is still finite."""
        return self.distance(self.scene_with(values, True), scale).weight >= _KEPT * start.weight

    def check_overlap(self, start: Distance) -> None:
        if not start.weight:
            message = (
                "no pixel is left to compare: all are masked, clipped or not finite; "
                "for a picture of pure black and white, add --keep-clipped"
            )
            raise JobError(Problem(message, Where("--to")))

    def _cells(self, scene: Scene, scale: Scale, wants_squares: bool) -> np.ndarray:
        built = self.build(scene)
        node = built.deliveries[0].node
        node = colored(
            framed(shifted(node, -node.window.x0, -node.window.y0), self.box), self._steps
        )
        return self.job.pixels(self._yardstick.cells(node, scale, wants_squares), built)


def _place(render: Render) -> tuple[int, int]:
    return render.output_index, render.viewport_index


def _file_of_kind(extension: str) -> Pattern:
    return Pattern((f"fitted.{extension}",), 0, Clock())


def _in_one_piece(output: Output) -> Output:
    return (
        replace(output, split=None, path=_file_of_kind(output.extension))
        if output.split
        else output
    )
