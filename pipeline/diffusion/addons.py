"""Finds what a fill adds to its model: LoRAs, ControlNets, and another autoencoder."""

import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from ..base.environment import Environment
from ..base.errors import JobError
from .cache import ResultCache
from .locate import ModelName, check_weights_file, listing_of, record_keys, remembered
from .model import Model, ModelListing, Weights, autoencoder_fields, weights_of
from .results import key_of
from .tensors import tensor_shapes

AddOnKind = Literal["lora", "control", "vae"]
_USUAL_LORA = "pytorch_lora_weights.safetensors"
_AUTOENCODERS = ("AutoencoderKL", "AutoencoderTiny")
# diffusers drops these from a LoRA in Kohya's or ComfyUI's naming, and only logs it.
_DROPPED = re.compile(
    r"^lora_te3_|t5xxl|\.diff(_b)?$|^lora_te.*(position_embedding|text_projection)"
)


class AddOn(msgspec.Struct, frozen=True):
    """One network that has been found. Its fields mean what a `Model`'s do."""

    name: str
    digest: str
    source: str
    commit: str | None
    weights: Weights
    # Empty for a LoRA, and for an autoencoder that is a single file.
    config: dict[str, Any]

    @property
    def files(self) -> tuple[str, ...]:
        config = f"{self.weights.folder}/config.json".lstrip("/")
        return (config, *self.weights.files) if self.config else self.weights.files

    @property
    def is_pickled(self) -> bool:
        return self.weights.pickled

    @property
    def is_from_hub(self) -> bool:
        return bool(self.commit)

    @property
    def class_name(self) -> str:
        return str(self.config.get("_class_name"))


class AddOnChoice(NamedTuple):
    """The keys of a fill that choose an add-on."""

    kind: AddOnKind
    name: ModelName
    allow_pickle: bool


def locate_add_on(choice: AddOnChoice, cache: ResultCache, environment: Environment) -> AddOn:
    def examine(known: AddOn | None) -> AddOn:
        listing, weights, config = _contents(choice, environment)
        found = AddOn(choice.name.text, "", listing.source, listing.commit, weights, config)
        contents: list[object] = [listing.commit, found.files]
        if not listing.commit:
            contents = [cache.digest(listing.fetch(file)) for file in found.files]
        return msgspec.structs.replace(found, digest=str(key_of("digest", contents).id))

    keys = record_keys(choice.name, choice.kind)
    return remembered(AddOn, keys, choice.name, choice.allow_pickle, examine, cache, environment)


def _contents(
    choice: AddOnChoice, environment: Environment
) -> tuple[ModelListing, Weights, dict[str, Any]]:
    kind, name, allow_pickle = choice
    # The folder of a whole model has it as a part.
    part = "vae" if kind == "vae" else "controlnet"
    if os.path.isfile(name.path):
        path = Path(os.path.abspath(name.path))
        listing = listing_of(ModelName(str(path.parent), path.parent), None, environment)
        is_of_folder = path.name.startswith("diffusion_pytorch_model.")
        if kind == "lora" or not (is_of_folder and "config.json" in listing.names):
            return listing, _single_file(path, choice, environment), {}
        weights = weights_of(listing, part, allow_pickle)
        if path.name not in weights.files:
            raise JobError(
                f"{path} lies beside {weights.files[0]}, which would be loaded in its place; "
                "put it in a folder of its own, with a copy of config.json"
            )
    else:
        listing = listing_of(
            name, None, environment, _USUAL_LORA if kind == "lora" else "config.json"
        )
    if kind == "lora":
        return listing, _single_file(listing.fetch(_lora_in(listing)), choice, environment), {}
    config = listing.config(f"{part}/config.json", "config.json")
    return listing, weights_of(listing, part, allow_pickle), config


def _lora_in(listing: ModelListing) -> str:
    names = sorted(n for n in listing.names if n.endswith(".safetensors") and "/" not in n)
    if _USUAL_LORA in names:
        return _USUAL_LORA
    if len(names) != 1:
        raise JobError(
            f"{listing.source} has {len(names)} .safetensors files; give the path of the LoRA's own"
        )
    return names[0]


def _single_file(path: Path, choice: AddOnChoice, environment: Environment) -> Weights:
    if choice.kind == "control":
        raise JobError(
            f"{path} holds only weights; give the ControlNet's folder, with its config.json, "
            "or its name on the hub"
        )
    check_weights_file(path, choice.allow_pickle)
    is_pickled = path.suffix != ".safetensors"
    if not is_pickled and choice.kind == "lora":
        names = tensor_shapes(path)
        if any("dora_scale" in name for name in names):
            raise JobError(f"{path} is a DoRA, whose magnitudes diffusers would leave out")
        if not any(mark in name for name in names for mark in ("lora_A", "lora_down", "lora.down")):
            raise JobError(f"{path} is not a LoRA: none of its tensors is named like one's")
        if dropped := sorted(filter(_DROPPED.search, names)):
            environment.recorder.notify(
                f"{len(dropped)} tensors of {path} are of kinds that diffusers may leave out, "
                f"such as {dropped[0]}"
            )
    return Weights("", (path.name,), pickled=is_pickled)


def with_autoencoder(model: Model, vae: AddOn) -> Model:
    """The model as it is when that takes the place of its own."""
    shape = model.shape
    if not vae.config:
        return model
    if vae.class_name not in _AUTOENCODERS:
        raise JobError(f"{vae.name} is a {vae.class_name}, not an {' or '.join(_AUTOENCODERS)}")
    try:
        fields = autoencoder_fields(vae.config, shape.family)
    except (KeyError, TypeError, ValueError) as error:
        raise JobError(f"the configuration of {vae.name} lacks or misstates {error}") from None
    own = vae.config.get("latent_channels", 4), fields["scale"]
    if own != (shape.channels, shape.scale):
        raise JobError(
            "{} has latents of {} channels at 1/{} of the size, ".format(vae.name, *own)
            + f"but {model.name} has {shape.channels} at 1/{shape.scale}"
        )
    return msgspec.structs.replace(model, shape=msgspec.structs.replace(shape, **fields))


def check_controlnet(control: AddOn, mode: int | None, model: Model) -> None:
    shape, config = model.shape, control.config
    if control.class_name != shape.traits.controlnet:
        raise JobError(
            f"{control.name} is a {control.class_name}, "
            f"but {shape.traits.title} takes a {shape.traits.controlnet}"
        )
    width = config.get("cross_attention_dim") or config.get("joint_attention_dim")
    if width not in (None, shape.text_width):
        raise JobError(
            f"{control.name} is for another model: it takes prompts {width} wide, "
            f"and those of {model.name} are {shape.text_width}"
        )
    modes = config.get("num_mode") or 0
    if mode not in (range(modes) if modes else [None]):
        wanted = f"needs a mode from 0 to {modes - 1}" if modes else "has no modes; drop mode"
        raise JobError(f"{control.name} {wanted}")
    # A union model of SDXL may call itself a ControlNetModel, which would load only part of it.
    for key in ("global_pool_conditions", "extra_conditioning_channels", "num_control_type"):
        if config.get(key):
            raise JobError(f"{control.name} has {key}, and such a ControlNet cannot be run")
