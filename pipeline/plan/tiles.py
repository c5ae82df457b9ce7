"""Chooses the tile size, and which stages spill, to fit the memory."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...backends.errors import OutOfMemory
from ...shaders.compiler.records import record
from ..base.region import Region
from ..base.sizes import format_bytes, rounded_up
from .footprint import Footprint, bytes_of, footprint, hungriest_spot
from .schedule import Demand, Schedule, schedule
from .template import Stage

# Below this a tile costs more to launch than to compute, and spilling is the better way to fit.
_SMALL_TILE = (64, 8)


class Limits(NamedTuple):
    """What a frame may take of the memory, and how large its tiles may be."""

    total: int  # bytes, on the device and the host together
    device: int
    host: int
    buffer: int
    launch: tuple[int, int]
    # What the device works best with, when memory is no object.
    tile_pixels: int
    tile_side: int | None = None  # as the user asked
    # Bytes of the user's cap that are not in `total`, as a fill's own heavy work may need them.
    reserved: int = 0

    @property
    def tile_rules(self) -> tuple[object, ...]:
        """Those that choose the tile when memory is no object."""
        return self.launch, self.tile_pixels, self.tile_side

    def allow(self, used: Footprint) -> bool:
        apart = used.device <= self.device and used.host <= self.host
        return apart and used.total <= self.total and used.largest_buffer <= self.buffer


class Shortage(OutOfMemory):
    """No tiling fits the limits. The thriftiest would take `needed` bytes."""

    def __init__(self, needed: int, limits: Limits, cause: str = "") -> None:
        super().__init__(needed, limits, cause)
        self.needed, self.limits, self.cause = needed, limits, cause

    def __str__(self) -> str:
        limits, least = self.limits, format_bytes(rounded_up(self.needed))
        start = f"this job needs {least} with the smallest tiles{self.cause}"
        if self.needed <= limits.total:
            return (
                f"{start}, but the device has {format_bytes(limits.device)} free and takes "
                f"buffers of up to {format_bytes(limits.buffer)}, and the host has "
                f"{format_bytes(limits.host)} free; free some, or choose another --backend"
            )
        if limits.reserved:
            return (
                f"{start}, but diffusion takes {format_bytes(limits.reserved)} of --memory and "
                f"leaves it {format_bytes(limits.total)}; raise --memory"
            )
        return (
            f"{start}, but {format_bytes(limits.total)} is free or allowed; have that much free, "
            f"and set --memory {least.replace(' ', '')} or more"
        )


@record(eq=False, repr=False)
class Tiling:
    """How a template's stages are cut up, ordered and held. It serves any frame that fits it."""

    tile: tuple[int, int]
    demand: Demand
    schedule: Schedule
    # Stages that are kept off the device, and for each whether that is on disk.
    spills: dict[Stage, bool]
    memory: Footprint
    # The outputs' tiles.
    count: int
    # What it was made for.
    limits: Limits
    sink_bytes: int
    # Whether it would be otherwise with more memory.
    is_cramped: bool

    def tiles(self, stage: Stage, band: Region) -> Iterator[Region]:
        width, _ = stage.tile_within(self.tile)
        for x in range(band.x0, band.x1, width):
            yield Region(x, band.y0, min(x + width, band.x1), band.y1)


