"""The `ops` key of a layer or an output."""

from collections.abc import Mapping
from typing import Any

from ..base.errors import JobError, Problems, Where, located, suggestion
from ..base.limits import MAX_OPS
from ..base.text import plain
from ..language.decoder import Decoder
from ..language.presets import built_in
from ..language.source import Section
from ..language.variables import CHANNEL_NAMES
from ..ops.base import Op
from ..ops.registry import OPS


def kind_of(key: str, known: Mapping[str, Any], section: Section, decoder: Decoder) -> Any:
    """The class that a table's `op` or `fill` key chooses."""
    if key not in section:
        raise JobError(f"{key} is required: choose from {', '.join(known)}")
    return known[decoder.choice(list(known), section[key], section.place(key))]


class Ops(tuple[Op, ...]):
    """A list of ops, with its presets expanded."""

    @classmethod
    def from_job(cls, raw: Any, decoder: Decoder, where: Where) -> "Ops":
        ops: list[Op] = []
        problems = Problems()
        for i, item in enumerate(raw if isinstance(raw, list) else [raw]):
            with problems.gathering(), located(place := where.child(i)):
                item = decoder.value(Any, item, place) if isinstance(item, str) else item
                if isinstance(item, str):
                    ops += cls._preset(item, decoder, place)
                else:
                    kind = kind_of("op", OPS, decoder.section(item, place), decoder)
                    if kind.uses_channels:
                        decoder.namespace.read.append(CHANNEL_NAMES)
                    ops.append(decoder.table(kind, item, place, also=["op"]))
            if len(ops) > MAX_OPS:
                raise JobError(f"a list may hold at most {MAX_OPS} ops")
        problems.raise_any()
        return cls(ops)

    @classmethod
    def _preset(cls, name: str, decoder: Decoder, where: Where) -> "Ops":
        if name in decoder.open_presets:
            raise JobError(f"the preset {name} contains itself")
        lists = {key: look["ops"] for key, look in built_in("ops").items()} | dict(decoder.presets)
        found = [key for key in lists if plain(key) == plain(name)]
        if not found:
            is_op = plain(name) in OPS
            hint = f'for the op, write {{ op = "{name}" }}' if is_op else suggestion(name, lists)
            raise JobError(f"there is no preset {name}: {hint}")
        decoder.open_presets.append(name)
        try:
            return cls.from_job(lists[found[-1]], decoder, where)
        finally:
            decoder.open_presets.pop()
