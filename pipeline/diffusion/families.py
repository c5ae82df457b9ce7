"""The families of models, as far as a fill is planned from them. None of this needs torch.

A new family is a row of `FAMILIES`, and an adapter in `network/adapters.py`.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

FamilyName = Literal["pixel", "sd", "sdxl", "sd3", "flux"]
Config = Mapping[str, Any]


class DenoiserSizes(NamedTuple):
    """What a denoiser's configuration says. `ModelShape` explains most of these."""

    inputs: int
    channels: int
    native: tuple[int, int]
    multiple: int
    text_width: int
    guidance_width: int
    denoiser_width: int
    longest_window: int = 0


def _sides(size: Any) -> tuple[int, int]:
    height, width = (size, size) if isinstance(size, int) else (size[0], size[1])
    return width, height


def _pixel_sizes(unet: Config) -> DenoiserSizes:
    widths = unet["block_out_channels"]
    return DenoiserSizes(
        inputs=unet["in_channels"],
        channels=unet["out_channels"],
        native=_sides(unet["sample_size"]),
        multiple=2 ** (len(widths) - 1),
        text_width=0,
        guidance_width=0,
        denoiser_width=widths[0],
    )


def _unet_sizes(unet: Config) -> DenoiserSizes:
    return _pixel_sizes(unet)._replace(
        multiple=1,
        text_width=unet["cross_attention_dim"],
        guidance_width=unet.get("time_cond_proj_dim") or 0,
    )


def _sd3_sizes(transformer: Config) -> DenoiserSizes:
    patch = transformer["patch_size"]
    width = transformer["num_attention_heads"] * transformer["attention_head_dim"]
    return DenoiserSizes(
        inputs=transformer["in_channels"],
        channels=transformer["out_channels"] or transformer["in_channels"],
        native=_sides(transformer["sample_size"]),
        multiple=patch,
        text_width=transformer["joint_attention_dim"],
        guidance_width=0,
        denoiser_width=width // patch**2,
        longest_window=transformer["pos_embed_max_size"] * patch,
    )


def _flux_sizes(transformer: Config) -> DenoiserSizes:
    """A token is two by two latent pixels."""
    return DenoiserSizes(
        inputs=transformer["in_channels"] // 4,
        channels=(transformer.get("out_channels") or transformer["in_channels"]) // 4,
        native=(128, 128),
        multiple=2,
        text_width=transformer["joint_attention_dim"],
        guidance_width=1 if transformer.get("guidance_embeds") else 0,
        denoiser_width=transformer["num_attention_heads"] * transformer["attention_head_dim"] // 4,
    )


class Family(NamedTuple):
    """Models that have the same parts, and are run in the same way."""

    title: str
    # The class of each part, in diffusers or transformers. The denoiser is the first.
    networks: Mapping[str, str]
    sizes: Callable[[Config], DenoiserSizes]
    steps: int
    guidance: float
    # The classes of diffusers that load its LoRAs, and that its ControlNets are.
    pipeline: str = ""
    controlnet: str = ""
    # Parts that a model may be saved without.
    optional: tuple[str, ...] = ()
    # Whether a prompt has a pooled embedding beside its tokens'.
    has_pooled: bool = False
    # Whether guidance runs each step on a negative too.
    has_negative: bool = True
    # Whether it is a transformer that is trained by flow matching.
    is_flow: bool = False

    @property
    def denoiser(self) -> str:
        return next(iter(self.networks))


_CLIP, _PROJECTED, _T5 = "CLIPTextModel", "CLIPTextModelWithProjection", "T5EncoderModel"
_STABLE = {"unet": "UNet2DConditionModel", "vae": "AutoencoderKL", "text_encoder": _CLIP}

FAMILIES: dict[FamilyName, Family] = {
    "pixel": Family(
        "an unconditional model",
        {"unet": "UNet2DModel"},
        _pixel_sizes,
        steps=50,
        guidance=0.0,
        has_negative=False,
    ),
    "sd": Family(
        "Stable Diffusion 1.x and 2.x",
        _STABLE,
        _unet_sizes,
        steps=20,
        guidance=7.5,
        pipeline="StableDiffusionPipeline",
        controlnet="ControlNetModel",
    ),
    "sdxl": Family(
        "SDXL",
        _STABLE | {"text_encoder_2": _PROJECTED},
        _unet_sizes,
        steps=20,
        guidance=5.0,
        pipeline="StableDiffusionXLPipeline",
        controlnet="ControlNetModel",
        has_pooled=True,
    ),
    "sd3": Family(
        "Stable Diffusion 3",
        {
            "transformer": "SD3Transformer2DModel",
            "vae": "AutoencoderKL",
            "text_encoder": _PROJECTED,
            "text_encoder_2": _PROJECTED,
            "text_encoder_3": _T5,
        },
        _sd3_sizes,
        steps=28,
        guidance=7.0,
        pipeline="StableDiffusion3Pipeline",
        controlnet="SD3ControlNetModel",
        optional=("text_encoder_3",),
        has_pooled=True,
        is_flow=True,
    ),
    "flux": Family(
        "Flux",
        {
            "transformer": "FluxTransformer2DModel",
            "vae": "AutoencoderKL",
            "text_encoder": _CLIP,
            "text_encoder_2": _T5,
        },
        _flux_sizes,
        steps=28,
        guidance=3.5,
        pipeline="FluxPipeline",
        controlnet="FluxControlNetModel",
        has_pooled=True,
        has_negative=False,
        is_flow=True,
    ),
}
PARTS = tuple(dict.fromkeys(part for family in FAMILIES.values() for part in family.networks))


def family_with(classes: Mapping[str, str]) -> FamilyName | None:
    """The family whose parts have those classes."""
    for name, family in FAMILIES.items():
        absent = set(family.optional) - classes.keys()
        if classes == {part: cls for part, cls in family.networks.items() if part not in absent}:
            return name
    return None
