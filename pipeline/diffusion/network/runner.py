"""Runs networks with torch on the CPU. The other devices change what they must of this."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ....backends import host
from ....backends.errors import OutOfMemory
from ...base.environment import Environment
from ...base.sizes import format_bytes
from ..ensemble import Ensemble
from ..families import Config
from ..memory import host_bytes, working_bytes
from ..model import Model
from ..request import PictureRequest
from .adapters import Adapter, adapter_for
from .loading import ModelFiles, quietly
from .quantizing import quantize

# From tensors to a list of tensors, which the next call may overwrite.
Network = Callable[..., Any]


class TorchRunner:
    """Holds one model, in one type, and loads each part when it is first needed.

    A part stays loaded from request to request, until one changes it.
    """

    device = torch.device("cpu")
    # Whether a network takes a new batch size without costly preparation.
    groups_windows = True

    def __init__(self, ensemble: Ensemble, dtype: str, environment: Environment) -> None:
        self.ensemble, self.files = ensemble, ModelFiles(ensemble, environment)
        self.dtype = getattr(torch, dtype)
        self._environment = environment
        self._parts: dict[str, Any] = {}

    @classmethod
    def dtype_for(cls, request: PictureRequest) -> str:
        return "float32" if request.setup.dtype == "auto" else request.setup.dtype

    @property
    def name(self) -> str:
        return "cpu (torch)"

    @property
    def model(self) -> Model:
        return self.ensemble.model

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.model.shape)

    def config_of(self, part: str) -> Config:
        """Of an add-on, which is not loaded for it."""
        return self.ensemble.add_ons[part].config

    def dtype_of(self, part: str) -> torch.dtype:
        overflows = part == "vae" and self.model.shape.upcasts and self.dtype == torch.float16
        return torch.float32 if overflows else self.dtype

    def part(self, name: str) -> Any:
        if name not in self._parts:
            self._environment.check_stop()
            if name.startswith("tokenizer"):
                self._parts[name] = self.files.tokenizer(name)
            else:
                self._load(name)
        return self._parts[name]

    def _load(self, name: str) -> None:
        """The parts that LoRAs may change are loaded together."""
        ensemble, networks = self.ensemble, {}
        for part in ensemble.lora_parts if name in ensemble.lora_parts else [name]:
            stored = self.files.stored_dtype(part) if self._is_quantized(part) else None
            networks[part] = self.files.network(part, stored or self.dtype_of(part))
        if name in ensemble.lora_parts:
            self.files.merge_loras(networks)
        for part, network in networks.items():
            if ensemble.weights and self._is_quantized(part):
                with quietly():
                    quantize(network, ensemble.weights, self.device, self.dtype)
            if ensemble.compiles and part in ensemble.denoising_parts:
                self._parts[part] = _compiled(torch.nn.Module.to(network, self.device))
            else:
                self._parts[part] = self._placed(network, part)

    def _is_quantized(self, part: str) -> bool:
        return bool(self.ensemble.weights) and part in self.ensemble.denoising_parts

    def _take_on(self, ensemble: Ensemble, environment: Environment) -> None:
        """Keeps the parts that are the same in it."""
        before = self.ensemble
        if ensemble == before:
            return
        self.files, self.ensemble = ModelFiles(ensemble, environment), ensemble
        if ensemble.identity != before.identity:
            self.forget()
        stale = [p for p in self._parts if ensemble.identity_of(p) != before.identity_of(p)]
        for part in stale:
            del self._parts[part]
        if stale:
            gc.collect()

    def _placed(self, module: Any, part: str) -> Any:
        # One step can take a minute here, which is too long for a signal to wait.
        for layer in module.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                layer.register_forward_pre_hook(lambda *_: self._environment.check_stop())
            # Dilation does nothing to one tap. But without it torch picks another routine, which
            # rounds differently, when it has only one thread.
            if isinstance(layer, torch.nn.Conv2d) and layer.kernel_size == (1, 1):
                layer.dilation = (2, 2)
        return module

    def network(self, name: str, build: Callable[[], Any]) -> Network:
        """`name` says which module `build` makes."""
        return build()

    def forget(self) -> None:
        """Frees what `network` has prepared."""

    @contextmanager
    def working(self, request: PictureRequest, environment: Environment) -> Iterator[None]:
        """Keeps to the run's threads and memory."""
        self._take_on(request.ensemble, environment)
        self._environment, threads = environment, torch.get_num_threads()
        torch.set_num_threads(environment.threads)
        try:
            with torch.no_grad(), self._within(request, environment.reserved.get("diffusion")):
                yield
        finally:
            torch.set_num_threads(threads)

    @contextmanager
    def _within(self, request: PictureRequest, cap: int | None) -> Iterator[None]:
        """The system kills a process rather than refuse it memory, so this goes by an estimate."""
        weights = self.files.weight_bytes(self.dtype.itemsize)
        needed = weights + working_bytes(request, self.dtype.itemsize) + host_bytes(request)
        free = self._free_on_host(weights)
        self._claim(needed, min(free, cap or free))
        yield

    def _free_on_host(self, weights: int) -> int:
        """Weights that are loaded already count as free, since they need not be taken again."""
        return host.available_memory()[0] + (weights if self._parts else 0)

    def _claim(self, needed: int, allowed: int) -> None:
        if needed > allowed:
            raise OutOfMemory(
                f"needs about {format_bytes(needed)}, but {format_bytes(allowed)} is free or "
                "allowed for it"
            )
        self._environment.recorder.used(needed)


def _compiled(network: Any) -> Any:
    """Block by block, since all the blocks of one kind then share their kernels."""
    for layer in network.modules():
        if type(layer).__name__.endswith("TransformerBlock"):
            layer.compile(dynamic=False)
    return network
