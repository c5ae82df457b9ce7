"""Compares the pixels of two parts, a band at a time."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .difference import DifferencePicture
from .parts import ID_TYPE, FilePart

# How far two devices may be apart (docs/accuracy.md), and the widest step between halves.
_BETWEEN_DEVICES, _HALF_STEP = 4e-4, 1e-3
_BAND_SAMPLES = 1 << 21
# Most files compress this many rows together, or a multiple.
_BLOCK_ROWS = 16
_ID_NAME = re.compile(r"(?i:crypto|(^|[^a-z])id\d*($|[^a-z]))|[a-z]I[Dd]\d*($|[^a-z])")


@dataclass
class PixelDifference:
    """Which pixels of two parts differ, and by how much at worst."""

    picture: DifferencePicture
    # Pixels with a channel past its tolerance; and with another ID, NaN or infinity.
    beyond: int = 0
    mismatched: int = 0
    channels: dict[str, None] = field(default_factory=dict)
    largest: float = 0.0
    worst: str = ""

    def __str__(self) -> str:
        width, height = self.picture.size
        return (
            f"{self.beyond} of {width * height} pixels differ, in {', '.join(self.channels)}; "
            f"{self.worst}"
        )


def compare_pixels(golden: FilePart, new: FilePart, tolerance: float | None) -> PixelDifference:
    """Over the channels that both have. The data windows must be the same."""
    window, found = golden.window, PixelDifference(DifferencePicture(golden.window.size))
    limits = {
        name: None if _is_id(name, golden) else _limit(type, tolerance)
        for name, type in golden.channels.items()
        if name in new.channels and (type == ID_TYPE) == (new.channels[name] == ID_TYPE)
    }
    for first, end in _bands(golden):
        before, after = golden.read(first, end), new.read(first, end)
        beyond = np.zeros((end - first, window.width), bool)
        severity = np.zeros(beyond.shape, np.float32)
        for name, limit in limits.items():
            if np.array_equal(before[name], after[name]):
                continue
            error = _error(before[name], after[name], is_exact=limit is None)
            if not (is_past := error > (limit or 0)).any():
                continue
            beyond |= is_past
            np.maximum(severity, error * is_past, out=severity)
            found.channels[name] = None
            y, x = np.unravel_index(error.argmax(), error.shape)
            if error[y, x] > found.largest:
                found.largest = float(error[y, x])
                was = _value(before[name][y, x], golden.channels[name])
                now = _value(after[name][y, x], new.channels[name])
                place = f"({window.x0 + x}, {first + y})"
                found.worst = f"{name} at {place} was {was} and is {now}"
        found.beyond += int(beyond.sum())
        found.mismatched += int(np.isinf(severity).sum())
        found.picture.add(first - window.y0, _luminance(before, golden), severity)
    return found


def _bands(part: FilePart) -> Iterator[tuple[int, int]]:
    window = part.window
    blocks = _BAND_SAMPLES // (window.width * len(part.channels) * _BLOCK_ROWS)
    step = max(1, blocks) * _BLOCK_ROWS
    return ((y, min(y + step, window.y1)) for y in range(window.y0, window.y1, step))


def _is_id(name: str, part: FilePart) -> bool:
    """A float may be an ID too, and half of a cryptomatte's are smaller than any tolerance."""
    mattes = tuple(
        str(value)
        for key, value in part.attributes.items()
        if key.startswith("cryptomatte/") and key.endswith("/name")
    )
    is_matte = "." in name and name.startswith(mattes)
    return part.channels[name] == ID_TYPE or is_matte or bool(_ID_NAME.search(name))


def _top_code(type: str) -> int | None:
    return 2 ** int(type.removesuffix("-bit")) - 1 if type.endswith("-bit") else None


def _limit(type: str, tolerance: float | None) -> float:
    if top := _top_code(type):
        wanted = max(1 / top, _BETWEEN_DEVICES) if tolerance is None else min(tolerance, 1)
        # Between two codes, where rounding to float32 cannot decide.
        return (math.floor(wanted * top + 1e-6) + 0.5) / top
    if tolerance is None:
        return _HALF_STEP if type == "half" else _BETWEEN_DEVICES
    return tolerance


def _error(before: np.ndarray, after: np.ndarray, is_exact: bool) -> np.ndarray:
    """Relative to max(1, value). It is infinite where no tolerance may apply."""
    with np.errstate(all="ignore"):
        is_same = (before == after) | (np.isnan(before) & np.isnan(after))
        error = np.full(before.shape, np.inf, np.float32)
        if not is_exact:
            relative = np.abs(after - before) / np.maximum(1, np.abs(before))
            are_finite = np.isfinite(before) & np.isfinite(after)
            np.minimum(relative, np.finfo(np.float32).max, out=error, where=are_finite)
    error[is_same] = 0
    return error


def _value(value: np.generic, type: str) -> str:
    top = _top_code(type)
    return str(round(value.item() * top)) if top else str(value)


def _luminance(rows: dict[str, np.ndarray], part: FilePart) -> np.ndarray:
    """Roughly as a display would show it: it only has to be recognised."""
    name = "G" if "G" in rows else next(iter(rows))
    with np.errstate(invalid="ignore"):
        grey = np.fmin(np.fmax(rows[name].astype(np.float32), 0), 1)
        if part.attributes.get("alpha") == "straight" and "A" in rows:
            grey *= np.fmin(np.fmax(rows["A"], 0), 1)
    return grey if _top_code(part.channels[name]) else np.sqrt(grey)
