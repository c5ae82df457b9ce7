"""Loads a model's parts, each as a class of diffusers or transformers and never as its own code."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from ...base.environment import Environment
from ...base.errors import JobError
from .. import hub
from ..model import LoadError, Model, parameter_count


@contextmanager
def quietly() -> Iterator[None]:
    """The libraries' warnings and bars are for their programmers; what matters is checked here."""
    libraries = (diffusers.utils.logging, transformers.utils.logging)
    shown = [library for library in libraries if library.is_progress_bar_enabled()]
    loggers = list(
        map(logging.getLogger, ("diffusers", "transformers", "torch.onnx", "onnxscript"))
    )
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


class ModelFiles:
    """A model's files on this machine, downloaded if need be."""

    def __init__(self, model: Model, environment: Environment) -> None:
        self._model = model
        weights = [file for part in model.weights.values() for file in part.files]
        self._folder, names = Path(model.source), [*model.texts, *weights]
        for done, name in enumerate(names if model.commit else ()):
            environment.recorder.observer.stepped("model files", done, len(names))
            path = hub.fetch(model.source, model.commit, name, environment)
            self._folder = path.parents[name.count("/")]
            environment.recorder.observer.stepped("model files", done + 1, len(names))
        paths = [self._folder / file for file in weights if not file.endswith(".json")]
        with self._loading("weights"):
            counts = map(parameter_count, [Path(model.checkpoint)] if model.checkpoint else paths)
            self.parameters = sum(counts)

    @contextmanager
    def _loading(self, what: str) -> Iterator[None]:
        try:
            with quietly():
                yield
        except Exception as error:  # Damaged files surface as nearly every kind.
            if is_out_of_memory(error):
                raise
            cause = " ".join(str(error).split())[:400] or type(error).__name__
            raise LoadError(f"cannot load the {what} of {self._model.name}: {cause}") from None

    def tokenizer(self, part: str) -> Any:
        with self._loading(part):
            # Without them, transformers makes up a vocabulary of three words.
            if not any(
                (self._folder / part / n).exists() for n in ("vocab.json", "tokenizer.json")
            ):
                raise JobError("it has no vocabulary")
            return transformers.CLIPTokenizer.from_pretrained(self._folder / part)

    def network(self, part: str, dtype: torch.dtype) -> Any:
        with self._loading(part):
            load = self._from_checkpoint if self._model.checkpoint else self._from_folder
            network, absent = load(part, dtype)
            absent += [name for name, tensor in network.named_parameters() if tensor.is_meta]
            # The libraries would fill the gaps with random numbers.
            if absent:
                raise JobError(f"{len(absent)} of its tensors are missing, such as {min(absent)}")
        return network.eval().requires_grad_(False)

    def _class(self, part: str) -> Any:
        if part.startswith("text"):
            is_second = part.endswith("2")
            return (
                transformers.CLIPTextModelWithProjection
                if is_second
                else transformers.CLIPTextModel
            )
        if part == "vae":
            return diffusers.AutoencoderKL
        pixel = self._model.shape.family == "pixel"
        return diffusers.UNet2DModel if pixel else diffusers.UNet2DConditionModel

    def _from_folder(self, part: str, dtype: torch.dtype) -> tuple[Any, list[str]]:
        weights = self._model.weights[part]
        network, findings = self._class(part).from_pretrained(
            self._folder / weights.folder,
            dtype=dtype,
            variant=weights.variant,
            use_safetensors=not weights.pickled,
            local_files_only=True,
            output_loading_info=True,
        )
        return network, list(findings["missing_keys"])

    def _from_checkpoint(self, part: str, dtype: torch.dtype) -> tuple[Any, list[str]]:
        options = {"config": str(self._folder), "local_files_only": True, "dtype": dtype}
        if not part.startswith("text"):
            cls = self._class(part)
            return cls.from_single_file(self._model.checkpoint, subfolder=part, **options), []
        # diffusers loads a text encoder from a single file only as part of a pipeline, which
        # would import whatever the index names and take absent weights from the folder.
        from diffusers.loaders import single_file_utils as single

        checkpoint = single.load_single_file_checkpoint(self._model.checkpoint)
        options["torch_dtype"] = options.pop("dtype")
        create = single.create_diffusers_clip_model_from_ldm
        return create(self._class(part), checkpoint, subfolder=part, **options), []
