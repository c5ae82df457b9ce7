"""The denoising loop. Latents are float32, whatever type the network has."""

import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..keys import Denoising, Setup
from ..layout import group_size, window_spans
from ..mixing import mixed
from .adapters import Hint, Residuals
from .autoencoding import StepCallback
from .runner import TorchRunner
from .schedulers import scheduled
from .steering import Steering


class _Denoiser(torch.nn.Module):
    """The networks of one step. Its inputs are plain tensors, so it can be recorded or exported."""

    def __init__(self, runner: TorchRunner, setup: Setup) -> None:
        super().__init__()
        denoiser, *controlnets = map(runner.part, runner.ensemble.denoising_parts)
        self.denoiser, self.controlnets = denoiser, torch.nn.ModuleList(controlnets)
        self._adapter, self._modes = runner.adapter, [control.mode for control in setup.controls]

    def forward(self, latents: Any, time: Any, *tensors: Any) -> list[Any]:
        """After the conditions come the planes, and then each ControlNet's weight."""
        adapter, count = self._adapter, len(self.controlnets)
        first_weight = len(tensors) - count
        first_plane = first_weight - count - adapter.shape.inpaints
        conditions, planes = tensors[:first_plane], tensors[first_plane:first_weight]
        hints = map(Hint, planes, tensors[first_weight:], self._modes)
        total: Residuals = ()
        for controlnet, hint in zip(self.controlnets, hints, strict=True):
            own = adapter.residuals(controlnet, self.denoiser, latents, time, conditions, hint)
            total = list(map(_added, total, own)) if total else own
        if adapter.shape.inpaints:
            latents = torch.cat([latents, planes[-1]], 1)
        return [adapter.predicted(self.denoiser, latents, time, conditions, total)]


