"""Orders the work in bands, and finds how many rows of each stage must be kept.

Every stage makes each of its rows once, from the top down, just before it is first needed. A row
is kept until its last use. For a blur that is its halo; for a vertical flip, the whole picture.
"""

import bisect
import heapq
from typing import NamedTuple

from ...shaders.compiler.records import record
from ..base.region import EMPTY, Region, Y
from .bindings import Bindings, Loose
from .template import Stage


class Band(NamedTuple):
    """Some rows of a stage, and the part of each other stage that they are made from."""

    stage: Stage
    region: Region
    needs: dict[Stage, Region]


@record
class Schedule:
    """The bands of a frame, in order."""

    bands: list[Band]
    kept_rows: dict[Stage, int]


class Demand:
    """The part of each stage that the outputs depend on."""

    def __init__(self, bindings: Bindings, loose: Loose) -> None:
        self.bindings, self.loose = bindings, loose
        stages, windows = bindings.template.stages, bindings.windows
        self.regions = {stage: windows[stage] if stage.is_output else EMPTY for stage in stages}
        regions = self.regions
        for stage in reversed(stages):
            if stage.is_source and regions[stage]:
                # Files are decoded in whole rows.
                regions[stage] = windows[stage].with_span(Y, *regions[stage].span(Y))
            for input, needed in self.band(stage, regions[stage]).needs.items():
                regions[input] |= needed
        for stage in stages:
            for sibling in stage.siblings:
                regions[stage] |= regions[sibling]

    def band(self, stage: Stage, region: Region) -> Band:
        needs: dict[Stage, Region] = {}
        for launch in stage.launches:
            if launch.reads and (part := region & self.bindings.bounds(launch, self.loose)):
                for read in launch.reads:
                    if needed := self.bindings.extent(launch, read, part, self.loose):
                        needs[read.stage] = needs.get(read.stage, EMPTY) | needed
        return Band(stage, region, needs)

    def next_band(self, stage: Stage, region: Region) -> Band:
        """The region, or less if it would keep two rows of a Fourier transform's blocks at once."""
        band = self.band(stage, region)
        across = [input for input in band.needs if input.is_strip != stage.is_strip]
        if not across or region == self.regions[stage]:
            return band

        def top(height: int) -> Band:
            return self.band(stage, region.with_span(Y, region.y0, region.y0 + height))

        def ends(part: Band) -> list[int]:
            return [part.needs.get(input, EMPTY).y1 for input in across]

        first = ends(top(1))
        if ends(band) == first:
            return band
        heights = range(1, region.height)
        return top(bisect.bisect(heights, False, key=lambda height: ends(top(height)) != first))


def schedule(demand: Demand, height: int) -> Schedule:
    """No band is higher than `height`, but for those of strips."""
    regions = demand.regions
    made = {stage: region.y0 for stage, region in regions.items()}
    bands: list[Band] = []

    def make(stage: Stage, end: int) -> None:
        # Each goal is a stage, the row to make it up to, and its next band if that is waiting.
        goals: list[tuple[Stage, int, Band | None]] = [(stage, end, None)]
        while goals:
            stage, end, band = goals.pop()
            if made[stage] >= end:
                continue
            if band is None:
                last = min(made[stage] + stage.tile_within((1, height))[Y], end)
                band = demand.next_band(stage, regions[stage].with_span(Y, made[stage], last))
                goals.append((stage, end, band))
                goals += ((input, needed.y1, None) for input, needed in band.needs.items())
            else:
                bands.append(band)
                made[stage] = last = band.region.y1
                goals.append((stage, end, None))
                # The others take their channels while these rows are decoded.
                goals += ((other, last, None) for other in stage.siblings if made[other] < last)

    # Outputs advance together, so that what they share is not kept for long.
    outputs = [stage for stage in regions if stage.is_output]
    behind = [(0.0, i) for i in range(len(outputs))]
    while behind:
        _, i = heapq.heappop(behind)
        stage, whole = outputs[i], regions[outputs[i]]
        make(stage, min(made[stage] + height, whole.y1))
        if made[stage] < whole.y1:
            heapq.heappush(behind, ((made[stage] - whole.y0) / whole.height, i))
    return Schedule(bands, _kept_rows(regions, bands))


def _kept_rows(regions: dict[Stage, Region], bands: list[Band]) -> dict[Stage, int]:
    kept = dict.fromkeys(regions, 0)
    lowest_to_come = {stage: region.y1 for stage, region in regions.items()}
    for stage, region, needs in reversed(bands):
        for input, needed in needs.items():
            lowest_to_come[input] = min(lowest_to_come[input], needed.y0)
        kept[stage] = max(kept[stage], region.y1 - min(lowest_to_come[stage], region.y0))
    return kept
