"""The ledger: all the memory that a frame takes with a given tile size."""

from collections.abc import Collection
from typing import NamedTuple

from ...backends.device import ROW_ALIGNMENT
from ..base.region import Region
from ..images.write.formats import writer_overhead
from .schedule import Schedule
from .stages import Read, Stage


class Footprint(NamedTuple):
    device: int
    host: int
    largest_buffer: int

    @property
    def total(self) -> int:
        return self.device + self.host


def pitch_of(width: int) -> int:
    return -(-width // ROW_ALIGNMENT) * ROW_ALIGNMENT


def bytes_of(stage: Stage, width: int, height: int) -> int:
    return pitch_of(width) * height * stage.pixel_bytes


def leaves_device(stage: Stage, spilled: Collection[Stage]) -> bool:
    """Whether its tiles are downloaded, rather than written where they are next read."""
    return bool(stage.launches and (stage.delivery or stage.change or stage in spilled))


def footprint(
    demand: dict[Stage, Region], order: Schedule, tile: tuple[int, int], spilled: Collection[Stage]
) -> Footprint:
    buffers: list[int] = []
    host = tile_bytes = 0
    windows: dict[int, int] = {}
    for stage, region in demand.items():
        width, height = min(tile[0], region.width), min(tile[1], region.height)
        band = bytes_of(stage, region.width, height)
        if stage.delivery:
            # Gathered from its tiles, and compressed while the next is made.
            panels = () if stage.part else stage.delivery.panels
            host += 3 * band + sum(writer_overhead(p.header) for p in panels if p.row == 0)
            # Parts are joined into whole pixels, which the writer takes apart into planes.
            host += 2 * band * (len(stage.delivery.parts) > 1)
        elif stage not in spilled:
            buffers.append(bytes_of(stage, region.width, order.kept_rows[stage]))
        if stage.chunks and region:
            # Staged for the device; and with all the file's channels, as stored and inflated.
            rows = min(height + stage.chunks.rows, stage.window.height)
            host += band + 2 * rows * stage.chunks.row_bytes
        elif stage.source and region:
            # As decoded, rearranged, read ahead, and staged for the device.
            host += 4 * band + stage.source.rows.overhead
        if leaves_device(stage, spilled):
            tile_bytes = max(tile_bytes, bytes_of(stage, width, height))
            host += 0 if stage.delivery else 3 * band
        for launch in stage.launches:
            buffers.append(sum(table.nbytes for table in launch.tables))
            for slot, read in enumerate(launch.reads):
                if read.stage in spilled:
                    size = _window_bytes(read, region & launch.bounds, tile)
                    windows[slot] = max(windows.get(slot, 0), size)
    # What crosses the bus is also gathered on the host, and staged by the driver.
    transit = [tile_bytes, *windows.values()]
    # One tile is written out while the next is made.
    device = sum(buffers) + sum(transit) + tile_bytes
    return Footprint(device, host + 2 * sum(transit), max(buffers + transit))


def _window_bytes(read: Read, region: Region, tile: tuple[int, int]) -> int:
    """The most that a tile reads of a spilled stage, judged from tiles across the picture."""
    width, height = min(tile[0], region.width), min(tile[1], region.height)
    xs = {region.x0 + (region.width - width) * i // 8 for i in range(9)}
    ys = {region.y0 + (region.height - height) * i // 8 for i in range(9)}
    windows = (read.needs(Region.of_size(width, height, x, y)) for x in xs for y in ys)
    # Rounding can make another tile's window a pixel larger.
    return max(bytes_of(read.stage, window.width + 1, window.height + 1) for window in windows)
