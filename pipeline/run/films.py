"""Puts the frames of a shot into its films, in order, and tells which films are up to date."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..base.errors import JobError, RenderError
from ..base.report import Status
from ..images.header import Header
from ..images.stamp import Staleness, staleness
from ..images.write.film import FilmFile
from ..scene.fingerprint import FilmStamp, stamps_of
from ..scene.scene import due_in
from .destinations import Destinations
from .session import Session
from .turns import Turns

_FRAMES_AT_ONCE = 256


class FilmInProgress:
    """One film, from before its first frame until it is whole. Till then it counts as failed."""

    def __init__(
        self, path: Path, frames: Sequence[int], session: Session, destinations: Destinations
    ) -> None:
        self.frames = frames
        self.status: Status = "failed"
        # Whether it wants more frames.
        self.is_due = True
        self._path, self._shot, self._destinations = path, session.shot, destinations
        self._recorder = session.recorder
        self._places = {frame: place for place, frame in enumerate(frames)}
        self._turns = Turns(session.shot.environment.stop)
        self._lock = threading.RLock()
        self._stamp = FilmStamp()
        self._file: FilmFile | None = None

    def add(
        self, frame: int, header: Header, stamp: str | None, planes: Sequence[np.ndarray]
    ) -> None:
        """Waits for the frames before it."""
        place = self._places[frame]
        self._turns.wait(place)
        with self._lock, self._recorder.timing("write"):
            try:
                if self.is_due:
                    self._write(frame, header, stamp, planes)
            except BaseException as error:
                self.abandon()
                if isinstance(error, MemoryError):
                    # The frame cannot be tried again, since the film is lost.
                    raise RenderError(f"cannot write {self._path}: out of memory") from None
                raise
        self._turns.finished(place)

    def _write(
        self, frame: int, header: Header, stamp: str | None, planes: Sequence[np.ndarray]
    ) -> None:
        if self._file is None:
            resources = self._shot.resources
            self._file = self._destinations.open_film(
                self._path, header, self.frames, resources.threads, resources.cache_folder
            )
        if change := _change(self._file.header, header):
            raise RenderError(f"frame {frame} does not fit {self._path}: {change}")
        self._file.add(planes)
        self._stamp.add(frame, stamp)
        if frame == self.frames[-1]:
            self._file.commit_as(self._stamp.text)
            self.status, self.is_due, self._file = "rendered", False, None

    def skip(self) -> None:
        self.status, self.is_due = "skipped", False

    def lose(self, frame: int) -> None:
        """Records that the frame will never come."""
        self.abandon()
        self._turns.finished(self._places[frame])

    def abandon(self) -> None:
        """Discards it, unless it is whole."""
        with self._lock:
            file, self._file, self.is_due = self._file, None, False
            if file:
                file.discard()

    def postponed(self, frame: int) -> None:
        self._turns.postponed(self._places[frame])

    def resumed(self) -> None:
        self._turns.resumed()


def _change(first: Header, later: Header) -> str | None:
    """How a frame differs from the first in what all must share."""
    if first.window.size != later.window.size:
        sizes = (*later.window.size, *first.window.size)
        return "it is {}x{} and the first is {}x{}; add a viewport or a resize".format(*sizes)
    if first.layout != later.layout:
        return 'only some frames have alpha; set channels to "rgb" or "rgba"'
    if first.space != later.space:
        return f"it is in {later.space.name} and the first is in {first.space.name}; set space"
    if first.pixel_aspect != later.pixel_aspect:
        return f"its pixel aspect is {later.pixel_aspect:g} and the first's {first.pixel_aspect:g}"
    return None


def films_of(
    session: Session, destinations: Destinations, resume: bool
) -> dict[Path, FilmInProgress]:
    """With `resume`, those that are up to date are skipped."""
    films = {
        path: FilmInProgress(path, frames, session, destinations)
        for path, frames in session.shot.agenda.films.items()
    }
    if resume and films:
        with session.recorder.timing("read"):
            for path, reason in film_staleness(session).items():
                if not reason:
                    films[path].skip()
    return films


def film_staleness(session: Session) -> dict[Path, Staleness | None]:
    """For each of the shot's films. Inputs are read only for a film that exists."""
    shot = session.shot
    stamps = {path: FilmStamp() for path in shot.agenda.films if path.exists()}
    # In the order that they are rendered, which is not that of the targets.
    targets = shot.agenda.targets
    frames = [f for f in shot.agenda.frames if not stamps.keys().isdisjoint(targets.get(f, ()))]
    for frame, found in _stamps_in(session, frames):
        for path in stamps.keys() & targets[frame]:
            stamps[path].add(frame, found.get(path))
    # A stand-in may be just as it was, but the real picture might be had by now.
    known = {} if session.recorder.report.fallbacks else {p: s.text for p, s in stamps.items()}
    folder = shot.resources.cache_folder
    return {
        path: staleness(path, path.suffix.lower().removeprefix("."), known.get(path), folder)
        for path in shot.agenda.films
    }


def _stamps_in(session: Session, frames: Sequence[int]) -> Iterator[tuple[int, dict[Path, str]]]:
    """Each frame with its stamps, in order. One that cannot be built has none."""
    shot = session.shot

    def stamps_at(frame: int) -> dict[Path, str]:
        shot.environment.check_stop()
        try:
            deliveries = shot.scene.build(frame, due_in(frame)).deliveries
            films = (delivery for delivery in deliveries if delivery.film)
            return {path: stamp for each in films for path, stamp in stamps_of(each).items()}
        except (JobError, RenderError):
            return {}

    pool = ThreadPoolExecutor(shot.resources.threads, "stamps")
    try:
        for first in range(0, len(frames), _FRAMES_AT_ONCE):
            some = frames[first : first + _FRAMES_AT_ONCE]
            yield from zip(some, pool.map(stamps_at, some), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
