"""Runs networks with torch on the CPU. The other devices change what they must of this."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ....backends import host
from ....backends.errors import OutOfMemory
from ...base.environment import Environment
from ...base.sizes import format_bytes
from ..keys import Dtype
from ..memory import host_bytes, working_bytes
from ..model import Model
from ..request import PictureRequest
from .loading import ModelFiles

# From tensors to a list of tensors, which the next call may overwrite.
Network = Callable[..., Any]


class TorchRunner:
    """Holds one model, in one type, and loads each part when it is first needed."""

    device = torch.device("cpu")
    default_dtype = "float32"
    # Whether a network takes a new batch size without costly preparation.
    groups_windows = True

    def __init__(self, model: Model, dtype: Dtype, environment: Environment) -> None:
        self.model, self.files = model, ModelFiles(model, environment)
        self.dtype = getattr(torch, self.default_dtype if dtype == "auto" else dtype)
        self._environment = environment
        self._parts: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return "cpu (torch)"

    def dtype_of(self, part: str) -> torch.dtype:
        overflows = part == "vae" and self.model.shape.upcasts and self.dtype == torch.float16
        return torch.float32 if overflows else self.dtype

    def part(self, name: str) -> Any:
        if name not in self._parts:
            self._environment.check_stop()
            if name.startswith("tokenizer"):
                self._parts[name] = self.files.tokenizer(name)
            else:
                self._parts[name] = self._placed(self.files.network(name, self.dtype_of(name)))
        return self._parts[name]

    def _placed(self, module: Any) -> Any:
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
        weights = self.files.parameters * self.dtype.itemsize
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
