"""Asks the system how much of a GPU's memory is free, which wgpu does not tell."""

import ctypes
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

NVIDIA = 0x10DE


class PciIds(NamedTuple):
    """Which make and model a card is."""

    vendor: int
    device: int


def free_memory(card: PciIds) -> tuple[int, str] | None:
    """Free bytes, and who said so. Of several equal cards, the fullest counts."""
    probes: dict[str, Callable[[PciIds], list[int]]] = {"NVML": nvml, "sysfs": sysfs}
    if sys.platform == "win32":
        probes["DXGI"] = dxgi
    if sys.platform == "darwin":
        probes["Metal"] = metal
    for name, probe in probes.items():
        try:
            if found := probe(card):
                return min(found), name
        except (OSError, ValueError, AttributeError):
            continue
    return None


def nvidia_cards() -> list[tuple[str, int, int]]:
    """The name, PCI device ID and free bytes of each card that NVIDIA's driver knows."""
    import pynvml

    try:
        pynvml.nvmlInit()
        try:
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return [
                (
                    str(pynvml.nvmlDeviceGetName(handle)),
                    pynvml.nvmlDeviceGetPciInfo(handle).pciDeviceId >> 16,
                    int(pynvml.nvmlDeviceGetMemoryInfo(handle).free),
                )
                for handle in handles
            ]
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return []


def nvml(card: PciIds) -> list[int]:
    cards = nvidia_cards() if card.vendor == NVIDIA else []
    return [free for _, device, free in cards if device == card.device]


def sysfs(card: PciIds, root: Path = Path("/")) -> list[int]:
    """Linux's amdgpu driver publishes these files."""

    def number(folder: Path, name: str) -> int:
        return int((folder / name).read_text(), 0)

    totals = root.glob("sys/class/drm/card*/device/mem_info_vram_total")
    return [
        max(0, number(folder, "mem_info_vram_total") - number(folder, "mem_info_vram_used"))
        for folder in (total.parent for total in totals)
        if (number(folder, "vendor"), number(folder, "device")) == card
    ]


def _method(interface: ctypes.c_void_p, index: int, *args: Any) -> int:
    """Calls a COM method, by its place in the interface's table."""
    table = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    prototype = ctypes.CFUNCTYPE(ctypes.c_long, *[ctypes.c_void_p] * (1 + len(args)))
    return int(prototype(table[index])(interface, *args))


def dxgi(card: PciIds) -> list[int]:
    query_interface, release, enum_adapters, get_desc, query_video_memory_info = 0, 2, 7, 8, 14
    factory_id = uuid.UUID("770aae78-f26f-4dba-a829-253c83d1b387").bytes_le
    adapter3_id = uuid.UUID("645967a4-1392-4310-a798-8053ce3e93fd").bytes_le
    factory, adapter, adapter3 = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    if ctypes.CDLL("dxgi.dll").CreateDXGIFactory1(factory_id, ctypes.byref(factory)):
        return []
    found, index = [], 0
    while not _method(factory, enum_adapters, index, ctypes.byref(adapter)):
        # DXGI_ADAPTER_DESC: 128 UTF-16 characters, then the vendor and device IDs.
        description = (ctypes.c_uint32 * 80)()
        _method(adapter, get_desc, description)
        matches = tuple(description[64:66]) == card
        if matches and not _method(adapter, query_interface, adapter3_id, ctypes.byref(adapter3)):
            budget_and_usage = (ctypes.c_uint64 * 4)()
            if not _method(adapter3, query_video_memory_info, 0, 0, budget_and_usage):
                found.append(max(0, budget_and_usage[0] - budget_and_usage[1]))
            _method(adapter3, release)
        _method(adapter, release)
        index += 1
    _method(factory, release)
    return found


def metal(card: PciIds) -> list[int]:
    framework = ctypes.CDLL("/System/Library/Frameworks/Metal.framework/Metal")
    objc = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    framework.MTLCreateSystemDefaultDevice.restype = ctypes.c_void_p
    objc.sel_registerName.restype = ctypes.c_void_p
    send = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p)(
        ("objc_msgSend", objc)
    )
    device = framework.MTLCreateSystemDefaultDevice()
    if not device:
        return []
    names = (b"recommendedMaxWorkingSetSize", b"currentAllocatedSize")
    budget, used = (send(device, objc.sel_registerName(name)) for name in names)
    return [max(0, budget - used)]
