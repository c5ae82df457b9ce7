"""Memory and processor limits, read from made-up /proc and /sys folders."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest
from tensor_render.backends import gpu_memory, host
from tensor_render.backends.gpu_memory import PciIds

RAM, CORES = 10_000, 8
V2 = {"proc/self/cgroup": "0::/farm/job\n"}
V1 = {"proc/self/cgroup": "5:memory:/farm/job\n3:cpu,cpuacct:/farm/job\n1:name=systemd:/\n"}
RADEON = PciIds(0x1002, 0x744C)


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=RAM))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(CORES), raising=False)


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n" if isinstance(text, int) else text)
    return root


def group(path, controller, **files):
    return {f"sys/fs/cgroup/{path}/{controller}.{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        ({}, RAM),
        (V2 | group("farm/job", "memory", max="max\n", current=300), RAM),
        (V2 | group("farm/job", "memory", max=2 * RAM, current=300), RAM),
        (V2 | group("farm/job", "memory", max=1000, current=300), 700),
        (V2 | group("farm/job", "memory", max=1000, high=800, current=300), 500),
        (V2 | group("farm/job", "memory", max=1000, current=1200), 0),
        (V2 | group("farm/job", "memory", max=1000, current=300, stat="inactive_file 200\n"), 900),
        (V2 | group("farm/job", "memory", max=1000, current=300, stat="inactive_file 350\n"), 1000),
        (V2 | group("farm/job", "memory", max=1000, current=300, stat="active_file 200\n"), 900),
        # Shared memory is among `file`, but cannot be given up.
        (
            V2
            | group("farm/job", "memory", max=1000, current=900)
            | group("farm/job", "memory", stat="file 700\nactive_file 300\ninactive_file 100\n"),
            500,
        ),
        (
            V1
            | group("memory", "memory", limit_in_bytes=1000, usage_in_bytes=600)
            | group("memory", "memory", stat="active_file 5\ntotal_active_file 200\n"),
            600,
        ),
        (
            V2
            | group("farm/job", "memory", max=1000)
            | group("farm", "memory", max=900, current=850),
            50,
        ),
        (V2 | group("farm/other", "memory", max=1000), RAM),
        # A container sees its own group at the top.
        (V2 | group(".", "memory", max=1000, current=1), 999),
        (V1 | group("memory/farm/job", "memory", limit_in_bytes=2**63 - 4096), RAM),
        (
            V1
            | group("memory", "memory", limit_in_bytes=1000, usage_in_bytes=600)
            | group("memory", "memory", stat="inactive_file 5\ntotal_inactive_file 100\n"),
            500,
        ),
    ],
)
def test_available_memory(tmp_path, files, free):
    source = "available RAM" if free == RAM else "cgroup limit"
    assert host.available_memory(tree(tmp_path, files)) == (free, source)


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, CORES),
        (V2 | group("farm/job", "cpu", max="max 100000\n"), CORES),
        (V2 | group("farm/job", "cpu", max="250000 100000\n"), 3),
        (V2 | group("farm/job", "cpu", max="6400000 100000\n"), CORES),
        (V2 | group("farm", "cpu", max="1000 100000\n"), 1),
        (V1 | group("cpu,cpuacct/farm", "cpu", cfs_quota_us=200000, cfs_period_us=100000), 2),
        (V1 | group("cpu,cpuacct/farm", "cpu", cfs_quota_us=-1, cfs_period_us=100000), CORES),
    ],
)
def test_processor_count(tmp_path, files, count):
    assert host.processor_count(tree(tmp_path, files)) == count


def card(number, ids, **memory):
    files = {"vendor": f"{ids.vendor:#x}\n", "device": f"{ids.device:#x}\n"}
    files |= {f"mem_info_vram_{name}": size for name, size in memory.items()}
    return {f"sys/class/drm/card{number}/device/{name}": text for name, text in files.items()}


def test_sysfs_reads_the_cards_with_those_ids(tmp_path):
    other, intel = PciIds(0x1002, 0x164E), PciIds(0x8086, 0x46A6)
    files = card(0, other, total=512, used=600) | card(1, intel)
    files |= card(2, RADEON, total=8000, used=1000) | card(3, RADEON, total=8000, used=5000)
    root = tree(tmp_path, files)
    assert sorted(gpu_memory.sysfs(RADEON, root)) == [3000, 7000]
    assert gpu_memory.sysfs(other, root) == [0]
    assert gpu_memory.sysfs(intel, root) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (card(0, RADEON, total=80, used=10) | card(1, RADEON, total=80, used=50), (30, "sysfs")),
        (card(0, RADEON, total=80), None),
        (card(0, RADEON, total=80, used="N/A"), None),
    ],
)
def test_free_memory_is_the_fullest_cards_or_unknown(tmp_path, monkeypatch, files, expected):
    root, sysfs = tree(tmp_path, files), gpu_memory.sysfs
    monkeypatch.setattr(gpu_memory, "sysfs", lambda card: sysfs(card, root))
    monkeypatch.setattr(gpu_memory, "system_probe", lambda _: [])
    assert gpu_memory.free_memory(RADEON) == expected


def test_nvml_answers_for_nvidia_cards(monkeypatch):
    monkeypatch.setattr(gpu_memory, "nvidia_cards", lambda: [("A", 1, 100), ("B", 2, 200)])
    assert gpu_memory.free_memory(PciIds(gpu_memory.NVIDIA, 2)) == (200, "NVML")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("import sys; print(sys.argv[2], 99999)", (RADEON.device, "DXGI")),
        ("import ctypes; print(5, flush=True); ctypes.string_at(0)", None),
        ("import time; time.sleep(60)", None),
        ("print('a driver says hello')", None),
    ],
    ids=["answers", "crashes", "hangs", "chatters"],
)
def test_a_system_probe_cannot_end_or_stall_the_process(tmp_path, monkeypatch, script, expected):
    (tmp_path / "probe.py").write_text(script)
    monkeypatch.setattr(gpu_memory, "PROBE_SCRIPT", tmp_path / "probe.py")
    monkeypatch.setattr(gpu_memory, "PROBE_SECONDS", 0.2 if "sleep" in script else 30)
    monkeypatch.setattr(gpu_memory, "system_probe", gpu_memory.system_probe.__wrapped__)
    monkeypatch.setattr(gpu_memory, "sysfs", lambda _: [])
    windows = SimpleNamespace(platform="win32", executable=sys.executable)
    monkeypatch.setattr(gpu_memory, "sys", windows)
    assert gpu_memory.free_memory(RADEON) == expected
