"""What every piece of a benchmark is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...backends.device import DeviceInfo
from ..run.options import Options

DISPLAY, VIEW = "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"


@dataclass(frozen=True)
class Bench:
    folder: Path
    devices: list[DeviceInfo]
    runs: int
    peers: bool
    # The standard work at a small size, where its targets do not apply.
    quick: bool
    tell: Callable[[str], None]

    @property
    def size(self) -> tuple[int, int]:
        return (480, 270) if self.quick else (3840, 2160)

    @property
    def cpu(self) -> list[DeviceInfo]:
        return [info for info in self.devices if info.backend == "cpu"]

    def options(self, info: DeviceInfo, **more: int) -> Options:
        threads, tile = more.get("threads"), more.get("tile")
        return Options(
            backend=info.backend, cache_dir=self.folder / "cache", threads=threads, tile=tile
        )

    def target(self, ratio: float | None) -> float | None:
        return None if self.quick else ratio


def is_gpu(info: DeviceInfo) -> bool:
    return info.backend != "cpu" and info.priority > 0
