"""Orders the work in bands, and finds how many rows of each stage must be kept.

Every stage makes each of its rows once, from the top down, just before it is first needed. A row
is kept until its last use. For a blur that is its halo; for a vertical flip, the whole picture.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..base.region import EMPTY, Region, Y
from .stages import Stage


class Band(NamedTuple):
    stage: Stage
    region: Region


@dataclass(frozen=True)
class Schedule:
    bands: list[Band]
    kept_rows: dict[Stage, int]


def find_demand(stages: Sequence[Stage]) -> dict[Stage, Region]:
    """The part of each stage that the outputs depend on."""
    demand = {stage: stage.window if stage.delivery else EMPTY for stage in stages}
    for stage in reversed(stages):
        if stage.source and demand[stage]:
            # Files are decoded in whole rows.
            demand[stage] = stage.window.with_span(Y, *demand[stage].span(Y))
        for input, needed in _needs(Band(stage, demand[stage])):
            demand[input] |= needed
    for stage in stages:
        for sibling in stage.siblings:
            demand[stage] |= demand[sibling]
    return demand


def _needs(band: Band) -> Iterator[Band]:
    for launch in band.stage.launches:
        if region := band.region & launch.bounds:
            for read in launch.reads:
                if needed := read.extent(region):
                    yield Band(read.stage, needed)


def schedule(demand: dict[Stage, Region], height: int) -> Schedule:
    """No band is higher than `height`."""
    made = {stage: region.y0 for stage, region in demand.items()}
    bands: list[Band] = []
    uses: list[list[Band]] = []

    def make(stage: Stage, end: int) -> None:
        goals: list[tuple[Stage, int, list[Band] | None]] = [(stage, end, None)]
        while goals:
            stage, end, needs = goals.pop()
            if made[stage] >= end:
                continue
            rows = made[stage], min(made[stage] + height, end)
            band = Band(stage, demand[stage].with_span(Y, *rows))
            if needs is None:
                needs = list(_needs(band))
                goals.append((stage, end, needs))
                goals += ((input, needed.y1, None) for input, needed in needs)
            else:
                bands.append(band)
                uses.append(needs)
                made[stage] = rows[1]
                goals.append((stage, end, None))
                # The others take their channels while these rows are decoded.
                goals += (
                    (other, rows[1], None) for other in stage.siblings if made[other] < rows[1]
                )

    # Outputs advance together, so that what they share is not kept for long.
    outputs = [stage for stage in demand if stage.delivery]
    behind = [(0.0, i) for i in range(len(outputs))]
    while behind:
        _, i = heapq.heappop(behind)
        stage, whole = outputs[i], demand[outputs[i]]
        make(stage, min(made[stage] + height, whole.y1))
        if made[stage] < whole.y1:
            heapq.heappush(behind, ((made[stage] - whole.y0) / whole.height, i))
    return Schedule(bands, _kept_rows(demand, bands, uses))


def _kept_rows(
    demand: dict[Stage, Region], bands: list[Band], uses: list[list[Band]]
) -> dict[Stage, int]:
    kept = dict.fromkeys(demand, 0)
    lowest_to_come = {stage: region.y1 for stage, region in demand.items()}
    for (stage, region), needs in zip(reversed(bands), reversed(uses), strict=True):
        for input, needed in needs:
            lowest_to_come[input] = min(lowest_to_come[input], needed.y0)
        kept[stage] = max(kept[stage], region.y1 - min(lowest_to_come[stage], region.y0))
    return kept
