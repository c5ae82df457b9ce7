"""A shot that has been checked, with its device: it can plan any of its frames."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...shaders.compiler.ir.errors import ShaderError
from ..base.errors import JobError, RenderError, Where, located
from ..execute.gpu_codecs import make_room_for_streams
from ..execute.kernels import Loaded
from ..job.job import Job
from ..language.clock import parse_frames
from ..plan.plan import Plan, plan_frame
from ..plan.stages import Launch
from ..plan.tiles import Limits
from ..scene.delivery import Delivery
from ..scene.scene import Scene
from .budget import detect_limits
from .devices import Shared
from .options import Options, resolve
from .pipe import piped
from .preflight import Writers, check_inputs, check_outputs
from .shots import Shot


class Prepared(NamedTuple):
    plan: Plan
    kernels: dict[Launch, Loaded]


def job_of(shot: Shot, options: Options) -> Job:
    adapt = partial(piped, name=options.stdout) if options.stdout else None
    return Job(shot.raw, shot.variables, options.only, adapt)


class Session:
    def __init__(
        self, job: Job, label: str, options: Options, shared: Shared, writers: Writers
    ) -> None:
        """`writers` holds the files that the run's other shots write, and gains this one's."""
        self.job, self.label, self.recorder = job, label, shared.recorder
        self.resources = resolve(options, job.settings.render)
        self.frames = frames = _selected(job, options.frames)
        renders = [r for r in job.renders(frames[0], job.clock.timecode(frames[0])) if r.wanted]
        for output in (render.output for render in renders):
            if output.frames and not set(output.frames) & {*job.frames, *frames}:
                raise output.error("frames", "none of these is among the job's frames")
        if options.stdout and len(renders) > 1:
            raise JobError(
                f"--stdout takes one output in one viewport, and this job has {len(renders)}; "
                "choose with --only OUTPUT, and with --set output.viewports=NAME"
            )
        self.inputs, skip = check_inputs(renders, frames)
        make_room_for_streams(len(frames), self.resources.threads)
        self.environment, self.kernels = shared.place(self.resources)
        first, deliveries = self._first_deliveries(shared, options.keep_going)
        self.agenda = check_outputs(
            deliveries, frames, self.inputs, skip, None if options.stdout else writers, label
        )
        memory = self.resources.memory
        left = memory and max(1, memory - sum(self.environment.reserved.values()))
        self.limits = detect_limits(self.kernels.device, self.resources._replace(memory=left))
        self._unsupported: set[str] = set()
        self._first = self._compiled(deliveries, self.limits)
        self.first_plan = self._first.plan
        is_whole = all(not d.output.frames or first in d.output.frames for d in deliveries)
        self._built = {first: deliveries} if is_whole else {}

    def _first_deliveries(self, shared: Shared, keep_going: bool) -> tuple[int, list[Delivery]]:
        """Every output is built once now, so that none is found wrong after others are written."""
        job, failures = self.job, []
        # What the first image decides comes from the job's first frame, whichever are rendered.
        for leader in sorted(job.frames) if keep_going else [job.clock.first]:
            try:
                self.scene = Scene(job, self.environment, shared.colors, leader)
                break
            except RenderError as error:
                failures.append(error)
        else:
            raise failures[0]
        for frame in self.frames if keep_going else self.frames[:1]:
            try:
                return frame, self.scene.deliveries(frame, every_output=True)
            except RenderError as error:
                failures.append(error)
        raise failures[0]

    def deliveries(self, frame: int) -> list[Delivery]:
        return self._built.pop(frame, None) or self.scene.deliveries(frame)

    def prepare(self, deliveries: Sequence[Delivery], limits: Limits) -> Prepared:
        planned = self.first_plan.deliveries
        is_same = len(planned) == len(deliveries) and deliveries[0] is planned[0]
        if is_same and limits.allow(self.first_plan.tiling.memory):
            return self._first
        return self._compiled(deliveries, limits)

    def _compiled(self, deliveries: Sequence[Delivery], limits: Limits) -> Prepared:
        while True:
            unsupported = set(self._unsupported)
            plan = plan_frame(deliveries, limits, unsupported)
            try:
                with self.recorder.timing("compile"):
                    kernels = {
                        launch: self.kernels.get(launch.program, self.recorder)
                        for launch in plan.launches
                    }
                return Prepared(plan, kernels)
            except ShaderError as error:
                shader = error.at.file if error.at else ""
                if not shader.startswith("OpenColorIO ") or shader in unsupported:
                    raise JobError(str(error)) from None
                self._unsupported.add(shader)
                self.recorder.notify(
                    f"a colour transform falls back to OpenColorIO's slower CPU processor: "
                    f"{error.message}"
                )


def _selected(job: Job, frames: str | None) -> Sequence[int]:
    if frames is None:
        return job.frames
    with located(Where("--frames")):
        chosen = parse_frames(frames)
        outside = set(chosen) - set(job.frames)
        # A job that names no frames of its own can be rendered at any.
        if outside and (job.settings.frames or job.settings.duration is not None):
            raise JobError(
                f"frame {min(outside)} is not in the job, "
                f"which runs from {min(job.frames)} to {max(job.frames)}"
            )
    return chosen
