"""Gives a function more pictures than a kernel has buffers, by laying some side by side in one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...shaders.compiler.records import record
from ..base.region import EMPTY, Region, X, Y
from .edges import after_edges
from .makers import shifted
from .nodes import Apply, Edge, Formula, Node, Patched, Sampled, call, ints
from .reach import Reach


class Boxed(NamedTuple):
    """A picture to be sampled, and the box that its coordinates refer to."""

    node: Node
    box: Region
    reach: Reach


class _Member(NamedTuple):
    """A picture's place in an atlas."""

    reach: Reach
    window: Region
    shift: tuple[int, int]


@record
class _Members:
    """The part of an atlas that holds what is needed of each of its pictures."""

    members: tuple[_Member, ...]
    edges: tuple[Edge, Edge]

    def needs(self, wanted: Region) -> Region:
        needed = EMPTY
        for reach, window, shift in self.members:
            part = after_edges(window, self.edges, reach.needs(wanted))
            for axis in (X, Y):
                if part and part.span(axis)[1] > window.span(axis)[1]:
                    part = part.with_span(axis, *window.span(axis))
            needed |= part.shifted(*shift)
        return needed


def as_arguments(pictures: Sequence[Boxed], edges: tuple[Edge, Edge], buffers: int) -> list[Apply]:
    """A `Boxed` or a `Member` of `provided.wgsl` for each. They read at most so many buffers."""
    # Pictures of one height waste no room, and are likely to be read at the same rows.
    order = sorted(range(len(pictures)), key=lambda index: pictures[index].box.height)
    arguments: dict[int, Apply] = {}
    for first in range(buffers):
        group = order[len(order) * first // buffers : len(order) * (first + 1) // buffers]
        if len(group) == 1:
            node, box, reach = pictures[group[0]]
            picture = Sampled(node, reach, edges)
            arguments[group[0]] = call("Boxed", picture, ints(*box.corner), ints(*box.size))
        elif group:
            atlas = _atlas([pictures[index] for index in group], edges)
            arguments |= {index: call("Member", atlas, i) for i, index in enumerate(group)}
    return [arguments[index] for index in range(len(pictures))]


def _atlas(pictures: Sequence[Boxed], edges: tuple[Edge, Edge]) -> Apply:
    """In one row, with the tops of their boxes level, so that bands of rows serve them all."""
    members, placed, places, window = [], [], [], EMPTY
    for node, box, reach in pictures:
        shift = window.x1 - node.window.x0, -box.y0
        members.append(_Member(reach, node.window, shift))
        placed.append(shifted(node, *shift, animated=True))
        places.append((*placed[-1].window, *box.shifted(*shift).corner, *box.size))
        window |= placed[-1].window
    opaque = all(node.opaque for node in placed)
    atlas: Node = Formula(window, opaque, "atlas", call("transparent"))
    for node in placed:
        atlas = Patched(window, opaque, atlas, node)
    sampled = Sampled(atlas, _Members(tuple(members), edges), edges)
    return call("Atlas", sampled, np.array(places, np.int32))
