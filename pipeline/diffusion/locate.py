"""Finds the model that a job names: a folder, a single file, the hub, or the cache's record."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from ...backends.errors import Unavailable
from ..base.environment import Environment
from ..base.errors import JobError, Where
from ..base.store import StoreKey
from ..language.decoder import Decoder
from . import hub
from .cache import ResultCache
from .model import Model, ModelListing, pickle_refusal, shape_of, weights_of
from .results import CachedResult, key_of
from .tensors import tensor_shapes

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
        return (
            bool(fits)
            and not self.text.endswith((*_SUFFIXES, ".onnx"))
            and not os.path.exists(self.path)
        )


class ModelChoice(NamedTuple):
    """The keys of a fill that choose its model."""

    model: ModelName
    config: ModelName | None
    revision: str | None
    allow_pickle: bool
    # If so, the weights of its other parts are neither read nor downloaded.
    only_decodes: bool = False


class _Recorded(Protocol):
    """What the cache keeps of some networks' files, so that their results serve without them."""

    @property
    def is_pickled(self) -> bool: ...

    @property
    def is_from_hub(self) -> bool: ...


Recorded = TypeVar("Recorded", bound=_Recorded)


def record_keys(name: ModelName, *more: object) -> list[StoreKey]:
    """By its place; and by its name as written, for a project that has moved."""
    names = (os.path.abspath(name.path), name.text)
    return [key_of("model", os.fsencode(text), *more) for text in names]


def locate(choice: ModelChoice, cache: ResultCache, environment: Environment) -> Model:
    def examine(known: Model | None) -> Model:
        return _examine(choice, cache, environment)

    config, use = choice.config and choice.config.text, ["vae"] if choice.only_decodes else []
    keys = record_keys(choice.model, config, choice.revision, *use)
    return remembered(Model, keys, choice.model, choice.allow_pickle, examine, cache, environment)


def remembered(
    kind: type[Recorded],
    keys: list[StoreKey],
    name: ModelName,
    allow_pickle: bool,
    examine: Callable[[Recorded | None], Recorded],
    cache: ResultCache,
    environment: Environment,
) -> Recorded:
    """What `examine` finds; or its last record, which it is given, if the files are out of reach.

    A record with an empty `source` is of files that are not on this machine.
    """
    records = filter(None, map(cache.read, keys))
    known: Any = next((msgspec.msgpack.decode(record.data, type=kind) for record in records), None)
    from_hub = known if known and name.on_hub and known.is_from_hub else None
    if from_hub and environment.offline:
        return _allowed(from_hub, name, allow_pickle)
    try:
        found = examine(known)
    except (JobError, Unavailable) as error:
        if from_hub and isinstance(error, Unavailable):
            return _allowed(from_hub, name, allow_pickle)
        if not (known and environment.offline):
            raise
        environment.recorder.notify(
            f"{name.text} cannot be read here, so its results come from the cache, "
            "as the model was when it was last used"
        )
        return msgspec.structs.replace(known, source="")
    entry = CachedResult(msgspec.msgpack.encode(found))
    for key in keys:
        if cache.read(key) != entry:
            cache.write(key, entry)
    return found


def _allowed(record: Recorded, name: ModelName, allow_pickle: bool) -> Recorded:
    if record.is_pickled and not allow_pickle:
        raise pickle_refusal(name.text)
    return record


def check_weights_file(path: Path, allow_pickle: bool) -> None:
    if path.suffix not in _SUFFIXES:
        raise JobError(f"{path} is not a .safetensors file")
    if path.suffix != ".safetensors" and not allow_pickle:
        raise pickle_refusal(str(path))


def _examine(choice: ModelChoice, cache: ResultCache, environment: Environment) -> Model:
    name = choice.model
    checkpoint = name.path if os.path.isfile(name.path) else None
    if choice.config and not checkpoint and (name.on_hub or os.path.exists(name.path)):
        raise JobError("config is only for a model that is a single file")
    if checkpoint:
        check_weights_file(checkpoint, choice.allow_pickle)
    source = (choice.config or _config_for(checkpoint)) if checkpoint else name
    listing = listing_of(source, choice.revision, environment)
    shape = shape_of(listing)
    if checkpoint and shape.family == "pixel":
        raise JobError(f"{checkpoint} is part of a model; name the model's folder")
    if checkpoint and shape.traits.is_flow:
        raise JobError(f"{shape.traits.title} cannot be a single file; name the model's folder")
    # Checkpoints that were tuned to predict velocity say so with an empty tensor.
    if checkpoint and checkpoint.suffix == ".safetensors":
        marks = tensor_shapes(checkpoint)
        if "v_pred" in marks:
            shape.scheduler["prediction_type"] = "v_prediction"
        if "ztsnr" in marks:
            shape.scheduler.update(rescale_betas_zero_snr=True, timestep_spacing="trailing")
    parts = [] if checkpoint else [p for p in shape.parts if p == "vae" or not choice.only_decodes]
    weights = {part: weights_of(listing, part, choice.allow_pickle) for part in parts}
    texts = listing.texts(shape)
    files = [*texts, *(file for part in weights.values() for file in part.files)]
    contents = listing.commit or [cache.digest(listing.fetch(file)) for file in files]
    digest = key_of("digest", files, contents, checkpoint and cache.digest(checkpoint))
    single = os.path.abspath(checkpoint) if checkpoint else None
    return Model(
        name.text, str(digest.id), shape, listing.source, listing.commit, texts, weights, single
    )


def listing_of(
    name: ModelName, revision: str | None, environment: Environment, index: str = "model_index.json"
) -> ModelListing:
    if name.on_hub:
        return hub.listing_of(name.text, revision, index, environment)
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
