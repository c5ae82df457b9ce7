"""Merges LoRAs into the weights of a model's networks, through diffusers' own loaders."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
from safetensors.torch import load_file

from ...base.errors import JobError
from ..families import Family

_DOWN, _UP, _ALPHA = ".lora_down.weight", ".lora_up.weight", ".alpha"


class LoraMerger:
    """Some networks, in a pipeline that has nothing else."""

    def __init__(self, family: Family, networks: Mapping[str, Any]) -> None:
        cls = getattr(diffusers, family.pipeline)
        parameters = inspect.signature(cls).parameters.values()
        required = dict.fromkeys(each.name for each in parameters if each.default is each.empty)
        self._pipeline = cls(**required | dict(networks))
        self._networks, self._denoiser = networks, networks[family.denoiser]
        self._names: list[str] = []

    def add(self, path: Path) -> None:
        name, source = f"lora{len(self._names)}", _with_one_alpha(path) or str(path.parent)
        options = {
            "weight_name": path.name,
            "use_safetensors": path.suffix == ".safetensors",
            "local_files_only": True,
        }
        self._pipeline.load_lora_weights(copy.copy(source), name, **options)
        self._names.append(name)
        # diffusers goes on without the tensors that it finds no place for.
        read = self._pipeline.lora_state_dict(source, unet_config=self._denoiser.config, **options)
        tensors = read[0] if isinstance(read, tuple) else read
        given = sum(not key.endswith(".alpha") for key in tensors)
        keys = (key for network in self._networks.values() for key, _ in network.named_parameters())
        if (placed := sum(f".{name}." in key for key in keys)) < given:
            raise JobError(f"{given - placed} of its tensors are for layers that the model lacks")

    def merge(self, weights: Sequence[float]) -> None:
        """Afterwards the networks are of plain layers again, and no slower than they were."""
        self._pipeline.set_adapters(self._names, list(weights))
        self._pipeline.fuse_lora(list(self._networks), safe_fusing=True, adapter_names=self._names)
        self._pipeline.unload_lora_weights()


def _with_one_alpha(path: Path) -> dict[str, Any] | None:
    """If a LoRA in Kohya's naming has several alphas: the same change, with an alpha of 1.

    One that has been resized does, and diffusers would give most of its layers the commonest.
    """
    is_pickled = path.suffix != ".safetensors"
    tensors: dict[str, Any] = (
        torch.load(path, "cpu", weights_only=True) if is_pickled else load_file(path)
    )
    layers = [key.removesuffix(_DOWN) for key in tensors if key.endswith(_DOWN)]
    alphas = [float(tensors.get(each + _ALPHA, len(tensors[each + _DOWN]))) for each in layers]
    stated = sum(each + _ALPHA in tensors for each in layers)
    if not stated or (stated == len(layers) and len(set(alphas)) == 1):
        return None
    for layer, alpha in zip(layers, alphas, strict=True):
        tensors[layer + _UP] = tensors[layer + _UP].float() * alpha
        tensors[layer + _DOWN] = tensors[layer + _DOWN].float()
        tensors[layer + _ALPHA] = torch.tensor(1.0)
    return tensors
