"""Finds wgpu's adapters, and ranks them."""

import contextlib
import os
import tempfile
from functools import cache
from typing import Any

from .. import gpu_memory, host
from ..device import DeviceInfo

_PRIORITIES = {"DiscreteGPU": 100, "IntegratedGPU": 50, "CPU": 0}
# Virtual GPUs and the like.
_OTHER_PRIORITY = 50
# Which of several equally good adapters to take. It counts from 0, and goes round.
ADAPTER_VARIABLE = "TENSOR_RENDER_ADAPTER"


def quiet_drivers() -> contextlib.AbstractContextManager[None]:
    """While Mesa looks for GPUs, it prints an error unless this variable is set."""
    return host.defaults_in_environment(XDG_RUNTIME_DIR=tempfile.gettempdir())


@cache
def find_adapters() -> list[Any]:
    """Best first."""
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    # Not OpenGL, where compute shaders are emulated or missing. This fails if the calling program
    # has set up wgpu already.
    with contextlib.suppress(RuntimeError), quiet_drivers():
        set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
    with quiet_drivers():
        found = wgpu.gpu.enumerate_adapters_sync()
    adapters = [a for a in found if a.info["backend_type"] != "OpenGL"]
    adapters.sort(key=lambda adapter: -_priority(adapter))
    if adapters and (wanted := os.environ.get(ADAPTER_VARIABLE, "")).isdecimal():
        equals = sum(_priority(adapter) == _priority(adapters[0]) for adapter in adapters)
        adapters.insert(0, adapters.pop(int(wanted) % equals))
    return adapters


def _priority(adapter: Any) -> int:
    return _PRIORITIES.get(adapter.info["adapter_type"], _OTHER_PRIORITY)


def describe_adapter(adapter: Any) -> DeviceInfo:
    info = adapter.info
    name = f"{info['device']} ({info['backend_type']})"
    if info["adapter_type"] == "CPU":
        reason = "a software adapter, used only with --backend wgpu"
        return DeviceInfo("wgpu", name, True, 0, *host.available_memory(), reason)
    found = gpu_memory.free_memory(gpu_memory.PciIds(info["vendor_id"], info["device_id"]))
    # A card can hold at least its largest binding.
    binding = min(adapter.limits["max-storage-buffer-binding-size"], 2**31)
    return DeviceInfo("wgpu", name, True, _priority(adapter), *found or (binding, "adapter limits"))
