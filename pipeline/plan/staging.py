"""Makes the template of a graph."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import msgspec

from ...shaders.compiler.ir.program import Program
from ...shaders.compiler.ir.values import Layout
from ..graph.nodes import FirstAdded, Graph, Node, Patched, Stored, Strip
from ..graph.terms import Term, anatomy
from .expansion import Expansion, OnHost
from .fusion import Fusion, Uncut
from .programs import Directory, Recipe
from .template import PLANAR, Box, Launch, Stage, Template


def make_template(
    graph: Graph, numbers: Mapping[Term, int], unsupported: Collection[str], in_one_kernel: bool
) -> Template:
    """`numbers` has each of the graph's terms, counted from 0."""
    rewrites: list[str] = []
    expansion = Expansion(unsupported, rewrites.append)
    fusion = Uncut(expansion) if in_one_kernel else Fusion(expansion)
    stages = _Stages(graph, numbers, expansion, fusion).in_order()
    launches = [launch for stage in stages for launch in stage.launches]
    programs: dict[bytes, Program] = {}
    dependents = defaultdict(list)
    for launch in launches:
        # Equal programs become one object, so that a kernel is looked up once for all of them.
        launch.program = programs.setdefault(msgspec.json.encode(launch.program), launch.program)
        for number in launch.terms():
            dependents[number].append(launch)
    counts = Counter(input for term in numbers for input in anatomy(term).inputs)
    return Template(
        stages,
        launches,
        [counts[term] for term in numbers],
        dict(dependents),
        list(dict.fromkeys(rewrites)),
        expansion.hosted,
        expansion.draft_errors,
    )


class _Stages:
    """The stages of one graph while they are being found."""

    def __init__(
        self, graph: Graph, numbers: Mapping[Term, int], expansion: Expansion, fusion: Fusion
    ) -> None:
        self._graph, self._numbers, self._expansion = graph, numbers, expansion
        self._fusion = fusion
        self._directory = Directory(
            self._fusion, numbers, self._box_of, self._stage_of, expansion.work_of
        )
        parts = [part for output in graph.outputs for part in output.parts]
        self._order = [node for part in parts for node in self._fusion.visit(part.node)]
        sources = (node.source for node in self._order if isinstance(node, Stored))
        self._interleaved = {source.origin for source in sources if not source.has_planes}
        self._stages: dict[Node, Stage] = {}

    def in_order(self) -> list[Stage]:
        outputs = []
        for index, output in enumerate(self._graph.outputs):
            for number, part in enumerate(output.parts):
                stage = Stage(self._box_of(part.node), part.layout, 1, output=index, part=number)
                stage.launches.append(Recipe(self._directory, stage).whole(part.node))
                outputs.append(stage)
        # Backwards, so that a stage is asked for before it is filled in, and nothing recurses.
        for node in reversed(self._order):
            if node in self._stages and not isinstance(node, Stored):
                self._stages[node].launches = self._launches(node)
        self._link_siblings()
        return [self._stages[node] for node in self._order if node in self._stages] + outputs

    def _box_of(self, node: Node) -> Box:
        return tuple(self._numbers[model] for model in self._expansion.models(node))

    def _stage_of(self, node: Node) -> Stage:
        if node not in self._stages:
            self._stages[node] = self._new_stage(node)
        return self._stages[node]

    def _new_stage(self, node: Node) -> Stage:
        box = self._box_of(node)
        if isinstance(node, Strip):
            return Stage(box, PLANAR, node.planes, is_strip=True)
        if not isinstance(node, Stored):
            step = self._numbers[node.step] if isinstance(node, OnHost) else None
            return Stage(box, PLANAR, 3 if node.opaque else 4, host_step=step)
        source, layout, number = node.source, node.format.layout, self._numbers[node]
        if source.origin not in self._interleaved:
            return Stage(box, Layout(layout.element), layout.channels, number, as_planes=True)
        return Stage(box, layout, 1, number)

    def _launches(self, node: Node) -> list[Launch]:
        stage, patches = self._stages[node], []
        if isinstance(node, OnHost):
            return [Recipe(self._directory, stage).whole(node.input)]
        while isinstance(node, Patched) and node in self._fusion.in_place:
            patches.append(node)
            node = self._fusion.resolve(node.base)
        is_covered = bool(patches) and isinstance(patches[-1], FirstAdded)
        launches = [] if is_covered else [Recipe(self._directory, stage).whole(node)]
        return launches + [Recipe(self._directory, stage).in_place(p) for p in reversed(patches)]

    def _link_siblings(self) -> None:
        by_origin = defaultdict(list)
        for node, stage in self._stages.items():
            if isinstance(node, Stored):
                by_origin[node.source.origin].append(stage)
        for siblings in by_origin.values():
            for stage in siblings:
                stage.siblings = tuple(siblings)
