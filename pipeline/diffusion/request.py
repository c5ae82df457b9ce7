"""A picture that a frame wants, with all that it takes to make it."""

from collections.abc import Mapping
from pathlib import Path

from ...shaders.compiler.records import record
from .cache import ResultCache
from .inputs import StartingPicture
from .keys import Denoising, LatentBlend, Setup
from .model import Model


@record(eq=False)
class PictureRequest:
    """One frame's picture, with the model, the cache and the files that it is made from."""

    model: Model
    cache: ResultCache
    blend: LatentBlend
    # The latents that are denoised together, if any of them is.
    batch: tuple[Denoising, ...]
    # By their digests.
    embeddings: Mapping[str, Path]
    init: StartingPicture | None

    @property
    def setup(self) -> Setup:
        return self.blend.start.setup

    @property
    def size(self) -> tuple[int, int]:
        """Of the picture."""
        (width, height), scale = self.setup.size, self.model.shape.scale
        return width * scale, height * scale

    @property
    def picture_bytes(self) -> int:
        return self.size[0] * self.size[1] * 3 * 2

    @property
    def is_cached(self) -> bool:
        """Whether it can be made without running a network."""
        return self.cache.has(self.blend.key) or (
            self.model.shape.family == "pixel"
            and all(self.cache.has(denoising.key) for denoising in self.blend.denoisings)
        )
