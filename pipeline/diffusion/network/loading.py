"""Loads a model's parts, each as a class of diffusers or transformers and never as its own code."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from ...base.environment import Environment
from ...base.errors import JobError
from .. import hub
from ..addons import AddOn
from ..ensemble import Ensemble
from ..model import LoadError, Model, Weights
from ..tensors import StoredTensor, parameter_count, tensor_file
from .loras import LoraMerger
from .quantizing import BYTES_A_NUMBER, is_quantized

_STORED_DTYPES = {"F16": torch.float16, "BF16": torch.bfloat16}


@contextmanager
def quietly() -> Iterator[None]:
    """The libraries' warnings and bars are for their programmers; what matters is checked here."""
    libraries = (diffusers.utils.logging, transformers.utils.logging)
    shown = [library for library in libraries if library.is_progress_bar_enabled()]
    names = "diffusers", "transformers", "torch.onnx", "onnxscript", "torchao"
    loggers = list(map(logging.getLogger, names))
    levels = [logger.level for logger in loggers]
    for library in shown:
        library.disable_progress_bar()
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for library in shown:
            library.enable_progress_bar()
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def is_out_of_memory(error: BaseException) -> bool:
    marks = ("out of memory", "can't allocate memory", "cannot allocate memory", "_alloc_failed")
    return isinstance(error, MemoryError) or any(mark in str(error).lower() for mark in marks)


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    except Exception as error:  # Damaged files surface as nearly every kind.
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise LoadError(f"cannot load {what}: {cause}") from None


def _folder_of(owner: Model | AddOn, names: Sequence[str], environment: Environment) -> Path:
    """Those files are downloaded if need be."""
    folder = Path(owner.source)
    for done, name in enumerate(names if owner.commit else ()):
        environment.recorder.observer.stepped("model files", done, len(names))
        folder = hub.fetch(owner.source, owner.commit, name, environment).parents[name.count("/")]
        environment.recorder.observer.stepped("model files", done + 1, len(names))
    return folder


