"""A run: its shots, all checked before any is rendered, and their frames in one list."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...backends.errors import OutOfMemory
from ..base.errors import JobError, Problem, Problems, RenderError, Where, suggestion
from ..base.report import Recorder
from ..job.job import Job
from .batch import Batch, Task
from .destinations import Destinations
from .devices import Shared
from .options import Options
from .pipe import check_format
from .preflight import Writers
from .session import Session, job_of
from .shots import Shot


class Unit(NamedTuple):
    """One frame of one shot: what shards and clusters share out."""

    shot: int
    frame: int


class Run:
    def __init__(self, shots: Sequence[Shot], options: Options, recorder: Recorder) -> None:
        self.shots, self.options, self.recorder = shots, options, recorder
        self.shared = Shared(recorder, options.offline)
        index, count = _shard(options.shard)
        if options.stdout:
            check_format(options.stdout)
            if options.resume:
                raise JobError("--stdout sends every frame, so it cannot go with --resume")
        self.jobs: dict[int, Job] = {}
        # By the shot's index. One that is invalid, or has none of the chosen outputs, is left out.
        self.sessions: dict[int, Session] = {}
        # With `keep_going`, why those are invalid.
        self.refusals: list[str] = []
        self._writers: Writers = {}
        self._check_shots()
        self._chained = self._find_chains()
        if count > 1:
            self.refuse_chains("--shard")
        # In turn, each shot starting one shard further on. No shot's share depends on another's.
        self.units = [
            Unit(shot, frame)
            for shot, session in self.sessions.items()
            for frame in session.agenda.frames[(index - shot) % count :: count]
        ]

    def _check_shots(self) -> None:
        errors: dict[int, Exception] = {}
        tolerated = (RenderError, OutOfMemory) if self.options.keep_going else ()
        for i, shot in enumerate(self.shots):
            try:
                self.jobs[i] = job = job_of(shot, self.options)
                if not self.options.only or set(self.options.only) & set(job.output_names()):
                    self.sessions[i] = self._session(job, shot, self._writers)
            except (JobError, *tolerated) as error:
                errors[i] = error
        if errors and not (self.options.keep_going and self.sessions):
            raise self._joined(errors)
        known = [name for job in self.jobs.values() for name in job.output_names()]
        for name in set(self.options.only) - set(known):
            message = f"no output is called {name}: {suggestion(name, known)}"
            raise JobError(Problem(message, Where("--only")))
        self.refusals = [f"{self.shots[i].label}: {error}" for i, error in errors.items()]

    def _session(self, job: Job, shot: Shot, writers: Writers) -> Session:
        session = Session(job, shot.label, self.options, self.shared, writers)
        info, report = session.environment.device, self.recorder.report
        report.backend, report.device = info.backend, info.device
        return session

    def _joined(self, errors: dict[int, Exception]) -> Exception:
        """A mistake that several shots have is told once."""
        labels: dict[Problem, list[str]] = {}
        for i, error in errors.items():
            if not isinstance(error, JobError):
                return error
            for problem in error.problems:
                labels.setdefault(problem, []).append(self.shots[i].label)
        problems = Problems()
        for problem, (first, *others) in labels.items():
            is_plain = not self.options.each or len(others) + 1 == len(self.shots)
            more = f" and {len(others)} more" * bool(others)
            which = "" if is_plain else f" (with {first}{more})"
            problems.found.append(problem._replace(message=problem.message + which))
        return JobError(*problems.found)

    def _find_chains(self) -> set[int]:
        """The shots that read a file which another one writes, and those others."""
        labels = {
            label
            for session in self.sessions.values()
            for path in filter(self._writers.__contains__, session.inputs)
            for label in (session.label, self._writers[path].label)
        }
        return {i for i, session in self.sessions.items() if session.label in labels}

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
        self.recorder.observer.started(len(self.units))
        for refusal in self.refusals:
            self.recorder.failed(refusal)
        self.tidy(destinations)

    def render(self, units: Sequence[Unit], destinations: Destinations) -> None:
        """With `keep_going`, what fails is only recorded."""
        turns = itertools.count()
        for group in self._groups(units):
            tasks = [Task(next(turns), self.sessions[shot], frame) for shot, frame in group]
            Batch(tasks, self.options, destinations).run()

    def _groups(self, units: Sequence[Unit]) -> Iterator[Iterator[Unit]]:
        """Frames of one group may run at once."""

        def key(unit: Unit) -> object:
            return unit.shot if unit.shot in self._chained else self.sessions[unit.shot].resources

        for shot, group in itertools.groupby(units, key):
            if isinstance(shot, int):
                # Its inputs may have changed since it was checked.
                job = job_of(self.shots[shot], self.options)
                try:
                    self.sessions[shot] = self._session(job, self.shots[shot], {})
                except JobError as error:
                    raise RenderError(str(error)) from None
            yield group

    def tidy(self, destinations: Destinations) -> None:
        agendas = (session.agenda for session in self.sessions.values())
        destinations.tidy(path for a in agendas for paths in a.targets.values() for path in paths)


def _shard(text: str | None) -> tuple[int, int]:
    """Its index, from 0, and their count."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", "1/1" if text is None else text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        message = f"expected I/N with I from 1 to N, as 2/8, not {text!r}"
        raise JobError(Problem(message, Where("--shard")))
    return int(found[1]) - 1, int(found[2])
