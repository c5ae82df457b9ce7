"""What differs between the families of models: how each is prompted, steered and called.

Whatever the family, a latent is (rows, channels, height, width), and conditions are a list of
tensors with one row for each of the latent's.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch.nn import functional

from ..families import Config, FamilyName
from ..keys import Setup
from ..model import ModelShape

# What ControlNets add inside a denoiser: for each kind of place, a tensor for each place.
Residuals = Sequence[Sequence[Any]]


class TextEncoders(Protocol):
    """A model's text encoders, by the names of their parts."""

    def encoded(self, part: str, words: str, length: int | None = None) -> Any:
        """The encoder's output. `length` is in tokens, and by default all that it takes."""


class Hint(NamedTuple):
    """What a ControlNet follows, and how strongly."""

    picture: Any
    weight: Any
    mode: int | None


class Adapter:
    """The adapter of unconditional models, which the others extend."""

    def __init__(self, shape: ModelShape) -> None:
        self.shape = shape

    def embedded(self, words: str, encoders: TextEncoders) -> list[Any]:
        """The tokens' embedding, and any pooled one."""
        return []

    def extras(self, setup: Setup, guidance: float) -> list[Any]:
        """The conditions that follow the embeddings."""
        return []

    def schedule(self, setup: Setup) -> dict[str, Any]:
        """What its scheduler's `set_timesteps` takes, besides the number of steps."""
        return {}

    def encodes_hints(self, config: Config) -> bool:
        """Whether a ControlNet follows a latent, rather than a picture."""
        return False

    def hint_levels(self, picture: Any) -> Any:
        """A picture from 0 to 1, in the range that its ControlNets take."""
        return picture

    def residuals(
        self, controlnet: Any, denoiser: Any, latents: Any, time: Any, conditions: Any, hint: Hint
    ) -> Residuals:
        raise NotImplementedError

    def predicted(
        self, denoiser: Any, latents: Any, time: Any, conditions: Any, residuals: Residuals
    ) -> Any:
        return denoiser(latents, time, return_dict=False)[0]


class StableAdapter(Adapter):
    """Stable Diffusion 1.x and 2.x."""

    def embedded(self, words: str, encoders: TextEncoders) -> list[Any]:
        return [encoders.encoded("text_encoder", words).last_hidden_state]

    def extras(self, setup: Setup, guidance: float) -> list[Any]:
        width = self.shape.guidance_width
        return [_guidance_embedding(guidance, width)] if width else []

    def _named(self, conditions: Any) -> dict[str, Any]:
        return {"encoder_hidden_states": conditions[0], "return_dict": False}

    def residuals(
        self, controlnet: Any, denoiser: Any, latents: Any, time: Any, conditions: Any, hint: Hint
    ) -> Residuals:
        named = self._named(conditions)
        down, middle = controlnet(
            latents, time, controlnet_cond=hint.picture, conditioning_scale=hint.weight, **named
        )
        return down, [middle]

    def predicted(
        self, denoiser: Any, latents: Any, time: Any, conditions: Any, residuals: Residuals
    ) -> Any:
        named = self._named(conditions)
        if self.shape.guidance_width:
            named["timestep_cond"] = conditions[-1]
        if residuals:
            named["down_block_additional_residuals"] = residuals[0]
            named["mid_block_additional_residual"] = residuals[1][0]
        return denoiser(latents, time, **named)[0]


def _guidance_embedding(guidance: float, width: int) -> Any:
    """Of a consistency model (Luo et al. 2023), whose own scale is one less than the usual."""
    half = width // 2
    rates = torch.exp(torch.arange(half) * -(torch.tensor(math.log(10000)) / (half - 1)))
    angles = torch.tensor(guidance - 1.0) * 1000 * rates
    return torch.cat([angles.sin(), angles.cos(), torch.zeros(width % 2)])[None]


class SdxlAdapter(StableAdapter):
    """SDXL, which is also told the size of its picture."""

    def embedded(self, words: str, encoders: TextEncoders) -> list[Any]:
        first, second = (encoders.encoded(p, words) for p in ("text_encoder", "text_encoder_2"))
        tokens = torch.cat([first.hidden_states[-2], second.hidden_states[-2]], -1)
        return [tokens, second.text_embeds]

    def extras(self, setup: Setup, guidance: float) -> list[Any]:
        width, height = (side * self.shape.scale for side in setup.window)
        sizes = torch.tensor([[height, width, 0, 0, height, width]])
        return [sizes, *super().extras(setup, guidance)]

    def _named(self, conditions: Any) -> dict[str, Any]:
        added = {"text_embeds": conditions[1], "time_ids": conditions[2]}
        return super()._named(conditions) | {"added_cond_kwargs": added}


class FlowAdapter(Adapter):
    """What the transformers share."""

    def schedule(self, setup: Setup) -> dict[str, Any]:
        """The more tokens a picture has, the longer its steps may stay at high noise."""
        config = self.shape.scheduler
        if not config.get("use_dynamic_shifting"):
            return {}
        tokens = math.prod(setup.window) // self.shape.multiple**2
        few, many = config.get("base_image_seq_len", 256), config.get("max_image_seq_len", 4096)
        low, high = config.get("base_shift", 0.5), config.get("max_shift", 1.15)
        return {"mu": low + (high - low) * (tokens - few) / (many - few)}

    def hint_levels(self, picture: Any) -> Any:
        return picture * 2 - 1


