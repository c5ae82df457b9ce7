"""What one frame puts into a template: its windows, words, tables and sources."""

import struct
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import EMPTY, Region, X, Y
from ..graph.edges import after_edges, at_most_once, row_after_edge
from ..graph.nodes import Graph, Stored
from ..graph.reach import Reach, Sparse, Within
from ..graph.sources import Overhead
from ..graph.terms import Term, walk
from .matching import counterparts
from .staging import make_template
from .template import Box, Launch, Read, Stage, Template, Use

# What has been seen to move is planned with this many pixels to spare on each side.
SLACK = 128
# The launches and uses that get that slack.
Loose = Collection[Launch | Use]


class Arguments(NamedTuple):
    """A launch's arguments in one frame, but for the words that say where a tile lies."""

    words: np.ndarray
    tables: tuple[np.ndarray, ...]
    bounds: Region
    ways: dict[Use, tuple[Reach, ...]]

    @property
    def table_bytes(self) -> int:
        return sum(table.nbytes for table in self.tables)


class Excerpt(NamedTuple):
    """What a launch is given of a spilled stage."""

    region: Region
    planes: range
    # If they are picked, and so are not all of the region's.
    rows: tuple[int, ...] = ()

    @property
    def height(self) -> int:
        return len(self.rows) or self.region.height


@record
class Bindings:
    """A template, and the graph of one frame that has its form."""

    template: Template
    # By their numbers, and the reverse. The graph itself is the first.
    terms: list[Any]
    numbers: dict[Term, int]
    windows: dict[Stage, Region]
    overheads: dict[Stage, Overhead]
    arguments: dict[Launch, Arguments]

    @classmethod
    def afresh(
        cls, graph: Graph, unsupported: Collection[str], in_one_kernel: bool = False
    ) -> "Bindings":
        terms = list(walk(graph))
        numbers = {term: number for number, term in enumerate(terms)}
        template = make_template(graph, numbers, unsupported, in_one_kernel)
        bindings = cls(template, terms, numbers, {}, {}, {})
        bindings._fill_in(template.stages, template.launches)
        return bindings

    def for_graph(self, graph: Graph) -> "Bindings | None":
        """The template for another frame, at the cost of what differs; None if it does not fit."""
        template = self.template
        if graph.outputs == self.terms[0].outputs:
            return self
        changes = counterparts(self.terms[0], graph, self.numbers, template.use_counts)
        if changes is None:
            return None
        terms, numbers = self.terms.copy(), self.numbers.copy()
        launches: set[Launch] = set()
        stages_may_differ = False
        for old, new in changes.items():
            number = numbers[new] = numbers.pop(old)
            terms[number] = new
            if not old.binds_as(new):
                launches.update(template.dependents.get(number, ()))
                stages_may_differ |= "window" in new.bound
            stages_may_differ |= isinstance(new, Stored)
        bindings = replace(
            self,
            terms=terms,
            numbers=numbers,
            windows=self.windows.copy(),
            overheads=self.overheads.copy(),
            arguments=self.arguments.copy(),
        )
        bindings._fill_in(template.stages if stages_may_differ else (), launches)
        return bindings

    def _fill_in(self, stages: Collection[Stage], launches: Collection[Launch]) -> None:
        for stage in stages:
            self.windows[stage] = self._region(stage.box)
            if stage.is_source:
                self.overheads[stage] = self.stored(stage).source.overhead(stage.as_planes)
        for launch in launches:
            self.arguments[launch] = self._arguments(launch)

    def _region(self, box: Box) -> Region:
        region: Region = self.terms[box[0]].window
        for number in box[1:]:
            region &= self.terms[number].window
        return region

    def _arguments(self, launch: Launch) -> Arguments:
        words, terms, blanks = bytearray(launch.words), self.terms, launch.blanks
        for word, number in blanks.numbers:
            words[4 * word : 4 * (word + terms[number].count)] = terms[number].words
        for word, number in blanks.offsets:
            _put(words, word, terms[number].offset)
        for word, box in blanks.boxes:
            _put(words, word, self._region(box))
        tables, start = [], 0
        for word, number in blanks.tables:
            tables.append(table := terms[number].items)
            _put(words, word, (start, table.size))
            start += table.size
        uses = (use for read in launch.reads for use in read.uses)
        ways = {use: tuple(map(self._reach, use.way)) for use in uses}
        bounds = self._region(launch.bounds)
        return Arguments(np.frombuffer(words, np.uint32), tuple(tables), bounds, ways)

    def _reach(self, step: int | Box) -> Reach:
        return Within(self._region(step)) if isinstance(step, tuple) else self.terms[step].reach

    def stored(self, stage: Stage) -> Stored:
        assert stage.stored is not None
        return self.terms[stage.stored]

    def labels(self, launch: Launch) -> tuple[str, ...]:
        return tuple(
            label if isinstance(label, str) else self.terms[label].label for label in launch.labels
        )

    def bounds(self, launch: Launch, loose: Loose = ()) -> Region:
        """Where it is launched."""
        bounds = self.arguments[launch].bounds
        return bounds.grown(SLACK) if bounds and launch in loose else bounds

    def needs(self, launch: Launch, read: Read, wanted: Region, loose: Loose = ()) -> Region:
        """Within the stage's window, except that a wrapped span may run on past its far side."""
        window, ways, box = self.windows[read.stage], self.arguments[launch].ways, EMPTY
        for use in read.uses:
            box |= after_edges(window, use.edges, _followed(ways[use], wanted, use in loose))
        return at_most_once(window, box)

    def excerpt(self, launch: Launch, read: Read, wanted: Region) -> Excerpt:
        """What it `needs`, or just the rows that a `Sparse` reach picks."""
        needed, planes = self.needs(launch, read, wanted), range(read.stage.planes)
        use, *others = read.uses
        way = self.arguments[launch].ways[use]
        if needed and way and not others and isinstance(reach := way[-1], Sparse):
            row = _followed(way[:-1], wanted, False)
            if row.height == 1:
                picks, span = reach.picks(row), self.windows[read.stage].span(Y)
                rows = tuple(row_after_edge(span, use.edges[Y], y) for y in picks.rows)
                return Excerpt(needed, planes[picks.planes], rows)
        return Excerpt(needed, planes)

    def extent(self, launch: Launch, read: Read, wanted: Region, loose: Loose = ()) -> Region:
        """As `needs`, but never wrapped: a span that crosses the seam takes the whole axis."""
        box, window = self.needs(launch, read, wanted, loose), self.windows[read.stage]
        for axis in (X, Y):
            if box and box.span(axis)[1] > window.span(axis)[1]:
                box = box.with_span(axis, *window.span(axis))
        return box


def _put(words: bytearray, first: int, values: tuple[int, ...]) -> None:
    struct.pack_into(f"={len(values)}I", words, 4 * first, *[n & 0xFFFFFFFF for n in values])


def _followed(way: tuple[Reach, ...], region: Region, is_loose: bool) -> Region:
    for reach in way:
        if is_loose and isinstance(reach, Within) and reach.region:
            reach = Within(reach.region.grown(SLACK))
        region = reach.needs(region)
        if not region:
            return EMPTY
    return region.grown(SLACK) if is_loose else region
