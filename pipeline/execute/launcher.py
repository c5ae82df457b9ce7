"""Puts a frame's arguments into a workspace's recordings, and replays them."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from ...backends.device import LOOPS_CUT_SHORT, Command, Loan, Queue, Recording
from ...shaders.compiler.ir.program import Call
from ..base.errors import RenderError
from ..base.region import EMPTY, Region, X, Y
from ..base.report import Recorder
from ..graph.mapping import SIZE_PLANE
from ..plan.bindings import Bindings, Excerpt
from ..plan.footprint import ring_bytes
from ..plan.pieces import Portion, portions
from ..plan.template import VIEW_WORDS, Launch, Stage
from .excerpts import Excerpts, Wanted, view_of_excerpt
from .kernels import Loaded
from .levels import least_size
from .ring import view_of
from .spill import Spill
from .workspace import Pass, Stretch, Workspace

# Says where a tile that leaves the device is written.
WayOut = Callable[[Stage, Region], Loan]


class Launcher:
    """Launches one frame's kernels."""

    def __init__(
        self,
        bindings: Bindings,
        kernels: Mapping[Launch, Loaded],
        workspace: Workspace,
        queue: Queue,
        recorder: Recorder,
        loans: Mapping[Stage, Loan],
        spills: Mapping[Stage, Spill],
    ) -> None:
        self._bindings, self._kernels, self._workspace = bindings, kernels, workspace
        self._queue, self._timing, self._loans, self._spills = queue, recorder.timing, loans, spills
        self._excerpts = Excerpts(queue, spills)
        # The last band of places that was downloaded: its stage and first row, and its ring.
        self._places: tuple[tuple[Stage, int], np.ndarray] | None = None
        # The size of the largest ellipse in the part of some places that was last looked at.
        self._largest: tuple[tuple[Stage, Region], float] | None = None
        # The making of pyramids that no pixel has needed so far.
        self._postponed: list[Stretch] = []
        self._is_busy = False
        # If it is a list, it gains each command that is made.
        self.log: list[Command] | None = None

    def run(self, stretch: Stretch, way_out: WayOut, pauses: Iterable[int]) -> None:
        """See `Queue.replay_pausing` for `pauses`."""
        first = stretch.passes[0]
        if first.is_optional:
            if (size := least_size(self._bindings, first.launch)) is None:
                self._postponed.append(stretch)
                return
            if self._largest_ellipse(first) <= size:
                return
            while self._postponed:
                self._run(self._postponed.pop(0), way_out)
        self._run(stretch, way_out, pauses)

    def _largest_ellipse(self, each: Pass) -> float:
        assert each.launch.piecewise
        places = each.launch.piecewise.places.stage
        region = each.tile & self._bindings.bounds(each.launch)
        if self._largest is None or self._largest[0] != (places, region):
            ring, held = self._workspace.rings[places], self._held_places(places)
            columns = slice(*region.shifted(-ring.region.x0, 0).span(X))
            runs = ring.pieces(*region.span(Y)) if region else ()
            sizes = (held[slot : slot + count, SIZE_PLANE, columns] for _, slot, count in runs)
            # NumPy is quicker row by row.
            largest = max((float(part.max(1).max()) for part in sizes), default=0)
            self._largest = (places, region), largest
        return self._largest[1]

    def _held_places(self, places: Stage) -> np.ndarray:
        """Their ring, as (rows, planes, pitch)."""
        ring = self._workspace.rings[places]
        self.wait()
        with self._timing("download"):
            data = self._queue.read(ring.buffer, ring_bytes(places, ring.region.width, ring.rows))
        return data.view(np.float32).reshape(ring.rows, places.planes, -1)

    def _run(self, stretch: Stretch, way_out: WayOut, pauses: Iterable[int] = ()) -> None:
        first, *others = stretch.passes
        if (piecewise := first.launch.piecewise) and piecewise.read.stage in self._spills:
            for portion in self._portions(first, piecewise.places.stage):
                command = self._command(first, way_out, portion)
                self._replay(self._queue.record([command]), first.launch)
            if others:
                self._run(Stretch(others), way_out)
            return
        arguments, recorded = self._bindings.arguments, stretch.arguments
        if stretch.recording is None or recorded is None:
            commands = [self._command(each, way_out) for each in stretch.passes]
            stretch.recording = self._queue.record(commands)
        else:
            for index, each in enumerate(stretch.passes):
                if each.is_fleeting or arguments[each.launch] is not recorded[each.launch]:
                    stretch.recording.replace(index, self._command(each, way_out))
        stretch.arguments = arguments
        self._replay(stretch.recording, stretch.passes[-1].launch, pauses)

    def _replay(self, recording: Recording, last: Launch, pauses: Iterable[int] = ()) -> None:
        self._is_busy = True
        with self._timing("compute"):
            self._queue.replay_pausing(recording, pauses)
        if self._kernels[last].may_fault and (fault := self.wait()):
            raise RenderError(self._fault_message(last, fault))

    def _portions(self, each: Pass, places: Stage) -> Iterator[Portion]:
        """Looks at where the tile's pixels read, and cuts the spill into pieces for them."""
        ring, region = self._workspace.rings[places], each.tile & self._bindings.bounds(each.launch)
        if self._places is None or self._places[0] != (places, region.y0):
            self._places = None
            held = self._held_places(places)
            rows = (np.arange(*region.span(Y)) - ring.region.y0) % ring.rows
            self._places = (places, region.y0), held[rows]
        columns = slice(*region.shifted(-ring.region.x0, 0).span(X))
        tile = self._workspace.arrangement.tiling.tile
        if each.launch is each.stage.launches[0]:
            # With no piece it clears the pixels, to which the pieces then add.
            yield Portion(EMPTY, region, EMPTY)
        held = self._places[1][:, :, columns]
        yield from portions(self._bindings, each.launch, region, held, tile)

    def _command(self, each: Pass, way_out: WayOut, portion: Portion | None = None) -> Command:
        launch, workspace = each.launch, self._workspace
        arguments = self._bindings.arguments[launch]
        region, words = each.tile & arguments.bounds, arguments.words.view(np.int32).copy()
        piecewise = launch.piecewise
        if portion and piecewise:
            region = portion.pixels
            words[piecewise.word : piecewise.word + 5] = *portion.piece, bool(portion.piece)
        words[:2] = region.size
        words[launch.corner_word : launch.corner_word + 2] = region.corner
        if each.target is None:
            target, pitch = way_out(each.stage, each.tile)
            view = view_of(each.tile, pitch=pitch)
        else:
            target, view = workspace.rings[each.stage].buffer, each.target
        words[launch.target_word : launch.target_word + VIEW_WORDS] = view
        buffers = [workspace.tables.get(launch, workspace.nothing), target]
        excerpts = self._fetched(each, region, portion)
        for slot, (read, known) in enumerate(zip(launch.reads, each.sources, strict=True)):
            if known is not None:
                held = self._loans.get(read.stage) or workspace.rings[read.stage]
                buffer, view = held.buffer, known
            elif slot in excerpts:
                period = self._bindings.windows[read.stage].size
                buffer = self._excerpts.buffers[slot]
                view = view_of_excerpt(excerpts[slot][1], period)
            else:
                buffer, view = workspace.nothing, view_of(EMPTY)
            words[read.view_word : read.view_word + VIEW_WORDS] = view
            buffers.append(buffer)
        command = Command(self._kernels[launch].handle, words, buffers)
        if self.log is not None:
            self.log.append(command)
        return command

    def _fetched(self, each: Pass, region: Region, portion: Portion | None) -> Wanted:
        """Puts on the device what the pass reads of spills."""
        launch, wanted = each.launch, {}
        for slot, (read, known) in enumerate(zip(launch.reads, each.sources, strict=True)):
            if known is not None:
                continue
            if portion and launch.piecewise and read is launch.piecewise.read:
                excerpt = Excerpt(portion.needed, range(read.stage.planes))
            else:
                excerpt = self._bindings.excerpt(launch, read, region)
            if excerpt.region:
                wanted[slot] = read.stage, excerpt
        if not self._excerpts.has(wanted):
            self.wait()
            with self._timing("upload"):
                self._excerpts.fetch(wanted)
        return wanted

    def wait(self) -> int:
        """Before a transfer too, so that the report does not count kernels as part of it."""
        if not self._is_busy:
            return 0
        self._is_busy = False
        with self._timing("compute"):
            return self._queue.finish()

    def _fault_message(self, launch: Launch, fault: int) -> str:
        from ...shaders.compiler.lower.modules import MAX_ITERATIONS

        if fault == LOOPS_CUT_SHORT:
            return (
                f"{', '.join(self._bindings.labels(launch))}: a pixel's loops ran more than the "
                "65533 iterations that this software adapter allows. If the loop is not endless, "
                "use --backend cpu"
            )
        call = launch.program.calls[fault - 1]
        assert isinstance(call, Call) and call.source
        return (
            f"{call.source.name}: a pixel's loops ran more than {MAX_ITERATIONS} iterations; "
            "is one of them endless?"
        )
