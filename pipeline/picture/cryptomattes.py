"""Finds the cryptomattes among a picture's channels, by version 1.2 of their specification."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ..base.errors import JobError
from ..base.limits import MAX_MANIFEST_BYTES
from ..base.text import read_bytes
from .channels import Channel, all_channels
from .inputs import Inputs
from .picture import Picture

_ATTRIBUTE = re.compile(r"cryptomatte/([^/]+)/(\w+)")
# A layer of two ranks, such as CryptoObject00, and one of its four channels.
_RANK_CHANNEL = re.compile(r"(.+)(\d\d)\.(r|red|g|green|b|blue|a|alpha)", re.IGNORECASE)
_EXPONENT_BIT = 1 << 23

# Each object's ID, as the bits of a float, by its name.
Manifest = Mapping[str, int]


class Description(NamedTuple):
    """What a header says of one cryptomatte."""

    # Its attributes, as a picture's metadata has them.
    attributes: dict[str, tuple[Any, Any]]
    # Their values, by the last word of their names.
    keys: dict[str, str]
    # Of the file, if that is known.
    folder: Path | None


class Rank(NamedTuple):
    """One object in each pixel, and how much of the pixel it covers."""

    id: Channel
    coverage: Channel


def descriptions(picture: Picture) -> dict[str, Description]:
    """By the cryptomatte's name. Any part's header may describe any part's channels."""
    sources = {e.provenance.path: e.provenance for e in picture.extras if e.provenance}
    headers = [(each, path.parent) for path, source in sources.items() for each in source.headers]
    found: dict[str, Description] = {}
    for metadata, folder in (*headers, (picture.metadata, None)):
        by_key: dict[str, Description] = {}
        for name, attribute in metadata.items():
            if match := _ATTRIBUTE.fullmatch(name):
                description = by_key.setdefault(match[1], Description({}, {}, folder))
                description.attributes[name] = attribute
                description.keys[match[2]] = str(attribute[1])
        # Some renderers repeat the name in each part, and give the manifest in only one.
        for each in by_key.values():
            if (name := each.keys.get("name", "")) and (
                name not in found or len(each.keys) > len(found[name].keys)
            ):
                found[name] = each
    return found


def rank_layers(picture: Picture) -> dict[str, dict[str, dict[str, Channel]]]:
    """Channels named like ranks: by the cryptomatte's name, two digits, and r, g, b or a."""
    layers: dict[str, dict[str, dict[str, Channel]]] = {}
    files: dict[str, Path] = {}
    for name, channel in all_channels(picture).items():
        if not (match := _RANK_CHANNEL.fullmatch(name)):
            continue
        # A composite has the channels of several files, whose ranks do not belong together.
        source = channel.extra and channel.extra.provenance
        if not source or files.setdefault(match[1], source.path) == source.path:
            pairs = layers.setdefault(match[1], {})
            pairs.setdefault(match[2], {})[match[3][0].lower()] = channel
    return layers


def ranks_of(name: str, pairs: Mapping[str, Mapping[str, Channel]]) -> list[Rank]:
    """An odd last rank may lack its blue and alpha. No other may be missing."""
    ranks = []
    for number in range(int(max(pairs)) + 1):
        channels = pairs.get(f"{number:02}", {})
        is_odd_end = number + 1 == len(pairs) and channels.keys() == {"r", "g"}
        for letters in ("rg",) if is_odd_end else ("rg", "ba"):
            for letter in letters:
                if letter not in channels:
                    raise JobError(f"{name} lacks its channel {name}{number:02}.{letter.upper()}")
            ranks.append(Rank(channels[letters[0]], channels[letters[1]]))
    for id, _ in ranks:
        if not id.is_data:
            raise JobError(f"{id.name} is taken as colour; leave it out of color_channels")
        if id.extra and id.extra.element == "float16":
            raise JobError(f"{id.name} is half, which cannot hold IDs; write it as float")
    return ranks


def attributes_for(picture: Picture, channels: Iterable[str]) -> dict[str, tuple[Any, Any]]:
    """Those that describe the cryptomattes among these channels of the picture."""
    names = {match[1] for channel in channels if (match := _RANK_CHANNEL.fullmatch(channel))}
    described = descriptions(picture) if names else {}
    chosen = (description for name, description in described.items() if name in names)
    return {key: value for each in chosen for key, value in each.attributes.items()}


def id_of(name: str) -> int:
    import mmh3

    return _as_id(mmh3.hash(name.encode(errors="replace"), signed=False))


def _as_id(bits: int) -> int:
    """An ID is never a denormal, an infinity or a NaN."""
    return bits ^ _EXPONENT_BIT if bits >> 23 & 255 in (0, 255) else bits


def manifest_of(description: Description, inputs: Inputs) -> Manifest | str:
    """The manifest in the header or beside the file; or else why there is none."""
    keys, folder = description.keys, description.folder
    if keys.get("manifest"):
        return _in_header(keys["manifest"])
    if not keys.get("manif_file") or folder is None:
        return "it has no manifest"
    relative = PureWindowsPath(keys["manif_file"])
    if relative.anchor or ".." in relative.parts:
        return f"its manifest, {keys['manif_file']}, is not within the picture's folder"
    return inputs.side_file(folder.joinpath(*relative.parts), "manifest", _in_file)


@lru_cache(4)
def _in_header(text: str) -> Manifest | str:
    return _parsed(text) or "its manifest is empty, or is not a JSON table of names and IDs"


def _in_file(path: Path) -> Manifest | str:
    if not path.is_file():
        return f"its manifest, {path}, is not there"
    manifest = _parsed(read_bytes(path, MAX_MANIFEST_BYTES))
    return manifest or f"its manifest, {path}, is empty, or is not a JSON table of names and IDs"


def _parsed(text: str | bytes) -> Manifest | None:
    try:
        ids = {name: int(digits, 16) for name, digits in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None
    if not all(0 <= bits < 1 << 32 for bits in ids.values()):
        return None
    return {name: _as_id(bits) for name, bits in ids.items()}
