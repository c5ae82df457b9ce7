"""How two parts differ, pixels aside."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from ..base.region import Region
from .parts import FilePart

# The date is the input's, and an input that a script makes has a new one each time.
_IGNORED = ("DateTime",)
_MOST_CHARACTERS = 100


def header_differences(golden: FilePart, new: FilePart, ignore: Sequence[str]) -> Iterator[str]:
    if golden.window != new.window:
        yield f"the data window was {_box(golden.window)} and is {_box(new.window)}"
    are_plain = golden.display == golden.window and new.display == new.window
    if golden.display != new.display and not are_plain:
        yield f"the display window was {_box(golden.display)} and is {_box(new.display)}"
    yield from _channel_differences(golden.channels, new.channels)
    before, after = golden.attributes, new.attributes
    for name in before | after:
        if any(fnmatchcase(name.lower(), pattern.lower()) for pattern in (*_IGNORED, *ignore)):
            continue
        if name not in after:
            yield f"{name} is lost; it was {_shown(before[name])}"
        elif name not in before:
            yield f"{name} is new: {_shown(after[name])}"
        elif _text(before[name]) != _text(after[name]):
            yield f"{name} was {_shown(before[name])} and is {_shown(after[name])}"


def _channel_differences(before: dict[str, str], after: dict[str, str]) -> Iterator[str]:
    changes: dict[str, list[str]] = {}
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if old is None:
            change = "added"
        elif new is None:
            change = "lost"
        else:
            change = f"changed from {old} to {new}"
        changes.setdefault(change, []).append(name)
    for change, names in changes.items():
        noun = "channels" if len(names) > 1 else "channel"
        yield f"{noun} {change}: {', '.join(names)}"


def _box(region: Region) -> str:
    return f"{region.width}x{region.height}{region.x0:+}{region.y0:+}"


def _text(value: Any) -> str:
    """Attributes are compared as text, by which a NaN equals itself."""
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)


def _shown(value: Any) -> str:
    text = _text(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."
