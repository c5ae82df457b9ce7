"""Orders the work in bands, and finds how many rows of each stage must be kept.

Every stage makes each of its rows once, from the top down, just before it is first needed. A row
is kept until its last use. For a blur that is its halo; for a vertical flip, the whole picture.
"""

import bisect
import heapq
from collections import defaultdict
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
    strip_height: int
    # Whose buffer each stage's ring lies in: its own, but for strips that take turns in one.
    owners: dict[Stage, Stage]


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
        if not across or region.height == 1 or region == self.regions[stage]:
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


def schedule(demand: Demand, height: int, strip_height: int) -> Schedule:
    """No band of a picture is higher than `height`, and none of a strip than `strip_height`."""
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
                last = min(made[stage] + (strip_height if stage.is_strip else height), end)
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
    kept, rivals = _lifetimes(regions, bands)
    return Schedule(bands, kept, strip_height, _owners(kept, rivals))


def _lifetimes(
    regions: dict[Stage, Region], bands: list[Band]
) -> tuple[dict[Stage, int], dict[Stage, set[Stage]]]:
    """The rows that each stage keeps; and for each strip, those in use while it is written."""
    kept = dict.fromkeys(regions, 0)
    rivals: dict[Stage, set[Stage]] = {stage: set() for stage in regions if stage.is_strip}
    lowest_to_come = {stage: region.y1 for stage, region in regions.items()}
    waiting: set[Stage] = set()
    for stage, region, needs in reversed(bands):
        for input, needed in needs.items():
            lowest_to_come[input] = min(lowest_to_come[input], needed.y0)
            if input.is_strip:
                waiting.add(input)
        kept[stage] = max(kept[stage], region.y1 - min(lowest_to_come[stage], region.y0))
        if stage.is_strip:
            rivals[stage] |= waiting
            if lowest_to_come[stage] >= region.y0:
                waiting.discard(stage)
    return kept, rivals


def _owners(kept: dict[Stage, int], rivals: dict[Stage, set[Stage]]) -> dict[Stage, Stage]:
    """Strips of one size that are never in use at once share a buffer, which a cache can hold."""
    owners = {stage: stage for stage in kept}
    groups: dict[tuple[int, int], list[list[Stage]]] = defaultdict(list)
    for strip, own in rivals.items():
        alike = groups[strip.planes, kept[strip]]
        for group in alike:
            if not any(other in own or strip in rivals[other] for other in group):
                group.append(strip)
                owners[strip] = group[0]
                break
        else:
            alike.append([strip])
    return owners
