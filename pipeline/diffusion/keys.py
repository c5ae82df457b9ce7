"""Everything that shapes a latent or a picture. The cache's keys are made from these."""

from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ..base.store import StoreKey
from .ensemble import WeightFormat
from .mixing import LatentMix
from .model import ModelShape
from .results import key_of

Dtype = Literal["auto", "float16", "bfloat16", "float32"]
Scheduler = Literal[
    "ddim", "ddpm", "euler", "euler-a", "heun", "dpm++", "dpm++-karras", "unipc", "pndm", "lcm"
]


# By their names, the fingerprints of the pictures that steer denoising.
GuideDigests = tuple[tuple[str, str], ...]


class ControlSetup(msgspec.Struct, frozen=True):
    """A ControlNet's digest, and how it is applied."""

    model: str
    weight: float
    start: float
    end: float
    mode: int | None

    def acts_in(self, step: int, steps: int) -> bool:
        return self.start <= step / steps and (step + 1) / steps <= self.end


class Setup(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings of denoising that all of a fill's states share.

    A field that has its default is left out of keys, so a new one leaves older entries valid.
    """

    model: str
    dtype: Dtype
    size: tuple[int, int]
    wrap: tuple[bool, bool]
    window: tuple[int, int]
    scheduler: Scheduler
    steps: int
    # If the only guide is a file to start from: its digest, with what decides its colours.
    init: str | None
    strength: float | None
    # How many states are denoised together, since rounding depends on it.
    batch: int
    guides: GuideDigests = ()
    controls: tuple[ControlSetup, ...] = ()
    # Each one's digest and weight.
    loras: tuple[tuple[str, float], ...] = ()
    # The digest of an autoencoder that is not the model's own, if it encodes a guide.
    encoder: str | None = None
    weights: WeightFormat | None = None
    # The digest of a file that holds the finished latent, so that nothing is denoised.
    given: str | None = None


class Prompt(msgspec.Struct, frozen=True):
    """Words, or the digest of an embedding file; or neither, for a negative that is not given."""

    words: str | None = None
    embedding: str | None = None


class Denoising(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that shapes one state's latent."""

    setup: Setup
    seed: int
    prompt: Prompt
    negative: Prompt
    guidance: float
    # Moves of its embeddings, guidance and noise, each part of the way towards another state's.
    moves: "tuple[tuple[Denoising, float], ...]" = ()

    @property
    def walked_guidance(self) -> float:
        guidance = self.guidance
        for other, amount in self.moves:
            guidance += (other.guidance - guidance) * amount
        return guidance

    @property
    def key(self) -> StoreKey:
        return key_of("latent", self)

    def with_guides(self, guides: GuideDigests) -> "Denoising":
        moves = tuple((other.with_guides(guides), amount) for other, amount in self.moves)
        return replace(self, setup=replace(self.setup, guides=guides), moves=moves)


class LatentBlend(msgspec.Struct, frozen=True):
    """One frame's picture: a latent, moved part of the way towards each of some others."""

    start: Denoising
    moves: tuple[tuple[Denoising, float], ...]
    mix: LatentMix
    # The digest of an autoencoder that is not the model's own.
    decoder: str | None = None

    @property
    def denoisings(self) -> list[Denoising]:
        return list(dict.fromkeys((self.start, *(denoising for denoising, _ in self.moves))))

    @property
    def key(self) -> StoreKey:
        moves = [(denoising.key.id, round(amount, 9), self.mix) for denoising, amount in self.moves]
        return key_of("picture", self.start.key.id, moves, *filter(None, [self.decoder]))

    def with_guides(self, guides: GuideDigests) -> "LatentBlend":
        moves = tuple((denoising.with_guides(guides), amount) for denoising, amount in self.moves)
        return replace(self, start=self.start.with_guides(guides), moves=moves)


def is_guided(shape: ModelShape, guidance: float) -> bool:
    """Whether each step also runs on the negative."""
    return shape.traits.has_negative and guidance > 1 and not shape.guidance_width


class ModelDefaults(NamedTuple):
    """The settings that suit a model, for a fill that gives none."""

    scheduler: Scheduler
    steps: int
    guidance: float


def defaults(shape: ModelShape) -> ModelDefaults:
    own, family = shape.scheduler, shape.traits
    if shape.family == "pixel":
        return ModelDefaults("ddim", family.steps, family.guidance)
    if family.is_flow:
        # One that takes no guidance in either way, as Flux schnell, is distilled to a few steps.
        if not (family.has_negative or shape.guidance_width):
            return ModelDefaults("euler", 4, 0.0)
        return ModelDefaults("euler", family.steps, family.guidance)
    if shape.guidance_width or own.get("_class_name") == "LCMScheduler":
        return ModelDefaults("lcm", 4, 8.5 if shape.guidance_width else 1.0)
    # Nothing else in their files marks Turbo and Lightning models.
    if own.get("timestep_spacing") == "trailing" and own.get("prediction_type") != "v_prediction":
        return ModelDefaults("ddim", 4, 1.0)
    return ModelDefaults("ddim", family.steps, family.guidance)
