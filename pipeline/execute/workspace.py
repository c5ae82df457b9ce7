"""A tiling laid out on one queue: its buffers, and its launches as recordings.

A worker keeps it from frame to frame, so a frame only changes the commands that differ.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends.device import Buffer, Queue, Recording
from ..base.region import Region
from ..graph.sources import Source
from ..plan.bindings import Arguments
from ..plan.footprint import bytes_of, leaves_device, ring_pitch
from ..plan.schedule import Band
from ..plan.template import Launch, Stage
from ..plan.tiles import Tiling
from .kernels import Loaded
from .levels import least_size, smaller_copies
from .ring import Ring, View, view_of

# More tiles than this are recorded anew in each frame, so that memory does not follow their count.
_MOST_KEPT_PASSES = 8192
_LONGEST_STRETCH = 1024
_SMALLEST_BUFFER = 256


class Pass(NamedTuple):
    """One launch on one tile."""

    stage: Stage
    launch: Launch
    tile: Region
    # None if the tile leaves the device, and for a source that is spilled.
    target: View | None
    sources: tuple[View | None, ...]
    # Whether its buffers may be others each time.
    is_fleeting: bool
    # Whether it makes or reads a level of a pyramid, and so runs only if a map needs that.
    is_optional: bool = False


@dataclass(eq=False)
class Stretch:
    """Passes that follow one another with nothing for the host to do between them."""

    passes: list[Pass]
    # After how many passes a tile of an output is finished, and how much of the frame is then done.
    pauses: Sequence[tuple[int, float]] = ()
    recording: Recording | None = None
    # Those that the recording has.
    arguments: Mapping[Launch, Arguments] | None = None


class Errand(NamedTuple):
    """Work for the host: to read a band of a source, or to take a tile of one off the device."""

    band: Band
    tile: Region
    # How much of the frame is done after it.
    progress: float


class Arrangement(NamedTuple):
    """All that decides a workspace."""

    tiling: Tiling
    # The sources that kernels read where they lie.
    lent_pitches: dict[Stage, int]
    # How many tiles may be on their way off the device at once.
    tile_count: int
    # The outputs that kernels write where they are to end up.
    lent_outputs: set[Stage]
    # Whether the host runs the kernels itself, and so never has to wait for their results.
    is_on_host: bool


class Workspace:
    """The buffers and the recordings of one arrangement."""

    def __init__(
        self,
        arrangement: Arrangement,
        kernels: Mapping[Launch, Loaded],
        queue: Queue,
        spare: list[tuple[int, Buffer]],
    ) -> None:
        """It takes those of the `spare` buffers whose sizes fit, and first frees the others."""
        self.arrangement, self._kernels, self._queue = arrangement, kernels, queue
        tiling, planned = arrangement.tiling, arrangement.tiling.demand.bindings
        regions, kept = tiling.demand.regions, tiling.schedule.kept_rows
        self.spilled = tiling.spills.keys() - arrangement.lent_pitches.keys()
        elsewhere = self.spilled | arrangement.lent_pitches.keys()
        held = [stage for stage in regions if not stage.is_output and stage not in elsewhere]
        tabled = [launch for launch, given in planned.arguments.items() if given.tables]
        tile_bytes = max(
            bytes_of(stage, *tiling.cuts.tile_of(stage))
            for stage in regions
            if leaves_device(stage, self.spilled)
        )
        sizes = [0, *[tile_bytes] * arrangement.tile_count]
        ring_sizes, owners = tiling.cuts.ring_sizes(held), tiling.schedule.owners
        sizes += ring_sizes.values()
        sizes += [planned.arguments[launch].table_bytes for launch in tabled]
        self.buffers = list(zip(sizes, _allocated(sizes, spare, queue), strict=True))
        buffers = (buffer for _, buffer in self.buffers)
        # For the tables or the source that a launch does not have.
        self.nothing = next(buffers)
        self.tiles = [next(buffers) for _ in range(arrangement.tile_count)]
        owned = {owner: next(buffers) for owner in ring_sizes}
        self.rings = {
            s: Ring(owned[owners[s]], regions[s], max(1, kept[s]), ring_pitch(s, regions[s].width))
            for s in held
        }
        self.tables = {launch: next(buffers) for launch in tabled}
        # A source that fits its ring whole is read again only if it is another.
        whole = {stage for stage in held if kept[stage] >= regions[stage].height}
        self.keepers = [stage for stage in held if stage.is_source and whole >= set(stage.siblings)]
        self._skips_levels = arrangement.is_on_host and not self.spilled
        lasting = whole | arrangement.lent_pitches.keys()
        self._copies = smaller_copies(planned, lasting) if self._skips_levels else set()
        self.contents: dict[Stage, Source] = {}
        self._uploaded: dict[Launch, tuple[np.ndarray, ...]] = {}
        self._steps: list[Stretch | Errand] | None = None

    def upload_tables(self, arguments: Mapping[Launch, Arguments]) -> None:
        """Those of a view or a LUT are still there from the last frame."""
        for launch, buffer in self.tables.items():
            tables, before = arguments[launch].tables, self._uploaded.get(launch, ())
            if tables is not before and list(map(id, tables)) != list(map(id, before)):
                words = [table.reshape(-1).view(np.uint32) for table in tables]
                self._queue.upload(buffer, 0, np.concatenate(words))
            self._uploaded[launch] = tables

    def steps(self) -> Iterator[Stretch | Errand]:
        """All of a frame's work, in order."""
        if self._steps is not None or self.spilled:
            # A recording would hold on to the windows of a spill.
            yield from self._steps or self._grouped()
            return
        steps, count = [], 0
        for step in self._grouped():
            count += len(step.passes) if isinstance(step, Stretch) else 0
            if count <= _MOST_KEPT_PASSES:
                steps.append(step)
            yield step
        if count <= _MOST_KEPT_PASSES:
            self._steps = steps

    def _grouped(self) -> Iterator[Stretch | Errand]:
        passes: list[Pass] = []
        pauses: list[tuple[int, float]] = []
        for step in self._one_by_one():
            if passes and isinstance(step, Errand) and self._is_only_a_pause(step, passes[-1]):
                pauses.append((len(passes), step.progress))
                continue
            # The host fetches a spill's windows before a pass, and names a fault right after one.
            if passes and (
                isinstance(step, Errand) or None in step.sources or self._parts(passes[-1], step)
            ):
                yield Stretch(passes, pauses)
                passes, pauses = [], []
            if isinstance(step, Errand):
                yield step
                continue
            passes.append(step)
            if self._kernels[step.launch].may_fault or len(passes) == _LONGEST_STRETCH:
                yield Stretch(passes, pauses)
                passes, pauses = [], []
        if passes:
            yield Stretch(passes, pauses)

    def _is_only_a_pause(self, errand: Errand, last: Pass) -> bool:
        """Whether the other threads may as well go on, since the host has no pixels to move."""
        is_lent = errand.band.stage in self.arrangement.lent_outputs
        return is_lent and self.arrangement.is_on_host and not (self.spilled or last.is_optional)

    def _parts(self, last: Pass, following: Pass) -> bool:
        """Whether the host may run one of them and not the other."""
        if last.stage in self._copies and following.stage in self._copies:
            return False
        return last.is_optional or following.is_optional

    def _one_by_one(self) -> Iterator[Pass | Errand]:
        tiling, lent, *_ = self.arrangement
        planned, loose, bands = tiling.demand.bindings, tiling.demand.loose, tiling.schedule.bands
        views = {stage: ring.view(ring.region.y0 + 1) for stage, ring in self.rings.items()}
        views |= {stage: view_of(planned.windows[stage], pitch=lent[stage]) for stage in lent}
        for done, band in enumerate(bands, 1):
            stage, progress = band.stage, done / len(bands)
            if stage in self.rings:
                views[stage] = self.rings[stage].view(band.region.y1)
            if stage.is_source:
                if stage not in lent:
                    yield Errand(band, band.region, progress)
                continue
            leaves = leaves_device(stage, self.spilled)
            for tile in tiling.tiles(stage, band.region):
                for launch in stage.launches:
                    if tile & planned.bounds(launch, loose):
                        sources = tuple([views.get(read.stage) for read in launch.reads])
                        is_fleeting = leaves or any(r.stage not in self.rings for r in launch.reads)
                        target = None if leaves else views[stage]
                        is_optional = stage in self._copies or bool(
                            self._skips_levels and least_size(planned, launch)
                        )
                        yield Pass(stage, launch, tile, target, sources, is_fleeting, is_optional)
                if leaves:
                    yield Errand(band, tile, progress)


def _allocated(sizes: list[int], spare: list[tuple[int, Buffer]], queue: Queue) -> list[Buffer]:
    by_size = defaultdict(list)
    while spare:
        by_size[spare[-1][0]].append(spare.pop()[1])
    kept = [by_size[size].pop() if by_size[size] else None for size in sizes]
    if any(by_size.values()):
        queue.release_staging()
    by_size.clear()
    return [
        queue.allocate(max(size, _SMALLEST_BUFFER)) if buffer is None else buffer
        for size, buffer in zip(sizes, kept, strict=True)
    ]
