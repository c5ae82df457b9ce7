"""Finds a job's images before its tables can be decoded, since they may set its frames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base.errors import Where
from ..base.text import plain
from ..language.decoder import Decoder
from ..language.source import Section
from ..language.variables import Pattern

# The keys that take a picture, and those that hold tables which may.
_PICTURE_KEYS = ("mask", "picture", "map")
_HOLDING_KEYS = ("fill", "layers", "mask", "ops", "picture", "map", "kernel")
# In these, the user names the keys.
_NAMING_KEYS = ("params", "parts")


def image_paths(sections: Mapping[str, Sequence[Section]], decoder: Decoder) -> Iterator[Pattern]:
    """Of the images that the layers and outputs use, in order. Nothing else is decoded."""

    def value(section: Section, key: str, default: Any) -> Any:
        return decoder.value(type(default), section.get(key, default), section.place(key))

    def shown(layers: Sequence[Any]) -> list[tuple[str, Any, Where]]:
        tables = [layer for layer in layers if isinstance(layer, Section)]
        named.update({value(table, "name", ""): table for table in tables if "name" in table})
        return [("", table, table.where) for table in tables if value(table, "visible", True)]

    named: dict[str, Section] = {}
    shown(sections["picture"])
    outputs = [("", output, output.where) for output in sections["output"]]
    pending, seen = [*shown(sections["layer"]), *outputs][::-1], set[int]()
    while pending:
        key, raw, where = pending.pop()
        inner = []
        if isinstance(raw, str):
            word = decoder.value(str, raw, where) if raw.startswith(("@", "{")) else ""
            if word.startswith("@"):
                inner = [("", named.get(word.removeprefix("@")), where)]
            elif key in _PICTURE_KEYS:
                yield decoder.value(Pattern, raw, where)
        elif key == "layers":
            inner = shown(raw if isinstance(raw, list) else [raw])
        elif isinstance(raw, list):
            inner = [(key, item, where.child(index)) for index, item in enumerate(raw)]
        elif isinstance(raw, Section) and id(raw) not in seen:
            seen.add(id(raw))
            if key in _NAMING_KEYS:
                keys = [name for name in raw if isinstance(raw[name], Section | str)]
                inner = [("", raw[name], raw.place(name)) for name in keys]
            else:
                if "path" in raw and plain(value(raw, "fill", "")) == "image":
                    yield decoder.value(Pattern, raw["path"], raw.place("path"))
                keys = [name for name in (*_HOLDING_KEYS, *_NAMING_KEYS) if name in raw]
                inner = [(name, raw[name], raw.place(name)) for name in keys]
        pending += inner[::-1]
