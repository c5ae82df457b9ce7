"""The built-in presets."""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import tomli

from ... import presets
from ..base.errors import Where
from .decoder import Decoder
from .source import Section, tagged

# File, and the kind of table that its presets are for.
KINDS = {"viewports": "viewport", "noises": "layer", "looks": "ops", "outputs": "output"}


@cache
def built_in(kind: str) -> dict[str, Section]:
    """Each has a `description` beside its keys."""
    (file,) = (name for name, users in KINDS.items() if users == kind)
    table = tomli.loads(resources.files(presets).joinpath(f"{file}.toml").read_text("utf-8"))
    return {name: tagged(keys, Where(f"preset {name}"), Path()) for name, keys in table.items()}


def with_preset(kind: str, section: Section, decoder: Decoder) -> Section:
    """The section over the defaults that its `preset` key names."""
    if "preset" not in section:
        return section
    names: Sequence[str] = list(built_in(kind))
    preset = built_in(kind)[decoder.choice(names, section["preset"], section.place("preset"))]
    return section.over(preset.part(preset.keys() - {"description"}))


def list_presets() -> list[dict[str, Any]]:
    """What `presets --json` prints."""
    return [
        {"name": name, "kind": file.removesuffix("s"), "for": kind, **keys}
        for file, kind in KINDS.items()
        for name, keys in built_in(kind).items()
    ]


def starter_jobs() -> dict[str, str]:
    folder = resources.files(presets).joinpath("starters")
    files = sorted(folder.iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file.read_text("utf-8") for file in files}
