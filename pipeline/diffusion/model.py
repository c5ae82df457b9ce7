"""What is known of a model without loading it: enough to plan a fill and to find its results."""

import json
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from ..base.errors import JobError, RenderError

Family = Literal["pixel", "sd", "sdxl"]
_PARTS: dict[Family, tuple[str, ...]] = {
    "pixel": ("unet",),
    "sd": ("unet", "vae", "text_encoder"),
    "sdxl": ("unet", "vae", "text_encoder", "text_encoder_2"),
}
_SUPPORTED = "Stable Diffusion 1.x and 2.x, SDXL, their Turbo and LCM variants, and UNet2DModel"
_LARGEST_HEADER = 100 << 20


class LoadError(RenderError):
    """The model's files are damaged, or do not fit their configuration."""


class Weights(msgspec.Struct, frozen=True):
    """One network's files, relative to the model's folder."""

    folder: str
    files: tuple[str, ...]
    variant: str | None = None
    pickled: bool = False


class ModelShape(msgspec.Struct, frozen=True):
    """What a model's configuration says of its sizes and kind."""

    family: Family
    pipeline: str
    scheduler: dict[str, Any]
    channels: int
    # In latent pixels: the size it was trained at, and what a side must be a multiple of.
    native: tuple[int, int]
    multiple: int
    # Picture pixels along a latent pixel.
    scale: int
    # Of a prompt's embedding, and of the guidance's for a model that has it distilled in.
    text_width: int
    guidance_width: int
    # Channels at full resolution in the denoiser and the decoder, which set the memory they take.
    denoiser_width: int
    decoder_width: int
    # Whether the autoencoder overflows in float16.
    upcasts: bool
    # Whether a negative that is not given is zeros, rather than the empty prompt.
    zeros_for_empty: bool

    @property
    def parts(self) -> tuple[str, ...]:
        return _PARTS[self.family]


class Model(msgspec.Struct, frozen=True):
    """A model that has been found: its shape, its digest, and where its files are."""

    name: str
    # Changes with the weights and their configuration.
    digest: str
    shape: ModelShape
    # A folder; or, with `commit`, a repository on the hub. Empty if the model is not here.
    source: str
    commit: str | None
    # Configuration and vocabularies.
    texts: tuple[str, ...]
    weights: dict[str, Weights]
    # The single file that holds all the weights instead.
    checkpoint: str | None = None


class ModelListing(NamedTuple):
    """A model's files, on disk or on the hub."""

    source: str
    commit: str | None
    names: Collection[str]
    fetch: Callable[[str], Path]

    def config(self, *choices: str) -> dict[str, Any]:
        name = next((choice for choice in choices if choice in self.names), None)
        if name is None:
            raise JobError(f"{self.source} is not a diffusers model: it has no {choices[0]}")
        try:
            config = json.loads(self.fetch(name).read_bytes())
        except (OSError, ValueError) as error:
            raise JobError(f"cannot read {name} of {self.source}: {error}") from None
        if not isinstance(config, dict):
            raise JobError(f"{name} of {self.source} is not a JSON object")
        return config

    def texts(self, shape: ModelShape) -> tuple[str, ...]:
        folders = {"", "scheduler", "tokenizer", "tokenizer_2", *shape.parts}
        return tuple(
            name
            for name in sorted(self.names)
            if name.rpartition("/")[0] in folders
            if name.endswith(("config.json", "model_index.json"))
            or (name.startswith("tokenizer") and name.endswith((".json", ".txt")))
        )


def shape_of(listing: ModelListing) -> ModelShape:
    try:
        return msgspec.convert(_shape_fields(listing), ModelShape)
    except (KeyError, TypeError, IndexError, msgspec.ValidationError) as error:
        raise JobError(
            f"the configuration of {listing.source} lacks or misstates {error}"
        ) from None


