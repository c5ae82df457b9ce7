"""Turns a frame's graph into stages."""

from collections import Counter
from collections.abc import Collection, Sequence

from ...shaders.compiler.ir.values import Layout
from ..graph.nodes import Node, OnHost, Patched, Stored
from ..images.read.decoding import RowDecoder
from ..images.read.source import FileRows
from ..scene.delivery import Delivery
from .fusion import Fusion
from .programs import Recipe
from .rewrites import Log
from .stages import PLANAR, Stage


def build_stages(
    deliveries: Sequence[Delivery], unsupported: Collection[str], log: Log
) -> list[Stage]:
    """In an order where each comes after those it reads."""
    fusion = Fusion(unsupported, log)
    order = [node for d in deliveries for part in d.parts for node in fusion.visit(part.node)]
    stages: dict[Node, Stage] = {}
    files = (n.rows for n in order if isinstance(n, Stored) and isinstance(n.rows, FileRows))
    readers = Counter(rows.decoder for rows in files)

    def stage_of(node: Node) -> Stage:
        if node not in stages:
            stages[node] = Stage(node.window, PLANAR, 3 if node.opaque else 4)
            if isinstance(node, Stored):
                stages[node] = _source_stage(node, readers)
        return stages[node]

    outputs = []
    for delivery in deliveries:
        for i, (node, layout) in enumerate(delivery.parts):
            outputs.append(stage := Stage(node.window, layout, 1, delivery=delivery, part=i))
            stage.launches.append(Recipe(fusion, stage_of, stage).whole(node))
    # Backwards, so that a stage is asked for before it is filled in, and nothing recurses.
    for node in reversed(order):
        if node not in stages or isinstance(node, Stored):
            continue
        stage, patches = stages[node], []
        if isinstance(node, OnHost):
            stage.change, node = node.change, node.input
        while isinstance(node, Patched) and node in fusion.in_place and not stage.change:
            patches.append(node)
            node = fusion.resolve(node.base)
        stage.launches.append(Recipe(fusion, stage_of, stage).whole(node))
        stage.launches += (Recipe(fusion, stage_of, stage).in_place(p) for p in patches[::-1])
    _link_siblings(stages.values())
    return [stages[node] for node in order if node in stages] + outputs


def _source_stage(node: Stored, readers: Counter[RowDecoder]) -> Stage:
    """Only the general reader shares a decode among several stages."""
    rows, layout = node.rows, node.format.layout
    if isinstance(rows, FileRows) and rows.planes and readers[rows.decoder] == 1:
        planar = Layout(layout.element)
        return Stage(node.window, planar, layout.channels, node, chunks=rows.planes.chunks)
    return Stage(node.window, layout, 1, node)


def _link_siblings(stages: Collection[Stage]) -> None:
    by_file: dict[RowDecoder, list[Stage]] = {}
    for stage in stages:
        if stage.source and isinstance(stage.source.rows, FileRows):
            by_file.setdefault(stage.source.rows.decoder, []).append(stage)
    for siblings in by_file.values():
        for stage in siblings:
            stage.siblings = tuple(siblings)
