"""All the networks of one fill."""

from typing import Literal, NamedTuple

from .addons import AddOn
from .model import Model

WeightFormat = Literal["fp8", "nvfp4"]


class Ensemble(NamedTuple):
    """A model, what is added to it, and how its weights are held."""

    model: Model
    # Each with its weight.
    loras: tuple[tuple[AddOn, float], ...] = ()
    controls: tuple[AddOn, ...] = ()
    vae: AddOn | None = None
    weights: WeightFormat | None = None
    compiles: bool = False

    @property
    def add_ons(self) -> dict[str, AddOn]:
        """Those that are networks of their own, by the name of the part that each is."""
        parts = dict(zip(self.control_parts, self.controls, strict=True))
        return parts | {"vae": self.vae} if self.vae else parts

    @property
    def control_parts(self) -> list[str]:
        return [f"control {index + 1}" for index in range(len(self.controls))]

    @property
    def denoising_parts(self) -> list[str]:
        """Those that run in every step."""
        return [self.model.shape.traits.denoiser, *self.control_parts]

    @property
    def lora_parts(self) -> list[str]:
        """Those that the LoRAs may change."""
        family = self.model.shape.traits
        encoders = [part for part, cls in family.networks.items() if cls.startswith("CLIP")]
        return [family.denoiser, *encoders] if self.loras else []

    @property
    def members(self) -> list[Model | AddOn]:
        return [self.model, *(lora for lora, _ in self.loras), *self.add_ons.values()]

    @property
    def identity(self) -> tuple[object, ...]:
        return tuple(map(self.identity_of, (*self.denoising_parts, "vae")))

    def identity_of(self, part: str) -> tuple[object, ...]:
        """While this stays the same, a part that has been loaded need not be loaded again."""
        identity: list[object] = [self.add_ons.get(part, self.model).digest]
        if part in self.lora_parts:
            identity += [(lora.digest, weight) for lora, weight in self.loras]
        if part in self.denoising_parts:
            identity += [self.weights, self.compiles]
        return tuple(identity)
