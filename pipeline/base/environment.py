"""Where a job runs, for fills that do heavy work of their own."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...backends.device import DeviceInfo
from .report import Recorder


class Cancelled(Exception):
    """The run is ending, because of a signal or another frame's failure."""


class Postponed(Exception):
    """The frame must follow one that is waiting for memory."""


class Replan(Exception):
    """A fill has failed while it was read. Building the frame again degrades it, or says why."""


@dataclass(frozen=True)
class Environment:
    device: DeviceInfo
    memory: int | None  # the user's cap
    threads: int
    cache_folder: Path
    offline: bool
    recorder: Recorder
    # What such a fill keeps from frame to frame, under a key of its own.
    kept: dict[str, Any] = field(default_factory=dict)
    # The bytes of `memory` that such fills take from the frames, under the same keys.
    reserved: dict[str, int] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Cancelled
