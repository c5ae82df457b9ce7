"""Works out the planner's limits from the device, the host and the user's cap."""

from ...backends import host
from ...backends.device import Device
from ..plan.tiles import Limits
from .options import Resources

# What is left alone of free memory, for the interpreter, the drivers and other programs.
_HOST_SHARE, _DEVICE_SHARE = 0.6, 0.8
# A CPU does best with bands that stay in its cache, a GPU with launches that fill it.
_CPU_TILE_PIXELS, _GPU_TILE_PIXELS = 1 << 19, 1 << 24
# Rows of a Fourier transform's strip for each thread. What a pass reads and writes is then 512 KB.
_CPU_STRIP_ROWS = 8


def detect_limits(device: Device, resources: Resources, reserved: int) -> Limits:
    """`reserved` bytes of the user's cap belong to fills with heavy work of their own."""
    cap = resources.memory and max(1, resources.memory - reserved)
    on_host = int(host.available_memory()[0] * _HOST_SHARE)
    on_device = int((device.info.memory or 0) * _DEVICE_SHARE)
    total = on_host if device.shares_memory else on_host + on_device
    return Limits(
        min(total, cap or total),
        on_device,
        on_host,
        device.max_buffer,
        device.max_launch,
        _CPU_TILE_PIXELS * max(1, resources.threads // 2)
        if device.target.simd
        else _GPU_TILE_PIXELS,
        _CPU_STRIP_ROWS * resources.threads if device.target.simd else device.max_launch[1],
        resources.tile,
        reserved,
    )


def share(limits: Limits, parts: int) -> Limits:
    return limits._replace(
        total=limits.total // parts,
        device=limits.device // parts,
        host=limits.host // parts,
    )
