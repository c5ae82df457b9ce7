"""A job that a Python program renders frame by frame, from arrays to arrays."""

import operator
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, NamedTuple, SupportsIndex

from ...backends.device import Command
from ..base.errors import (
    JobError,
    Problem,
    RenderError,
    Where,
    device_errors,
    suggestion,
)
from ..base.files import Files
from ..base.memo import Memo
from ..base.report import Observer, Recorder, Report
from ..execute.worker import Worker
from ..fills.array import Array
from ..graph.nodes import Node
from ..images.settings import any_size, library_threads
from ..job.contents import tables_in
from ..job.job import Job, Render
from ..job.reads import paths_read
from ..language.frames import Frames
from ..language.source import Section
from ..language.variables import FRAME_IN_PATH, HEADER
from ..picture.credits import Credits
from ..picture.inputs import ArrayShape
from ..plan.planner import Planner
from ..scene.delivery import Delivery
from ..scene.scene import Built, Choice, Scene, every_wanted
from . import arrays
from .adjoint import WEIGHTS, adjoint_of, input_shape
from .arrays import Discarding, Filling, showing
from .budget import detect_limits
from .checked import check_in_job, check_output_names
from .claims import RealPaths
from .devices import Devices, Recollection
from .engine import Engine, Order
from .lending import Lender
from .one_output import OneOutput
from .options import Options, resolve
from .preflight import Selection, check_inputs
from .shared import Shared
from .shots import Shot


class _Loaded(NamedTuple):
    """The job as its files were when they were last read."""

    shared: Shared
    scene: Scene
    renders: list[Render]
    array_names: frozenset[str]
    reads_files: bool
    # Whether its tables differ from frame to frame.
    varies: bool


