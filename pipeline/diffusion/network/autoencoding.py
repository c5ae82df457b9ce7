"""Between pictures and latents, in tiles if the picture is large or wraps."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderTiny
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution

from ...base.errors import RenderError
from ..keys import Setup
from ..layout import decodes_whole, survey_indices, tiles_along
from .local import SurveyPass, TilePass, layers_of, reach_of
from .runner import Network, TorchRunner

StepCallback = Callable[[str, int, int], None]
# Draws a picture's latent from a generator. With None for that, it gives their mean.
Encoding = Callable[[Any], Any]


class _Decoder(torch.nn.Module):
    """An autoencoder's decoder as a module of its own, so that it can be exported."""

    def __init__(self, vae: Any) -> None:
        super().__init__()
        self.vae = vae

    def forward(self, latent: Any) -> list[Any]:
        return [self.vae.decode(latent).sample]


def check_finite(tensor: Any, runner: TorchRunner) -> None:
    if not tensor.isfinite().all():
        remedy = '; try dtype = "float32"' if runner.dtype == torch.float16 else ""
        raise RenderError(f"{runner.model.name} gave a NaN or an infinity{remedy}")


class Autoencoder:
    """Encodes pictures to latents of one setup, and decodes them."""

    def __init__(self, runner: TorchRunner, setup: Setup, progress: StepCallback) -> None:
        self._runner, self._setup, self._progress = runner, setup, progress
        self._vae, self._scale = runner.part("vae"), runner.model.shape.scale
        self._whole = decodes_whole(setup.size, setup.wrap, runner.model.shape)
        config, self._mean, self._spread = self._vae.config, 0.0, 1.0
        self._is_tiny = isinstance(self._vae, AutoencoderTiny)
        if runner.model.shape.traits.is_flow:
            self._mean = config.shift_factor or 0.0
        elif config.get("latents_mean") and config.get("latents_std"):
            self._mean, self._spread = (
                torch.tensor(numbers).view(1, -1, 1, 1)
                for numbers in (config.latents_mean, config.latents_std)
            )

    def decode(self, latent: np.ndarray) -> np.ndarray:
        """To 16-bit RGB."""
        source = torch.tensor(latent)[None] * self._spread / self._vae.config.scaling_factor
        width, height = (side * self._scale for side in self._setup.size)
        pixels = np.empty((height, width, 3), np.uint16)
        for place, part in self._parts(source + self._mean, True):
            check_finite(part, self._runner)
            codes = ((part[0].float() / 2 + 0.5).clamp(0, 1) * 65535).round().permute(1, 2, 0)
            pixels[place] = codes.to(torch.int32).to(torch.uint16).contiguous().cpu().numpy()
        return pixels

    def encode(self, picture: Any, shifts: bool) -> Encoding:
        """From values of -1 to 1. Unless it `shifts`, the latents' mean is left in."""
        (width, height), channels = self._setup.size, self._runner.model.shape.channels
        moments = torch.empty(1, channels if self._is_tiny else 2 * channels, height, width)
        for place, part in self._parts(picture, False):
            moments[(..., *place)] = part.cpu()
        mean, factor = self._mean if shifts else 0.0, self._vae.config.scaling_factor

        def drawn(generator: Any) -> Any:
            latent = moments[:, :channels]
            if generator and not self._is_tiny:
                latent = DiagonalGaussianDistribution(moments).sample(generator)
            return (latent - mean) * factor / self._spread

        return drawn

    def _parts(self, source: Any, decodes: bool) -> Iterator[tuple[tuple[slice, slice], Any]]:
        """The rows and columns of each part of the result, and the part."""
        runner, vae = self._runner, self._vae

        def placed(tensor: Any) -> Any:
            return tensor.to(runner.device, runner.dtype_of("vae"))

        if self._whole:
            if decodes:
                (result,) = runner.network("decoder", lambda: _Decoder(vae))(placed(source))
            elif self._is_tiny:
                result = vae.encode(placed(source)).latents
            else:
                result = vae.encode(placed(source)).latent_dist.parameters
            yield (slice(None), slice(None)), result
            return
        inner, outer = (1, self._scale) if decodes else (self._scale, 1)

        def cut(rows: np.ndarray, columns: np.ndarray) -> Any:
            y, x = ((i[:, None] * inner + np.arange(inner)).ravel() for i in (rows, columns))
            return placed(source[:, :, y][..., x])

        layers = layers_of(vae, decodes)
        survey: Network = SurveyPass(layers)
        tiled: Network = TilePass(layers)
        if decodes:
            survey = runner.network("survey", lambda: SurveyPass(layers))
            tiled = runner.network("tile", lambda: TilePass(layers))
        halo, (width, height) = reach_of(layers, 1 / inner), self._setup.size
        across, down = map(tiles_along, (width, height), (halo, halo), self._setup.wrap)
        tiles = [(y, x) for y in down for x in across]
        label = "tiles decoded" if decodes else "tiles encoded"
        self._progress(label, 0, len(tiles))
        # A tiny autoencoder has only convolutions, and so nothing to survey.
        findings = [] if self._is_tiny else survey(cut(*map(survey_indices, (height, width))))
        for done, (y, x) in enumerate(tiles, 1):
            (part,) = tiled(cut(y.indices, x.indices), *findings)
            kept = (slice(t.skip * outer, (t.skip + t.length) * outer) for t in (y, x))
            rows, columns = (slice(t.start * outer, (t.start + t.length) * outer) for t in (y, x))
            yield (rows, columns), part[(..., *kept)]
            self._progress(label, done, len(tiles))