def plan_tiles(demand: Demand, limits: Limits, sink_bytes: int) -> Tiling:
    regions = demand.regions
    order = cache(lambda height: schedule(demand, height))
    spilled: list[Stage] = []

    def used(tile: tuple[int, int], spilled: list[Stage]) -> Footprint:
        return footprint(demand, order(tile[1]), tile, set(spilled), sink_bytes)

    tile = best = _best_tile(regions, limits)
    memory = used(best, spilled)
    is_cramped = not limits.allow(memory)
    if is_cramped:
        small = (min(best[0], _SMALL_TILE[0]), min(best[1], _SMALL_TILE[1]))
        kept = order(small[1]).kept_rows
        # Spilling a stage that keeps only a band or two would save nothing.
        deep = [stage for stage in regions if kept[stage] > 4 * small[1] and not stage.is_output]
        # Nor would a strip that the next pass reads: it reads at once all that is kept.
        passes = (launch for stage in regions if stage.is_strip for launch in stage.launches)
        passed_on = {read.stage for each in passes for read in each.reads if read.stage.is_strip}
        deep = [stage for stage in deep if stage not in passed_on]
        deep.sort(key=lambda stage: bytes_of(stage, regions[stage].width, kept[stage]))
        deep.reverse()
        choices = [deep[:count] for count in range(len(deep) + 1)]
        smallest = (small[0], 1)
        # The fewest spills that allow small tiles, or failing that the smallest. More are not
        # always thriftier: what a tile reads of a spill may be more than its ring would be.
        fitting = (
            choice
            for least in (small, smallest)
            for choice in choices
            if limits.allow(used(least, choice))
        )
        if (found := next(fitting, None)) is None:
            needed = min(used(smallest, choice).total for choice in choices)
            raise Shortage(needed, limits, _cause(demand, deep))
        spilled = found
        tiles = (*_smaller_tiles(best, small[0]), small)
        tile = next(tile for tile in tiles if limits.allow(used(tile, spilled)))
        memory = used(tile, spilled)
    spills, memory = _place_spills(spilled, regions, memory, limits)
    sizes = (region.size for stage, region in regions.items() if stage.is_output and not stage.part)
    count = sum(-(-width // tile[0]) * -(-height // tile[1]) for width, height in sizes)
    return Tiling(
        tile, demand, order(tile[1]), spills, memory, count, limits, sink_bytes, is_cramped
    )


def _cause(demand: Demand, deep: list[Stage]) -> str:
    """For a message: the kernel, if any, that cannot read one of those stages in parts."""
    bindings = demand.bindings
    for stage, region in demand.regions.items():
        for launch in stage.launches:
            part = region & bindings.bounds(launch)
            for read in (read for read in launch.reads if part and read.stage in deep):
                spot = hungriest_spot(bindings, launch, read, part)
                window = bindings.windows[read.stage]
                if spot and 2 * bindings.needs(launch, read, spot).area > window.area:
                    kernel = " > ".join(bindings.labels(launch))
                    return f" (a pixel of `{kernel}` may read most of a picture of {window})"
    return ""


def _best_tile(regions: dict[Stage, Region], limits: Limits) -> tuple[int, int]:
    width, height = (max(region.size[axis] for region in regions.values()) for axis in (0, 1))
    wanted = (limits.tile_side or width, limits.tile_side or max(1, limits.tile_pixels // width))
    return min(wanted[0], width, limits.launch[0]), min(wanted[1], height, limits.launch[1])


def _smaller_tiles(best: tuple[int, int], narrowest: int) -> Iterator[tuple[int, int]]:
    """Largest first. Narrow tiles save memory only on a spill's windows, so wide ones go first."""

    def halves(size: int, least: int) -> list[int]:
        return [size] if size <= least else [size, *halves(max(least, -(-size // 2)), least)]

    tiles = [(w, h) for w in halves(best[0], narrowest) for h in halves(best[1], 1)]
    yield from sorted(tiles, key=lambda tile: (-tile[0] * tile[1], -tile[0]))


def _place_spills(
    spilled: list[Stage], regions: dict[Stage, Region], memory: Footprint, limits: Limits
) -> tuple[dict[Stage, bool], Footprint]:
    """A spill stays in the host's memory if that still fits, and else goes to the disk."""
    on_disk = {}
    for stage in reversed(spilled):
        grown = memory._replace(host=memory.host + bytes_of(stage, *regions[stage].size))
        on_disk[stage] = not limits.allow(grown)
        if not on_disk[stage]:
            memory = grown
    return on_disk, memory
