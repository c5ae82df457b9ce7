"""A job that has been checked, with its device: it can plan any of its frames."""

from collections.abc import Sequence

from ...backends.kernels import Kernels, Loaded
from ...backends.selection import open_device
from ...shaders.compiler.errors import ShaderError
from ..delivery import Delivery
from ..errors import JobError, Where, located
from ..job.clock import parse_frames
from ..job.job import Job
from ..plan.plan import Plan, plan_frame
from ..plan.stages import Launch
from ..plan.tiles import Limits
from ..report import Recorder
from ..scene import Scene
from ..site import Site
from .budget import detect_limits
from .options import Options, resolve
from .preflight import check_inputs, check_outputs


class Session:
    def __init__(self, job: Job, options: Options, recorder: Recorder) -> None:
        self.recorder = recorder
        self.resources = resolve(options, job.settings.render)
        frames = _selected(job, options.frames)
        renders = job.renders(frames[0], job.clock.timecode(frames[0]))
        for output in (render.output for render in renders):
            if output.frames and not set(output.frames) & {*job.frames, *frames}:
                raise output.error("frames", "none of these is among the job's frames")
        inputs, skip = check_inputs(renders, frames)
        self.device = open_device(self.resources.backend, recorder.notify)
        info, (_, memory, _, threads, folder) = self.device.info, self.resources
        recorder.report.backend, recorder.report.device = info.backend, info.device
        self.site = Site(info, memory, threads, folder, options.offline, recorder)
        self.scene = Scene(job, self.site)
        # Every output is built once now, so that none is found wrong after others are written.
        deliveries = self.scene.deliveries(frames[0], every_output=True)
        self.agenda = check_outputs(deliveries, frames, inputs, skip)
        self.kernels = Kernels(self.device, self.resources.cache_folder, recorder.notify)
        left = memory and max(1, memory - sum(self.site.reserved.values()))
        self.limits = detect_limits(self.device, self.resources._replace(memory=left))
        self._unsupported: set[str] = set()
        self.first_plan, kernels = self._compiled(deliveries, self.limits)
        is_whole = all(not d.output.frames or frames[0] in d.output.frames for d in deliveries)
        self._ready = {frames[0]: (self.first_plan, kernels)} if is_whole else {}

    def prepare(self, frame: int, limits: Limits) -> tuple[Plan, dict[Launch, Loaded]]:
        ready = self._ready.pop(frame, None)
        if ready and limits.allow(ready[0].tiling.memory):
            return ready
        return self._compiled(self.scene.deliveries(frame), limits)

    def _compiled(
        self, deliveries: Sequence[Delivery], limits: Limits
    ) -> tuple[Plan, dict[Launch, Loaded]]:
        while True:
            unsupported = set(self._unsupported)
            plan = plan_frame(deliveries, limits, unsupported)
            try:
                with self.recorder.timing("compile"):
                    return plan, {
                        launch: self.kernels.get(launch.program) for launch in plan.launches
                    }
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