def _added(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    return [a + b for a, b in itertools.zip_longest(first, second, fillvalue=0)]


class _Predictor:
    """Runs the denoiser over a latent, in overlapping windows if it is large or wraps.

    The windows' predictions are blended before each step (Jiménez 2023, Mixture of Diffusers), so
    neighbours agree by the end.
    """

    def __init__(
        self,
        runner: TorchRunner,
        setup: Setup,
        conditions: Sequence[Sequence[Any]],
        planes: Sequence[Sequence[Any]],
    ) -> None:
        """Each row of the latents has its conditions and its planes."""
        self._runner, self._width = runner, setup.size[0]
        self._network = runner.network("denoiser", lambda: _Denoiser(runner, setup))
        self._conditions = [torch.cat(column) for column in zip(*conditions, strict=True)]
        self._planes = list(zip(*planes, strict=True))
        self._whole = setup.window == setup.size and not any(setup.wrap)
        spans = map(window_spans, setup.size, setup.window, setup.wrap)
        across, down = (
            list(zip(*(torch.from_numpy(a).to(runner.device) for a in axis), strict=True))
            for axis in spans
        )
        windows = [(y[:, None], x, high[:, None], wide) for y, high in down for x, wide in across]
        count = group_size(setup.window) if runner.groups_windows else 1
        self.groups = [windows[i : i + count] for i in range(0, len(windows), count)]

    def __call__(
        self, latents: Any, time: float, weights: Sequence[float], advance: Callable[[], None]
    ) -> Any:
        if self._whole:
            advance()
            return self._predicted(latents, time, list(map(torch.cat, self._planes)), weights, 1)
        total = torch.zeros_like(latents)
        for group in self.groups:
            advance()
            cuts = torch.cat([latents[..., y, x] for y, x, _, _ in group])
            planes = [
                torch.cat([self._cut(row, y, x) for y, x, _, _ in group for row in rows])
                for rows in self._planes
            ]
            parts = self._predicted(cuts, time, planes, weights, len(group)).chunk(len(group))
            for (y, x, high, wide), part in zip(group, parts, strict=True):
                total[..., y, x] += part * (high * wide)
        return total

    def _cut(self, plane: Any, y: Any, x: Any) -> Any:
        """The part of a plane that lies over those rows and columns of the latent."""
        scale = plane.shape[-1] // self._width
        within = torch.arange(scale, device=plane.device)
        rows, columns = ((i.reshape(-1, 1) * scale + within).ravel() for i in (y, x))
        return plane[..., rows[:, None], columns]

    def _predicted(
        self, latents: Any, time: float, planes: list[Any], weights: Sequence[float], windows: int
    ) -> Any:
        conditions = [torch.cat([tensor] * windows) for tensor in self._conditions]
        times, latents = latents.new_full((1,), time), latents.to(self._runner.dtype)
        scales = [latents.new_full((1,), weight) for weight in weights]
        (result,) = self._network(latents, times, *conditions, *planes, *scales)
        return result.to(torch.float32, copy=True)


class _Walk:
    """One latent's way from noise. Its own generator makes it the same in a batch."""

    def __init__(self, denoising: Denoising, runner: TorchRunner, steering: Steering) -> None:
        setup, shape, device = denoising.setup, runner.model.shape, runner.device
        self._guidance, self._is_flow = denoising.walked_guidance, shape.traits.is_flow
        self._scheduler, self.timesteps = scheduled(setup, runner.adapter)
        generator, noise, start, self.planes = steering.drawn(denoising.seed)
        for other, amount in denoising.moves:
            # Along the sphere, since noise that is averaged is too weak.
            target = steering.drawn(other.seed).noise.numpy()
            noise = torch.from_numpy(mixed(noise.numpy(), target, amount, "slerp"))
        draws = "generator" in inspect.signature(self._scheduler.step).parameters
        self._options = {"generator": generator} if draws else {}
        if start is None or (steering.mask is not None and setup.strength == 1):
            latent = noise if self._is_flow else noise * self._scheduler.init_noise_sigma
        else:
            latent = self._noised(start, noise, self.timesteps[:1])
        self.latent = latent.to(device)
        # An inpainting model keeps to the picture round the mask by itself. Others are held to it.
        self._held: list[Any] = []
        if start is not None and steering.mask is not None and not shape.inpaints:
            self._held = [tensor.to(device) for tensor in (start, noise, steering.mask)]

    def _noised(self, latent: Any, noise: Any, time: Any) -> Any:
        if self._is_flow:
            return self._scheduler.scale_noise(latent, time, noise)
        return self._scheduler.add_noise(latent, noise, time)

    def input(self, time: Any) -> Any:
        if self._is_flow:
            return self.latent
        return self._scheduler.scale_model_input(self.latent, time)

    def step(self, index: int, rows: Any) -> None:
        guess = rows[:1] + self._guidance * (rows[1:] - rows[:1]) if len(rows) > 1 else rows
        time, following = self.timesteps[index], self.timesteps[index + 1 : index + 2]
        self.latent = self._scheduler.step(guess, time, self.latent, **self._options).prev_sample
        if self._held:
            start, noise, mask = self._held
            kept = self._noised(start, noise, following) if len(following) else start
            self.latent = (1 - mask) * kept + mask * self.latent


def denoise(
    denoisings: Sequence[Denoising],
    conditions: Sequence[list[list[Any]]],
    steering: Steering,
    runner: TorchRunner,
    progress: StepCallback,
) -> list[Any]:
    """They share a setup."""
    setup, counts = denoisings[0].setup, list(map(len, conditions))
    walks = [_Walk(denoising, runner, steering) for denoising in denoisings]
    # A guided latent goes in twice: with the negative, and with the prompt.
    walk_of_row = [walk for walk, count in zip(walks, counts, strict=True) for _ in range(count)]
    rows = [row for own in conditions for row in own]
    predict = _Predictor(runner, setup, rows, [walk.planes for walk in walk_of_row])
    steps = len(walks[0].timesteps)
    total = steps * len(predict.groups)
    label, done = "denoising steps", iter(range(total))
    for index, time in enumerate(walks[0].timesteps):
        latents = torch.cat([walk.input(time) for walk in walk_of_row])
        weights = [each.weight if each.acts_in(index, steps) else 0.0 for each in setup.controls]
        guesses = predict(latents, float(time), weights, lambda: progress(label, next(done), total))
        for walk, own in zip(walks, guesses.split(counts), strict=True):
            walk.step(index, own)
    progress(label, total, total)
    return [walk.latent[0] for walk in walks]
