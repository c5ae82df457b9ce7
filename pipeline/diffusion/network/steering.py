"""Turns a fill's rendered guides into what a walk from noise starts with, and is held to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ...base.errors import RenderError
from ..keys import Setup
from ..request import INIT, INPAINT, GuidePixels
from .autoencoding import Autoencoder, Encoding, StepCallback
from .runner import TorchRunner
from .schedulers import scheduled


class Draws(NamedTuple):
    """All that one seed decides before the first step."""

    generator: Any
    noise: Any
    # The latent of the starting picture.
    start: Any | None
    # What lies over the latent, at its size or the picture's: a hint for each ControlNet; then,
    # for an inpainting model, its further channels.
    planes: list[Any]


class Steering:
    """One fill's guides, encoded once for all its seeds."""

    def __init__(
        self, runner: TorchRunner, setup: Setup, guides: GuidePixels, progress: StepCallback
    ) -> None:
        self._runner, self._setup, self._progress = runner, setup, progress
        self._shape = shape = runner.model.shape
        pictures = {name: _as_tensor(name, pixels) for name, pixels in guides.items()}
        self._hints = [self._hint(part, pictures[part]) for part in runner.ensemble.control_parts]
        self.notices = list(_lost_controls(runner, setup, guides))
        self._start: Encoding | None = None
        self._surroundings: Encoding | None = None
        # In latent pixels: 1 where the picture is repainted, and 0 where it is kept.
        self.mask: Any | None = None
        if INIT not in pictures:
            return
        init = pictures[INIT] * 2 - 1
        if not (shape.inpaints and setup.strength == 1):
            self._start = self._encoded(init)
        if INPAINT in pictures:
            is_repainted = pictures[INPAINT] >= 0.5
            self.mask = is_repainted[..., :: shape.scale, :: shape.scale].float()
            self._surroundings = self._encoded(init * ~is_repainted) if shape.inpaints else None
            if not self.mask.any():
                self.notices.append(
                    "inpaint repaints nothing: no latent pixel of its mask is half white"
                )
            elif is_repainted.all():
                self.notices.append(
                    "inpaint repaints everything; a mask with alpha stands for that, "
                    'unless it has channel = "luminance"'
                )

    def _encoded(self, picture: Any, shifts: bool = True) -> Encoding:
        if self._shape.family != "pixel":
            return Autoencoder(self._runner, self._setup, self._progress).encode(picture, shifts)
        return lambda _: picture if self._shape.channels == 3 else picture.mean(1, keepdim=True)

    def _hint(self, part: str, picture: Any) -> Encoding:
        runner = self._runner
        picture = runner.adapter.hint_levels(picture)
        if not runner.adapter.encodes_hints(runner.config_of(part)):
            placed = picture.to(runner.device, runner.dtype)
            return lambda _: placed
        if self._shape.family != "sd3":
            return self._encoded(picture)
        # diffusers draws this latent with no seed, so the mean is the only repeatable choice.
        is_unshifted = runner.config_of(part).get("force_zeros_for_pooled_projection", True)
        mean = self._encoded(picture, shifts=not is_unshifted)(None)
        return lambda _: mean

    def drawn(self, seed: int) -> Draws:
        """In the order in which diffusers' pipelines draw."""
        (width, height), runner = self._setup.size, self._runner
        generator = torch.Generator("cpu").manual_seed(seed)
        planes = [hint(generator) for hint in self._hints]
        start = self._start(generator) if self._start else None
        noise = torch.randn(1, self._shape.channels, height, width, generator=generator)
        if self._surroundings:
            planes.append(torch.cat([self.mask, self._surroundings(generator)], 1))
        elif self._start and self.mask is not None:
            # They draw the surroundings even if they are not used, and later noise follows on.
            self._start(generator)
        return Draws(generator, noise, start, [p.to(runner.device, runner.dtype) for p in planes])


def _lost_controls(runner: TorchRunner, setup: Setup, guides: GuidePixels) -> Iterator[str]:
    """A notice for each that cannot steer."""
    for part, control in zip(runner.ensemble.control_parts, setup.controls, strict=True):
        steps = len(scheduled(setup, runner.adapter)[1])
        if not any(control.acts_in(step, steps) for step in range(steps)):
            yield f"{part} has no effect: none of the {steps} steps lies between its start and end"
        # As a depth pass in metres is. Black is a proper picture of no edges, or no pose.
        if guides[part].min() > 0.999:
            yield f"the picture of {part} is all white, since it is cut to 0 to 1; scale it to that"


def _as_tensor(name: str, pixels: np.ndarray) -> Any:
    """From 0 to 1. A filter's overshoot is cut off."""
    if not np.isfinite(pixels).all():
        raise RenderError(f"the picture of a diffusion fill's {name} has a NaN or an infinity")
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].clamp(0, 1)
