"""Makes each level of a mip-map from the one before, a band at a time.

The sizes and the filter are those of OpenImageIO's `make_texture`, which holds a picture whole.
"""

from typing import NamedTuple

import numpy as np

Size = tuple[int, int]


def level_sizes(size: Size) -> list[Size]:
    """Each is half the last, rounded down, until one pixel is left."""
    width, height = size
    return [(max(width >> n, 1), max(height >> n, 1)) for n in range(max(size).bit_length())]


class _Taps(NamedTuple):
    """For each pixel along a halved axis: the two on either side of its centre, and their mix."""

    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray

    @classmethod
    def halving(cls, length: int) -> "_Taps":
        count = max(length // 2, 1)
        low, rest = np.divmod((2 * np.arange(count) + 1) * length - count, 2 * count)
        # A weight of 0 would make NaN of an infinity.
        weight = np.where(rest, rest / (2 * count), 0.5)
        return cls(low, low + (rest > 0), weight.astype(np.float32))


def _mixed(low: np.ndarray, high: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """In the place of `low` and `high`."""
    with np.errstate(all="ignore"):
        low *= 1 - weight
        high *= weight
        low += high
    return low


class Halver:
    """Takes one level's rows from the top down, and gives the next level's."""

    def __init__(self, size: Size) -> None:
        self._across, self._down = map(_Taps.halving, size)
        # The rows that it has taken and given, and the last one taken.
        self._taken, self._given = 0, 0
        self._last: np.ndarray | None = None

    def halve(self, rows: np.ndarray) -> np.ndarray:
        """Both are float32, as (rows, width, channels). The result may have no rows."""
        low, high, weight = self._across
        narrow = _mixed(rows.take(low, 1), rows.take(high, 1), weight[:, None])
        self._taken += len(rows)
        if self._last is not None:
            narrow = np.concatenate([self._last, narrow])
        self._last, top = narrow[-1:].copy(), self._taken - len(narrow)
        ready = slice(self._given, int(np.searchsorted(self._down.high, self._taken)))
        self._given = ready.stop
        low, high, weight = (each[ready] for each in self._down)
        return _mixed(narrow[low - top], narrow[high - top], weight[:, None, None])


class Samples:
    """Turns a file's samples into the numbers that are averaged, and back."""

    def __init__(self, names: list[str], element: str, is_straight: bool) -> None:
        self._element = np.dtype(element)
        self._alpha = names.index("A") if is_straight and "A" in names else None
        self._colors = [i for i, name in enumerate(names) if name in ("R", "G", "B")]
        self._count = len(names)

    def to_average(self, rows: np.ndarray) -> np.ndarray:
        """Straight colour counts by its alpha, so those products follow as more channels."""
        values = rows.astype(np.float32)
        if self._alpha is None:
            return values
        with np.errstate(all="ignore"):
            weighted = values[..., self._colors] * values[..., self._alpha, None]
        return np.concatenate([values, weighted], 2)

    def to_store(self, values: np.ndarray) -> np.ndarray:
        stored = values[..., : self._count].copy()
        with np.errstate(all="ignore"):
            if self._alpha is not None:
                alpha, plain = values[..., self._alpha, None], values[..., self._colors]
                weighted = values[..., self._count :]
                stored[..., self._colors] = np.where(alpha > 0, weighted / alpha, plain)
            if self._element.kind == "u":
                stored += 0.5
            return stored.astype(self._element)