class ModelFiles:
    """The files of a fill's networks, on this machine."""

    def __init__(self, ensemble: Ensemble, environment: Environment) -> None:
        self._ensemble, self._model = ensemble, ensemble.model
        model = self._model
        names = [*model.texts, *(file for part in model.weights.values() for file in part.files)]
        self._folder = _folder_of(model, names, environment)
        self._weights: dict[str, tuple[Path, Weights]] = {
            part: (self._folder, weights) for part, weights in model.weights.items()
        }
        for part, add_on in ensemble.add_ons.items():
            self._weights[part] = _folder_of(add_on, add_on.files, environment), add_on.weights
        self._loras = [
            _folder_of(lora, lora.files, environment) / lora.files[0] for lora, _ in ensemble.loras
        ]

    def _paths(self, part: str) -> list[Path]:
        folder, weights = self._weights[part]
        return [folder / file for file in weights.files if not file.endswith(".json")]

    def _stored(self, part: str) -> dict[str, StoredTensor]:
        """The tensors of a part that has safetensors files of its own."""
        if part not in self._weights or self._weights[part][1].pickled:
            return {}
        files = map(tensor_file, self._paths(part))
        return {name: tensor for file in files for name, tensor in file.tensors.items()}

    def weight_bytes(self, element_bytes: int) -> int:
        """The most that all the networks take, while they are loaded and afterwards."""
        ensemble, model = self._ensemble, self._model
        paths = [path for part in self._weights for path in self._paths(part)]
        with _loading(f"the weights of {model.name}"):
            counts = map(parameter_count, [*paths, *map(Path, filter(None, [model.checkpoint]))])
            total = sum(counts) * element_bytes
            if not ensemble.weights:
                return total
            # LoRAs are merged at full size.
            parts = (part for part in ensemble.denoising_parts if part not in ensemble.lora_parts)
            tensors = [item for part in parts for item in self._stored(part).items()]
        numbers = sum(
            tensor.numbers for name, tensor in tensors if is_quantized(name, tensor.shape)
        )
        return total - int(numbers * (element_bytes - BYTES_A_NUMBER[ensemble.weights]))

    def stored_dtype(self, part: str) -> torch.dtype | None:
        """Loaded in this type, its weights are mapped from their files and not copied."""
        with _loading(self._title(part)):
            largest = max(self._stored(part).values(), key=lambda t: t.numbers, default=None)
        return largest and _STORED_DTYPES.get(largest.element, torch.float32)

    def _title(self, part: str) -> str:
        add_on = self._ensemble.add_ons.get(part)
        return add_on.name if add_on else f"the {part} of {self._model.name}"

    def tokenizer(self, part: str) -> Any:
        encoder = self._model.shape.traits.networks[part.replace("tokenizer", "text_encoder")]
        is_clip = encoder.startswith("CLIP")
        with _loading(self._title(part)):
            # Without them, transformers makes up a vocabulary of three words.
            names = ("vocab.json", "tokenizer.json") if is_clip else ("tokenizer.json",)
            if not any((self._folder / part / name).exists() for name in names):
                raise JobError(f"it has no vocabulary in {' or '.join(names)}")
            cls = transformers.CLIPTokenizer if is_clip else transformers.T5Tokenizer
            return cls.from_pretrained(self._folder / part)

    def network(self, part: str, dtype: torch.dtype) -> Any:
        add_on = self._ensemble.add_ons.get(part)
        with _loading(self._title(part)):
            if add_on and not add_on.config:
                network, absent = self._from_checkpoint(part, str(self._paths(part)[0]), dtype)
            elif self._model.checkpoint and not add_on:
                network, absent = self._from_checkpoint(part, self._model.checkpoint, dtype)
            else:
                network, absent = self._from_folder(part, dtype)
            absent += [name for name, tensor in network.named_parameters() if tensor.is_meta]
            # The libraries would fill the gaps with random numbers.
            if absent:
                raise JobError(f"{len(absent)} of its tensors are missing, such as {min(absent)}")
        return network.eval().requires_grad_(False)

    def merge_loras(self, networks: Mapping[str, Any]) -> None:
        loras, model = self._ensemble.loras, self._model
        with _loading(f"LoRAs into {model.name}"):
            merger = LoraMerger(model.shape.traits, networks)
        for path, (lora, _) in zip(self._loras, loras, strict=True):
            with _loading(f"the LoRA {lora.name} into {model.name}"):
                merger.add(path)
        with _loading(f"LoRAs into {model.name}"):
            merger.merge([weight for _, weight in loras])

    def _class(self, part: str) -> Any:
        """An add-on's class has been checked to be one of those that its kind may have."""
        if (add_on := self._ensemble.add_ons.get(part)) and add_on.config:
            return getattr(diffusers, add_on.class_name)
        library = transformers if part.startswith("text") else diffusers
        return getattr(library, self._model.shape.traits.networks[part])

    def _from_folder(self, part: str, dtype: torch.dtype) -> tuple[Any, list[str]]:
        folder, weights = self._weights[part]
        network, findings = self._class(part).from_pretrained(
            folder / weights.folder,
            dtype=dtype,
            variant=weights.variant,
            use_safetensors=not weights.pickled,
            local_files_only=True,
            output_loading_info=True,
        )
        return network, list(findings["missing_keys"])

    def _from_checkpoint(self, part: str, path: str, dtype: torch.dtype) -> tuple[Any, list[str]]:
        options = {"config": str(self._folder), "local_files_only": True, "dtype": dtype}
        if not part.startswith("text"):
            cls = self._class(part)
            return cls.from_single_file(path, subfolder=part, **options), []
        # diffusers loads a text encoder from a single file only as part of a pipeline, which
        # would import whatever the index names and take absent weights from the folder.
        from diffusers.loaders import single_file_utils as single

        checkpoint = single.load_single_file_checkpoint(path)
        options["torch_dtype"] = options.pop("dtype")
        create = single.create_diffusers_clip_model_from_ldm
        return create(self._class(part), checkpoint, subfolder=part, **options), []
