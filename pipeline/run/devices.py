"""What the shots of one run have in common: devices, kernels and colour configs."""

import threading
from functools import cache
from typing import NamedTuple

from ...backends.selection import open_device
from ..base.environment import Environment
from ..base.report import Recorder
from ..base.store import Store
from ..color.manager import Colors
from ..execute.kernels import Kernels
from .options import Resources


class Place(NamedTuple):
    environment: Environment
    kernels: Kernels


class Shared:
    def __init__(self, recorder: Recorder, offline: bool) -> None:
        self.recorder, self._offline, self.stop = recorder, offline, threading.Event()
        self.place = cache(self._place)
        self.colors = cache(lambda uri: Colors(uri, recorder.notify))
        self._device = cache(lambda backend: open_device(backend, recorder.notify))
        self._kernels: dict[object, Kernels] = {}

    def _place(self, resources: Resources) -> Place:
        backend, memory, _, threads, folder = resources
        device, recorder = self._device(backend), self.recorder
        kernels = self._kernels.setdefault((device, folder), Kernels(device, Store(folder)))
        environment = Environment(
            device.info, memory, threads, folder, self._offline, recorder, stop=self.stop
        )
        return Place(environment, kernels)
