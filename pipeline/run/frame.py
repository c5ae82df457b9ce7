"""Renders those of one frame's outputs that need it, and records what becomes of each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ...backends.errors import OutOfMemory
from ..base.digests import allow_memory
from ..base.environment import Replan
from ..base.errors import JobError, RenderError
from ..base.report import OutputRecord, Status
from ..execute.executor import Executor
from ..execute.gpu_codecs import GpuCodecs
from ..execute.sink import Destination, Nowhere
from ..execute.worker import Worker
from ..images.codecs.tools import Codecs
from ..images.stamp import Staleness, staleness
from ..plan.tiles import Limits
from ..scene.delivery import Delivery, Panel
from ..scene.fingerprint import stamps_of
from .destinations import Destinations
from .options import Options
from .session import Session


def find_stale(
    session: Session, delivery: Delivery, stamps: dict[Path, str]
) -> dict[Path, Staleness | None]:
    # A stand-in may be just as it was, but the real picture might be had by now.
    known = {} if session.recorder.report.fallbacks else stamps
    folder = session.resources.cache_folder
    return {
        panel.path: staleness(panel.path, panel.header.extension, known.get(panel.path), folder)
        for panel in delivery.panels
    }


class Frame:
    def __init__(
        self, session: Session, number: int, turn: int, destinations: Destinations
    ) -> None:
        self._session, self._number, self._turn, self._destinations = (
            session,
            number,
            turn,
            destinations,
        )
        self._progress = 0.0
        self.records: dict[Path, OutputRecord] = {}
        for path in session.agenda.targets.get(number, ()):
            self._record(path, "failed")
        for path in session.agenda.skipped.get(number, ()):
            self._record(path, "skipped")

    @property
    def is_rendered(self) -> bool:
        statuses = {record.status for record in self.records.values()}
        return "rendered" in statuses and "failed" not in statuses

    def _record(self, path: Path, status: Status) -> None:
        self.records[path] = OutputRecord(self._destinations.name(path), self._number, status)

    def _is_due(self, panel: Panel) -> bool:
        return self.records[panel.path].status == "failed"

    def _advance(self, part: float) -> None:
        """A frame that is tried again still counts once."""
        part = min(part, 1 - self._progress)
        self._progress += part
        self._session.recorder.observer.advanced(part)

    def complete_progress(self) -> None:
        self._advance(1)

    def render(self, worker: Worker, limits: Limits, options: Options) -> None:
        """With `keep_going`, an output that fails does not take the others with it."""
        if self._number in self._session.agenda.skipped:
            return
        try:
            self._render(worker, limits, options.resume, None)
        except RenderError:
            due = [path for path, record in self.records.items() if record.status == "failed"]
            if options.keep_going and len(self._session.first_plan.deliveries) > 1 < len(due):
                for index in range(len(self._session.first_plan.deliveries)):
                    with suppress(RenderError):
                        self._render(worker, limits, options.resume, index)
            if not self.is_rendered:
                raise

    def _render(self, worker: Worker, limits: Limits, resume: bool, alone: int | None) -> None:
        session, recorder = self._session, self._session.recorder
        while True:
            limits = replace(limits, total=min(limits.total, worker.proven_memory))
            allow_memory(limits.total // 32)
            with self._as_failure():
                deliveries = session.deliveries(self._number)
                stamps = self._survey(deliveries, resume)
                chosen = deliveries if alone is None else deliveries[alone : alone + 1]
                if not (due := [d for d in chosen if any(map(self._is_due, d.panels))]):
                    return
                plan, kernels = session.prepare(due, limits)

            def open(panel: Panel, codecs: Codecs, stamps: dict[Path, str] = stamps) -> Destination:
                return self._open(panel, codecs, stamps.get(panel.path))

            memory, codecs = plan.tiling.memory.total, GpuCodecs(plan, limits, worker, recorder)
            with (
                suppress(OutOfMemory, MemoryError),
                recorder.frame(memory + codecs.memory, plan.tiling.count, len(kernels)),
            ):
                try:
                    executor = Executor(
                        plan, kernels, worker, recorder, session.environment.stop, codecs
                    )
                    executor.run(session.resources.cache_folder, open, self._advance)
                except Replan:
                    continue
                return
            recorder.notify("an allocation failed, so smaller tiles are used")
            worker.proven_memory = memory // 2

    @contextmanager
    def _as_failure(self) -> Iterator[None]:
        """Other frames may be written already, so this is a failure and not a refusal."""
        try:
            yield
        except JobError as error:
            raise RenderError(f"frame {self._number}: {error}") from None

    def _survey(self, deliveries: Sequence[Delivery], resume: bool) -> dict[Path, str]:
        """Records which files are due, and returns the stamps."""
        # A larger or smaller frame of a sequence has other panels.
        before, stamps = self.records, dict[Path, str]()
        self.records = {}
        for path in (panel.path for delivery in deliveries for panel in delivery.panels):
            self._record(path, before[path].status if path in before else "failed")
        with self._session.recorder.timing("read"):
            for delivery in deliveries:
                stamps |= stamps_of(delivery)
                found = find_stale(self._session, delivery, stamps) if resume else {}
                for panel in filter(self._is_due, delivery.panels):
                    if resume and not found[panel.path]:
                        self._record(panel.path, "skipped")
        return stamps

    def _open(self, panel: Panel, codecs: Codecs, stamp: str | None) -> Destination:
        if not self._is_due(panel):
            return Nowhere()
        return self._destinations.open(
            self._turn,
            panel.path,
            replace(panel.header, fingerprint=stamp),
            codecs,
            lambda: self._record(panel.path, "rendered"),
            self._session.resources.cache_folder,
        )
