"""Finds the model that a job names: a folder, a single file, the hub, or the cache's record."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...backends.errors import Unavailable
from ..base.environment import Environment
from ..base.errors import JobError, Where
from ..base.store import StoreKey
from ..language.decoder import Decoder
from . import hub
from .cache import ResultCache
from .model import Model, ModelListing, pickle_refusal, shape_of, tensor_shapes, weights_of
from .results import CachedResult, key_of

SD_1_5 = "stable-diffusion-v1-5/stable-diffusion-v1-5"
_SDXL = "stabilityai/stable-diffusion-xl-base-1.0"
_SUFFIXES = (".safetensors", ".ckpt", ".pt", ".pth", ".bin")


class ModelName(NamedTuple):
    """A model's name as the job wrote it, and where it is if that is a path."""

    text: str
    path: Path

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "ModelName":
        if not isinstance(raw, str) or not re.fullmatch(r"[^\x00-\x1f]+", raw):
            raise JobError("expected a name on the Hugging Face hub, a folder or a file")
        # Text that has had a variable put in no longer knows its job's folder.
        folder = getattr(raw, "folder", Path(where.file).parent)
        return cls(str(raw), folder / os.path.expanduser(raw))

    @property
    def on_hub(self) -> bool:
        fits = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.text, re.ASCII)
        return bool(fits) and not self.text.endswith(_SUFFIXES) and not os.path.exists(self.path)


class ModelChoice(NamedTuple):
    """The keys of a fill that choose its model."""

    model: ModelName
    config: ModelName | None
    revision: str | None
    allow_pickle: bool

    def record_keys(self) -> list[StoreKey]:
        """By its place; and by its name as written, for a project that has moved."""
        names = (os.path.abspath(self.model.path), self.model.text)
        config = self.config and self.config.text
        return [key_of("model", os.fsencode(name), config, self.revision) for name in names]


def locate(choice: ModelChoice, cache: ResultCache, environment: Environment) -> Model:
    keys, on_hub = choice.record_keys(), choice.model.on_hub
    records = filter(None, map(cache.read, keys))
    known = next((msgspec.msgpack.decode(record.data, type=Model) for record in records), None)
    from_hub = known if known and on_hub and known.commit and not known.checkpoint else None
    if from_hub and environment.offline:
        return _allowed(from_hub, choice)
    try:
        model = _examine(choice, cache, environment)
    except (JobError, Unavailable) as error:
        if from_hub and isinstance(error, Unavailable):
            return _allowed(from_hub, choice)
        if not (known and environment.offline):
            raise
        environment.recorder.notify(
            f"{choice.model.text} cannot be read here, so its results come from the cache, "
            "as the model was when it was last used"
        )
        return msgspec.structs.replace(known, source="")
    entry = CachedResult(msgspec.msgpack.encode(model))
    for key in keys:
        if cache.read(key) != entry:
            cache.write(key, entry)
    return model


def _allowed(model: Model, choice: ModelChoice) -> Model:
    if not choice.allow_pickle and any(weights.pickled for weights in model.weights.values()):
        raise pickle_refusal(model.name)
    return model


def _examine(choice: ModelChoice, cache: ResultCache, environment: Environment) -> Model:
    name = choice.model
    checkpoint = name.path if os.path.isfile(name.path) else None
    if choice.config and not checkpoint and (name.on_hub or os.path.exists(name.path)):
        raise JobError("config is only for a model that is a single file")
    if checkpoint and checkpoint.suffix != ".safetensors":
        if checkpoint.suffix not in _SUFFIXES:
            raise JobError(f"{checkpoint} is not a .safetensors file")
        if not choice.allow_pickle:
            raise pickle_refusal(str(checkpoint))
    source = (choice.config or _config_for(checkpoint)) if checkpoint else name
    listing = _listing(source, choice.revision, environment)
    shape = shape_of(listing)
    if checkpoint and shape.family == "pixel":
        raise JobError(f"{checkpoint} is part of a model; name the model's folder")
    # Checkpoints that were tuned to predict velocity say so with an empty tensor.
    if checkpoint and checkpoint.suffix == ".safetensors":
        marks = tensor_shapes(checkpoint)
        if "v_pred" in marks:
            shape.scheduler["prediction_type"] = "v_prediction"
        if "ztsnr" in marks:
            shape.scheduler.update(rescale_betas_zero_snr=True, timestep_spacing="trailing")
    parts = () if checkpoint else shape.parts
    weights = {part: weights_of(listing, part, choice.allow_pickle) for part in parts}
    texts = listing.texts(shape)
    files = [*texts, *(file for part in weights.values() for file in part.files)]
    contents = listing.commit or [cache.digest(listing.fetch(file)) for file in files]
    digest = key_of("digest", files, contents, checkpoint and cache.digest(checkpoint))
    single = os.path.abspath(checkpoint) if checkpoint else None
    return Model(
        name.text, str(digest.id), shape, listing.source, listing.commit, texts, weights, single
    )


def _listing(name: ModelName, revision: str | None, environment: Environment) -> ModelListing:
    if name.on_hub:
        return hub.listing_of(name.text, revision, environment)
    if not os.path.isdir(name.path):
        raise JobError(f"{name.path} does not exist, and is not a name on the hub (owner/model)")
    if revision:
        raise JobError("revision is only for a model on the hub")
    folder = Path(os.path.abspath(name.path))
    return ModelListing(str(folder), None, hub.files_in(folder), folder.joinpath)


def _config_for(checkpoint: Path) -> ModelName:
    """A single file holds only weights; the rest comes from the model that it was tuned from."""
    folder = checkpoint.parent
    if (folder / "model_index.json").exists():
        return ModelName(os.path.abspath(folder), folder)
    shapes = tensor_shapes(checkpoint) if checkpoint.suffix == ".safetensors" else {}
    prefix = "model.diffusion_model."
    text = shapes.get(f"{prefix}middle_block.1.transformer_blocks.0.attn2.to_k.weight", [0])[-1]
    # Version 2 is left out: its weights do not say whether they predict noise or velocity.
    name = {768: SD_1_5, 2048: _SDXL}.get(text)
    if not name or f"{prefix}time_embed.0.cond_proj.weight" in shapes:
        raise JobError(
            f"{checkpoint} is not known as Stable Diffusion 1.x or SDXL; "
            "set config to the folder or hub name of the model that it was tuned from"
        )
    return ModelName(name, folder / name)
