"""Runs networks with torch on CUDA."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch

from ....backends import host
from ....backends.errors import OutOfMemory
from ...base.sizes import format_bytes
from ..memory import host_bytes
from ..request import PictureRequest
from .fused import fuse
from .runner import Network, TorchRunner

# Each keeps its activations' memory. A fill uses up to two: whole groups of windows, and the rest.
_MOST_GRAPHS = 4


class _Graph:
    """A module's launches for one shape, recorded once: Python takes longer than they do."""

    def __init__(self, module: Any, inputs: Sequence[Any], pool: Any, stream: Any) -> None:
        self._inputs = [tensor.clone() for tensor in inputs]
        self._graph, self._done = torch.cuda.CUDAGraph(), torch.cuda.Event()
        stream.wait_stream(torch.cuda.current_stream())
        # Libraries set themselves up on their first call, which cannot be recorded.
        with torch.cuda.stream(stream):
            module(*self._inputs)
        # Other frames go on using the device from their own threads.
        with torch.cuda.graph(self._graph, pool, stream, capture_error_mode="thread_local"):
            self._outputs = module(*self._inputs)

    def __call__(self, inputs: Sequence[Any]) -> Any:
        # No more than one replay is ever waiting, so the bar is true and a signal is prompt.
        self._done.synchronize()
        self._done.record()
        for fixed, tensor in zip(self._inputs, inputs, strict=True):
            fixed.copy_(tensor)
        self._graph.replay()
        return self._outputs


class CudaRunner(TorchRunner):
    """Runs a model on an NVIDIA GPU, with fused layers and a UNet as a CUDA graph."""

    device = torch.device("cuda", 0)

    @classmethod
    def dtype_for(cls, request: PictureRequest) -> str:
        """Transformers overflow in float16, and the matrix units for fewer bits give bfloat16."""
        if request.setup.dtype != "auto":
            return request.setup.dtype
        return (
            "bfloat16" if request.model.shape.traits.is_flow or request.setup.weights else "float16"
        )

    @property
    def name(self) -> str:
        return f"{torch.cuda.get_device_name(self.device)} (torch, CUDA)"

    def _placed(self, module: Any, part: str) -> Any:
        # Quantizing has moved it, and the fused layers read plain weights.
        return module if self._is_quantized(part) else fuse(torch.nn.Module.to(module, self.device))

    def network(self, name: str, build: Callable[[], Any]) -> Network:
        # A transformer's launches are long enough to hide Python, and unpacking cannot be recorded.
        ensemble = self.ensemble
        is_plain = not (self.model.shape.traits.is_flow or ensemble.weights or ensemble.compiles)
        return partial(self._replay, build()) if name == "denoiser" and is_plain else build()

    def forget(self) -> None:
        torch.cuda.current_stream().synchronize()
        vars(self).pop("_recording", None)

    @cached_property
    def _recording(self) -> tuple[dict[Any, _Graph], Any, Any]:
        return {}, torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def _replay(self, module: Any, *inputs: Any) -> Any:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recording[0] and len(self._recording[0]) == _MOST_GRAPHS:
            self.forget()
        graphs, pool, stream = self._recording
        if shapes not in graphs:
            graphs[shapes] = _Graph(module, inputs, pool, stream)
        return graphs[shapes](inputs)

    @contextmanager
    def _within(self, request: PictureRequest, cap: int | None) -> Iterator[None]:
        """The allocator itself keeps to the cap."""
        on_host, free = host_bytes(request), host.available_memory()[0]
        self._claim(on_host, min(free, cap or free))
        total = torch.cuda.get_device_properties(self.device).total_memory
        allowed = min(total, cap - on_host) if cap else total
        before = torch.cuda.get_per_process_memory_fraction()
        if cap:
            torch.cuda.set_per_process_memory_fraction(allowed / total)
            if torch.cuda.memory_reserved() > allowed:
                torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        try:
            # TensorFloat would make float32 no better than float16.
            with torch.backends.cudnn.flags(True, False, deterministic=True, allow_tf32=False):
                yield
        except torch.OutOfMemoryError:
            where = f"the {format_bytes(allowed)} allowed" if cap else "the memory that is free"
            raise OutOfMemory(f"does not fit in {where} on the GPU") from None
        finally:
            torch.cuda.set_per_process_memory_fraction(before)
        self._environment.recorder.used(on_host + torch.cuda.max_memory_reserved())
