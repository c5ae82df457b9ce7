"""Renders the views of one checked job into memory. It writes none of the job's files."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..base.errors import JobError, RenderError
from ..base.limits import MAX_PREVIEW_PIXELS, MAX_PREVIEW_VIEWS
from ..base.memo import Memo
from ..execute.worker import Worker
from ..images.header import Header
from ..images.settings import library_threads
from ..job.job import Render
from ..job.output import Output
from ..plan.tiles import Limits
from ..run.arrays import Filling
from ..run.budget import detect_limits
from ..run.engine import Order
from ..run.options import Resources
from ..run.run import Run
from ..scene.scene import Built
from . import controls
from .messages import PageControl, PictureNews, PictureWish, PixelNews, PixelWish, ViewChoice, Wish
from .views import OutputView, runs_of, views_of

# A larger picture is sent smaller, by a whole factor.
_SENT_PIXELS, _SENT_SIDE = 4096 * 2304, 16384


class _Still(NamedTuple):
    """Pixels, and the header that their file would have."""

    pixels: np.ndarray
    header: Header


class Easel:
    """One round's views, and the workers that render them. It serves one thread."""

    def __init__(self, run: Run, cleanup: ExitStack) -> None:
        self._shared, self._cleanup, self._last = run.shared, cleanup, Memo()
        self._workers: dict[Resources, Worker] = {}
        self._views = [view for shot in run.checked.values() for view in views_of(shot)]
        if not self._views:
            raise JobError("no output is written in any of these frames")
        if len(self._views) > MAX_PREVIEW_VIEWS:
            raise JobError(f"a preview offers at most {MAX_PREVIEW_VIEWS} pictures; use --only")

    def choices(self) -> list[ViewChoice]:
        """The page tells views apart by their three names, so a repeated one is numbered."""
        found, seen = [], Counter[tuple[str, str, str]]()
        for view in self._views:
            shot, viewport, header = view.shot, str(view.render.viewport_name), view.header
            names = shot.label, view.label, viewport
            seen[names] += 1
            output = view.label if seen[names] == 1 else f"{view.label} ({seen[names]})"
            format = f"{header.bits}-bit{' float' if view.is_float else ''}, {header.space.name}"
            runs, fps = runs_of(view.frames), float(shot.job.clock.fps)
            found.append(ViewChoice(shot.label, output, viewport, runs, fps, format))
        return found

    def picture(self, wish: PictureWish) -> tuple[PictureNews, bytes]:
        start, view = time.perf_counter(), self._view(wish)
        pixels, header = self._driven(wish, is_for_screen=True)
        rgba, (height, width) = view.as_rgba(pixels), pixels.shape[:2]
        by_area = math.ceil(math.sqrt(width * height / _SENT_PIXELS))
        reduction = max(by_area, math.ceil(max(width, height) / _SENT_SIDE))
        sent = Image.fromarray(rgba).reduce(reduction) if reduction > 1 else rgba
        news = PictureNews(
            width,
            height,
            reduction,
            header.pixel_aspect,
            self._shared.engine(view.shot.resources).kernels.device.info.backend,
            time.perf_counter() - start,
            self._controls(wish),
        )
        return news, sent.tobytes()

    def pixel(self, wish: PixelWish) -> PixelNews:
        """It has no values if the pixel lies outside the picture."""
        view = self._view(wish)
        pixels = self._driven(wish, is_for_screen=view.is_shown_as_stored).pixels
        if not (0 <= wish.y < pixels.shape[0] and 0 <= wish.x < pixels.shape[1]):
            return PixelNews(wish.x, wish.y, [])
        stored = pixels[wish.y, wish.x]
        if view.is_float:
            texts = [f"{value:.5g}" for value in stored.tolist()]
        else:
            # Codes of 10 or 12 bits are spread over 16.
            scale = (2**view.header.bits - 1) / np.iinfo(stored.dtype).max
            texts = [str(round(code * scale)) for code in stored.tolist()]
        return PixelNews(wish.x, wish.y, list(zip(view.channels, texts, strict=True)))

    def _view(self, wish: Wish) -> OutputView:
        if wish.view >= len(self._views) or wish.frame not in self._views[wish.view].frames:
            raise JobError("the job has no such picture")
        return self._views[wish.view]

    def _driven(self, wish: Wish, is_for_screen: bool) -> _Still:
        """The last of each kind is kept, since a moving pointer asks for it again and again."""
        view, given = self._view(wish), (wish.view, wish.frame, wish.moves)
        still: _Still | None = self._last.find(is_for_screen, given)
        if still is None:
            clock = view.shot.job.clock
            edit = partial(controls.driven, moves=wish.moves, frame=wish.frame, clock=clock)
            stand_in = view.as_shown if is_for_screen else view.as_stored
            still = self._render(view, wish.frame, stand_in, edit)
            self._last.keep(is_for_screen, given, still)
        return still

    def _controls(self, wish: Wish) -> list[PageControl]:
        """A control lies where the picture changes if its fill turns from black to white."""
        view, frame = self._view(wish), wish.frame
        if (known := self._last.find("controls", (wish.view, frame))) is not None:
            return known

        def painted(white: str | None) -> np.ndarray:
            edit = partial(controls.painted, white=white)
            return view.as_rgba(self._render(view, frame, view.as_shown, edit).pixels)

        job, found, black = view.shot.job, [], None
        render = next(filter(view.own_output, job.renders(frame)))
        for fill in controls.controls_in(render):
            black = painted(None) if black is None else black
            if box := controls.box_of_change(black, painted(key := controls.key_of(fill))):
                seconds = float(job.clock.frames_in(fill.transition.duration) / job.clock.fps)
                found.append(PageControl(key, controls.driven_states(fill), seconds, box))
        self._last.keep("controls", (wish.view, frame), found)
        return found

    def _render(
        self,
        view: OutputView,
        frame: int,
        stand_in: Callable[[Output], Output],
        edit: Callable[[Render], Render],
    ) -> _Still:
        shot, filling, headers = view.shot, Filling(None, False), []

        def choose(render: Render) -> Output | None:
            output = view.own_output(render)
            return None if output is None else stand_in(output)

        def build() -> Built:
            shot.environment.check_stop()
            built = shot.scene.build(frame, choose, edit=edit)
            if built.used.is_skipped:
                raise RenderError(f'frame {frame} has no image, and missing is "skip"')
            headers.append(header := built.deliveries[0].panels[0].header)
            if header.window.area > MAX_PREVIEW_PIXELS:
                message = f"a preview shows at most {MAX_PREVIEW_PIXELS} pixels"
                raise JobError(f"{message}; give the job a smaller viewport with --set")
            filling.make_room(built.deliveries)
            return built

        engine = self._shared.engine(shot.resources)
        order = Order(build, filling.sink, self._shared.recorder, shot.environment.check_stop)
        with library_threads(shot.resources.threads):
            engine.render(order, self._worker(shot.resources), self._limits(view))
        return _Still(filling.array, headers[-1])

    def _limits(self, view: OutputView) -> Limits:
        shot = view.shot
        device = self._shared.engine(shot.resources).kernels.device
        return detect_limits(device, shot.resources, sum(shot.environment.reserved.values()))

    def _worker(self, resources: Resources) -> Worker:
        if resources not in self._workers:
            kernels = self._shared.engine(resources).kernels
            self._cleanup.enter_context(kernels.device.current())
            self._workers[resources] = Worker(kernels, self._shared.recorder, resources.threads)
            self._cleanup.callback(self._workers[resources].close)
        return self._workers[resources]
