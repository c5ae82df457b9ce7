"""What lasts longer than a run: devices with their kernels, and work that can be used again."""

import threading
from collections import OrderedDict
from functools import cached_property
from pathlib import Path

from ...backends.device import Device
from ...backends.selection import open_device
from ..base.memo import Memo
from ..base.report import Recorder
from ..base.store import Store
from ..color.manager import Colors
from ..execute.kernels import Kernels
from ..plan.planner import Planner

_KEPT_JOBS = 4


class Devices:
    """The devices that have been opened, and the kernels that are loaded on them."""

    def __init__(self) -> None:
        self._devices: dict[str, Device] = {}
        self._kernels: dict[tuple[Device, Path], Kernels] = {}
        self._lock = threading.Lock()

    def kernels(self, backend: str, cache_folder: Path, recorder: Recorder) -> Kernels:
        with self._lock:
            if backend not in self._devices:
                self._devices[backend] = open_device(backend, recorder.notify)
            key = self._devices[backend], cache_folder
            if key not in self._kernels:
                self._kernels[key] = Kernels(self._devices[backend], Store(cache_folder))
            return self._kernels[key]


class Recollection:
    """The layers and templates of the last few jobs. None of it belongs to a device."""

    def __init__(self) -> None:
        self.planner = Planner()
        self._memos: OrderedDict[str, Memo] = OrderedDict()
        self._lock = threading.Lock()

    def memo(self, job_name: str) -> Memo:
        with self._lock:
            self._memos[job_name] = memo = self._memos.pop(job_name, None) or Memo()
            if len(self._memos) > _KEPT_JOBS:
                self._memos.popitem(last=False)
        return memo

    @cached_property
    def default_colors(self) -> Colors:
        """The built-in config has no file that could change, and gives no notice."""
        return Colors(None, lambda notice: None, lambda path: None)
