"""Renders a session's frames, several at once where threads and memory allow."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import OpenImageIO as oiio

from ...backends.errors import OutOfMemory
from ..errors import JobError, RenderError
from ..images.atomic import OutputFile
from ..plan.tiles import Limits
from ..report import OutputRecord, Status
from ..site import Cancelled, Replan
from .budget import share
from .executor import Executor
from .session import Session
from .worker import Worker


class Batch:
    def __init__(self, session: Session) -> None:
        self._session, self._recorder = session, session.recorder
        self._finished: list[int] = []
        self._statuses: dict[tuple[int, Path], Status] = {
            (frame, path): "skipped" for path, frame in session.agenda.skipped
        }
        self._stop = session.site.stop

    def run(self) -> None:
        session, report = self._session, self._recorder.report
        frames, threads = session.agenda.targets, session.resources.threads
        for name in ("threads", "exr_threads"):
            # For OpenEXR, -1 means no threads of its own.
            oiio.attribute(name, -1 if (name, threads) == ("exr_threads", 1) else threads)
        self._recorder.observer.started(len(frames))
        count, memory = min(threads, len(frames)), session.first_plan.tiling.memory
        while count > 1 and not share(session.limits, count).allow(memory):
            count -= 1
        try:
            # A frame that does not fit its share of the memory gets all of it afterwards.
            if too_large := self._render(frames, max(1, count)):
                self._render(too_large, 1)
        finally:
            report.kernels_compiled += session.kernels.compiled
            report.frames += len(self._finished)
            records = (OutputRecord(str(p), f, status) for (f, p), status in self._statuses.items())
            report.outputs += sorted(records, key=lambda record: record.frame)

    def _render(self, frames: Iterable[int], count: int) -> list[int]:
        """Returns the frames that ran out of memory beside others."""
        session, waiting, too_large = self._session, deque(frames), []

        def work() -> None:
            limits, threads = share(session.limits, count), -(-session.resources.threads // count)
            try:
                with closing(Worker(session.kernels, threads)) as worker:
                    while not self._stop.is_set() and (frame := _next(waiting)) is not None:
                        try:
                            limits = self._frame(frame, worker, limits)
                        except OutOfMemory:
                            if count == 1:
                                raise
                            too_large.append(frame)
            except Cancelled:
                pass
            except BaseException:
                self._stop.set()
                raise

        with ThreadPoolExecutor(count) as pool:
            try:
                futures = [pool.submit(work) for _ in range(count)]
                wait(futures)
            except BaseException:
                # A signal. Leaving the block waits for the workers to remove what they began.
                self._stop.set()
                raise
        for future in futures:
            future.result()
        return too_large

    def _frame(self, frame: int, worker: Worker, limits: Limits) -> Limits:
        """Returns the limits that proved to work."""
        session, recorder = self._session, self._recorder
        paths = session.agenda.targets[frame]
        self._statuses.update({(frame, path): "failed" for path in paths})

        def done(path: Path) -> None:
            self._statuses[frame, path] = "rendered"

        while True:
            try:
                plan, kernels = session.prepare(frame, limits)
            except JobError as error:
                # Other frames may be written already, so this is a failure and not a refusal.
                raise RenderError(f"frame {frame}: {error}") from None
            # A larger or smaller frame of a sequence has other panels.
            for path in paths:
                self._statuses.pop((frame, path), None)
            paths = [panel.path for delivery in plan.deliveries for panel in delivery.panels]
            self._statuses.update({(frame, path): "failed" for path in paths})
            memory = plan.tiling.memory.total
            with (
                suppress(OutOfMemory, MemoryError),
                recorder.frame(memory, plan.tiling.count, len(kernels)),
            ):
                try:
                    Executor(plan, kernels, worker, recorder, self._stop).run(
                        session.resources.cache_folder,
                        lambda panel, codecs: OutputFile(panel.path, panel.header, codecs, done),
                    )
                except Replan:
                    continue
                self._finished.append(frame)
                return limits
            recorder.notify("an allocation failed, so smaller tiles are used")
            limits = replace(limits, total=memory // 2)


def _next(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
