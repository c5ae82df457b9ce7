"""The ledger: all the memory that a frame takes with a given tile size."""

import heapq
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...backends.device import ROW_ALIGNMENT
from ..base.region import EMPTY, Region, X, Y
from ..graph.nodes import STRIP_WIDTH
from .bindings import Bindings, Excerpt
from .pieces import SORTING_BYTES, most_pixels
from .schedule import Demand, Schedule
from .template import Launch, Read, Stage

# Enough to go from the largest picture down to a pixel, with some wrong turns.
_MOST_HALVINGS = 64
_WIDE_RING = 1024
# A spill's file has upright columns this wide, so that a tall, narrow excerpt is cheap too.
SPILL_COLUMN = 256
# An excerpt goes to the device in about so many batches of rows, unless they would be smaller than
# this. The host holds one at a time.
_BATCHES, _SMALL_BATCH = 8, 1 << 15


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


def row_bytes(stage: Stage, excerpt: Excerpt) -> int:
    return pitch_of(excerpt.region.width) * len(excerpt.planes) * stage.layout.pixel_bytes


def batch_rows(row_bytes: int, height: int) -> int:
    return min(height, max(-(-height // _BATCHES), _SMALL_BATCH // max(row_bytes, 1)))


def leaves_device(stage: Stage, spilled: Collection[Stage]) -> bool:
    """Whether its tiles are downloaded, rather than written where they are next read."""
    return not stage.is_source and (
        stage.is_output or stage.host_step is not None or stage in spilled
    )


class Cuts(NamedTuple):
    """One way to cut up a frame and to hold its stages."""

    demand: Demand
    order: Schedule
    tile: tuple[int, int]
    spilled: Collection[Stage]

    def tile_of(self, stage: Stage) -> tuple[int, int]:
        """The size of its largest tile."""
        (width, height), region = self.tile, self.demand.regions[stage]
        if stage.is_strip:
            # Row by row, a pass takes only what it picks of a spill; see `Sparse`.
            near = stage, *(read.stage for launch in stage.launches for read in launch.reads)
            is_by_rows = height == 1 and any(each in self.spilled for each in near)
            width, height = STRIP_WIDTH, 1 if is_by_rows else self.order.strip_height
        return min(width, region.width), min(height, region.height)

    def ring_sizes(self, held: Iterable[Stage]) -> dict[Stage, int]:
        """The bytes of the buffers that those stages' rings lie in, by the stage that owns each."""
        regions, kept, owners = self.demand.regions, self.order.kept_rows, self.order.owners
        return {
            owners[stage]: ring_bytes(stage, regions[stage].width, kept[stage]) for stage in held
        }

    @property
    def tile_buffers(self) -> int:
        """A band that is one tile is written out from its buffer, while the next is made."""
        regions = self.demand.regions.items()
        return 1 + any(s.is_output and region.width <= self.tile[X] for s, region in regions)


class _Transfer(NamedTuple):
    """The bytes of the largest excerpt that a read takes, and of one batch of it."""

    whole: int
    batch: int


class Ledger:
    """Adds up the memory that one frame would take, for any cuts."""

    def __init__(self, demand: Demand, sink_bytes: int) -> None:
        """`sink_bytes` is what the outputs' sinks take, besides the rows handed to them."""
        self._demand, self._sink_bytes = demand, sink_bytes
        self._transfers: dict[tuple[Read, tuple[int, int]], _Transfer] = {}
        self._spots: dict[Read, Region] = {}

    def footprint(self, cuts: Cuts) -> Footprint:
        regions, bindings, spilled = self._demand.regions, self._demand.bindings, cuts.spilled
        joined = {stage.output for stage in regions if stage.part}
        held = (stage for stage in regions if not stage.is_output and stage not in spilled)
        buffers = list(cuts.ring_sizes(held).values())
        host, tile_bytes, sorting = self._sink_bytes, 0, 0
        # The most of any one launch, or stage: each lets go of these before the next needs its own.
        excerpts, largest, batch, scratch = 0, 0, 0, 0
        for stage, region in regions.items():
            width, height = tile = cuts.tile_of(stage)
            band = bytes_of(stage, region.width, height)
            if stage.is_output:
                # Gathered from its tiles, and compressed while the next is made.
                host += 3 * band
                if stage.output in joined:
                    # Parts are joined into whole pixels, which the writer takes apart into planes.
                    host += 2 * band
            if stage.is_source and region:
                bands, fixed_bytes, bytes_a_row, shared_bytes = bindings.overheads[stage]
                host += bands * band + fixed_bytes
                host += shared_bytes + bytes_a_row * height if stage is stage.siblings[0] else 0
            if leaves_device(stage, spilled):
                tile_bytes = max(tile_bytes, bytes_of(stage, width, height))
            if stage.host_step is not None:
                host += 3 * band
            # A spill gathers each band from its tiles, and copies it to the file column by column.
            is_written = stage in spilled and not stage.is_source
            gathered = band if is_written and width < region.width else 0
            copied = bytes_of(stage, min(SPILL_COLUMN, region.width), height) if is_written else 0
            for launch in stage.launches:
                buffers.append(bindings.arguments[launch].table_bytes)
                reads = launch.reads if region & bindings.bounds(launch) else ()
                taken = [
                    self._transfer(stage, launch, r, tile) for r in reads if r.stage in spilled
                ]
                excerpts = max(excerpts, sum(each.whole for each in taken))
                for each in taken:
                    largest, batch = max(largest, each.whole), max(batch, each.batch)
                    copied = max(copied, each.batch)
                if reads and launch.piecewise and launch.piecewise.read.stage in spilled:
                    # The places of a band are downloaded and copied, and a tile's are sorted.
                    places = bytes_of(launch.piecewise.places.stage, region.width, height)
                    sorting = max(sorting, 2 * places + SORTING_BYTES * width * height)
            scratch = max(scratch, gathered + copied)
        # What crosses the bus is staged by the driver, and may be copied once more on the host.
        host += sorting + tile_bytes + batch + max(tile_bytes, scratch)
        device = sum(buffers) + cuts.tile_buffers * tile_bytes + excerpts
        return Footprint(device, host, max(*buffers, tile_bytes, largest))

    def _transfer(
        self, stage: Stage, launch: Launch, read: Read, tile: tuple[int, int]
    ) -> _Transfer:
        if launch.piecewise and read is launch.piecewise.read:
            whole = bytes_of(read.stage, *self._demand.bindings.windows[read.stage].size)
            size = min(most_pixels(tile) * read.stage.pixel_bytes, whole)
            # A piece may be a single row.
            return _Transfer(size, size)
        if (read, tile) not in self._transfers:
            sizes = [
                _rounded(read.stage, each) for each in self._excerpts(stage, launch, read, tile)
            ]
            self._transfers[read, tile] = _Transfer(
                max(row * height for row, height in sizes),
                max(row * batch_rows(row, height) for row, height in sizes),
            )
        return self._transfers[read, tile]

    def _excerpts(
        self, stage: Stage, launch: Launch, read: Read, tile: tuple[int, int]
    ) -> list[Excerpt]:
        """What some tiles across the picture read of a spilled stage."""
        demand, bindings = self._demand, self._demand.bindings
        region = demand.regions[stage] & bindings.bounds(launch)
        width, height = min(tile[X], region.width), min(tile[Y], region.height)
        xs = {region.x0 + (region.width - width) * i // 8 for i in range(9)}
        ys = {region.y0 + (region.height - height) * i // 8 for i in range(9)}
        rows = (demand.next_band(stage, Region.of_size(width, height, region.x0, y)) for y in ys)
        tiles = [row.region.shifted(x - region.x0, 0) for row in rows for x in xs]
        # All tiles of a Fourier transform read alike.
        if not (stage.is_strip or read.stage.is_strip):
            if read not in self._spots:
                self._spots[read] = hungriest_spot(bindings, launch, read, region)
            if spot := self._spots[read]:
                corner = min(spot.x0, max(xs)), min(spot.y0, max(ys))
                tiles.append(spot | Region.of_size(width, height, *corner))
        return [bindings.excerpt(launch, read, each) for each in tiles]


def _rounded(stage: Stage, excerpt: Excerpt) -> tuple[int, int]:
    """The bytes of a row, and the rows. Rounding can make another tile's a pixel larger."""
    if excerpt.rows or stage.is_strip:
        return row_bytes(stage, excerpt), excerpt.height
    return bytes_of(stage, excerpt.region.width + 1, 1), excerpt.height + 1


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
