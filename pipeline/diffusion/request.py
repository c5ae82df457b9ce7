"""A picture that a frame wants, with all that it takes to make it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .cache import Cache
from .inputs import Init
from .keys import Blend, Denoising, Setup
from .model import Model


@dataclass(frozen=True, eq=False)
class Request:
    """One frame's picture, with the model, the cache and the files that it is made from."""

    card: Model
    cache: Cache
    blend: Blend
    # The latents that are denoised together, if any of them is.
    batch: tuple[Denoising, ...]
    # By their digests.
    embeddings: Mapping[str, Path]
    init: Init | None

    @property
    def setup(self) -> Setup:
        return self.blend.start.setup

    @property
    def size(self) -> tuple[int, int]:
        """Of the picture."""
        (width, height), scale = self.setup.size, self.card.shape.scale
        return width * scale, height * scale

    @property
    def picture_bytes(self) -> int:
        return self.size[0] * self.size[1] * 3 * 2

    @property
    def is_cached(self) -> bool:
        """Whether it can be made without running a network."""
        return self.cache.has(self.blend.key) or (
            self.card.shape.family == "pixel"
            and all(self.cache.has(run.key) for run in self.blend.runs)
        )
