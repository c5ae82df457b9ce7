"""Finds a job's images before its tables can be decoded, since they may set its frames."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from ..base.errors import Where, located
from ..base.text import plain
from ..language.decoder import Decoder
from ..language.paths import Pattern
from ..language.source import Section
from ..language.variables import calculation_of
from .timing import FrameNumber

# The keys that take a picture, and those that hold tables which may.
_PICTURE_KEYS = ("mask", "picture", "map")
_HOLDING_KEYS = ("fill", "layers", "mask", "ops", "picture", "map", "kernel")
# In these, the user names the keys. Each gives the kind of key that those are.
_NAMING_KEYS = {"params": "param", "parts": "picture", "channels": "channel"}
_EXTENSION = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)


class Footage(NamedTuple):
    """An image's path, and the tables with a `frame` that lead to it, from the outermost."""

    path: Pattern
    retimers: tuple[Section, ...]
    # Whether `part` holds one of its pictures.
    has_part: bool = False

    def frames_showing(self, first: int, last: int, decoder: Decoder) -> range | None:
        """The job's frames that show those of the image, if its layers' `frame` keys tell."""
        for section in reversed(self.retimers):
            raw, where = section["frame"], section.place("frame")
            with located(where):
                span = _span_showing(raw, where, first, last, decoder)
            if span is None:
                return None
            first, last = span
        return range(first, last + 1)

    @property
    def plays_movie(self) -> bool:
        from ..images.movies.contents import is_movie

        return not (self.has_part or self.path.uses("frame")) and is_movie(self.path.path)

    def is_held(self, decoder: Decoder) -> bool:
        """Whether it is the same picture in all frames."""
        for section in self.retimers:
            own = Decoder(decoder.namespace.apart(), decoder.clock)
            own.value(FrameNumber, section["frame"], section.place("frame"))
            if "frame" not in own.namespace.read:
                return True
        return False


def _span_showing(
    raw: Any, where: Where, first: int, last: int, decoder: Decoder
) -> tuple[int, int] | None:
    """Keyframes run from their first key to their last, and a straight line is reversed."""
    if isinstance(raw, Section):
        times = [decoder.value(Any, key[0], where) for key in raw["keys"]]
        if not all(str(time).removeprefix("-").isdecimal() for time in times):
            return None
        return int(times[0]), int(times[-1])
    calculation = calculation_of(raw, decoder.namespace, ("frame",))
    if not (calculation and (line := calculation.line("frame")) and line.slope):
        return None
    low, high = sorted(Fraction(end - line.offset, line.slope) for end in (first, last))
    return math.ceil(low), math.floor(high)


def footage_in(sections: Mapping[str, Sequence[Section]], decoder: Decoder) -> Iterator[Footage]:
    """The images that the layers and outputs use, in order. Nothing else is decoded."""

    def value(section: Section, key: str, default: Any) -> Any:
        return decoder.value(type(default), section.get(key, default), section.place(key))

    def shown(layers: Sequence[Any]) -> list[tuple[str, Any, Where]]:
        tables = [layer for layer in layers if isinstance(layer, Section)]
        named.update({value(table, "name", ""): table for table in tables if "name" in table})
        return [("", table, table.where) for table in tables if value(table, "visible", True)]

    named: dict[str, Section] = {}
    shown(sections["picture"])
    outputs = [("", output, output.where) for output in sections["output"]]
    none: tuple[Section, ...] = ()
    pending = [(*each, none) for each in (*shown(sections["layer"]), *outputs)][::-1]
    seen = set[tuple[int, bool]]()
    while pending:
        key, raw, where, retimers = pending.pop()
        inner = []
        if isinstance(raw, str):
            word = decoder.value(str, raw, where) if raw.startswith(("@", "{")) else ""
            if word.startswith("@"):
                name = word[1:].partition(".")[0] if key == "channel" else word[1:]
                inner = [("", named.get(name), where)]
            # A param with no extension is a number, a colour or a slip.
            elif key in _PICTURE_KEYS or (key == "param" and _EXTENSION.search(raw)):
                yield Footage(decoder.value(Pattern, raw, where), retimers)
        elif key == "layers":
            inner = shown(raw if isinstance(raw, list) else [raw])
        elif isinstance(raw, list):
            inner = [(key, item, where.child(index)) for index, item in enumerate(raw)]
        elif isinstance(raw, Section) and (mark := (id(raw), bool(retimers))) not in seen:
            seen.add(mark)
            if key in _NAMING_KEYS:
                keys = [name for name in raw if isinstance(raw[name], Section | str | list)]
                inner = [(_NAMING_KEYS[key], raw[name], raw.place(name)) for name in keys]
            else:
                if "frame" in raw and "fill" in raw:
                    retimers = (*retimers, raw)
                if "path" in raw and plain(value(raw, "fill", "")) == "image":
                    path = decoder.value(Pattern, raw["path"], raw.place("path"))
                    yield Footage(path, retimers, "part" in raw)
                keys = [name for name in (*_HOLDING_KEYS, *_NAMING_KEYS) if name in raw]
                inner = [(name, raw[name], raw.place(name)) for name in keys]
        pending += [(*each, retimers) for each in reversed(inner)]
