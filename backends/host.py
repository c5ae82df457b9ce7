"""The memory and processors that this process may use, container limits included."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil


def available_memory(root: Path = Path("/")) -> tuple[int, str]:
    """Bytes that can be taken without swapping or being killed, and what limits them."""
    limits = [(int(psutil.virtual_memory().available), "available RAM")]
    for folder in _cgroups(root, "memory"):
        used = _number(folder / "memory.current") or _number(folder / "memory.usage_in_bytes") or 0
        stats = dict(line.split()[:2] for line in _text(folder / "memory.stat").splitlines())
        # Page cache counts as used, but the kernel gives it up before it kills.
        for name in ("active_file", "inactive_file"):
            used -= int(stats.get(f"total_{name}", stats.get(name, 0)))
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            if (limit := _number(folder / name)) is not None:
                limits.append((max(0, limit - max(0, used)), "cgroup limit"))
    return min(limits)


def processor_count(root: Path = Path("/")) -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    counts = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for folder in _cgroups(root, "cpu"):
        files = [folder / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
        words = " ".join(map(_text, files)).split()
        if len(words) == 2 and words[0].isdigit():
            counts.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(counts))


def allow_open_files(count: int) -> None:
    """As far as the system lets a process raise its own limit."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            with contextlib.suppress(ValueError, OSError):
                wanted = count if hard == resource.RLIM_INFINITY else min(count, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextlib.contextmanager
def defaults_in_environment(**values: str | None) -> Iterator[None]:
    """Sets those of the variables that are not set, while a library that reads them loads.

    Afterwards they are unset again. None is for one that the library sets itself.
    """
    missing = {name: value for name, value in values.items() if name not in os.environ}
    os.environ.update({name: value for name, value in missing.items() if value is not None})
    try:
        yield
    finally:
        for name in missing:
            os.environ.pop(name, None)


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's groups, version 1 and 2, and their ancestors: each can set a limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / ancestor


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _number(path: Path) -> int | None:
    text = _text(path).strip()
    return int(text) if text.isdigit() else None
