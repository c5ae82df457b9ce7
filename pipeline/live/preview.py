"""Runs the preview: checks the job in each round, and renders what its pages ask for."""

import queue
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

import msgspec

from ...backends.errors import OutOfMemory, Unavailable
from ..base.errors import Cancelled, JobError, RenderError, device_errors
from ..base.report import Observer, Recorder, Report
from ..renderer import Renderer
from ..run.options import RunOptions
from ..run.run import Run
from ..run.shots import Jobs, load_shots
from .complaints import complaints_of
from .easel import Easel
from .messages import Complaint, FailureNews, PixelNews, PixelWish, ProgressNews, RoundNews
from .rounds import SECONDS_BETWEEN_LOOKS, Round
from .server import PendingWish, PreviewServer
from .views import STAND_IN

# All that a change to the job may mend.
_MISTAKES = JobError, RenderError, OutOfMemory, MemoryError, Unavailable


class _Relay(Observer):
    """Tells the pages, and the caller's observer, how one round goes."""

    def __init__(self, server: PreviewServer, observer: Observer, current: Round) -> None:
        self._server, self._observer, self._watchlist = server, observer, current.watchlist
        self._failures: set[str] = set()
        self.notices: list[str] = []

    def stepped(self, label: str, done: int, total: int) -> None:
        self._server.announce(ProgressNews(label, done, total))

    def notice(self, text: str) -> None:
        if STAND_IN not in text:
            self.notices.append(text)
            self._observer.notice(text)

    def complaints(self, error: Exception) -> list[Complaint]:
        """The observer hears of each error once, however many frames have it."""
        found = complaints_of(error, self._watchlist.pinned_files)
        if (text := "\n".join(each.text for each in found)) not in self._failures:
            self._failures.add(text)
            self._observer.failed(text)
        return found


class Previewer(Renderer):
    """A renderer whose pictures go to the pages of a server."""

    def __init__(self, server: PreviewServer, title: str, observer: Observer) -> None:
        super().__init__()
        self._server, self._title, self._observer = server, title, observer

    def serve(self, current: Round, job: Jobs, options: Callable[[], RunOptions]) -> None:
        """Returns when the round is over. The job is checked just as for `render`."""
        relay = _Relay(self._server, self._observer, current)
        with suppress(Cancelled), ExitStack() as cleanup:
            shared = cleanup.enter_context(self._running(Recorder(Report(), relay), current.over))
            easel, views, complaints = None, [], []
            try:
                with device_errors():
                    chosen = self._options({**options(), "lookout": current.watchlist})
                    easel = Easel(Run(load_shots(job, chosen), chosen, shared), cleanup)
                    views = easel.choices()
            except _MISTAKES as error:
                complaints = relay.complaints(error)
            self._server.announce(
                RoundNews(current.number, self._title, views, complaints, relay.notices.copy())
            )
            for asked in self._pending(current):
                # A page drops its old wishes when it hears of a new round.
                if easel and asked.wish.round == current.number:
                    self._answer(asked, easel, relay)

    def _pending(self, current: Round) -> Iterator[PendingWish]:
        while not current.over.is_set():
            with suppress(queue.Empty):
                yield self._server.pending.get(timeout=SECONDS_BETWEEN_LOOKS)

    def _answer(self, asked: PendingWish, easel: Easel, relay: _Relay) -> None:
        wish = asked.wish
        try:
            with device_errors():
                if isinstance(wish, PixelWish):
                    self._server.answer(asked, easel.pixel(wish))
                else:
                    news, pixels = easel.picture(wish)
                    news = msgspec.structs.replace(news, notices=relay.notices.copy())
                    self._server.answer(asked, news, pixels)
        except _MISTAKES as error:
            complaints = relay.complaints(error)
            if isinstance(wish, PixelWish):
                self._server.answer(asked, PixelNews(wish.x, wish.y, []))
            else:
                self._server.answer(asked, FailureNews(complaints))
