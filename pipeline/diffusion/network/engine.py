"""Chooses the device, keeps the last model loaded, and makes a request's latents and picture."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ....backends.errors import OutOfMemory
from ....backends.host import defaults_in_environment
from ...base.environment import Environment
from ...base.errors import RenderError
from .. import sessions
from ..keys import Denoising
from ..request import GuidePixels, PictureRequest
from ..results import CachedResult
from .autoencoding import Autoencoder, check_finite
from .denoising import denoise
from .loading import is_out_of_memory
from .prompts import Conditions
from .runner import TorchRunner
from .steering import Steering

# At most one, so that the next job in this process finds its model warm.
_LOADED: dict[tuple[Any, ...], TorchRunner] = {}


def release() -> None:
    """Frees the model that was used last."""
    if _LOADED:
        _LOADED.clear()
        gc.collect()
        torch.cuda.empty_cache()


def _runner_class(request: PictureRequest, environment: Environment) -> type[TorchRunner]:
    obstacle = None
    if environment.device.backend == "cuda":
        if torch.cuda.is_available():
            from .cuda import CudaRunner

            return CudaRunner
        obstacle = f"torch {torch.__version__} cannot use CUDA here"
    elif environment.device.backend == "wgpu":
        from . import webgpu

        if not (obstacle := webgpu.unsuited(request.ensemble) or sessions.obstacle()):
            return webgpu.WebGpuRunner
    if obstacle:
        environment.recorder.notify(
            f"the diffusion network runs on the CPU, which is slow: {obstacle}"
        )
    return TorchRunner


class ModelAtWork:
    """A loaded model at work on one request: it denoises latents and decodes them."""

    def __init__(
        self, runner: TorchRunner, request: PictureRequest, environment: Environment
    ) -> None:
        self._runner, self._request, self._environment = runner, request, environment

    def _progress(self, label: str, done: int, total: int) -> None:
        self._environment.check_stop()
        self._environment.recorder.observer.stepped(label, done, total)

    def denoise(self, denoisings: Sequence[Denoising], guides: GuidePixels) -> list[CachedResult]:
        runner = self._runner
        conditions = [
            Conditions(denoising, runner, self._request.files) for denoising in denoisings
        ]
        rows = [found.rows for found in conditions]
        steering = Steering(runner, self._request.setup, guides, self._progress)
        notices = steering.notices
        for notice in (*notices, *(notice for found in conditions for notice in found.notices)):
            self._environment.recorder.notify(notice)
        latents = denoise(denoisings, rows, steering, runner, self._progress)
        for latent in latents:
            check_finite(latent, runner)
        return [
            CachedResult.of(latent.cpu().numpy(), (*notices, *found.notices))
            for latent, found in zip(latents, conditions, strict=True)
        ]

    def decode(self, latent: np.ndarray) -> np.ndarray:
        return Autoencoder(self._runner, self._request.setup, self._progress).decode(latent)


@contextmanager
def running(request: PictureRequest, environment: Environment) -> Iterator[ModelAtWork]:
    # torch sets this when parts of it are imported, which goes on as it works.
    with (
        defaults_in_environment(TORCHINDUCTOR_CACHE_DIR=None),
        _running(request, environment) as engine,
    ):
        yield engine


@contextmanager
def _running(request: PictureRequest, environment: Environment) -> Iterator[ModelAtWork]:
    cls, model = _runner_class(request, environment), request.model
    dtype = cls.dtype_for(request)
    identity = cls, model.digest, model.source, model.checkpoint, dtype
    if identity not in _LOADED:
        release()
        _LOADED[identity] = cls(request.ensemble, dtype, environment)
    runner = _LOADED[identity]
    try:
        with runner.working(request, environment):
            yield ModelAtWork(runner, request, environment)
    except (RuntimeError, OutOfMemory) as error:
        # A smaller attempt must not inherit what this one recorded, or left half made.
        runner.forget()
        if isinstance(error, OutOfMemory):
            raise
        if is_out_of_memory(error):
            raise OutOfMemory("ran out of memory") from None
        cause = str(error).strip().partition("\n")[0]
        raise RenderError(f"{model.name} failed on {runner.name}: {cause}") from None
    environment.recorder.report.diffusion_device = runner.name
