"""Runs kernels through wgpu."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...shaders.compiler.ir import TARGET, Kernel
from ...shaders.compiler.program import Target
from ..device import MAX_BUFFER, MAX_WORDS, Binary, Buffer, Device, DeviceInfo, Queue
from ..errors import DeviceError, OutOfMemory, Unavailable
from ..gpu_memory import NVIDIA
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH
from .adapters import describe_adapter, find_adapters
from .emit import emit, has_loops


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


class _Pipeline(NamedTuple):
    pipeline: Any
    layout: Any
    constants: Any


class WgpuDevice(Device):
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

    def compile(self, kernel: Kernel) -> bytes:
        return emit(kernel, self._limits_loops).encode()

    def can_fault(self, kernel: Kernel) -> bool:
        return super().can_fault(kernel) or (self._limits_loops and has_loops(kernel))

    @_translated_errors()
    def load(self, binary: Binary) -> _Pipeline:
        gpu = self.gpu
        kinds = ["read-only-storage"] * len(binary.layouts) + ["storage", "uniform"]
        kinds[TARGET] = "storage"
        entries = [
            {"binding": i, "visibility": "COMPUTE", "buffer": {"type": kind}}
            for i, kind in enumerate(kinds)
        ]
        layout = gpu.create_bind_group_layout(entries=entries)
        module = gpu.create_shader_module(code=binary.code.decode())
        pipeline = gpu.create_compute_pipeline(
            layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": module, "entry_point": "main"},
        )
        constants = gpu.create_buffer_with_data(data=binary.constants, usage="STORAGE")
        return _Pipeline(pipeline, layout, constants)

    def queue(self, threads: int) -> Queue:
        return _WgpuQueue(self.gpu)


class _WgpuQueue(Queue):
    @_translated_errors()
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        self._status = self.allocate(4)
        self._params = gpu.create_buffer(size=4 * MAX_WORDS, usage="UNIFORM|COPY_DST")
        # Kept, because making a mappable buffer costs more than the copy.
        self._staging = gpu.create_buffer(size=4, usage="MAP_READ|COPY_DST")

    @_translated_errors()
    def allocate(self, size: int) -> Buffer:
        return self._gpu.create_buffer(size=-(-size // 16) * 16, usage="STORAGE|COPY_SRC|COPY_DST")

    @_translated_errors()
    def upload(self, buffer: Buffer, offset: int, data: np.ndarray) -> None:
        self._gpu.queue.write_buffer(buffer, offset, data.reshape(-1).view(np.uint8))

    @_translated_errors()
    def launch(self, kernel: _Pipeline, params: np.ndarray, buffers: Sequence[Buffer]) -> None:
        gpu = self._gpu
        bound = (kernel.constants, *buffers, self._status, self._params)
        entries = [{"binding": i, "resource": {"buffer": b}} for i, b in enumerate(bound)]
        gpu.queue.write_buffer(self._params, 0, params)
        encoder = gpu.create_command_encoder()
        work = encoder.begin_compute_pass()
        work.set_pipeline(kernel.pipeline)
        work.set_bind_group(0, gpu.create_bind_group(layout=kernel.layout, entries=entries))
        width, height = map(int, params[:2])
        work.dispatch_workgroups(-(-width // BLOCK_WIDTH), -(-height // BLOCK_HEIGHT))
        work.end()
        gpu.queue.submit([encoder.finish()])

    def finish(self) -> int:
        code = np.zeros(1, np.uint32)
        self.download(self._status, code)
        if code[0]:
            self.upload(self._status, 0, np.zeros(1, np.uint32))
        return int(code[0])

    @_translated_errors()
    def download(self, buffer: Buffer, out: np.ndarray) -> None:
        gpu, size = self._gpu, out.nbytes
        if self._staging.size < size:
            self._staging.destroy()
            self._staging = gpu.create_buffer(size=size, usage="MAP_READ|COPY_DST")
        encoder = gpu.create_command_encoder()
        encoder.copy_buffer_to_buffer(buffer, 0, self._staging, 0, size)
        gpu.queue.submit([encoder.finish()])
        self._staging.map_sync("READ_NOSYNC", 0, size)
        try:
            mapped = self._staging.read_mapped(0, size, copy=False)
            out.reshape(-1).view(np.uint8)[:] = np.frombuffer(mapped, np.uint8)
        finally:
            self._staging.unmap()

    def close(self) -> None:
        self._staging.destroy()
