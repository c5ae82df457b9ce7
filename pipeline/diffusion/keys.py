"""Everything that shapes a latent or a picture. The cache's keys are made from these."""

from typing import Literal, NamedTuple

import msgspec

from ..base.store import StoreKey
from .mixing import LatentMix
from .model import ModelShape
from .results import key_of

Dtype = Literal["auto", "float16", "bfloat16", "float32"]
Scheduler = Literal[
    "ddim", "ddpm", "euler", "euler-a", "heun", "dpm++", "dpm++-karras", "unipc", "pndm", "lcm"
]


class Setup(msgspec.Struct, frozen=True):
    """The settings of denoising that all of a fill's states share."""

    model: str
    dtype: Dtype
    size: tuple[int, int]
    wrap: tuple[bool, bool]
    window: tuple[int, int]
    scheduler: Scheduler
    steps: int
    # The digest of the starting picture, with what decides its colours.
    init: str | None
    strength: float | None
    # How many states are denoised together, since rounding depends on it.
    batch: int


class Prompt(msgspec.Struct, frozen=True):
    """Words, or the digest of an embedding file; or neither, for a negative that is not given."""

    words: str | None = None
    embedding: str | None = None


class Denoising(msgspec.Struct, frozen=True):
    """All that shapes one state's latent."""

    setup: Setup
    seed: int
    prompt: Prompt
    negative: Prompt
    guidance: float

    @property
    def key(self) -> StoreKey:
        return key_of("latent", self)


class LatentBlend(msgspec.Struct, frozen=True):
    """One frame's picture: a latent, moved part of the way towards each of some others."""

    start: Denoising
    moves: tuple[tuple[Denoising, float], ...]
    mix: LatentMix

    @property
    def denoisings(self) -> list[Denoising]:
        return list(dict.fromkeys((self.start, *(denoising for denoising, _ in self.moves))))

    @property
    def key(self) -> StoreKey:
        moves = [(denoising.key.id, round(amount, 9), self.mix) for denoising, amount in self.moves]
        return key_of("picture", self.start.key.id, moves)


def is_guided(shape: ModelShape, guidance: float) -> bool:
    """Whether each step also runs on the negative."""
    return shape.family != "pixel" and guidance > 1 and not shape.guidance_width


class ModelDefaults(NamedTuple):
    """The settings that suit a model, for a fill that gives none."""

    scheduler: Scheduler
    steps: int
    guidance: float


def defaults(shape: ModelShape) -> ModelDefaults:
    own = shape.scheduler
    if shape.family == "pixel":
        return ModelDefaults("ddim", 50, 0.0)
    if shape.guidance_width or own.get("_class_name") == "LCMScheduler":
        return ModelDefaults("lcm", 4, 8.5 if shape.guidance_width else 1.0)
    # Nothing else in their files marks Turbo and Lightning models.
    if own.get("timestep_spacing") == "trailing" and own.get("prediction_type") != "v_prediction":
        return ModelDefaults("ddim", 4, 1.0)
    return ModelDefaults("ddim", 20, 5.0 if shape.family == "sdxl" else 7.5)
