"""Chooses the tile size, and which stages spill, to fit the memory."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...backends.errors import OutOfMemory
from ...shaders.compiler.records import record
from ..base.region import Region
from ..base.sizes import format_bytes, rounded_up
from .footprint import Cuts, Footprint, Ledger, bytes_of, hungriest_spot
from .schedule import Demand, Schedule, schedule
from .template import Stage

# Below this a tile costs more to launch than to compute, and spilling is the better way to fit.
_SMALL_TILE = (64, 8)
# The rows of a strip that one exchange mixes. They take 512 KB.
_STRIP_GROUP = 16


class Limits(NamedTuple):
    """What a frame may take of the memory, and how large its tiles may be."""

    total: int  # bytes, on the device and the host together
    device: int
    host: int
    buffer: int
    launch: tuple[int, int]
    # What the device works best with, when memory is no object.
    tile_pixels: int
    strip_height: int
    tile_side: int | None = None  # as the user asked
    # Bytes of the user's cap that are not in `total`, as a fill's own heavy work may need them.
    reserved: int = 0

    @property
    def tile_rules(self) -> tuple[object, ...]:
        """Those that choose the tile when memory is no object."""
        return self.launch, self.tile_pixels, self.strip_height, self.tile_side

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

    @property
    def cuts(self) -> Cuts:
        return Cuts(self.demand, self.schedule, self.tile, self.spills)

    def tiles(self, stage: Stage, band: Region) -> Iterator[Region]:
        width, height = self.cuts.tile_of(stage)
        for y in range(band.y0, band.y1, height):
            for x in range(band.x0, band.x1, width):
                yield Region.of_size(width, height, x, y) & band


def plan_tiles(demand: Demand, limits: Limits, sink_bytes: int) -> Tiling:
    regions, ledger = demand.regions, Ledger(demand, sink_bytes)
    order = cache(lambda height: schedule(demand, height, _strip_height(height, limits)))
    spilled: list[Stage] = []

    def used(tile: tuple[int, int], spilled: list[Stage]) -> Footprint:
        return ledger.footprint(Cuts(demand, order(tile[1]), tile, set(spilled)))

    tile = best = _best_tile(regions, limits)
    memory = used(best, spilled)
    is_cramped = not limits.allow(memory)
    if is_cramped:
        small = (min(best[0], _SMALL_TILE[0]), min(best[1], _SMALL_TILE[1]))
        smallest = (small[0], 1)
        deep, shallow = _spillable(demand, order(small[1]).kept_rows, 4 * small[1])
        # The fewest spills that allow small tiles, or failing that the smallest. More are not
        # always thriftier: what a tile reads of a spill may be more than its ring would be.
        choices = [(small, deep[:count]) for count in range(len(deep) + 1)]
        choices += [(smallest, deep[:count]) for count in range(len(deep) + 1)]
        choices += [(smallest, deep + shallow[: last + 1]) for last in range(len(shallow))]
        totals = []
        for choice in choices:
            if limits.allow(memory := used(*choice)):
                break
            totals.append(memory.total)
        else:
            needed = min(totals)
            large = [
                s for s in deep if not s.is_strip and 8 * bytes_of(s, *regions[s].size) > needed
            ]
            raise Shortage(needed, limits, _cause(demand, large))
        spilled = choice[1]
        fits = cache(lambda tile: limits.allow(used(tile, spilled)))
        # If the narrowest tile of a height is too large, the others need not be added up.
        tiles = (*_smaller_tiles(best, small[0]), small)
        tile = next(tile for tile in tiles if fits((small[0], tile[1])) and fits(tile))
        memory = used(tile, spilled)
    spills, memory = _place_spills(spilled, regions, order(tile[1]), memory, limits)
    sizes = (region.size for stage, region in regions.items() if stage.is_output and not stage.part)
    count = sum(-(-width // tile[0]) * -(-height // tile[1]) for width, height in sizes)
    return Tiling(
        tile, demand, order(tile[1]), spills, memory, count, limits, sink_bytes, is_cramped
    )


def _strip_height(height: int, limits: Limits) -> int:
    """The blocks of some rows of a 4K picture take up to four times as many rows of a strip."""
    return max(1, min(4 * height, limits.strip_height) // _STRIP_GROUP) * _STRIP_GROUP


def _spillable(demand: Demand, kept: dict[Stage, int], few: int) -> tuple[list[Stage], list[Stage]]:
    """The stages whose spilling saves most, and those that are the last resort: largest first."""
    regions = demand.regions
    # The host reads a map's places from their ring.
    launches = demand.bindings.template.launches
    places = {launch.piecewise.places.stage for launch in launches if launch.piecewise}
    stages = [s for s in regions if regions[s] and not s.is_output and s not in places]
    stages.sort(key=lambda stage: bytes_of(stage, regions[stage].width, kept[stage]))
    stages.reverse()
    # Unless it goes row by row, a pass reads at once all that is kept of the strip before it.
    passes = (launch for stage in regions if stage.is_strip for launch in stage.launches)
    passed_on = {read.stage for each in passes for read in each.reads if read.stage.is_strip}
    deep = dict.fromkeys(s for s in stages if kept[s] > few and s not in passed_on)
    return list(deep), [stage for stage in stages if stage not in deep]


def _cause(demand: Demand, large: list[Stage]) -> str:
    """For a message: the kernel, if any, that cannot read one of those stages in parts."""
    bindings = demand.bindings
    for stage, region in demand.regions.items():
        for launch in () if stage.is_strip else stage.launches:
            part = region & bindings.bounds(launch)
            for read in (read for read in launch.reads if part and read.stage in large):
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
    spilled: list[Stage],
    regions: dict[Stage, Region],
    order: Schedule,
    memory: Footprint,
    limits: Limits,
) -> tuple[dict[Stage, bool], Footprint]:
    """A spill stays in the host's memory if that still fits, and else goes to the disk."""
    on_disk = {}
    for stage in reversed(spilled):
        size = bytes_of(stage, regions[stage].width, order.kept_rows[stage])
        grown = memory._replace(host=memory.host + size)
        on_disk[stage] = not limits.allow(grown)
        if not on_disk[stage]:
            memory = grown
    return on_disk, memory