def _shape_fields(listing: ModelListing) -> dict[str, Any]:
    index = listing.config("model_index.json")
    pipeline = str(index.get("_class_name"))

    def class_of(part: str) -> str | None:
        library, name = index.get(part) or (None, None)
        if library not in (None, "diffusers", "transformers"):
            raise JobError(f"{listing.source} brings its own code for {part}, which is never run")
        return name

    def refuse(what: str) -> JobError:
        return JobError(f"{listing.source} is {what}; what runs is {_SUPPORTED}")

    classes = tuple(map(class_of, _PARTS["sdxl"]))
    stable = ("UNet2DConditionModel", "AutoencoderKL", "CLIPTextModel")
    families: dict[tuple[str | None, ...], Family] = {
        ("UNet2DModel", None, None, None): "pixel",
        (*stable, None): "sd",
        (*stable, "CLIPTextModelWithProjection"): "sdxl",
    }
    family = families.get(classes)
    if family is None or (family == "pixel") != pipeline.startswith(("DDPM", "DDIM", "PNDM")):
        raise refuse(f"a {pipeline}")
    for part in _PARTS[family][2:]:
        # transformers would fetch and run an attention kernel that is named as owner/repository.
        settings = listing.config(f"{part}/config.json").items()
        if any("implementation" in key and "/" in str(value) for key, value in settings):
            raise JobError(f"{listing.source} brings its own code for {part}, which is never run")
    unet = listing.config("unet/config.json", "config.json")
    channels = unet["in_channels"]
    if channels != unet["out_channels"] or (family == "pixel" and channels not in (1, 3)):
        raise refuse(f"a model from {channels} channels to {unet['out_channels']}")
    if unet.get("class_embed_type") or unet.get("num_class_embeds"):
        raise refuse("conditioned on a class")
    scheduler = listing.config("scheduler/scheduler_config.json", "scheduler_config.json")
    # Their noise levels mean something else, so any scheduler here would give a wrong picture.
    if str(scheduler.get("_class_name")).startswith(("EDM", "FlowMatch", "Score", "Karras")):
        raise refuse(f"made for {scheduler['_class_name']}")
    vae = {} if family == "pixel" else listing.config("vae/config.json")
    widths = vae["block_out_channels"] if vae else [0]
    size = unet["sample_size"]
    height, width = (size, size) if isinstance(size, int) else (size[0], size[1])
    return {
        "family": family,
        "pipeline": pipeline,
        "scheduler": scheduler,
        "channels": channels,
        "native": (width, height),
        "multiple": 1 if vae else 2 ** (len(unet["block_out_channels"]) - 1),
        "scale": 2 ** (len(widths) - 1),
        "text_width": unet["cross_attention_dim"] if vae else 0,
        "guidance_width": unet.get("time_cond_proj_dim") or 0,
        "denoiser_width": unet["block_out_channels"][0],
        "decoder_width": max(widths[:2]),
        "upcasts": family == "sdxl" and vae.get("force_upcast", True),
        "zeros_for_empty": family == "sdxl" and index.get("force_zeros_for_empty_prompt", True),
    }


def weights_of(listing: ModelListing, part: str, allow_pickle: bool) -> Weights:
    """Early models keep their only network beside the index."""
    folder = part if f"{part}/config.json" in listing.names else ""
    for variant, pickled, name in _weight_files(part):
        path = f"{folder}/{name}".lstrip("/")
        if path not in listing.names:
            continue
        if pickled and not allow_pickle:
            raise pickle_refusal(f"{path} of {listing.source}")
        files = [path]
        if name.endswith(".json"):
            shards = set(listing.config(path).get("weight_map", {}).values())
            files += sorted(f"{folder}/{shard}".lstrip("/") for shard in shards)
        if absent := [file for file in files if file not in listing.names]:
            raise JobError(f"{listing.source} lacks {absent[0]}")
        if not pickled and not all(file.endswith(".safetensors") for file in files[1:]):
            raise JobError(f"{path} of {listing.source} lists files that are not safetensors")
        return Weights(folder, tuple(files), variant, pickled)
    raise JobError(f"{listing.source} has no weights for its {part}")


def _weight_files(part: str) -> Iterator[tuple[str | None, bool, str]]:
    text = part.startswith("text")
    stem = "model" if text else "diffusion_pytorch_model"
    for variant in (None, "fp16"):
        infix = f".{variant}" if variant else ""
        yield variant, False, f"{stem}{infix}.safetensors"
        yield variant, False, f"{stem}.safetensors.index{infix}.json"
    yield None, True, "pytorch_model.bin" if text else f"{stem}.bin"


def pickle_refusal(what: str) -> JobError:
    return JobError(
        f"{what} is a pickle, which can run code when it is loaded; "
        "use safetensors weights, or set allow_pickle = true if you trust it"
    )


def tensor_shapes(path: Path) -> dict[str, list[int]]:
    """From the header of a safetensors file."""
    try:
        with path.open("rb") as file:
            header = json.loads(
                file.read(min(int.from_bytes(file.read(8), "little"), _LARGEST_HEADER))
            )
        return {
            name: list(item["shape"]) for name, item in header.items() if name != "__metadata__"
        }
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, AttributeError, KeyError, TypeError):
        raise JobError(f"{path} is damaged, or is not a safetensors file") from None


def parameter_count(path: Path) -> int:
    if path.suffix != ".safetensors":
        return path.stat().st_size // 4
    shapes = tensor_shapes(path).items()
    return sum(math.prod(shape) for name, shape in shapes if not name.startswith("model_ema."))
