"""The object through which Python programs render. docs/python.md describes it."""

import sys
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, Unpack

from .base.arguments import as_names, as_path
from .base.errors import JobError, RenderError, device_errors
from .base.report import Observer, Recorder, Report
from .base.trace import write_trace
from .images.settings import any_size
from .run.destinations import Destinations
from .run.devices import Devices, Recollection
from .run.options import JobOptions, Options, ResourceOptions, RunOptions
from .run.pipe import Pipe, PipeClosed
from .run.run import Run
from .run.shared import Shared
from .run.shots import Jobs, JobSource, current_folder, load_shots

if TYPE_CHECKING:
    from .check.golden import Verdict
    from .run.prepared import PreparedJob

_NETWORKS = f"{__package__}.diffusion.network.engine"


class Renderer:
    """Owns devices, kernels, plans, colour configs and models, and keeps them between calls.

    Its options are the defaults of its methods. Several threads may use it at once.
    """

    def __init__(self, **options: Unpack[ResourceOptions]) -> None:
        _refuse_unknown("Renderer", options, ResourceOptions)
        self._defaults = Options(**options)
        self._devices, self._recollection = Devices(), Recollection()
        self._prepared: weakref.WeakSet[PreparedJob] = weakref.WeakSet()
        self._is_closed = self._has_models = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees its kernels, its jobs' buffers and threads, and a model that it has used."""
        self._is_closed = True
        for job in list(self._prepared):
            self._has_models |= job.has_models
            job.close()
        self._devices, self._recollection = Devices(), Recollection()
        # A process holds one model, since it takes a whole device; and none without this module.
        if self._has_models and (networks := sys.modules.get(_NETWORKS)):
            networks.release()

    def prepare(
        self, job: JobSource, *, observer: Observer | None = None, **options: Unpack[JobOptions]
    ) -> "PreparedJob":
        """Checks a job whose frames are wanted as arrays. It needs no path, and no output."""
        from .run.prepared import PreparedJob

        _refuse_unknown("prepare", options, JobOptions)
        chosen = self._options(options)
        # It must read the same files if the program changes its folder.
        (shot,) = load_shots([job], chosen, default_path="array.npy", folder=current_folder())
        with device_errors():
            prepared = PreparedJob(
                shot, chosen, observer or Observer(), self._devices, self._recollection
            )
        self._prepared.add(prepared)
        self._has_models |= prepared.has_models
        return prepared

    def render(
        self,
        job: Jobs,
        *,
        observer: Observer | None = None,
        report: Report | None = None,
        trace: Path | str | None = None,
        cluster: str | None = None,
        stream: BinaryIO | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[RunOptions],
    ) -> Report:
        """Renders a job, or several, to their files.

        A `report` that is passed in is added to, and holds what was done even if this raises.
        """
        chosen = self._options(options)
        if trace:
            chosen = replace(chosen, side_files={**chosen.side_files, "--trace": trace})
        recorder = Recorder(report or Report(), observer or Observer(), tracing=bool(trace))
        is_refused = False
        try:
            with recorder.timing("total"), self._running(recorder, cancel) as shared:
                shots = load_shots(job, chosen)
                if cluster:
                    from .farm.cluster import render_on_cluster

                    render_on_cluster(cluster, shots, chosen, shared)
                else:
                    run, destinations = Run(shots, chosen, shared).start(), Destinations()
                    if chosen.stdout:
                        destinations = Pipe(stream or sys.stdout.buffer, chosen.stdout, shared.stop)
                    with suppress(PipeClosed):
                        run.render_all(destinations)
        except JobError:
            is_refused = True
            raise
        finally:
            if trace and not is_refused:
                write_trace(Path(trace), recorder.spans)
        recorder.raise_failures()
        return recorder.report

    def plan(self, job: Jobs, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Checks a job and describes what rendering it would do. It writes no output."""
        from .run.summary import summarize

        chosen = replace(self._options(options), keep_going=False)
        # With no earlier plan to start from, the answer is that of the job alone.
        shared = Shared(Recorder(Report(), Observer()), self._devices)
        with any_size(), device_errors():
            return summarize(Run(load_shots(job, chosen), chosen, shared).start())

    def check(
        self,
        job: Jobs,
        golden: Path | str,
        *,
        update: bool = False,
        tolerance: float | None = None,
        outliers: int = 0,
        ignore: Sequence[str] = (),
        diffs: Path | str | None = None,
        observer: Observer | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[RunOptions],
    ) -> "list[Verdict]":
        """Renders a job aside, and compares each file with its golden."""
        from .check.comparison import Leeway
        from .check.golden import Golden

        chosen, recorder = self._options(options), Recorder(Report(), observer or Observer())
        leeway = Leeway(tolerance, outliers, as_names("ignore", ignore))
        folders = as_path("golden", golden), as_path("diffs", diffs) if diffs else None
        with self._running(recorder, cancel) as shared:
            run = Run(load_shots(job, chosen), chosen, shared).start()
            folder = Golden(run, *folders)
            return folder.update() if update else folder.check(leeway)

    def _options(self, options: Mapping[str, Any]) -> Options:
        if self._is_closed:
            raise RenderError("this renderer has been closed")
        return replace(self._defaults, **options)

    @contextmanager
    def _running(self, recorder: Recorder, cancel: threading.Event | None) -> Iterator[Shared]:
        shared = Shared(recorder, self._devices, self._recollection, cancel)
        try:
            with any_size(), device_errors():
                yield shared
        finally:
            # A plan's graph would keep what a heavy fill has cached for this run.
            if shared.has_models:
                self._has_models = True
                self._recollection.planner.forget()


def _refuse_unknown(function: str, options: Mapping[str, Any], known: Any) -> None:
    if unknown := options.keys() - known.__optional_keys__:
        raise TypeError(f"{function}() does not take {', '.join(sorted(unknown))}")


class OneCall(Renderer):
    """A renderer for one call of `render` or `check`. It leaves nothing on a device.

    Such calls share the layers and templates of their last few jobs.
    """

    _of_process = Recollection()

    def __init__(self) -> None:
        super().__init__()
        self._recollection = self._of_process