class PreparedJob:
    """A job that has been checked, and keeps its kernels, plans and buffers between calls.

    Several threads may call it at once. `report` adds up all the calls.
    """

    def __init__(
        self,
        shot: Shot,
        options: Options,
        observer: Observer,
        devices: Devices,
        recollection: Recollection,
        compiles_ahead: bool = True,
    ) -> None:
        self.report = Report()
        self._shot, self._options, self._recorder = shot, options, Recorder(self.report, observer)
        self._devices, self._recollection, self._memo = devices, recollection, Memo()
        self._calls = threading.local()
        # Those of the inputs of the last call, for `adjoint`.
        self._shapes: Mapping[str, ArrayShape] = {}
        with any_size():
            self._loaded = self._load()
            shared, scene = self._loaded.shared, self._loaded.scene
            self._resources = resources = resolve(options, scene.job.settings.render)
            first = [] if self._loaded.array_names else self._first_deliveries()
        kernels = devices.kernels(resources.backend, resources.cache_folder, self._recorder)
        self._device, self._engine = (
            kernels.device,
            Engine(Planner(), kernels, resources.cache_folder),
        )
        self.report.backend, self.report.device = (
            self._device.info.backend,
            self._device.info.device,
        )
        reserved = sum(shared.environment(resources).reserved.values())
        self._limits = detect_limits(self._device, resources, reserved)
        new_worker = partial(Worker, kernels, self._recorder, resources.threads, spins=True)
        self._lender = Lender(new_worker, self._device.current)
        if first and compiles_ahead:
            self._engine.prepare(first, self._limits, self._recorder)

    def _load(self) -> _Loaded:
        shot, stop = self._shot, _CurrentCancel(self._calls)
        shared = Shared(self._recorder, self._devices, self._recollection, stop)
        job = Job(shot.raw, shot.variables, shared.files, self._memo, self._options.only)
        check_output_names(self._options.only, job.output_names)
        renders = [render for render in job.renders(job.clock.first) if render.wanted]
        # The environment is read once, as the job is.
        self._shot = shot._replace(variables={**job.environment, **shot.variables})
        first = Frames((job.clock.first,))
        check_inputs(renders, Selection(first, first, first.order), shared.files)
        environment = shared.environment(resolve(self._options, job.settings.render))
        scene = Scene(job, shared.files, environment, shared.colors, job.clock.first)
        tables = [
            table
            for render in renders
            for table in (*render.layers, *render.output.pictures, *render.output.ops)
        ]
        names = frozenset(table.name for table in tables_in(tables) if isinstance(table, Array))
        varies = any(map(job.reads, ("frame", "timecode", FRAME_IN_PATH, HEADER)))
        return _Loaded(shared, scene, renders, names, bool(paths_read((), tables)), varies)

    def _first_deliveries(self) -> list[Delivery]:
        """Each output is checked, and the one that `array` gives by default is kept."""
        scene, renders = self._loaded.scene, self._loaded.renders
        scene.build(scene.job.clock.first, every_wanted)
        if renders[0].output.split:
            return []
        return scene.build(scene.job.clock.first, OneOutput.named(renders, None, None)).deliveries

    @property
    def has_models(self) -> bool:
        return self._loaded.shared.has_models

    @property
    def frames(self) -> Sequence[int]:
        return self._loaded.scene.job.frames.order

    def array(
        self,
        frame: SupportsIndex | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        out: Any = None,
        output: str | int | None = None,
        viewport: str | None = None,
        cancel: threading.Event | None = None,
    ) -> Any:
        """One output of one frame, as a `.npy` file would hold it, without the batch axis.

        By default that is the job's first frame, output and viewport. The result is `out` if that
        is given, a CuPy array if an input is on the GPU, and else a NumPy array.
        """
        with self._call(cancel), self._lender.worker() as worker:
            backend = self._device.info.backend
            given = self._inputs(inputs)
            target = None if out is None else arrays.as_output(out, backend)
            if target is not None:
                given = {name: arrays.apart_from(array, target) for name, array in given.items()}
            filling = Filling(target, any(map(arrays.is_on_gpu, given.values())))
            choose = OneOutput.named(self._loaded.renders, output, viewport)
            self._render(frame, given, choose, filling, worker)
        return filling.array if out is None else out

    def adjoint(
        self,
        array: Any,
        frame: SupportsIndex | None = None,
        *,
        shape: Sequence[int] | None = None,
        output: str | int | None = None,
        viewport: str | None = None,
        cancel: threading.Event | None = None,
    ) -> Any:
        """For a job that is a linear map A of one picture: A* of an array like its result.

        `shape` is that of the job's input: by default, as in the last call of `array`.
        """
        with self._call(cancel), self._lender.worker() as worker:
            loaded, number = self._loaded, self._frame_number(frame)
            choose = OneOutput.named(loaded.renders, output, viewport)
            layout = next(filter(choose.takes, loaded.renders)).output.layout
            weights = arrays.as_weights(array, self._device.info.backend, layout == "nchw")

            def build(own: ArrayShape | None) -> tuple[Built, Credits]:
                shapes = dict.fromkeys(loaded.array_names, own) if own else self._shapes
                return loaded.scene.build(number, choose, shapes, credits := Credits()), credits

            own = None
            if shape is not None:
                own = arrays.shape_from(shape)
            elif loaded.array_names and not self._shapes:
                own = input_shape(arrays.shape_of(weights), lambda tried: build(tried)[0])
            built, credits = build(own)
            node, channels = adjoint_of(built.deliveries[0], credits, arrays.shape_of(weights))
            return self._computed(showing(built, node, channels), {WEIGHTS: weights}, worker)

    @contextmanager
    def kernels(
        self, frame: SupportsIndex | None = None, inputs: Mapping[str, Any] | None = None
    ) -> Iterator[Callable[[int], None]]:
        """For timing: gives a function that runs all the frame's kernels so many times, and waits.

        They work on what one render of all the job's outputs has left on the device.
        """
        recordings: dict[int, Any] = {}

        def replay(times: int) -> None:
            if times not in recordings:
                recordings[times] = worker.queue.record(commands * times)
            worker.queue.replay(recordings[times])
            worker.queue.finish()

        with self.commands(frame, inputs) as (worker, commands):
            yield replay

    @contextmanager
    def commands(
        self, frame: SupportsIndex | None = None, inputs: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[Worker, list[Command]]]:
        """For tuning: the launches of one render, and the worker that holds their buffers."""
        commands: list[Command] = []
        with self._call(None), closing(self._lender.new_worker()) as worker:
            given = self._inputs(inputs)
            self._render(frame, given, every_wanted, Discarding(), worker, commands)
            yield worker, commands

    @property
    def scene(self) -> Scene:
        return self._loaded.scene

    @property
    def files(self) -> Files:
        return self._loaded.shared.files

    def input_paths(self) -> set[str]:
        """The real paths of what any output reads in any frame, but for the job's own file."""
        job, paths = self.scene.job, set[str]()
        for render in job.renders(job.clock.first):
            for read in paths_read(render.layers, [*render.output.ops, *render.output.pictures]):
                frames = job.frames.order if read.pattern.varies else job.frames.order[:1]
                taken = read.frames_for(frames).values()
                paths.update(map(str, (read.pattern.path, *map(read.pattern.at, taken))))
        return {*map(RealPaths().of, paths), *self._shot.raw.files[1:], *self.files.indirect}

    def scene_of(self, raw: Section, variables: Mapping[str, Any], frame: int) -> Scene:
        """That of other tables, with this job's files. Only what differs is built again."""
        shared = self._loaded.shared
        job = Job(raw, variables, shared.files, self._memo)
        return Scene(job, shared.files, shared.environment(self._resources), shared.colors, frame)

    def pixels(self, node: Node, built: Built) -> Any:
        """The RGBA of a node that has been made from that graph."""
        with self._call(None), self._lender.worker() as worker:
            return self._computed(showing(built, node, 4), {}, worker)

    def as_array(self, output: str | None, viewport: str | None) -> Choice:
        """What `array` builds of the scene, given those names."""
        return OneOutput.named(self._loaded.renders, output, viewport)

    def close(self) -> None:
        """Frees its buffers and threads. A call that is under way frees its own when it ends."""
        self._lender.close()

    @contextmanager
    def _call(self, cancel: threading.Event | None) -> Iterator[None]:
        if not self._lender.is_open:
            raise RenderError("this job, or its renderer, has been closed")
        self._calls.cancel = cancel
        with device_errors(), self._recorder.timing("total"), ExitStack() as cleanup:
            cleanup.enter_context(self._device.current())
            if self._loaded.reads_files:
                cleanup.enter_context(any_size())
                cleanup.enter_context(library_threads(self._resources.threads))
            if not self._loaded.scene.is_current():
                self._loaded = self._load()
            yield

    def _inputs(self, inputs: Mapping[str, Any] | None) -> dict[str, Any]:
        names, backend = self._loaded.array_names, self._device.info.backend
        if inputs is None:
            return {}
        if not isinstance(inputs, Mapping):
            message = f"expected a mapping from names to arrays, not {type(inputs).__name__}"
            raise JobError(Problem(message, Where("inputs")))
        for name in inputs:
            if name not in names:
                hint = suggestion(str(name), sorted(names)) if names else 'it has no fill = "array"'
                raise JobError(
                    Problem(f"the job takes no array called {name}: {hint}", Where("inputs"))
                )
        return {name: arrays.as_input(name, given, backend) for name, given in inputs.items()}

    def _render(
        self,
        frame: SupportsIndex | None,
        given: Mapping[str, Any],
        choose: Choice,
        target: Discarding,
        worker: Worker,
        log: list[Command] | None = None,
    ) -> None:
        loaded = self._loaded
        number = self._frame_number(frame)
        shapes = {name: arrays.shape_of(array) for name, array in given.items()}
        self._run(partial(self._built, loaded, number, choose, shapes), given, target, worker, log)
        self._shapes = shapes

    def _frame_number(self, frame: SupportsIndex | None) -> int:
        job = self._loaded.scene.job
        number = job.frames.order[0] if frame is None else _whole_number(frame)
        if number not in job.frames:
            check_in_job(job, Frames((number,)))
        return number

    def _computed(self, built: Built, given: Mapping[str, Any], worker: Worker) -> Any:
        filling = Filling(None, any(map(arrays.is_on_gpu, given.values())))
        self._run(lambda: built, given, filling, worker)
        return filling.array

    def _run(
        self,
        make: Callable[[], Built],
        given: Mapping[str, Any],
        target: Discarding,
        worker: Worker,
        log: list[Command] | None = None,
    ) -> None:
        check_stop = self._loaded.shared.environment(self._resources).check_stop

        def build() -> Built:
            check_stop()
            built = make()
            # Here, where a lack of memory is not taken for a reason to try smaller tiles.
            target.make_room(built.deliveries)
            return built

        order = Order(build, target.sink, self._recorder, check_stop, arrays=given, log=log)
        self._engine.render(order, worker, self._limits)
        self.report.frames += 1

    def _built(
        self, loaded: _Loaded, frame: int, choose: Choice, shapes: Mapping[str, ArrayShape]
    ) -> Built:
        """A job that is the same in every frame is built once for each size of its arrays."""
        place, given = ("frame", choose), (loaded.scene, shapes)
        built: Built | None = self._memo.find(place, given)
        if built is None:
            built = loaded.scene.build(frame, choose, shapes)
            used = built.used
            if used.is_skipped:
                raise RenderError(f'frame {frame} has no image, and missing is "skip"')
            if not (loaded.varies or used.is_volatile or used.frame is not None):
                self._memo.keep(place, given, built)
        return built


class _CurrentCancel(threading.Event):
    """The `cancel` of the call that this thread is in."""

    def __init__(self, calls: threading.local) -> None:
        super().__init__()
        self._calls = calls

    def is_set(self) -> bool:
        cancel = getattr(self._calls, "cancel", None)
        return cancel is not None and cancel.is_set()


def _whole_number(frame: Any) -> int:
    try:
        return operator.index(frame)
    except TypeError:
        raise JobError(
            Problem(f"expected a whole number, not {type(frame).__name__}", Where("frame"))
        ) from None
