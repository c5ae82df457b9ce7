"""Makes a run's pictures: from the cache where it can, else through the network."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from msgspec.structs import replace

from ...backends.errors import OutOfMemory, Unavailable
from ...shaders.compiler.records import record
from ..base.environment import Environment
from ..base.errors import JobError, RenderError
from ..base.files import Snapshot, Version, verify, version_of
from ..graph.sources import Deferred, Overhead, PartRenderer
from . import packages
from .addons import AddOn, AddOnChoice, locate_add_on
from .cache import CacheMode, ResultCache
from .ensemble import Ensemble
from .keys import Denoising
from .latent_files import read_latent
from .locate import ModelChoice, ModelName, locate
from .memory import least_bytes, share_of_cap
from .mixing import mixed
from .model import LoadError, Model
from .request import GuidePixels, PictureRequest
from .results import CachedResult
from .upscaler import UpscalerModel, locate_upscaler, upscaled

if TYPE_CHECKING:
    from .network.engine import ModelAtWork

# What a model that cannot be found or loaded raises.
UNUSABLE = (JobError, RenderError, Unavailable)
# One network runs at a time, since it takes the whole device.
_NETWORK = threading.Lock()
Found = TypeVar("Found")


class DiffusionProvider:
    """Finds models and makes pictures for one run.

    It remembers failures, so that all later frames fail or degrade alike.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment, self._lock = environment, threading.RLock()
        self._caches: dict[CacheMode, ResultCache] = {}
        self._located: dict[tuple[Hashable, CacheMode], Any] = {}
        # By a setup that is too large, or by the identity of networks that cannot be loaded.
        self._failures: dict[Hashable, Exception] = {}
        # Of the files that are added to models, as they were when their digests were taken.
        self._versions: dict[Path, Version | None] = {}

    @classmethod
    def of(cls, environment: Environment) -> "DiffusionProvider":
        return environment.kept.setdefault("diffusion", cls(environment))

    def cache(self, mode: CacheMode) -> ResultCache:
        with self._lock:
            if mode not in self._caches:
                self._caches[mode] = ResultCache(mode, self._environment)
            return self._caches[mode]

    def model(self, choice: ModelChoice, mode: CacheMode) -> Model:
        return self._once(locate, choice, mode)

    def add_on(self, choice: AddOnChoice, mode: CacheMode) -> AddOn:
        return self._once(locate_add_on, choice, mode)

    def upscaler(self, name: ModelName, mode: CacheMode) -> UpscalerModel:
        return self._once(locate_upscaler, name, mode)

    def _once(
        self,
        find: Callable[[Any, ResultCache, Environment], Found],
        choice: Hashable,
        mode: CacheMode,
    ) -> Found:
        with self._lock:
            if (choice, mode) not in self._located:
                try:
                    self._located[choice, mode] = find(choice, self.cache(mode), self._environment)
                    for path in _added_files(self._located[choice, mode]):
                        self._versions.setdefault(path, version_of(path))
                except UNUSABLE as error:
                    self._located[choice, mode] = error
            found = self._located[choice, mode]
        if isinstance(found, Exception):
            raise found
        return found

    def reserve(self, request: PictureRequest) -> None:
        """Keeps the frames from planning with memory that the network may need."""
        if cap := self._environment.memory:
            reserved = self._environment.reserved
            reserved["diffusion"] = min(share_of_cap(cap, request), reserved.get("diffusion", cap))

    def obstacle(self, request: PictureRequest) -> Exception | None:
        """Why the request cannot be met, as far as is known by now."""
        if (cap := self._environment.memory) and share_of_cap(cap, request) < least_bytes(request):
            picture = "{}x{} pixels".format(*request.result_size)
            return _too_large(
                request, f"makes a picture of {picture}, too large for the memory allowed"
            )
        failures = self._failures
        if failure := failures.get(request.setup) or failures.get(_networks_of(request)):
            # Reading proves the entry whole. A damaged one would be planned again for ever.
            return None if request.cache.read(request.key) else failure
        try:
            if request.is_keyed and request.needs_network:
                _check_runnable(request.ensemble)
            if request.is_keyed and request.upscaling and not request.cache.has(request.key):
                _check_here(request.upscaling.model)
                packages.require(*packages.UPSCALER)
        except Unavailable as error:
            return error
        return None

    def result(self, asked: PictureRequest, render: PartRenderer) -> np.ndarray | None:
        """sRGB, as 16-bit RGB; or a latent's channels, one below the other.

        None after a failure that building the frame again will tell.
        """
        request, cache = asked, asked.cache
        if entry := cache.read(request.key):
            return entry.array
        # What the cache has is held from here on, as the guides are rendered only if it lacks some.
        decoded = cache.read(request.blend.key) if request.upscaling else None
        latents = {} if decoded else {d: cache.read(d.key) for d in request.blend.denoisings}
        # Before taking a turn, since a guide may hold another diffusion fill.
        guides: dict[str, np.ndarray] = {}
        for name, part in () if all(latents.values()) else request.guides.items():
            if (pixels := render(part)) is None:
                return None
            guides[name] = pixels
        if not request.is_keyed:
            request = request.keyed_by(guides)
        with self._turn():
            try:
                if entry := cache.read(request.key):
                    return entry.array
                return self._upscaled(decoded or self._make(request, latents, guides), request)
            except (OutOfMemory, MemoryError) as error:
                cause = str(error) if isinstance(error, OutOfMemory) else "ran out of memory"
                self._failures[asked.setup] = _too_large(request, cause)
            except (LoadError, Unavailable) as error:
                self._failures[_networks_of(request)] = error
        return None

    def _upscaled(self, decoded: CachedResult, request: PictureRequest) -> np.ndarray:
        if not request.upscaling:
            return decoded.array
        _check_here(request.upscaling.model)
        packages.require(*packages.UPSCALER)
        self._verify([request.upscaling.model])
        made = upscaled(decoded.array, request.upscaling, request.setup.wrap, self._environment)
        made = replace(made, notices=decoded.notices + made.notices)
        return request.cache.write(request.key, made).array

    def _verify(self, members: Sequence[Model | AddOn | UpscalerModel]) -> None:
        """What other weights have made must not be kept under the digest of the first."""
        for member in members:
            for path in _added_files(member):
                verify(path, self._versions[path])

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

    def _make(
        self,
        request: PictureRequest,
        latents: Mapping[Denoising, CachedResult | None],
        guides: GuidePixels,
    ) -> CachedResult:
        blend, cache = request.blend, request.cache
        # Another frame may have decoded it while this one waited.
        if request.upscaling and (decoded := cache.read(blend.key)):
            return decoded
        with ExitStack() as cleanup:
            loaded: list[ModelAtWork] = []

            def engine() -> "ModelAtWork":
                if not loaded:
                    _check_runnable(request.ensemble)
                    self._verify(request.ensemble.members)
                    from .network.engine import running

                    loaded.append(cleanup.enter_context(running(request, self._environment)))
                return loaded[0]

            entries = {
                denoising: latents.get(denoising)
                or self._latent(denoising, request, guides, engine)
                for denoising in blend.denoisings
            }
            latent = entries[blend.start].array
            for denoising, amount in blend.moves:
                latent = mixed(latent, entries[denoising].array, amount, blend.mix)
            if request.wants_latent:
                return CachedResult.of(latent.reshape(-1, latent.shape[2], 1))
            if request.model.shape.family == "pixel":
                levels = np.moveaxis(latent / 2 + 0.5, 0, 2).clip(0, 1)
                pixels = np.rint(levels * 65535).astype(np.uint16).repeat(3 // len(latent), 2)
            else:
                pixels = engine().decode(latent)
                self._verify([request.ensemble.vae] if request.ensemble.vae else [])
        notices = dict.fromkeys(text for entry in entries.values() for text in entry.notices)
        return cache.write(blend.key, CachedResult.of(pixels, tuple(notices)))

    def _latent(
        self,
        denoising: Denoising,
        request: PictureRequest,
        guides: GuidePixels,
        engine: Callable[[], "ModelAtWork"],
    ) -> CachedResult:
        if given := denoising.setup.given:
            return CachedResult.of(read_latent(request.files[given]))
        if entry := request.cache.read(denoising.key):
            return entry
        denoisings, ready = request.batch if denoising in request.batch else (denoising,), engine()
        with request.cache.claiming(denoisings[0].key):
            if entry := request.cache.read(denoising.key):
                return entry
            made = dict(zip(denoisings, ready.denoise(denoisings, guides), strict=True))
            self._verify(request.ensemble.members)
            self._environment.recorder.report.diffusion_runs += len(denoisings)
            for other, entry in made.items():
                request.cache.write(other.key, entry)
        return made[denoising]


def _added_files(member: object) -> list[Path]:
    """Those on this machine, which a training run may replace at any time."""
    if isinstance(member, AddOn | UpscalerModel) and member.source and not member.is_from_hub:
        return [Path(member.source, file) for file in member.files]
    return []


def _too_large(request: PictureRequest, cause: str) -> OutOfMemory:
    width, height = request.setup.size
    return OutOfMemory(f"{request.model.name} at a latent of {width}x{height} {cause}")


def _networks_of(request: PictureRequest) -> Hashable:
    return request.ensemble.identity, request.upscaling


def _check_here(member: Model | AddOn | UpscalerModel) -> None:
    if not member.source:
        raise Unavailable(
            f"this diffusion fill is not in the cache, and {member.name} cannot be read to make it"
        )


def _check_runnable(ensemble: Ensemble) -> None:
    for member in ensemble.members:
        _check_here(member)
    packages.require(*packages.NETWORK)
    if ensemble.loras:
        packages.require("peft")
    if ensemble.weights:
        packages.require("torchao")


@record(eq=False)
class DiffusionSource(Deferred):
    """The result of a request."""

    provider: DiffusionProvider
    request: PictureRequest
    # The files that its key stands for.
    files: Sequence[Snapshot[Any]]
    # Only for a fallback.
    on_made: Callable[[], None] | None = None
    bound = ("provider", "request", "files", "on_made")

    def contents(self) -> tuple[str] | None:
        is_known = self.request.is_keyed and not self.on_made
        return (str(self.request.key),) if is_known else None

    def overhead(self, as_planes: bool) -> Overhead:
        return Overhead(bands=4, fixed_bytes=self.request.result_bytes)

    def make(self, render: PartRenderer) -> np.ndarray | None:
        for file in self.files:
            verify(file.path, file.version)
        pixels = self.provider.result(self.request, render)
        if pixels is not None and self.on_made:
            self.on_made()
        return pixels
