"""What the shots of one run have in common."""

import threading
from pathlib import Path

from ..base.environment import Environment
from ..base.files import Files
from ..base.report import Recorder
from ..color.manager import Colors
from .devices import Devices, Recollection
from .engine import Engine
from .options import Resources


class Stop(threading.Event):
    """Tells a run's threads to stop. The run sets it, or its caller an event of their own."""

    def __init__(self, cancel: threading.Event | None) -> None:
        super().__init__()
        self._cancel = cancel

    def is_set(self) -> bool:
        return super().is_set() or self.is_cancelled()

    def is_cancelled(self) -> bool:
        return self._cancel is not None and self._cancel.is_set()


class Shared:
    """One run's report, files and colour configs, and its way to the devices."""

    def __init__(
        self,
        recorder: Recorder,
        devices: Devices | None = None,
        recollection: Recollection | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        self.recorder, self.stop, self.files = recorder, Stop(cancel), Files()
        self._devices, self.recollection = devices or Devices(), recollection or Recollection()
        self._colors: dict[str, Colors] = {}
        self._engines: dict[object, Engine] = {}
        self._environments: dict[Resources, Environment] = {}

    @property
    def has_models(self) -> bool:
        """Whether a fill with heavy work of its own has been built."""
        return any(environment.kept for environment in self._environments.values())

    def look_again(self) -> None:
        """For a shot that reads what an earlier one has written."""
        self.files, self._colors = Files(self.files.lookout), {}

    def colors(self, uri: str | None) -> Colors:
        if uri is None:
            return self.recollection.default_colors
        if uri not in self._colors:
            if not uri.startswith("ocio://"):
                self.files.note_indirect(Path(uri))
            self._colors[uri] = Colors(uri, self.recorder.notify, self.files.note_indirect)
        return self._colors[uri]

    def engine(self, resources: Resources) -> Engine:
        """This opens the device."""
        key = resources.backend, resources.cache_folder
        if key not in self._engines:
            kernels = self._devices.kernels(*key, self.recorder)
            self._engines[key] = Engine(self.recollection.planner, kernels, resources.cache_folder)
        return self._engines[key]

    def environment(self, resources: Resources) -> Environment:
        if resources not in self._environments:
            self._environments[resources] = Environment(
                lambda: self.engine(resources).kernels.device.info,
                resources.memory,
                resources.threads,
                resources.cache_folder,
                resources.offline,
                self.recorder,
                resources.precision == "draft",
                stop=self.stop,
            )
        return self._environments[resources]
