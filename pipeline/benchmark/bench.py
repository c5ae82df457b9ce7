"""What every piece of a benchmark is given."""

from collections.abc import Callable
from pathlib import Path

from ...backends.device import DeviceInfo
from ...shaders.compiler.records import record
from ..api import Renderer

DISPLAY, VIEW = "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"
# The layer of the work that starts from an array.
ARRAY = {"fill": "array", "name": "pixels"}


@record
class Bench:
    """The settings of one benchmark."""

    folder: Path
    devices: list[DeviceInfo]
    runs: int
    peers: bool
    # The standard work at a small size, where its targets do not apply.
    quick: bool
    tell: Callable[[str], None]
    # Whether it tunes kernels in place of timing work, and the cache that then gets the records.
    tunes: bool = False
    cache_dir: Path | None = None

    @property
    def size(self) -> tuple[int, int]:
        return (480, 270) if self.quick else (3840, 2160)

    @property
    def cpu(self) -> list[DeviceInfo]:
        return [info for info in self.devices if info.backend == "cpu"]

    def renderer(
        self, info: DeviceInfo, threads: int | None = None, tile: int | None = None
    ) -> Renderer:
        cache = self.cache_dir if self.tunes else self.folder / "cache"
        return Renderer(backend=info.backend, cache_dir=cache, threads=threads, tile=tile)

    def target(self, ratio: float | None) -> float | None:
        return None if self.quick else ratio


def is_gpu(info: DeviceInfo) -> bool:
    return info.backend != "cpu" and info.priority > 0
