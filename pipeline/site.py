"""Where a job runs, for fills that do heavy work of their own."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..backends.device import DeviceInfo
from .report import Recorder


@dataclass(frozen=True)
class Site:
    device: DeviceInfo
    memory: int | None  # the user's cap
    threads: int
    cache_folder: Path
    offline: bool
    recorder: Recorder
    # What such a fill keeps from frame to frame, under a key of its own.
    kept: dict[str, Any] = field(default_factory=dict)
