"""Checks a shot: its keys, its files, and a first frame of each output. That needs no device."""

from collections.abc import Sequence
from functools import partial

from ...shaders.compiler.ir.errors import ShaderError
from ...shaders.compiler.ir.program import Call, Target
from ..base.errors import JobError, Problem, RenderError, Where, located, suggestion
from ..job.job import Job, Render
from ..language.frames import Frames, parse_frames
from ..plan.bindings import Bindings
from ..scene.delivery import Delivery
from ..scene.scene import Scene
from .claims import Claims
from .engine import graph_of
from .options import Options, resolve
from .pipe import piped
from .preflight import Author, agenda_of, check_inputs, check_outputs, protect_whole, select
from .shared import Shared
from .shots import Shot


def job_of(shot: Shot, options: Options, shared: Shared) -> Job:
    adapt = partial(piped, name=options.stdout) if options.stdout else None
    memo = shared.recollection.memo(shot.raw.where.file)
    return Job(shot.raw, shot.variables, shared.files, memo, options.only, adapt)


class CheckedShot:
    """A shot that is sound as far as can be told without rendering it."""

    def __init__(
        self,
        shot: Shot,
        job: Job,
        options: Options,
        shared: Shared,
        shard: slice,
        authors: Claims[Author],
    ) -> None:
        """`authors` holds the files that the run's other shots write, and gains this one's."""
        self.job, self.label = job, shot.label
        self.resources = resolve(options, job.settings.render)
        self.environment = shared.environment(self.resources)
        chosen = _chosen_frames(job, options.frames)
        renders = [render for render in job.renders(chosen.order[0]) if render.wanted]
        _check_renders(renders, job, chosen, options)
        selection = select(job.frames, chosen, [render.output for render in renders], shard)
        self.inputs, skip = check_inputs(renders, selection, shared.files)
        protect_whole(self.inputs, job.header_paths(), shared.files)
        self.scene = self._scene(shared, options.keep_going)
        self.first_frame, self.first_deliveries = self._first_deliveries(chosen, options.keep_going)
        self.agenda = agenda_of(self.first_deliveries, selection, skip)
        shared.files.indirect.update(shot.raw.files)
        if not options.stdout:
            inputs = self.inputs, shared.files.indirect
            check_outputs(self.first_deliveries, selection, inputs, authors, self.label)

    def _scene(self, shared: Shared, keep_going: bool) -> Scene:
        """What the first image decides comes from the job's first frame, whichever are rendered."""
        job, failures = self.job, []
        for first in sorted(job.frames) if keep_going else [job.clock.first]:
            try:
                return Scene(job, shared.files, self.environment, shared.colors, first)
            except RenderError as error:
                failures.append(error)
        raise failures[0]

    def _first_deliveries(self, chosen: Frames, keep_going: bool) -> tuple[int, list[Delivery]]:
        """Every output is built once now, so that none is found wrong after others are written."""
        failures = []
        for frame in chosen if keep_going else chosen.order[:1]:
            try:
                return frame, self.scene.build_each(frame)
            except RenderError as error:
                failures.append(error)
        raise failures[0]

    def check_shaders(self) -> None:
        """For a shot that is rendered elsewhere. Here, compiling its kernels would do this."""
        template = Bindings.afresh(graph_of(self.first_deliveries), ()).template
        for program in dict.fromkeys(launch.program for launch in template.launches):
            shaders = (call.source for call in program.calls if isinstance(call, Call))
            if any(shader and shader.is_users for shader in shaders):
                from ...shaders.compiler.lower.lower import lower

                try:
                    lower(program, Target(simd=False, native_logs=False))
                except ShaderError as error:
                    if not (error.at and error.at.file.startswith("OpenColorIO ")):
                        raise JobError(str(error)) from None


def _check_renders(renders: Sequence[Render], job: Job, chosen: Frames, options: Options) -> None:
    for output in (render.output for render in renders):
        if output.frames and not any(f in job.frames or f in chosen for f in output.frames):
            raise output.error("frames", "none of these is among the job's frames")
    if options.stdout and len(renders) > 1:
        raise JobError(
            f"--stdout takes one output in one viewport, and this job has {len(renders)}; "
            "choose with --only OUTPUT, and with --set output.viewports=NAME"
        )


def _chosen_frames(job: Job, frames: str | None) -> Frames:
    if frames is None:
        return job.frames
    with located(Where("--frames")):
        chosen = parse_frames(frames)
        check_in_job(job, chosen)
    return chosen


def check_output_names(only: Sequence[str], known: Sequence[str]) -> None:
    for name in sorted(set(only) - set(known)):
        message = f"no output is called {name}: {suggestion(name, known)}"
        raise JobError(Problem(message, Where("--only")))


def check_in_job(job: Job, frames: Frames) -> None:
    """A job that names no frames of its own can be rendered at any."""
    if job.settings.frames or job.settings.duration is not None:
        outside = min(job.frames.not_among(frames), default=None)
        if outside is not None:
            first, last = job.frames.span
            raise JobError(f"frame {outside} is not in the job, which runs from {first} to {last}")
