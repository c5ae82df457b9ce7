"""Renders frames on one device, several at once where threads and memory allow."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ...backends import host
from ...backends.errors import OutOfMemory
from ..base.errors import Cancelled, RenderError
from ..execute.transfers import device_codecs_mode
from ..execute.worker import Worker
from ..images.settings import library_threads
from .budget import share
from .destinations import Destinations
from .films import FilmInProgress, films_of
from .frame import Frame
from .options import Options
from .session import Session
from .turns import Postponed

_SPARE_FILES = 256
# The system may hand a signal to any thread, and Python sees it only when the main one wakes.
_POLL_SECONDS = 0.1


class Task(NamedTuple):
    """One frame to render, and its place in the run."""

    turn: int
    session: Session
    frame: int


class Batch:
    """Frames that may be rendered side by side. Their shots have the same resources."""

    def __init__(self, tasks: Sequence[Task], options: Options, destinations: Destinations) -> None:
        self._tasks, self._options, self._destinations = tasks, options, destinations
        session = tasks[0].session
        self._kernels, self._recorder = session.engine.kernels, session.recorder
        self._threads, self._stop = session.shot.resources.threads, session.shot.environment.stop
        self._device_codecs = device_codecs_mode(len(tasks), self._threads)
        self._begun: dict[int, Frame] = {}
        self._films: dict[Session, dict[Path, FilmInProgress]] = {}

    def run(self) -> None:
        report, count = self._recorder.report, min(self._threads, len(self._tasks))
        for session in {task.session for task in self._tasks}:
            memory = session.first_plan.tiling.memory
            while count > 1 and not share(session.limits, count).allow(memory):
                count -= 1
        files = max(
            len(task.session.shot.agenda.targets.get(task.frame, ())) for task in self._tasks
        )
        # Each has its writer and its lock.
        host.allow_open_files(_SPARE_FILES + 2 * files * count)
        try:
            with library_threads(self._threads):
                for session in dict.fromkeys(task.session for task in self._tasks):
                    resume = self._options.resume
                    self._films[session] = films_of(session, self._destinations, resume)
                # A frame that does not fit its share of the memory gets all of it afterwards.
                if postponed := self._render(self._tasks, count):
                    self._destinations.resumed()
                    for film in self._all_films():
                        film.resumed()
                    self._render(postponed, 1)
        finally:
            for film in self._all_films():
                film.abandon()
            for _, frame in sorted(self._begun.items()):
                report.frames += frame.is_rendered
                report.outputs += frame.outputs

    def _all_films(self) -> list[FilmInProgress]:
        return [film for films in self._films.values() for film in films.values()]

    def _render(self, tasks: Sequence[Task], count: int) -> list[Task]:
        """Returns those that ran out of memory beside others."""
        waiting, postponed = deque(tasks), list[Task]()

        def work() -> None:
            threads = -(-self._threads // count)
            try:
                with closing(Worker(self._kernels, self._recorder, threads)) as worker:
                    while not self._stop.is_set() and (task := _next(waiting)):
                        if not self._attempt(task, worker, count):
                            postponed.append(task)
                            if self._begun[task.turn].postpone():
                                return
            except Cancelled:
                pass
            except BaseException:
                self._stop.set()
                raise

        with ThreadPoolExecutor(count, "frames") as pool:
            try:
                futures = [pool.submit(work) for _ in range(count)]
                while wait(futures, _POLL_SECONDS).not_done:
                    pass
            except BaseException:
                # A signal. Leaving the block waits for the workers to remove what they began.
                self._stop.set()
                raise
        for future in futures:
            future.result()
        return sorted((*postponed, *waiting), key=lambda task: task.turn)

    def _attempt(self, task: Task, worker: Worker, count: int) -> bool:
        """Returns whether the frame is over and done with."""
        turn, session, number = task
        if turn not in self._begun:
            given = self._destinations, self._films[session], self._options
            self._begun[turn] = Frame(session, number, turn, *given)
        frame = self._begun[turn]
        which = f"{session.shot.label} frame {number}".strip()
        try:
            with self._recorder.span(which):
                frame.render(worker, share(session.limits, count), self._device_codecs)
        except Postponed:
            return False
        except (OutOfMemory, RenderError) as error:
            if isinstance(error, OutOfMemory) and count > 1:
                return False
            if not self._options.keep_going or self._stop.is_set():
                raise
            self._recorder.failed(f"{which}: {str(error).removeprefix(f'frame {number}: ')}")
        frame.end()
        return True


def _next(waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
