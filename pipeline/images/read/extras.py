"""Sorts the channels that are not the picture into colour and data."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...base.errors import JobError, suggestion
from .channels import in_layer, picture_layers
from .decoding import Channels

# Both are searched for in a layer's name; docs/channels.md lists them.
_COLOR = re.compile(
    r"albedo|background|beauty|coat|combined|diff|direct|emission|emit|gloss|light|reflect"
    r"|refract|rgb|sheen|spec|sss|subsurface|transmission|volume|^(left|right)$"
    r"|atmos|bounce|caustic|environment|illum|scatter"
    r"|transluc|trans(col|dir|ind)|(noisy|denoised).?image"
    r"|(^|[^a-z])(gi|env|rawgi|sky|sun)($|[^a-z])"
)
_DATA = re.compile(
    r"crypto|depth|direction|mask|matte|motion|normal|position|rough|variance|vector|velocity"
    r"|(^|[^a-z])id($|[^a-z])"
)


class Group(NamedTuple):
    """Channels that travel together: a colour, or as much data as fits in 64 bits."""

    names: tuple[str, ...]
    channels: Channels
    is_color: bool


def extra_groups(
    names: Sequence[str],
    types: Sequence[str],
    extra: Sequence[int],
    colors: Sequence[str] | None,
    cryptomattes: Sequence[str] = (),
) -> list[Group]:
    """`colors` holds patterns of layers or channels, in place of the built-in ones.

    The built-in ones take no rank of the `cryptomattes` for colour, whatever it is called.
    """
    floating = [names[i] for i in extra if types[i] != "uint"]
    if colors is None:
        chosen = [name for name in floating if _is_color_layer(_layer(name))]
        chosen = [name for name in chosen if _layer(name)[:-2] not in cryptomattes]
    else:
        chosen = [name for name in floating if any(_matches(name, c) for c in colors)]
    sets = [
        [chosen[i] for i in in_layer(chosen, f"{layer}.")]
        for layer in dict.fromkeys(map(_layer, chosen))
    ]
    if colors is not None:
        # What the job itself calls colour is so, as grey, even if it is not part of an RGB.
        sets += [[name] for name in chosen if not any(name in found for found in sets)]
    groups = []
    for found in filter(None, sets):
        indices = tuple(map(names.index, found))
        type = "half" if all(types[i] == "half" for i in indices) else "float"
        groups.append(Group(tuple(found), Channels(indices, type), True))
    taken = {i for group in groups for i in group.channels.indices}
    for type, size in (("half", 4), ("float", 2), ("uint", 2)):
        data = tuple(i for i in extra if types[i] == type and i not in taken)
        for indices in (data[i : i + size] for i in range(0, len(data), size)):
            groups.append(Group(tuple(names[i] for i in indices), Channels(indices, type), False))
    return groups


def check_patterns(colors: Sequence[str], names: Sequence[str]) -> None:
    for pattern in colors:
        if not any(_matches(name, pattern) for name in names):
            hint = suggestion(pattern, (_layer(name) or name for name in names))
            raise JobError(f"no layer or channel matches {pattern}: {hint}")


def rgb_layers(data: Sequence[str]) -> dict[str, bool]:
    """The layers among data channels that have R, G and B, and whether each is named like data."""
    layers = [layer for layer, indices in picture_layers(data).items() if len(indices) > 2]
    return {layer: bool(_DATA.search(layer.lower())) for layer in layers}


def _layer(name: str) -> str:
    return name.rpartition(".")[0]


def _is_color_layer(layer: str) -> bool:
    return bool(_COLOR.search(layer.lower()) and not _DATA.search(layer.lower()))


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(_layer(name), pattern)
