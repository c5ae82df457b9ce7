"""Merges LoRAs into the weights of a model's networks, through diffusers' own loaders."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import diffusers

from ...base.errors import JobError
from ..families import Family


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
        name, folder = f"lora{len(self._names)}", str(path.parent)
        options = {
            "weight_name": path.name,
            "use_safetensors": path.suffix == ".safetensors",
            "local_files_only": True,
        }
        self._pipeline.load_lora_weights(folder, name, **options)
        self._names.append(name)
        # diffusers goes on without the tensors that it finds no place for.
        read = self._pipeline.lora_state_dict(folder, unet_config=self._denoiser.config, **options)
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
