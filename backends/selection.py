"""Chooses the device: CUDA, then a discrete GPU, an integrated one, and the CPU."""

import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from .device import Device, DeviceInfo
from .errors import Unavailable

BACKENDS = ("cuda", "wgpu", "cpu")
_PACKAGES = {"cuda": "cuda", "wgpu": "webgpu", "cpu": "cpu"}
_CPU_PRIORITY = 10


def _function(backend: str, name: str) -> Callable[[], object]:
    # Each backend's libraries take a while to import, so only those that are needed load.
    function: Callable[[], object] = getattr(
        import_module(f".{_PACKAGES[backend]}.device", __package__), name
    )
    return function


def describe(backend: str) -> list[DeviceInfo]:
    """The backend's devices, best first; or one entry that says why there are none."""
    infos = _function(backend, "describe")()
    assert isinstance(infos, list)
    return infos


def list_devices() -> list[DeviceInfo]:
    infos = [info for backend in BACKENDS for info in describe(backend)]
    return sorted(infos, key=lambda info: -info.priority)


@cache
def _open(backend: str) -> Device:
    device = _function(backend, "open_device")()
    assert isinstance(device, Device)
    return device


def may_have_gpu() -> bool:
    """Asking the drivers takes longer than a small job. On Linux, a GPU has a device file."""
    if sys.platform != "linux":
        return True
    kinds = ("dri", "nvidia", "nvhost", "nvgpu", "nvmap", "dxg", "kfd", "mali", "kgsl", "galcore")
    try:
        return any(name.startswith(kinds) for name in os.listdir("/dev"))
    except OSError:
        return True


def begin_opening(backend: str) -> None:
    """Starts on another thread what takes long in opening that backend, if anything can be."""
    # Without the extra, a context would only take the card's memory from wgpu.
    if backend in ("cuda", "auto") and may_have_gpu() and find_spec("cuda"):
        from .cuda import driver

        driver.begin_context()


def open_device(backend: str, notify: Callable[[str], None]) -> Device:
    """A backend that is named is used or refused. `auto` takes the best one that works."""
    begin_opening(backend)
    if backend != "auto":
        info = describe(backend)[0]
        if not info.available:
            raise Unavailable(f"the {backend} backend is unavailable: {info.reason}")
        return _open(backend)
    for candidate in BACKENDS[:-1] if may_have_gpu() else ():
        info = describe(candidate)[0]
        if info.available and info.priority > _CPU_PRIORITY:
            try:
                return _open(candidate)
            except Unavailable as error:
                notify(str(error))
        elif info.device and not info.available:
            notify(f"{info.device} is not used through {candidate}: {info.reason}")
    return open_device("cpu", notify)
