"""Runs kernels through wgpu."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from ...shaders.compiler.ir.program import Target
from ...shaders.compiler.ir.values import TARGET, Kernel
from ..device import (
    MAX_BUFFER,
    Buffer,
    Command,
    Compiled,
    Device,
    DeviceInfo,
    Queue,
    Recording,
)
from ..errors import DeviceError, OutOfMemory, Unavailable
from ..gpu_memory import NVIDIA
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH
from .adapters import describe_adapter, find_adapters
from .emit import emit, has_loops
from .recording import Pipeline, WgpuRecording

_KEPT_PIPELINES = 128


def describe() -> list[DeviceInfo]:
    reason = (
        "no Vulkan, Metal or DirectX 12 adapter was found; install the GPU's driver "
        "(on Debian and Ubuntu, mesa-vulkan-drivers or NVIDIA's, with libvulkan1)"
    )
    try:
        found = list(map(describe_adapter, find_adapters()))
    except (ImportError, OSError, RuntimeError) as error:
        found, reason = [], f"wgpu does not load ({error}); reinstall it"
    return found or [DeviceInfo("wgpu", "", False, 100, reason=reason)]


def open_device() -> Device:
    return WgpuDevice(find_adapters()[0])


@contextmanager
def _translated_errors() -> Iterator[None]:
    import wgpu

    try:
        yield
    except wgpu.GPUError as error:
        # wgpu reports a full card as a validation error.
        full = isinstance(error, wgpu.GPUOutOfMemoryError) or "enough memory" in str(error)
        raise (OutOfMemory if full else DeviceError)(f"wgpu failed: {error}") from None


class WgpuDevice(Device):
    """One of wgpu's adapters."""

    def __init__(self, adapter: Any) -> None:
        self.info = describe_adapter(adapter)
        try:
            self.gpu = adapter.request_device_sync()
        except RuntimeError as error:
            raise Unavailable(f"wgpu cannot open {self.info.device}: {error}") from None
        limits = self.gpu.limits
        self.shares_memory = adapter.info["adapter_type"] != "DiscreteGPU"
        self.max_buffer = min(
            MAX_BUFFER, limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]
        )
        blocks = limits["max-compute-workgroups-per-dimension"]
        self.max_launch = (blocks * BLOCK_WIDTH, blocks * BLOCK_HEIGHT)
        # NVIDIA's are the only log2 and exp2 that have been measured to be good enough.
        self.target = Target(simd=False, native_logs=adapter.info["vendor_id"] == NVIDIA)
        self._limits_loops = "llvmpipe" in adapter.info["device"]
        self.toolchain = f"WGSL {self._limits_loops}"
        # The driver compiles WGSL each time that it is loaded, which takes several milliseconds.
        self._pipeline = lru_cache(_KEPT_PIPELINES)(self._new_pipeline)

    def compile(self, kernel: Kernel) -> bytes:
        return emit(kernel, self._limits_loops).encode()

    def can_fault(self, kernel: Kernel) -> bool:
        return super().can_fault(kernel) or (self._limits_loops and has_loops(kernel))

    def load(self, binary: Compiled) -> Pipeline:
        return self._pipeline(binary)

    @_translated_errors()
    def _new_pipeline(self, binary: Compiled) -> Pipeline:
        gpu = self.gpu
        kinds = ["read-only-storage"] * len(binary.layouts) + ["storage", "uniform"]
        kinds[TARGET] = "storage"
        buffers = [{"type": kind, "has_dynamic_offset": kind == "uniform"} for kind in kinds]
        entries = [
            {"binding": i, "visibility": "COMPUTE", "buffer": buffer}
            for i, buffer in enumerate(buffers)
        ]
        layout = gpu.create_bind_group_layout(entries=entries)
        module = gpu.create_shader_module(code=binary.code.decode())
        pipeline = gpu.create_compute_pipeline(
            layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": module, "entry_point": "main"},
        )
        constants = gpu.create_buffer_with_data(data=binary.constants, usage="STORAGE")
        return Pipeline(pipeline, layout, constants, BLOCK_HEIGHT * binary.rows)

    def queue(self, threads: int, spins: bool = False) -> Queue:
        return _WgpuQueue(self.gpu)


class _WgpuQueue(Queue):
    """One thread's buffers on the adapter's single queue."""

    @_translated_errors()
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        self._status = self.allocate(4)
        # Kept, because making a mappable buffer costs more than the copy. By the buffer that is
        # read; that for writing is under None.
        self._staging: dict[Buffer | None, Any] = {}

    @_translated_errors()
    def allocate(self, size: int) -> Buffer:
        return self._gpu.create_buffer(size=-(-size // 16) * 16, usage="STORAGE|COPY_SRC|COPY_DST")

    @_translated_errors()
    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        self._gpu.queue.write_buffer(buffer, offset, data.reshape(-1).view(np.uint8))

    @_translated_errors()
    def record(self, commands: Sequence[Command]) -> Recording:
        return WgpuRecording(self._gpu, commands, self._status)

    @_translated_errors()
    def replay(self, recording: WgpuRecording) -> None:
        recording.submit()

    def finish(self) -> int:
        code = np.zeros(1, np.uint32)
        self.download(self._status, code)
        if code[0]:
            self.upload(self._status, 0, np.zeros(1, np.uint32))
        return int(code[0])

    def _staged(self, key: Buffer | None, size: int, usage: str) -> Any:
        """Not mapped."""
        staging = self._staging.pop(key, None)
        if staging is not None and staging.map_state == "mapped":
            staging.unmap()
        if staging is None or staging.size < size:
            if staging is not None:
                staging.destroy()
            staging = self._gpu.create_buffer(size=size, usage=usage)
        self._staging[key] = staging
        return staging

    @contextmanager
    def writing(self, buffer: Buffer, offset: int, size: int) -> Iterator[np.ndarray]:
        with _translated_errors():
            staging = self._staged(None, size, "MAP_WRITE|COPY_SRC")
            staging.map_sync("WRITE", 0, size)
            # The documented way takes one more copy.
            if mapped := getattr(staging, "_experimental_get_mapped_range", None):
                yield np.frombuffer(mapped(0, size), np.uint8)
            else:
                yield (data := np.empty(size, np.uint8))
                staging.write_mapped(data, 0)
            staging.unmap()
            encoder = self._gpu.create_command_encoder()
            encoder.copy_buffer_to_buffer(staging, 0, buffer, offset, size)
            self._gpu.queue.submit([encoder.finish()])

    @_translated_errors()
    def read(self, buffer: Buffer, size: int) -> np.ndarray:
        staging = self._staged(buffer, size, "MAP_READ|COPY_DST")
        encoder = self._gpu.create_command_encoder()
        encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, size)
        self._gpu.queue.submit([encoder.finish()])
        staging.map_sync("READ_NOSYNC", 0, size)
        return np.frombuffer(staging.read_mapped(0, size, copy=False), np.uint8)

    def release_staging(self) -> None:
        while self._staging:
            self._staging.popitem()[1].destroy()

    @_translated_errors()
    def copy(self, target: Buffer, source: Buffer, size: int) -> None:
        encoder = self._gpu.create_command_encoder()
        encoder.copy_buffer_to_buffer(source, 0, target, 0, size)
        self._gpu.queue.submit([encoder.finish()])

    def close(self) -> None:
        self.release_staging()
