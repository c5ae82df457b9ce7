"""The ledger: all the memory that a frame takes with a given tile size."""

import heapq
from collections.abc import Collection
from typing import NamedTuple

from ...backends.device import ROW_ALIGNMENT
from ..base.region import EMPTY, Region, X, Y
from .bindings import Bindings
from .pieces import SORTING_BYTES, most_pixels
from .schedule import Demand, Schedule
from .template import Launch, Read, Stage

# Enough to go from the largest picture down to a pixel, with some wrong turns.
_MOST_HALVINGS = 64
_WIDE_RING = 1024


class Footprint(NamedTuple):
    """Bytes that a frame takes."""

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


def ring_pitch(stage: Stage, width: int) -> int:
    """A wide ring that only kernels fill has an odd number of 32-pixel runs in each row.

    Else the pixels of a column could all fall into the same few sets of a processor's cache.
    """
    if stage.is_source or stage.host_step is not None or width < _WIDE_RING:
        return pitch_of(width)
    return (-(-width // 32) | 1) * 32


def ring_bytes(stage: Stage, width: int, rows: int) -> int:
    return ring_pitch(stage, width) * rows * stage.pixel_bytes


def tile_size(stage: Stage, region: Region, tile: tuple[int, int]) -> tuple[int, int]:
    """That of the largest tile of a region of a stage."""
    width, height = stage.tile_within(tile)
    return min(width, region.width), min(height, region.height)


def leaves_device(stage: Stage, spilled: Collection[Stage]) -> bool:
    """Whether its tiles are downloaded, rather than written where they are next read."""
    return not stage.is_source and (
        stage.is_output or stage.host_step is not None or stage in spilled
    )


def footprint(
    demand: Demand,
    order: Schedule,
    tile: tuple[int, int],
    spilled: Collection[Stage],
    sink_bytes: int,
) -> Footprint:
    """`sink_bytes` is what the outputs' sinks take, besides the rows handed to them."""
    bindings = demand.bindings
    joined = {stage.output for stage in demand.regions if stage.part}
    buffers: list[int] = []
    host, tile_bytes, sorting = sink_bytes, 0, 0
    windows: dict[int, int] = {}
    for stage, region in demand.regions.items():
        width, height = tile_size(stage, region, tile)
        band = bytes_of(stage, region.width, height)
        if stage.is_output:
            # Gathered from its tiles, and compressed while the next is made.
            host += 3 * band
            if stage.output in joined:
                # Parts are joined into whole pixels, which the writer takes apart into planes.
                host += 2 * band
        elif stage not in spilled:
            buffers.append(ring_bytes(stage, region.width, order.kept_rows[stage]))
        if stage.is_source and region:
            bands, fixed_bytes, bytes_a_row, shared_bytes = bindings.overheads[stage]
            host += bands * band + fixed_bytes
            host += shared_bytes + bytes_a_row * height if stage is stage.siblings[0] else 0
        if leaves_device(stage, spilled):
            tile_bytes = max(tile_bytes, bytes_of(stage, width, height))
            host += 0 if stage.is_output else 3 * band
        for launch in stage.launches:
            buffers.append(bindings.arguments[launch].table_bytes)
            for slot, read in enumerate(launch.reads):
                if read.stage in spilled and region & bindings.bounds(launch):
                    if launch.piecewise and read is launch.piecewise.read:
                        whole = bytes_of(read.stage, *bindings.windows[read.stage].size)
                        size = min(most_pixels(tile) * read.stage.pixel_bytes, whole)
                        # The places of a band are downloaded and copied, and a tile's are sorted.
                        places = bytes_of(launch.piecewise.places.stage, region.width, height)
                        sorting = max(sorting, 2 * places + SORTING_BYTES * width * height)
                    else:
                        size = _window_bytes(demand, stage, launch, read, tile)
                    windows[slot] = max(windows.get(slot, 0), size)
    # What crosses the bus is also gathered on the host, and staged by the driver.
    transit = [tile_bytes, *windows.values()]
    # One tile is written out while the next is made.
    device = sum(buffers) + sum(transit) + tile_bytes
    return Footprint(device, host + sorting + 2 * sum(transit), max(buffers + transit))


def _window_bytes(
    demand: Demand, stage: Stage, launch: Launch, read: Read, tile: tuple[int, int]
) -> int:
    """The most that a tile reads of a spilled stage, judged from tiles across the picture."""
    bindings = demand.bindings
    region = demand.regions[stage] & bindings.bounds(launch)
    width, height = tile_size(stage, region, tile)
    xs = {region.x0 + (region.width - width) * i // 8 for i in range(9)}
    ys = {region.y0 + (region.height - height) * i // 8 for i in range(9)}
    tiles = [Region.of_size(width, height, x, y) for x in xs for y in ys]
    if spot := hungriest_spot(bindings, launch, read, region):
        corner = min(spot.x0, max(xs)), min(spot.y0, max(ys))
        tiles.append(spot | Region.of_size(width, height, *corner))
    windows = (bindings.needs(launch, read, demand.next_band(stage, t).region) for t in tiles)
    # Rounding can make another tile's window a pixel larger.
    return max(bytes_of(read.stage, window.width + 1, window.height + 1) for window in windows)


def hungriest_spot(bindings: Bindings, launch: Launch, read: Read, region: Region) -> Region:
    """The few pixels at a seam or a pole, which read far more than others do, if there are any.

    It keeps halving the part that reads most. The halves overlap, so no seam falls between them.
    """
    parts = [(0, 0, region)]
    for _ in range(_MOST_HALVINGS):
        if max((part := parts[0][2]).size) <= 2:
            return part
        heapq.heappop(parts)
        axis = X if part.width > part.height else Y
        (low, high), middle = part.span(axis), sum(part.span(axis)) // 2
        for half in (part.with_span(axis, low, middle + 1), part.with_span(axis, middle, high)):
            heapq.heappush(parts, (-bindings.needs(launch, read, half).area, half.area, half))
    return EMPTY
