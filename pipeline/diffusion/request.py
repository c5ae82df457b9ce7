"""A picture that a frame wants, with all that it takes to make it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...shaders.compiler.records import record
from ..base.store import StoreKey
from ..graph.nodes import Part
from ..graph.sources import array_contents
from ..graph.terms import NO_DIGEST
from .cache import ResultCache
from .ensemble import Ensemble
from .keys import Denoising, LatentBlend, Setup
from .model import Model
from .results import key_of
from .upscaler import Upscaling

INIT, INPAINT = "init", "inpaint"
# The guides as they have been rendered: (height, width, channels), at the decoded picture's size.
GuidePixels = Mapping[str, np.ndarray]


@record(eq=False)
class PictureRequest:
    """One frame's picture, with the networks, the cache and the inputs that it is made from."""

    ensemble: Ensemble
    cache: ResultCache
    blend: LatentBlend
    # The latents that are denoised together, if any of them is.
    batch: tuple[Denoising, ...]
    # By their digests.
    files: Mapping[str, Path]
    # The pictures that steer denoising: `INIT`, `INPAINT`, and one for each control's part.
    guides: Mapping[str, Part]
    upscaling: Upscaling | None = None
    # Whether the latent is wanted in place of the picture.
    wants_latent: bool = False

    @property
    def model(self) -> Model:
        return self.ensemble.model

    @property
    def setup(self) -> Setup:
        return self.blend.start.setup

    @property
    def size(self) -> tuple[int, int]:
        """Of the picture, as it is decoded."""
        (width, height), scale = self.setup.size, self.model.shape.scale
        return width * scale, height * scale

    @property
    def picture_bytes(self) -> int:
        return self.size[0] * self.size[1] * 3 * 2

    @property
    def result_size(self) -> tuple[int, int]:
        scale = self.upscaling.model.scale if self.upscaling else 1
        return self.size[0] * scale, self.size[1] * scale

    @property
    def result_bytes(self) -> int:
        return self.result_size[0] * self.result_size[1] * 3 * 2

    @property
    def key(self) -> StoreKey:
        """Of its result. A latent that is mixed from others is quickly made, and is not kept."""
        if self.wants_latent:
            return key_of("latent", "mixed", self.blend.key.id)
        if not self.upscaling:
            return self.blend.key
        model, tile, margin = self.upscaling
        return key_of("picture", self.blend.key.id, model.digests, tile, margin)

    @property
    def is_keyed(self) -> bool:
        """A guide that is made of arrays from Python has no fingerprint until it is rendered."""
        return all(digest != NO_DIGEST for _, digest in self.setup.guides)

    def keyed_by(self, pixels: GuidePixels) -> "PictureRequest":
        guides = tuple((name, str(array_contents(pixels[name]))) for name, _ in self.setup.guides)
        batch = tuple(denoising.with_guides(guides) for denoising in self.batch)
        return replace(self, blend=self.blend.with_guides(guides), batch=batch)

    @property
    def needs_network(self) -> bool:
        """Whether the model must run, for all that the cache holds."""
        cache = self.cache
        if cache.has(self.key) or (self.upscaling and cache.has(self.blend.key)):
            return False
        if self.model.shape.family != "pixel" and not self.wants_latent:
            return True
        return not (self.setup.given or all(cache.has(d.key) for d in self.blend.denoisings))
