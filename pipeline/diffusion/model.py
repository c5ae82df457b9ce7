"""What is known of a model without loading it: enough to plan a fill and to find its results."""

import json
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..base.errors import JobError, RenderError
from .families import FAMILIES, PARTS, Family, FamilyName, family_with

_SUPPORTED = (
    "Stable Diffusion 1.x, 2.x and 3, SDXL, their Turbo and LCM variants, Flux, and UNet2DModel"
)
_FLOW_SCHEDULER = "FlowMatchEulerDiscreteScheduler"


class LoadError(RenderError):
    """The model's files are damaged, or do not fit their configuration."""


class Weights(msgspec.Struct, frozen=True):
    """One network's files, relative to the model's folder."""

    folder: str
    files: tuple[str, ...]
    variant: str | None = None
    pickled: bool = False


class ModelShape(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a model's configuration says of its sizes and kind."""

    family: FamilyName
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
    # Whether the denoiser also takes a mask, and the latent of the picture round it.
    inpaints: bool = False
    # In latent pixels, for a denoiser whose table of positions ends; else 0.
    longest_window: int = 0
    # The optional parts that it was saved without.
    absent: tuple[str, ...] = ()

    @property
    def traits(self) -> Family:
        return FAMILIES[self.family]

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(part for part in self.traits.networks if part not in self.absent)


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

    @property
    def is_pickled(self) -> bool:
        return any(weights.pickled for weights in self.weights.values())

    @property
    def is_from_hub(self) -> bool:
        return bool(self.commit) and not self.checkpoint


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
        # The libraries would import whichever package it names, and some of those fetch kernels.
        if config.get("quantization_config"):
            raise JobError(
                f"{name} of {self.source} is for weights that are stored quantized; "
                'use the plain model, with weights = "fp8" or "nvfp4"'
            )
        return config

    def texts(self, shape: ModelShape) -> tuple[str, ...]:
        folders = {"", "scheduler", "tokenizer", "tokenizer_2", "tokenizer_3", *shape.parts}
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
    except (KeyError, TypeError, IndexError, ZeroDivisionError, msgspec.ValidationError) as error:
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

    classes = {part: cls for part in PARTS if (cls := class_of(part))}
    name = family_with(classes)
    if name is None or (name == "pixel") != pipeline.startswith(("DDPM", "DDIM", "PNDM")):
        raise refuse(f"a {pipeline}")
    family = FAMILIES[name]
    for part in (part for part in classes if part.startswith("text")):
        # transformers would fetch and run an attention kernel that is named as owner/repository.
        settings = listing.config(f"{part}/config.json").items()
        if any("implementation" in key and "/" in str(value) for key, value in settings):
            raise JobError(f"{listing.source} brings its own code for {part}, which is never run")
    denoiser = listing.config(f"{family.denoiser}/config.json", "config.json")
    sizes = family.sizes(denoiser)
    inpaints = name in ("sd", "sdxl") and sizes.inputs == 2 * sizes.channels + 1
    if (sizes.inputs != sizes.channels and not inpaints) or (
        name == "pixel" and sizes.channels not in (1, 3)
    ):
        raise refuse(f"a model from {sizes.inputs} channels to {sizes.channels}")
    if denoiser.get("class_embed_type") or denoiser.get("num_class_embeds"):
        raise refuse("conditioned on a class")
    scheduler = listing.config("scheduler/scheduler_config.json", "scheduler_config.json")
    made_for = str(scheduler.get("_class_name"))
    # Their noise levels mean something else, so any scheduler here would give a wrong picture.
    is_foreign = made_for.startswith(("EDM", "FlowMatch", "Score", "Karras"))
    if made_for != _FLOW_SCHEDULER if family.is_flow else is_foreign:
        raise refuse(f"made for {made_for}")
    fields = sizes._asdict() | {"scale": 1, "decoder_width": 0, "upcasts": False}
    if "vae" in classes:
        fields |= autoencoder_fields(listing.config("vae/config.json"), name)
    return fields | {
        "family": name,
        "pipeline": pipeline,
        "scheduler": scheduler,
        "zeros_for_empty": name == "sdxl" and index.get("force_zeros_for_empty_prompt", True),
        "inpaints": inpaints,
        "absent": [part for part in family.optional if part not in classes],
    }


def autoencoder_fields(config: dict[str, Any], family: FamilyName) -> dict[str, Any]:
    """Those of a `ModelShape`."""
    widths = config.get("decoder_block_out_channels") or config["block_out_channels"]
    return {
        "scale": 2 ** (len(widths) - 1),
        "decoder_width": max(widths[:2]),
        "upcasts": family == "sdxl" and config.get("force_upcast", True),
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
        whole, index = f"{stem}{infix}.safetensors", f"{stem}.safetensors.index{infix}.json"
        # Where a folder has both, transformers loads the whole file, and diffusers the shards.
        for name in (whole, index) if text else (index, whole):
            yield variant, False, name
    yield None, True, "pytorch_model.bin" if text else f"{stem}.bin"


def pickle_refusal(what: str) -> JobError:
    return JobError(
        f"{what} is a pickle, which can run code when it is loaded; "
        "use safetensors weights, or set allow_pickle = true if you trust it"
    )
