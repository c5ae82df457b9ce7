"""A digest of all that an output is made from.

It is taken of the op graph, where a grade is its ten numbers, a LUT its table and a config the
transforms in use. So paths, comments and the other grades of a file play no part; nor do tiles,
threads and the device.
"""

import dataclasses
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ...shaders.compiler.ir.program import ShaderText
from ..base.digests import source_digest
from ..graph.nodes import Affine, Step, Stored
from ..images.stamp import blank_stamp
from .delivery import Delivery

# Words for people, and functions that follow from the other fields.
_INCIDENTAL = frozenset({"label", "needs", "on_host"})
# The steps of a view or a LUT last from frame to frame, so each keeps its digest under this name.
_KEPT = "digest"


class _Degraded(Exception):
    pass


def engine_digest() -> str:
    """Unlike a version number, this tells two builds from git apart."""
    here = Path(__file__).parents[1]
    return "".join(source_digest(here.with_name(f)) for f in ("pipeline", "backends", "shaders"))


def stamps_of(delivery: Delivery) -> dict[Path, str]:
    """For each panel; or for none, if the picture is not the one asked for."""
    header = delivery.panels[0].header
    metadata = sorted((name, str(type), value) for name, (type, value) in header.metadata.items())
    try:
        whole = _digest((delivery.parts, dataclasses.replace(header, metadata=dict[str, Any]())))
    except _Degraded:
        return {}
    shared = xxhash.xxh3_128_hexdigest(ascii((engine_digest(), whole, metadata)).encode())
    return {
        panel.path: blank_stamp(xxhash.xxh3_128_hexdigest(f"{shared}{[*panel.region]}".encode()))
        for panel in delivery.panels
    }


@cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.name not in _INCIDENTAL]


def _contents(item: Any) -> Any:
    if isinstance(item, np.ndarray):
        data = np.ascontiguousarray(item).reshape(-1).view(np.uint8).data
        return item.dtype.str, item.shape, xxhash.xxh3_128_hexdigest(data)
    if isinstance(item, tuple):
        return item
    if isinstance(item, ShaderText):
        return item.language, xxhash.xxh3_128_hexdigest(item.text.encode())
    if isinstance(item, Stored):
        if (identity := item.rows.identity()) is None:
            raise _Degraded
        return item.window, item.opaque, item.format, identity
    if isinstance(item, Affine):
        # What an inversion leaves of a 0 differs between processors.
        floors = [1e-12 * max(map(abs, row)) for row in item.rows]
        pairs = zip(item.rows, floors, strict=True)
        rows = [n if abs(n) > floor else 0.0 for row, floor in pairs for n in row]
        return *rows, item.animated, item.is_gain
    return type(item).__name__, *(getattr(item, name) for name in _field_names(item.__class__))


def _digest(root: Any) -> str:
    """Without recursion from node to node, since a graph may be thousands deep."""
    known: dict[int, str] = {}
    pending = [root]

    def text(value: Any) -> str:
        if value is None or type(value) in (int, str, bool):
            return ascii(value)
        if isinstance(value, tuple):
            return f"({','.join(map(text, value))})"
        if isinstance(value, float):
            # Enough for a float32, and short of the digits in which machines differ.
            return f"{value:.8e}"
        if not (isinstance(value, np.ndarray) or hasattr(value, "__dataclass_fields__")):
            return ascii(value.item() if isinstance(value, np.generic) else value)
        if isinstance(value, Step) and _KEPT in vars(value):
            return str(vars(value)[_KEPT])
        if id(value) not in known:
            pending.append(value)
        return known.get(id(value), "")

    while pending:
        item, depth = pending[-1], len(pending)
        if id(item) not in known:
            described = text(_contents(item))
            if len(pending) > depth:
                continue
            known[id(item)] = xxhash.xxh3_128_hexdigest(described.encode())
            if isinstance(item, Step):
                vars(item)[_KEPT] = known[id(item)]
        pending.pop()
    return known[id(root)]
