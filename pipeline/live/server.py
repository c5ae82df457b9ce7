"""Serves the preview's page on loopback, and carries its messages on one WebSocket.

No request names a file: there are the page's own three, and the pictures that `Easel` renders.
"""

import asyncio
import json
import queue
import threading
from collections.abc import Awaitable
from contextlib import suppress
from importlib import resources
from typing import Any, NamedTuple

import msgspec
from tornado import httpserver, netutil, web, websocket

from ..base.errors import RenderError
from .messages import News, PictureWish, PixelWish, RoundNews

_LOOPBACK = "127.0.0.1"
_FILES = {
    "/": ("index.html", "text/html"),
    "/preview.css": ("preview.css", "text/css"),
    "/preview.js": ("preview.js", "text/javascript"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_MOST_MESSAGE_BYTES = 1 << 16
_UNSUPPORTED_DATA = 1003


class _Guarded(web.RequestHandler):
    """Answers only the page's own requests."""

    def initialize(self, server: "PreviewServer") -> None:
        self.server = server

    def set_default_headers(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")

    def prepare(self) -> None:
        """Another host is a name that leads here by DNS; another origin is someone else's page."""
        host, origin = map(self.request.headers.get, ("Host", "Origin"))
        if host not in self.server.hosts or origin not in (None, f"http://{host}"):
            raise web.HTTPError(403)


class _PageFile(_Guarded):
    """One of the page's own files."""

    def get(self) -> None:
        if self.request.path not in _FILES:
            raise web.HTTPError(404)
        name, kind = _FILES[self.request.path]
        self.set_header("Content-Type", f"{kind}; charset=utf-8")
        self.write((resources.files(__package__) / "page" / name).read_bytes())


class OpenPage(_Guarded, websocket.WebSocketHandler):
    """The socket of one tab."""

    def open(self, *args: str, **named: str) -> None:
        self.set_nodelay(True)
        self.server.welcome(self)

    def on_close(self) -> None:
        self.server.pages.discard(self)

    def on_message(self, message: str | bytes) -> None:
        try:
            wish = msgspec.json.decode(message, type=PictureWish | PixelWish)
        except msgspec.DecodeError:
            self.close(_UNSUPPORTED_DATA)
        else:
            self.server.pending.put(PendingWish(wish, self))

    def tell(self, news: News, pixels: bytes | None = None) -> None:
        """It may have been closed at any moment."""
        # Unlike msgspec, json can escape a name that is not valid UTF-8.
        text = json.dumps(msgspec.to_builtins(news, enc_hook=str))
        with suppress(websocket.WebSocketClosedError):
            _forget(self.write_message(text))
            if pixels is not None:
                _forget(self.write_message(pixels, binary=True))


def _forget(sending: Awaitable[None]) -> None:
    """Takes its failure, which would else be logged."""
    asyncio.ensure_future(sending).add_done_callback(
        lambda done: done.cancelled() or done.exception()
    )


class PendingWish(NamedTuple):
    """A wish, and the page that waits for the answer."""

    wish: PictureWish | PixelWish
    page: OpenPage


class PreviewServer:
    """Listens on a thread of its own, and leaves the pages' wishes in `pending`."""

    def __init__(self, port: int) -> None:
        """With 0, the system chooses the port."""
        try:
            self._sockets = netutil.bind_sockets(port, _LOOPBACK)
        except OSError as error:
            message = f"cannot listen on port {port}: {error.strerror}; choose another with --port"
            raise RenderError(message) from None
        port = self._sockets[0].getsockname()[1]
        self.address = f"http://{_LOOPBACK}:{port}/"
        ending = "" if port == 80 else f":{port}"
        self.hosts = {_LOOPBACK + ending, "localhost" + ending}
        self.pending: queue.SimpleQueue[PendingWish] = queue.SimpleQueue()
        # Only the server's thread touches these two.
        self.pages: set[OpenPage] = set()
        self._round: RoundNews | None = None
        self._loop, self._closing = asyncio.SelectorEventLoop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="server", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        own: dict[str, Any] = {"server": self}
        application = web.Application(
            [("/socket", OpenPage, own), (".*", _PageFile, own)],
            log_function=lambda handler: None,
            websocket_max_message_size=_MOST_MESSAGE_BYTES,
        )
        server = httpserver.HTTPServer(application, max_body_size=_MOST_MESSAGE_BYTES)
        server.add_sockets(self._sockets)
        await self._closing.wait()
        server.stop()
        for page in list(self.pages):
            page.close()
        await server.close_all_connections()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def welcome(self, page: OpenPage) -> None:
        self.pages.add(page)
        if self._round:
            page.tell(self._round)

    def answer(self, asked: PendingWish, news: News, pixels: bytes | None = None) -> None:
        self._loop.call_soon_threadsafe(asked.page.tell, news, pixels)

    def announce(self, news: News) -> None:
        """To all pages. One that opens later is still told of the latest round."""
        self._loop.call_soon_threadsafe(self._announce, news)

    def _announce(self, news: News) -> None:
        if isinstance(news, RoundNews):
            self._round = news
        for page in list(self.pages):
            page.tell(news)
