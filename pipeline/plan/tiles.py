"""Chooses the tile size, and which stages spill, to fit the memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ...backends.errors import OutOfMemory
from ..base.region import Region
from ..base.sizes import format_bytes
from .footprint import Footprint, bytes_of, footprint
from .schedule import Schedule, find_demand, schedule
from .stages import Stage

# Below this a tile costs more to launch than to compute, and spilling is the better way to fit.
_SMALL_TILE = (64, 8)


@dataclass(frozen=True)
class Limits:
    total: int  # bytes, on the device and the host together
    device: int
    host: int
    buffer: int
    launch: tuple[int, int]
    # What the device works best with, when memory is no object.
    tile_pixels: int
    tile_side: int | None = None  # as the user asked

    def allow(self, used: Footprint) -> bool:
        apart = used.device <= self.device and used.host <= self.host
        return apart and used.total <= self.total and used.largest_buffer <= self.buffer


@dataclass(frozen=True)
class Tiling:
    tile: tuple[int, int]
    demand: dict[Stage, Region]
    schedule: Schedule
    # Stages that are kept off the device, and for each whether that is on disk.
    spills: dict[Stage, bool]
    memory: Footprint

    def tiles(self, band: Region) -> Iterator[Region]:
        for x in range(band.x0, band.x1, self.tile[0]):
            yield band._replace(x0=x, x1=min(x + self.tile[0], band.x1))

    @property
    def count(self) -> int:
        """Of the outputs' tiles."""
        sizes = (r.size for stage, r in self.demand.items() if stage.delivery and not stage.part)
        return sum(
            -(-width // self.tile[0]) * -(-height // self.tile[1]) for width, height in sizes
        )


def plan_tiles(stages: Sequence[Stage], limits: Limits) -> Tiling:
    demand = find_demand(stages)
    order = cache(lambda height: schedule(demand, height))
    spilled: list[Stage] = []

    def used(tile: tuple[int, int]) -> Footprint:
        return footprint(demand, order(tile[1]), tile, spilled)

    best = _best_tile(demand, limits)
    small = (min(best[0], _SMALL_TILE[0]), min(best[1], _SMALL_TILE[1]))
    if not limits.allow(used(best)):
        kept = order(small[1]).kept_rows
        # Spilling a stage that keeps only a band or two would save nothing.
        deep = [stage for stage in stages if kept[stage] > 4 * small[1] and not stage.delivery]
        deep.sort(key=lambda stage: bytes_of(stage, demand[stage].width, kept[stage]))
        while deep and not limits.allow(used(small)):
            spilled.append(deep.pop())
    for tile in _smaller_tiles(best, small[0]):
        if limits.allow(memory := used(tile)):
            return _with_spills(Tiling(tile, demand, order(tile[1]), {}, memory), spilled, limits)
    raise OutOfMemory(
        f"this job needs {format_bytes(memory.total)} with the smallest tiles, but "
        f"{format_bytes(min(limits.total, limits.device + limits.host))} is free or allowed; "
        "raise --memory, or free some"
    )


def _best_tile(demand: dict[Stage, Region], limits: Limits) -> tuple[int, int]:
    width, height = (max(region.size[axis] for region in demand.values()) for axis in (0, 1))
    wanted = (limits.tile_side or width, limits.tile_side or max(1, limits.tile_pixels // width))
    return min(wanted[0], width, limits.launch[0]), min(wanted[1], height, limits.launch[1])


def _smaller_tiles(best: tuple[int, int], narrowest: int) -> Iterator[tuple[int, int]]:
    """Largest first. Narrow tiles save memory only on a spill's windows, so wide ones go first."""

    def halves(size: int, least: int) -> list[int]:
        return [size] if size <= least else [size, *halves(max(least, -(-size // 2)), least)]

    tiles = [(w, h) for w in halves(best[0], narrowest) for h in halves(best[1], 1)]
    yield from sorted(tiles, key=lambda tile: (-tile[0] * tile[1], -tile[0]))


def _with_spills(tiling: Tiling, spilled: list[Stage], limits: Limits) -> Tiling:
    """A spill stays in the host's memory if that still fits."""
    memory, spills = tiling.memory, {}
    for stage in reversed(spilled):
        grown = memory._replace(host=memory.host + bytes_of(stage, *tiling.demand[stage].size))
        spills[stage] = not limits.allow(grown)
        memory = memory if spills[stage] else grown
    return Tiling(tiling.tile, tiling.demand, tiling.schedule, spills, memory)
