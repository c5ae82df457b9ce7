"""Renders those of one frame's outputs that need it, and records what becomes of each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..base.errors import JobError, RenderError
from ..base.report import OutputRecord, Status
from ..execute.sinks import Destination, FilmSink, Nowhere, Sink
from ..execute.transfers import Transfers
from ..execute.worker import Worker
from ..images.codecs.tools import Codecs
from ..images.stamp import Staleness, staleness
from ..plan.tiles import Limits
from ..scene.delivery import Delivery, Panel
from ..scene.fingerprint import stamps_of
from ..scene.scene import Built, due_in
from .destinations import Destinations
from .engine import Order
from .films import FilmInProgress
from .options import Options
from .session import Session


def find_stale(
    session: Session, delivery: Delivery, stamps: dict[Path, str]
) -> dict[Path, Staleness | None]:
    # A stand-in may be just as it was, but the real picture might be had by now.
    known = {} if session.recorder.report.fallbacks else stamps
    folder = session.shot.resources.cache_folder
    return {
        panel.path: staleness(panel.path, panel.header.extension, known.get(panel.path), folder)
        for panel in delivery.panels
    }


class Frame:
    """One frame, through all the attempts at it. A file counts as failed until it is whole."""

    def __init__(
        self,
        session: Session,
        number: int,
        turn: int,
        destinations: Destinations,
        films: Mapping[Path, FilmInProgress],
        options: Options,
    ) -> None:
        """`films` are all of the shot's."""
        self._session, self._shot, self._options = session, session.shot, options
        self._number, self._turn, self._destinations = number, turn, destinations
        self._progress = 0.0
        self._stamps: dict[Path, str] = {}
        # For a film, whether this frame has gone into it.
        self.records: dict[Path, OutputRecord] = {}
        targets = self._shot.agenda.targets.get(number, ())
        self._films = {path: films[path] for path in targets if path in films}
        for path in targets:
            is_skipped = path in films and films[path].status == "skipped"
            self._record(path, "skipped" if is_skipped else "failed")
        for path in self._shot.agenda.skipped.get(number, ()):
            self._record(path, "skipped")

    @property
    def is_rendered(self) -> bool:
        statuses = {record.status for record in self.records.values()}
        return "rendered" in statuses and "failed" not in statuses

    @property
    def outputs(self) -> list[OutputRecord]:
        """For the report, which has a film once, at its first frame."""
        outputs = []
        for path, record in self.records.items():
            if path not in self._shot.agenda.films:
                outputs.append(record)
            elif (film := self._films.get(path)) and film.frames[0] == self._number:
                outputs.append(OutputRecord(record.path, self._number, film.status))
        return outputs

    def _record(self, path: Path, status: Status) -> None:
        self.records[path] = OutputRecord(self._destinations.name(path), self._number, status)

    def _is_due(self, panel: Panel) -> bool:
        film = self._films.get(panel.path)
        return self.records[panel.path].status == "failed" and (film is None or film.is_due)

    def _films_without_it(self) -> dict[Path, FilmInProgress]:
        failed = {path for path, record in self.records.items() if record.status == "failed"}
        return {path: film for path, film in self._films.items() if path in failed}

    def postpone(self) -> bool:
        """Records that it waits for memory, and returns whether later frames wait for it."""
        films = self._films_without_it()
        for film in films.values():
            film.postponed(self._number)
        return self._destinations.postponed(self._turn) or bool(films)

    def end(self) -> None:
        """Records that the frame is over. A film that it has not gone into cannot be whole."""
        for film in self._films_without_it().values():
            film.lose(self._number)
        self.advance(1)
        self._destinations.finished(self._turn)

    def advance(self, progress: float) -> None:
        """To that much of the frame. One that is tried again still counts once."""
        if progress > self._progress:
            self._session.recorder.observer.advanced(progress - self._progress)
            self._progress = progress

    def render(self, worker: Worker, limits: Limits, device_codecs: str) -> None:
        """With `keep_going`, an output that fails does not take the others with it."""
        if self._number in self._shot.agenda.skipped:
            return
        films = self._films.values()
        if films and len(films) == len(self.records) and not any(film.is_due for film in films):
            return
        try:
            self._render(worker, limits, device_codecs, slice(None))
        except RenderError:
            failed = sum(record.status == "failed" for record in self.records.values())
            outputs = len(self._shot.first_deliveries)
            if self._options.keep_going and outputs > 1 and failed > 1:
                for index in range(outputs):
                    with suppress(RenderError):
                        self._render(worker, limits, device_codecs, slice(index, index + 1))
            if not self.is_rendered:
                raise

    def _render(self, worker: Worker, limits: Limits, device_codecs: str, outputs: slice) -> None:
        order = Order(
            partial(self._build, outputs),
            self._sink,
            self._session.recorder,
            self._shot.environment.check_stop,
            self.advance,
            device_codecs=device_codecs,
        )
        try:
            self._session.engine.render(order, worker, limits)
        except JobError as error:
            # Other frames may be written already, so this is a failure and not a refusal.
            raise RenderError(f"frame {self._number}: {error}") from None

    def _build(self, outputs: slice) -> Built:
        deliveries, used = self._shot.scene.build(self._number, due_in(self._number))
        self._check_films(deliveries, used.is_skipped)
        self._list_files(deliveries)
        if used.is_skipped:
            for path in [
                path for path, record in self.records.items() if record.status == "failed"
            ]:
                self._record(path, "skipped")
        else:
            self._stamp(deliveries)
        return Built([d for d in deliveries[outputs] if any(map(self._is_due, d.panels))], used)

    def _check_films(self, deliveries: Sequence[Delivery], is_skipped: bool) -> None:
        """A film's frames were settled before the first of them was rendered."""
        paths = {panel.path for each in deliveries if each.film for panel in each.panels}
        for path in sorted(paths ^ self._films.keys()):
            raise JobError(f"{path} would get only some of the frames; give all frames one size")
        if is_skipped and paths:
            raise JobError(f"an image has gone since the run began, and {min(paths)} needs it")

    def _list_files(self, deliveries: Sequence[Delivery]) -> None:
        """A larger or smaller frame of a sequence has other panels than the first."""
        before, self.records = self.records, {}
        for path in (panel.path for delivery in deliveries for panel in delivery.panels):
            self._record(path, before[path].status if path in before else "failed")

    def _stamp(self, deliveries: Sequence[Delivery]) -> None:
        """With `resume`, a file that has its stamp already is skipped."""
        self._stamps = {}
        with self._session.recorder.timing("read"):
            for delivery in deliveries:
                if delivery.film and not any(map(self._is_due, delivery.panels)):
                    continue
                self._stamps |= stamps_of(delivery)
                if self._options.resume and not delivery.film:
                    reasons = find_stale(self._session, delivery, self._stamps)
                    for panel in filter(self._is_due, delivery.panels):
                        if not reasons[panel.path]:
                            self._record(panel.path, "skipped")

    def _sink(self, delivery: Delivery, transfers: Transfers) -> Sink:
        if delivery.film:
            return FilmSink(delivery, self._feed)
        size = self._destinations.waiting_bytes(delivery.panels[0].header)
        in_memory = bool(size) and transfers.take("pipe", size)
        return transfers.file_sink(delivery, partial(self._open, in_memory))

    def _feed(self, panel: Panel, planes: Sequence[np.ndarray]) -> None:
        if self._is_due(panel):
            stamp = self._stamps.get(panel.path)
            self._films[panel.path].add(self._number, panel.header, stamp, planes)
            self._record(panel.path, "rendered")

    def _open(self, in_memory: bool, panel: Panel, codecs: Codecs) -> Destination:
        if not self._is_due(panel):
            return Nowhere()
        return self._destinations.open(
            self._turn,
            panel.path,
            replace(panel.header, fingerprint=self._stamps.get(panel.path)),
            codecs,
            lambda: self._record(panel.path, "rendered"),
            self._shot.resources.cache_folder,
            in_memory,
        )
