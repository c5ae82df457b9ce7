"""The denoising loop. Latents are float32, whatever type the network has."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..keys import Denoising, Setup
from ..layout import group_size, window_spans
from ..model import ModelShape
from .runner import TorchRunner
from .schedulers import scheduled

StepCallback = Callable[[str, int, int], None]


class _Denoiser(torch.nn.Module):
    """A UNet whose inputs are all plain tensors, so that it can be recorded or exported."""

    def __init__(self, unet: Any, shape: ModelShape) -> None:
        super().__init__()
        self.unet, self._shape = unet, shape

    def forward(self, latents: Any, time: Any, *conditions: Any) -> list[Any]:
        named = {"timestep_cond": conditions[-1]} if self._shape.guidance_width else {}
        if self._shape.family == "sdxl":
            named["added_cond_kwargs"] = {"text_embeds": conditions[1], "time_ids": conditions[2]}
        return [self.unet(latents, time, *conditions[:1], **named, return_dict=False)[0]]


class _Predictor:
    """Runs the denoiser over a latent, in overlapping windows if it is large or wraps.

    The windows' predictions are blended before each step (Jiménez 2023, Mixture of Diffusers), so
    neighbours agree by the end.
    """

    def __init__(self, runner: TorchRunner, setup: Setup, rows: Sequence[Sequence[Any]]) -> None:
        self._runner, shape = runner, runner.model.shape
        self._network = runner.network("denoiser", lambda: _Denoiser(runner.part("unet"), shape))
        self._conditions = [torch.cat(column) for column in zip(*rows, strict=True)]
        self._whole = setup.window == setup.size and not any(setup.wrap)
        spans = map(window_spans, setup.size, setup.window, setup.wrap)
        across, down = (
            list(zip(*(torch.from_numpy(a).to(runner.device) for a in axis), strict=True))
            for axis in spans
        )
        windows = [(y[:, None], x, high[:, None], wide) for y, high in down for x, wide in across]
        count = group_size(setup.window) if runner.groups_windows else 1
        self.groups = [windows[i : i + count] for i in range(0, len(windows), count)]

    def __call__(self, latents: Any, time: float, advance: Callable[[], None]) -> Any:
        if self._whole:
            advance()
            return self._predicted(latents, time, 1)
        total = torch.zeros_like(latents)
        for group in self.groups:
            advance()
            cuts = torch.cat([latents[..., y, x] for y, x, _, _ in group])
            parts = self._predicted(cuts, time, len(group)).chunk(len(group))
            for (y, x, high, wide), part in zip(group, parts, strict=True):
                total[..., y, x] += part * (high * wide)
        return total

    def _predicted(self, latents: Any, time: float, windows: int) -> Any:
        conditions = [torch.cat([tensor] * windows) for tensor in self._conditions]
        times = latents.new_full((1,), time)
        (result,) = self._network(latents.to(self._runner.dtype), times, *conditions)
        return result.to(torch.float32, copy=True)


class _Walk:
    """One latent's way from noise. Its own generator makes it the same in a batch."""

    def __init__(
        self, denoising: Denoising, runner: TorchRunner, start: Callable[[Any], Any] | None
    ) -> None:
        shape, (width, height) = runner.model.shape, denoising.setup.size
        self._guidance, generator = (
            denoising.guidance,
            torch.Generator("cpu").manual_seed(denoising.seed),
        )
        self._scheduler, self.timesteps = scheduled(denoising.setup, shape)
        draws = "generator" in inspect.signature(self._scheduler.step).parameters
        self._options = {"generator": generator} if draws else {}
        picture = start(generator) if start else None
        noise = torch.randn(1, shape.channels, height, width, generator=generator)
        if picture is None:
            latent = noise * self._scheduler.init_noise_sigma
        else:
            latent = self._scheduler.add_noise(picture.cpu(), noise, self.timesteps[:1])
        self.latent = latent.to(runner.device)

    def input(self, time: Any) -> Any:
        return self._scheduler.scale_model_input(self.latent, time)

    def step(self, time: Any, rows: Any) -> None:
        guess = rows[:1] + self._guidance * (rows[1:] - rows[:1]) if len(rows) > 1 else rows
        self.latent = self._scheduler.step(guess, time, self.latent, **self._options).prev_sample


def denoise(
    denoisings: Sequence[Denoising],
    conditions: Sequence[list[list[Any]]],
    start: Callable[[Any], Any] | None,
    runner: TorchRunner,
    progress: StepCallback,
) -> list[Any]:
    """They share a setup. `start` draws the latent of the starting picture from a generator."""
    walks, counts = (
        [_Walk(denoising, runner, start) for denoising in denoisings],
        list(map(len, conditions)),
    )
    predict = _Predictor(runner, denoisings[0].setup, [row for rows in conditions for row in rows])
    total = len(walks[0].timesteps) * len(predict.groups)
    label, done = "denoising steps", iter(range(total))
    for time in walks[0].timesteps:
        # A guided latent goes in twice: with the negative, and with the prompt.
        inputs = []
        for walk, count in zip(walks, counts, strict=True):
            inputs += [walk.input(time)] * count
        rows = predict(torch.cat(inputs), float(time), lambda: progress(label, next(done), total))
        for walk, own in zip(walks, rows.split(counts), strict=True):
            walk.step(time, own)
    progress(label, total, total)
    return [walk.latent[0] for walk in walks]
