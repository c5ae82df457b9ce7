"""Where a job runs, for fills that do heavy work of their own."""

import threading
from collections.abc import Callable
from dataclasses import field
from pathlib import Path
from typing import Any

from ...backends.device import DeviceInfo
from ...shaders.compiler.records import record
from .errors import Cancelled
from .report import Recorder


@record
class Environment:
    """The machine, the user's settings and the run, as such a fill needs them."""

    # Only rendering opens it. Checking a job does not.
    open_device: Callable[[], DeviceInfo]
    memory: int | None  # the user's cap
    threads: int
    cache_folder: Path
    offline: bool
    recorder: Recorder
    is_draft: bool = False
    # What such a fill keeps from frame to frame, under a key of its own.
    kept: dict[str, Any] = field(default_factory=dict)
    # The bytes of `memory` that such fills take from the frames, under the same keys.
    reserved: dict[str, int] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def device(self) -> DeviceInfo:
        return self.open_device()

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Cancelled
