"""Finds wgpu's adapters, and ranks them."""

import contextlib
import os
import sys
import tempfile
from functools import cache
from typing import Any

from .. import gpu_memory, host
from ..device import DeviceInfo

_PRIORITIES = {"DiscreteGPU": 100, "IntegratedGPU": 50, "CPU": 0}
# Virtual GPUs and the like.
_OTHER_PRIORITY = 50


@cache
def find_adapters() -> list[Any]:
    """Best first."""
    # Mesa prints an error when this is not set.
    if sys.platform == "linux":
        os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    # Not OpenGL, where compute shaders are emulated or missing. This fails if the calling program
    # has set up wgpu already.
    with contextlib.suppress(RuntimeError):
        set_instance_extras(backends=["Vulkan", "Metal", "DX12"])
    adapters = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] != "OpenGL"]
    return sorted(adapters, key=lambda adapter: -_priority(adapter))


def _priority(adapter: Any) -> int:
    return _PRIORITIES.get(adapter.info["adapter_type"], _OTHER_PRIORITY)


def describe_adapter(adapter: Any) -> DeviceInfo:
    info = adapter.info
    name = f"{info['device']} ({info['backend_type']})"
    if info["adapter_type"] == "CPU":
        reason = "a software adapter, used only with --backend wgpu"
        return DeviceInfo("wgpu", name, True, 0, *host.available_memory(), reason)
    found = gpu_memory.free_memory(gpu_memory.Card(info["vendor_id"], info["device_id"]))
    # A card can hold at least its largest binding.
    binding = min(adapter.limits["max-storage-buffer-binding-size"], 2**31)
    return DeviceInfo("wgpu", name, True, _priority(adapter), *found or (binding, "adapter limits"))
