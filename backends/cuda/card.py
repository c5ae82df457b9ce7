"""Finds out whether the first NVIDIA card can be used, and what it is."""

import ctypes
from dataclasses import replace

from .. import gpu_memory
from ..device import DeviceInfo
from ..errors import DeviceError, OutOfMemory
from . import driver, nvrtc

_INSTALL = "install tensor-render with the extra cuda (or cuda12, for a driver older than 580)"
_PRIORITY = 150
_OLDEST_NVRTC = 12
# The driver's numbers for a card's attributes.
_INTEGRATED, _MAJOR, _MINOR = 18, 75, 76


def describe() -> list[DeviceInfo]:
    absent = DeviceInfo("cuda", "", False, _PRIORITY)
    try:
        driver.call("cuInit", 0)
        driver.call("cuDeviceGetName", name := ctypes.create_string_buffer(256), len(name), 0)
    except (OSError, DeviceError, OutOfMemory) as error:
        if not (cards := gpu_memory.nvidia_cards()):
            return [replace(absent, reason="no NVIDIA card with a driver was found")]
        remedy = "check CUDA_VISIBLE_DEVICES" if "NO_DEVICE" in str(error) else "check its driver"
        return [replace(absent, device=cards[0][0], reason=f"{error}; {remedy}")]
    absent = replace(absent, device=name.value.decode())
    if obstacle := _obstacle_to_compiling():
        return [replace(absent, reason=f"{obstacle}; {_INSTALL}")]
    try:
        with driver.current():
            free = driver.made_by("cuMemGetInfo_v2", ctypes.byref(ctypes.c_size_t()))
    except (DeviceError, OutOfMemory) as error:
        return [replace(absent, reason=str(error))]
    return [DeviceInfo("cuda", absent.device, True, _PRIORITY, free, "CUDA")]


def _obstacle_to_compiling() -> str:
    try:
        major, _ = nvrtc.version()
    except (ImportError, OSError, RuntimeError):
        return "NVRTC is not installed"
    newest = driver.made_by("cuDriverGetVersion") // 1000
    if not _OLDEST_NVRTC <= major <= newest:
        return f"NVRTC {major} cannot be used with this driver, which is for CUDA {newest}"
    return ""


def capability() -> int:
    return 10 * _attribute(_MAJOR) + _attribute(_MINOR)


def is_integrated() -> bool:
    return bool(_attribute(_INTEGRATED))


def _attribute(number: int) -> int:
    return driver.made_by("cuDeviceGetAttribute", number, 0)
