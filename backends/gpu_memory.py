"""Asks the system how much of a GPU's memory is free, which wgpu does not tell."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

NVIDIA = 0x10DE
PROBE_SCRIPT = Path(__file__).with_name("system_probes.py")
PROBE_SECONDS = 10


class PciIds(NamedTuple):
    """Which make and model a card is."""

    vendor: int
    device: int


def free_memory(card: PciIds) -> tuple[int, str] | None:
    """Free bytes, and who said so. Of several equal cards, the fullest counts."""
    probes: dict[str, Callable[[PciIds], list[int]]] = {"NVML": nvml, "sysfs": sysfs}
    if sys.platform == "win32":
        probes["DXGI"] = system_probe
    if sys.platform == "darwin":
        probes["Metal"] = system_probe
    for name, probe in probes.items():
        try:
            if found := probe(card):
                return min(found), name
        except (OSError, ValueError):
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


@cache
def system_probe(card: PciIds) -> list[int]:
    """Nothing if the script fails in any way. Both systems give a budget for each process."""
    import subprocess

    # In a program that embeds Python, this is that program, which must not be started again.
    if not Path(sys.executable).name.lower().startswith("python"):
        return []
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", PROBE_SCRIPT, str(card.vendor), str(card.device)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return []
    return [int(word) for word in done.stdout.split()]
