"""Takes indices apart, to find the loads and the stores that lie a fixed distance apart."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...shaders.compiler.ir.values import Kernel, Layout, Value

CLUSTER_BYTES = 16


class Address(NamedTuple):
    """A load's index, as a sum."""

    terms: tuple[Value, ...]
    pixels: int


class Cluster(NamedTuple):
    """Gathers whose elements lie in the same sixteen bytes, wherever a lane reads."""

    # As `byte_of` counts it.
    start: int
    # In bytes from `start`.
    offsets: dict[Value, int]


def address_of(load: Value) -> Address:
    return _sum_of(load.args[0])


def _sum_of(index: Value) -> Address:
    terms, pixels, pending = [], 0, [index]
    while pending:
        value = pending.pop()
        if value.op == "add":
            pending += value.args
        elif value.op == "const":
            pixels += value.attr
        else:
            terms.append(value)
    return Address(tuple(terms), pixels)


def byte_of(load: Value, layout: Layout) -> int:
    """How far its element lies from the pixel that its address's terms add up to."""
    return address_of(load).pixels * layout.pixel_bytes + load.attr[1] * layout.element_bytes


def find_clusters(gathers: Iterable[Value], layouts: tuple[Layout, ...]) -> dict[Value, Cluster]:
    """For gathers of one block. A lone word is left to the processor's own instruction."""
    groups: dict[tuple[int, ...], dict[Value, int]] = defaultdict(dict)
    for load in gathers:
        slot, terms = load.attr[0], address_of(load).terms
        groups[slot, *sorted(map(id, terms))][load] = byte_of(load, layouts[slot])
    found: dict[Value, Cluster] = {}
    for (slot, *_), group in groups.items():
        while group:
            start = min(group.values())
            near = [load for load, byte in group.items() if byte < start + CLUSTER_BYTES]
            cluster = Cluster(start, {load: group.pop(load) - start for load in near})
            if len(near) > 1 or layouts[slot].element_bytes < 4:
                found |= dict.fromkeys(near, cluster)
    return found


def store_places(kernel: Kernel) -> list[tuple[Value, int]]:
    """For each store, the position of some store, and how many pixels after that it lies."""
    firsts: dict[tuple[int, ...], tuple[Value, int]] = {}
    places = []
    for position, _ in kernel.stores:
        terms, pixels = _sum_of(position)
        first, start = firsts.setdefault(tuple(sorted(map(id, terms))), (position, pixels))
        places.append((first, pixels - start) if pixels >= start else (position, 0))
    return places
