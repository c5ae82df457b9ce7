"""A run: its shots, all checked before any is rendered, and their frames in one list."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...backends import selection
from ...backends.errors import OutOfMemory
from ..base.errors import Cancelled, JobError, Problem, Problems, RenderError, Where
from ..base.report import Recorder
from ..execute.transfers import load_device_codecs
from ..job.job import Job
from ..plan.tiles import Shortage
from ..scene.fingerprint import engine_digest
from .batch import Batch, Task
from .checked import CheckedShot, check_output_names, job_of
from .claims import Claims
from .destinations import Destinations
from .options import Options, resolve
from .pipe import check_format
from .preflight import Author
from .read_ahead import reading_ahead
from .session import Session
from .shared import Shared
from .shortage import of_whole_run
from .shots import Shot
from .workload import AutoChoice, choose_for

_MOST_ROWS_NAMED = 5


class Unit(NamedTuple):
    """One frame of one shot: what shards and clusters share out."""

    shot: int
    frame: int


class Run:
    """Shots that have been checked. Only `start` opens a device."""

    def __init__(self, shots: Sequence[Shot], options: Options, shared: Shared) -> None:
        self.shots, self.options, self.shared = shots, options, shared
        self._shard = _shard(options.shard)
        if options.stdout:
            check_format(options.stdout)
            if options.resume:
                raise JobError("--stdout sends every frame, so it cannot go with --resume")
        self.jobs: dict[int, Job] = {}
        # By the shot's index. One that is invalid, or has none of the chosen outputs, is left out.
        self.checked: dict[int, CheckedShot] = {}
        self.sessions: dict[int, Session] = {}
        # With `keep_going`, why those are invalid.
        self._refusals: dict[int, Exception] = {}
        self._authors = Claims[Author]()
        shared.files.lookout = options.lookout
        shared.files.indirect.update(map(os.path.realpath, options.files_read))
        self._for_each(range(len(shots)), self._check)
        names = [name for job in self.jobs.values() for name in job.output_names]
        check_output_names(options.only, names)
        self._check_overwriting()
        self._chained = self._find_chains()
        if self._shard[1] > 1:
            self.refuse_chains("--shard")

    @property
    def recorder(self) -> Recorder:
        return self.shared.recorder

    @property
    def units(self) -> list[Unit]:
        shots = self.checked.items()
        return [Unit(index, frame) for index, shot in shots for frame in shot.agenda.frames]

    def _for_each(self, indices: Iterable[int], step: Callable[[int], None]) -> None:
        """Raises all the shots' errors together, unless the run keeps going without those shots."""
        tolerated = (RenderError, OutOfMemory) if self.options.keep_going else ()
        for index in indices:
            try:
                step(index)
            except (JobError, *tolerated) as error:
                self._refusals[index] = error
                self.checked.pop(index, None)
        if self._refusals and not (self.options.keep_going and self.checked):
            raise self._joined(self._refusals)

    def _check(self, index: int, authors: Claims[Author] | None = None) -> None:
        shot, options, (number, count) = self.shots[index], self.options, self._shard
        for notice in shot.notices:
            self.recorder.notify(notice)
        self.jobs[index] = job = job_of(shot, options, self.shared)
        if not options.only or set(options.only) & set(job.output_names):
            # In turn, each shot starting one shard further on, whatever the other shots' lengths.
            share = slice((number - index) % count, None, count)
            authors = authors or self._authors
            self.checked[index] = CheckedShot(shot, job, options, self.shared, share, authors)

    def start(self) -> "Run":
        """Opens the devices, and compiles each shot's first frame."""
        # A GPU takes a while to open, in which the disk and this thread would have nothing to do.
        on_gpus = [shot for shot in self.checked.values() if self._backend_of(shot) != "cpu"]
        for backend in set(map(self._backend_of, on_gpus)):
            selection.begin_opening(backend)
            engine_digest()
            # Unlike a backend that is named, it could not begin to open before the checks.
            if backend == "auto":
                load_device_codecs()
        paths = (path for shot in on_gpus for path in shot.inputs.paths)
        with self._naming_the_least(), reading_ahead(paths) if on_gpus else nullcontext():
            self._for_each(list(self.checked), self._start)
        return self

    @cached_property
    def auto_choice(self) -> AutoChoice:
        """One for all the shots, those that other shards render or that fail here included."""
        jobs = []
        for job in self.jobs.values():
            with suppress(JobError):
                jobs.append((job, resolve(self.options, job.settings.render)))
        return choose_for([each for each in jobs if each[1].backend == "auto"], self.shared)

    def _backend_of(self, shot: CheckedShot) -> str:
        named = shot.resources.backend
        return self.auto_choice.backend if named == "auto" else named

    @contextmanager
    def _naming_the_least(self) -> Iterator[None]:
        shots = list(self.checked.values())
        try:
            yield
        except Shortage as shortage:
            raise of_whole_run(shortage, shots) from None

    def _start(self, index: int) -> None:
        shot = self.checked[index]
        self.sessions[index] = session = Session(shot, self.shared, self._backend_of(shot))
        report, info = self.recorder.report, session.device.info
        report.backend, report.device = info.backend, info.device

    def check_shaders(self) -> "Run":
        """In the place of `start`, for a run that is rendered elsewhere."""
        self._for_each(list(self.checked), lambda index: self.checked[index].check_shaders())
        return self

    def reads(self, path: Path | str) -> bool:
        """Whether any shot reads that file, in any of its frames."""
        real = os.path.realpath(path)
        return real in self.shared.files.indirect or real in self._inputs

    @cached_property
    def _inputs(self) -> Claims[None]:
        inputs = Claims[None]()
        for shot in self.checked.values():
            inputs.update(shot.inputs)
        return inputs

    def refuse_input(self, path: Path | str, flag: str) -> None:
        """For a file that `flag` would write."""
        if self.reads(path):
            raise JobError(Problem(f"{path} is one of the job's inputs", Where(flag)))

    def _check_overwriting(self) -> None:
        # A shot's own check cannot know what later shots read.
        for real in self.shared.files.indirect:
            for author in self._authors.owners(real):
                raise JobError(Problem(f"{real} is one of the job's inputs", author.where))
        flags: dict[str, str] = {}
        for flag, path in self.options.side_files.items():
            self.refuse_input(path, flag)
            if (real := os.path.realpath(path)) in self._authors:
                raise JobError(Problem(f"{path} is one of the job's outputs", Where(flag)))
            # A device, such as /dev/null, can take both.
            is_device = os.path.exists(real) and not os.path.isfile(real)
            if flags.setdefault(real, flag) != flag and not is_device:
                raise JobError(Problem(f"{path} is also written by {flags[real]}", Where(flag)))

    def _joined(self, errors: dict[int, Exception]) -> Exception:
        """A mistake that several shots have is told once."""
        labels: dict[Problem, list[str]] = {}
        for i, error in errors.items():
            if isinstance(error, RenderError) and self.options.shot_lists:
                return RenderError(f"{error} (with {self.shots[i].label})")
            if not isinstance(error, JobError):
                return error
            for problem in error.problems:
                labels.setdefault(problem, []).append(self.shots[i].label)
        problems = Problems()
        for problem, named in labels.items():
            problems.found.append(problem._replace(message=problem.message + self._which(named)))
        return JobError(*problems.found)

    def _which(self, labels: Sequence[str]) -> str:
        """Names the shots that have a mistake. A row of a list is named even if all have it."""
        is_general = len(labels) == len(self.shots)
        if not self.options.shot_lists and (is_general or not self.options.each):
            return ""
        shown = labels[: _MOST_ROWS_NAMED if self.options.shot_lists and not is_general else 1]
        more = f" and {len(labels) - len(shown)} more" if len(labels) > len(shown) else ""
        return f" (with {', '.join(shown)}{more})"

    def _find_chains(self) -> set[int]:
        """The shots that read a file which another one writes, and those others."""
        labels = {
            label
            for shot in self.checked.values()
            for path in shot.inputs.paths
            for author in self._authors.owners(path)
            for label in (shot.label, author.label)
        }
        return {index for index, shot in self.checked.items() if shot.label in labels}

    def refuse_chains(self, flag: str) -> None:
        if self._chained:
            labels = " and ".join(self.shots[i].label for i in sorted(self._chained)[:2])
            raise JobError(
                f"{labels} share files, so they must run in order, which {flag} does not do"
            )

    def render_all(self, destinations: Destinations) -> None:
        self.begin(destinations)
        self.render(self.units, destinations)

    def begin(self, destinations: Destinations) -> None:
        self.recorder.observer.started(sum(len(s.agenda.frames) for s in self.checked.values()))
        for index, error in sorted(self._refusals.items()):
            self.recorder.failed(f"{self.shots[index].label}: {error}")
        self.options.lookout.note_outputs(self._authors)
        self.tidy(destinations)

    def render(self, units: Sequence[Unit], destinations: Destinations) -> None:
        """With `keep_going`, what fails is only recorded."""
        turns = itertools.count()
        for group in self._groups(units):
            tasks = [Task(next(turns), self.sessions[shot], frame) for shot, frame in group]
            with self._naming_the_least():
                Batch(tasks, self.options, destinations).run()
            if self.shared.stop.is_cancelled():
                raise Cancelled

    def _groups(self, units: Sequence[Unit]) -> Iterator[Iterator[Unit]]:
        """Frames of one group may run at once."""

        def key(unit: Unit) -> object:
            return unit.shot if unit.shot in self._chained else self.checked[unit.shot].resources

        for shot, group in itertools.groupby(units, key):
            if isinstance(shot, int):
                self._check_again(shot)
            yield group

    def _check_again(self, index: int) -> None:
        """An earlier shot may have rewritten its inputs."""
        self.shared.look_again()
        try:
            self._check(index, Claims())
            self._start(index)
        except JobError as error:
            raise RenderError(str(error)) from None

    def tidy(self, destinations: Destinations) -> None:
        agendas = (shot.agenda for shot in self.checked.values())
        destinations.tidy(path for a in agendas for paths in a.targets.values() for path in paths)


def _shard(text: str | None) -> tuple[int, int]:
    """Its index, from 0, and their count."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", "1/1" if text is None else text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        message = f"expected I/N with I from 1 to N, as 2/8, not {text!r}"
        raise JobError(Problem(message, Where("--shard")))
    return int(found[1]) - 1, int(found[2])
