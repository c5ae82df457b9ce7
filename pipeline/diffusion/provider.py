"""Makes a run's pictures: from the cache where it can, else through the network."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...backends.errors import OutOfMemory, Unavailable
from ..base.environment import Environment
from ..base.errors import JobError, RenderError
from ..base.files import Snapshot, verify
from ..graph.sources import Deferred, Overhead
from . import packages
from .cache import Cache, CacheMode
from .keys import Denoising, Setup
from .locate import Wanted, locate
from .memory import fills_share
from .mixing import mixed
from .model import LoadError, Model
from .request import Request
from .results import Entry

if TYPE_CHECKING:
    from .network.engine import ModelAtWork

# What a model that cannot be found or loaded raises.
UNUSABLE = (JobError, RenderError, Unavailable)
# One network runs at a time, since it takes the whole device.
_NETWORK = threading.Lock()


class Provider:
    """Lasts for a run. It remembers failures, so that all later frames fail or degrade alike."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._lock = environment, threading.RLock()
        self._caches: dict[CacheMode, Cache] = {}
        self._cards: dict[tuple[Wanted, CacheMode], Model | Exception] = {}
        self._failures: dict[Setup | str, Exception] = {}

    @classmethod
    def of(cls, environment: Environment) -> "Provider":
        return environment.kept.setdefault("diffusion", cls(environment))

    def cache(self, mode: CacheMode) -> Cache:
        with self._lock:
            if mode not in self._caches:
                self._caches[mode] = Cache(mode, self._environment)
            return self._caches[mode]

    def card(self, wanted: Wanted, mode: CacheMode) -> Model:
        with self._lock:
            if (wanted, mode) not in self._cards:
                try:
                    self._cards[wanted, mode] = locate(wanted, self.cache(mode), self._environment)
                except UNUSABLE as error:
                    self._cards[wanted, mode] = error
            card = self._cards[wanted, mode]
        if isinstance(card, Exception):
            raise card
        return card

    def reserve(self, order: Request) -> None:
        """Keeps the frames from planning with memory that the network may need."""
        if cap := self._environment.memory:
            reserved = self._environment.reserved
            reserved["diffusion"] = min(fills_share(cap, order), reserved.get("diffusion", cap))

    def obstacle(self, order: Request) -> Exception | None:
        """Why the order cannot be filled, as far as is known by now."""
        # Even a picture from the disk is held twice while it is read.
        if (cap := self._environment.memory) and fills_share(cap, order) < order.picture_bytes:
            picture = "{}x{} pixels".format(*order.size)
            return _too_large(
                order, f"makes a picture of {picture}, too large for the memory allowed"
            )
        if failure := self._failures.get(order.setup) or self._failures.get(order.card.digest):
            # Reading proves the entry whole. A damaged one would be planned again for ever.
            return None if order.cache.read(order.blend.key) else failure
        try:
            if not order.is_cached:
                _check_runnable(order.card)
        except Unavailable as error:
            return error
        return None

    def picture(self, order: Request) -> np.ndarray | None:
        """sRGB, as 16-bit RGB. None after a failure that `obstacle` tells from then on."""
        if entry := order.cache.read(order.blend.key):
            return entry.array
        with self._turn():
            try:
                return (order.cache.read(order.blend.key) or self._make(order)).array
            except (OutOfMemory, MemoryError) as error:
                known = isinstance(error, OutOfMemory)
                cause = str(error) if known else "ran out of memory"
                self._failures[order.setup] = _too_large(order, cause)
            except (LoadError, Unavailable) as error:
                self._failures[order.card.digest] = error
        return None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        while not _NETWORK.acquire(timeout=0.05):
            self._environment.check_stop()
        began = time.perf_counter()
        try:
            self._environment.check_stop()
            yield
        finally:
            _NETWORK.release()
            self._environment.recorder.spend("diffusion", time.perf_counter() - began)

    def _make(self, order: Request) -> Entry:
        blend, cache = order.blend, order.cache
        with ExitStack() as cleanup:
            engines: list[ModelAtWork] = []

            def engine() -> "ModelAtWork":
                if not engines:
                    _check_runnable(order.card)
                    from .network.engine import running

                    engines.append(cleanup.enter_context(running(order, self._environment)))
                return engines[0]

            entries = {run: self._latent(run, order, engine) for run in blend.runs}
            latent = entries[blend.start].array
            for run, amount in blend.moves:
                latent = mixed(latent, entries[run].array, amount, blend.mix)
            if order.card.shape.family == "pixel":
                levels = np.moveaxis(latent / 2 + 0.5, 0, 2).clip(0, 1)
                pixels = np.rint(levels * 65535).astype(np.uint16).repeat(3 // len(latent), 2)
            else:
                pixels = engine().decode(latent)
        notices = dict.fromkeys(text for entry in entries.values() for text in entry.notices)
        return cache.write(blend.key, Entry.of(pixels, tuple(notices)))

    def _latent(self, run: Denoising, order: Request, engine: Callable[[], "ModelAtWork"]) -> Entry:
        if entry := order.cache.read(run.key):
            return entry
        runs, ready = order.batch or (run,), engine()
        with order.cache.claiming(runs[0].key):
            if entry := order.cache.read(run.key):
                return entry
            made = dict(zip(runs, ready.denoise(runs), strict=True))
            self._environment.recorder.report.diffusion_runs += len(runs)
            for other, entry in made.items():
                order.cache.write(other.key, entry)
        return made[run]


def _too_large(order: Request, cause: str) -> OutOfMemory:
    width, height = order.setup.size
    return OutOfMemory(f"{order.card.name} at a latent of {width}x{height} {cause}")


def _check_runnable(card: Model) -> None:
    if not card.source:
        raise Unavailable(
            f"this diffusion fill is not in the cache, and {card.name} cannot be read to make it"
        )
    packages.require(*packages.NETWORK)


@dataclass(frozen=True, eq=False)
class DiffusionSource(Deferred):
    """The picture of a request."""

    provider: Provider
    order: Request
    # The files that its key stands for.
    files: Sequence[Snapshot[Any]]
    # Only for a fallback.
    on_made: Callable[[], None] | None = None
    bound = ("provider", "order", "files", "on_made")

    def contents(self) -> tuple[str] | None:
        return None if self.on_made else (str(self.order.blend.key),)

    def overhead(self, as_planes: bool) -> Overhead:
        return Overhead(bands=4, fixed_bytes=self.order.picture_bytes)

    def make(self) -> np.ndarray | None:
        for file in self.files:
            verify(file.path, file.version)
        pixels = self.provider.picture(self.order)
        if pixels is not None and self.on_made:
            self.on_made()
        return pixels