class Sd3Adapter(FlowAdapter):
    """Stable Diffusion 3 and 3.5."""

    _T5_TOKENS = 256

    def embedded(self, words: str, encoders: TextEncoders) -> list[Any]:
        clips = [encoders.encoded(part, words) for part in ("text_encoder", "text_encoder_2")]
        tokens = torch.cat([clip.hidden_states[-2] for clip in clips], -1)
        tokens = functional.pad(tokens, (0, self.shape.text_width - tokens.shape[-1]))
        if "text_encoder_3" in self.shape.absent:
            more = tokens.new_zeros(1, self._T5_TOKENS, self.shape.text_width)
        else:
            more = encoders.encoded("text_encoder_3", words, self._T5_TOKENS).last_hidden_state
        return [torch.cat([tokens, more], 1), torch.cat([clip.text_embeds for clip in clips], -1)]

    def encodes_hints(self, config: Config) -> bool:
        return True

    def residuals(
        self, controlnet: Any, denoiser: Any, latents: Any, time: Any, conditions: Any, hint: Hint
    ) -> Residuals:
        config, (tokens, pooled) = controlnet.config, conditions
        (samples,) = controlnet(
            latents if config.use_pos_embed else denoiser.pos_embed(latents),
            hint.picture,
            conditioning_scale=hint.weight,
            encoder_hidden_states=tokens if config.joint_attention_dim else None,
            pooled_projections=pooled * 0 if config.force_zeros_for_pooled_projection else pooled,
            timestep=time.expand(len(latents)),
            return_dict=False,
        )
        # One for each block, so that those of ControlNets of different depths can be added.
        count = len(denoiser.transformer_blocks)
        return [[samples[int(block / (count / len(samples)))] for block in range(count)]]

    def predicted(
        self, denoiser: Any, latents: Any, time: Any, conditions: Any, residuals: Residuals
    ) -> Any:
        return denoiser(
            latents,
            encoder_hidden_states=conditions[0],
            pooled_projections=conditions[1],
            timestep=time.expand(len(latents)),
            block_controlnet_hidden_states=residuals[0] if residuals else None,
            return_dict=False,
        )[0]


class FluxAdapter(FlowAdapter):
    """Flux, whose networks take each two by two latent pixels as one token."""

    _T5_TOKENS = 512

    def embedded(self, words: str, encoders: TextEncoders) -> list[Any]:
        pooled = encoders.encoded("text_encoder", words).pooler_output
        tokens = encoders.encoded("text_encoder_2", words, self._T5_TOKENS).last_hidden_state
        return [tokens, pooled]

    def extras(self, setup: Setup, guidance: float) -> list[Any]:
        return [torch.tensor([guidance])]

    def schedule(self, setup: Setup) -> dict[str, Any]:
        return super().schedule(setup) | {"sigmas": np.linspace(1, 1 / setup.steps, setup.steps)}

    def encodes_hints(self, config: Config) -> bool:
        return not config.get("conditioning_embedding_channels")

    def _named(self, network: Any, latents: Any, time: Any, conditions: Any) -> dict[str, Any]:
        tokens, pooled, guidance = conditions
        sides = (torch.arange(side // 2, device=latents.device) for side in latents.shape[2:])
        places = torch.cartesian_prod(*sides).float()
        return {
            "hidden_states": _as_tokens(latents),
            "encoder_hidden_states": tokens,
            "pooled_projections": pooled,
            "timestep": time.expand(len(latents)) / 1000,
            "guidance": guidance if network.config.guidance_embeds else None,
            "img_ids": functional.pad(places, (1, 0)),
            "txt_ids": places.new_zeros(tokens.shape[1], 3),
            "return_dict": False,
        }

    def residuals(
        self, controlnet: Any, denoiser: Any, latents: Any, time: Any, conditions: Any, hint: Hint
    ) -> Residuals:
        is_latent, mode = self.encodes_hints(controlnet.config), None
        if hint.mode is not None:
            mode = torch.full((len(latents), 1), hint.mode, device=latents.device)
        double, single = controlnet(
            controlnet_cond=_as_tokens(hint.picture) if is_latent else hint.picture,
            controlnet_mode=mode,
            conditioning_scale=hint.weight,
            **self._named(controlnet, latents, time, conditions),
        )
        return (
            _for_each_block(double, len(denoiser.transformer_blocks), repeats=not is_latent),
            _for_each_block(single, len(denoiser.single_transformer_blocks), repeats=False),
        )

    def predicted(
        self, denoiser: Any, latents: Any, time: Any, conditions: Any, residuals: Residuals
    ) -> Any:
        double, single = residuals or ((), ())
        (tokens,) = denoiser(
            controlnet_block_samples=double or None,
            controlnet_single_block_samples=single or None,
            **self._named(denoiser, latents, time, conditions),
        )
        rows = latents.shape[2] // 2
        return functional.pixel_shuffle(tokens.transpose(1, 2).unflatten(2, (rows, -1)), 2)


def _as_tokens(latents: Any) -> Any:
    return functional.pixel_unshuffle(latents, 2).flatten(2).transpose(1, 2)


def _for_each_block(samples: Sequence[Any] | None, count: int, repeats: bool) -> list[Any]:
    """As Flux spreads them itself. Then those of ControlNets of different depths can be added."""
    if not samples:
        return []
    run = math.ceil(count / len(samples))
    return [samples[block % len(samples) if repeats else block // run] for block in range(count)]


_ADAPTERS: dict[FamilyName, type[Adapter]] = {
    "pixel": Adapter,
    "sd": StableAdapter,
    "sdxl": SdxlAdapter,
    "sd3": Sd3Adapter,
    "flux": FluxAdapter,
}


def adapter_for(shape: ModelShape) -> Adapter:
    return _ADAPTERS[shape.family](shape)
