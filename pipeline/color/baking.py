"""Bakes colour steps into a table, and measures how far the table strays from them.

The grid's axes are a colour's level, in octaves, and two ratios between its channels. A view bends
most between hues, and this gives hues several times the points that a cube of red, green and blue
would. Within an octave the level is linear, so a kernel finds it in a float's bits.

No grid of a useful size holds a view to one code everywhere, since a gamut has edges. So each cell
is measured, and only those that pass are trusted. `shaders/baked.wgsl` sends all other colours
through the steps themselves.

A point is a word with 10 bits for each channel, and in bit 30 whether the cell that it begins is
trusted. A grid with two words a point has 10 more bits of each channel in the second.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..graph.nodes import Affine, Shade, Step

# As in `baked.wgsl`. The lift is added to each channel, which puts black on the lowest level.
# The top level is 64, since near 128 the SDR views of ACES 2.0 turn a few scattered colours black.
_LIFT, _OCTAVES = 2.0**-8, 14
_LEVEL_WEIGHTS = (0.3125, 0.625, 0.0625)
# In codes. A cell is measured at its corners and halfway between them, where a smooth curve strays
# most. A kink can stray twice as far between those places, and so can a cell next to a steep one.
_TRUSTED_ERROR, _STEEP_ERROR = 0.45, 0.9
# The places in each octave at which the finished table is tried.
_TRIALS = 1 << 16


class Grid(NamedTuple):
    """How finely a bake samples colours, and how many bits the outputs that use it may have."""

    bits: int
    per_octave: int
    side: int
    words: int


GRIDS = (Grid(8, 8, 64, 1), Grid(10, 12, 96, 2))


class Bake(NamedTuple):
    """A table's words, and the largest error found in its trusted cells, in output codes."""

    words: np.ndarray
    error: float


def bake(steps: Sequence[Step], grid: Grid, threads: int, check_stop: Callable[[], None]) -> Bake:
    """The steps are matrices, and shades that the host can run."""
    baker = _Baker(steps, grid, check_stop)
    pool = ThreadPoolExecutor(threads, "baking")
    try:
        list(pool.map(baker.sample, range(_OCTAVES)))
        trusted = baker.trusted()
        tried = pool.map(baker.trial, range(_OCTAVES), itertools.repeat(trusted))
        error = max(float(baker.errors.max(initial=0, where=trusted)), *tried)
    finally:
        pool.shutdown(cancel_futures=True)
    return Bake(baker.words(trusted), error)


class _Baker:
    """One bake while it is being made. Threads may work on different octaves."""

    def __init__(self, steps: Sequence[Step], grid: Grid, check_stop: Callable[[], None]) -> None:
        self._steps, self._grid, self._check_stop = steps, grid, check_stop
        self._white, self._top_code = 1023 * 1024 ** (grid.words - 1), 2**grid.bits - 1
        cells = _OCTAVES * grid.per_octave, grid.side, grid.side
        self._points = np.zeros((*(count + 1 for count in cells), 3), np.uint32)
        # Of each cell, in codes. It is not a number where the steps give none.
        self.errors = np.zeros(cells, np.float32)

    def sample(self, octave: int) -> None:
        """Fills in the octave's points, and measures its cells."""
        count, side = self._grid.per_octave, self._grid.side
        first, halves = octave * count, np.arange(2 * side + 1) / 2
        levels = first + np.arange(2 * count + 1) / 2
        exact = self._exact(*np.ix_(levels, halves, halves))
        points = np.rint(np.clip(np.nan_to_num(exact[::2, ::2, ::2]), 0, 1) * self._white)
        self._points[first : first + count + 1] = points
        points /= self._white
        errors = self.errors[first : first + count]
        # Each edge of a tetrahedron leads from a point to one that is further along these axes.
        for way in itertools.product((0, 1), repeat=3):
            starts = points[tuple(slice(None, -1 if along else None) for along in way)]
            ends = points[tuple(slice(along, None) for along in way)]
            middles = exact[tuple(slice(along, None, 2) for along in way)]
            strays = self._in_codes((starts + ends) / 2 - middles)
            sides = ([slice(None)] if along else [slice(-1), slice(1, None)] for along in way)
            for edges in itertools.product(*sides):
                np.maximum(errors, strays[edges], out=errors)

    def trusted(self) -> np.ndarray:
        """For each cell."""
        around = np.pad(self.errors, 1)
        for _ in range(3):
            around = np.maximum(np.maximum(around[:-2], around[1:-1]), around[2:])
            around = np.moveaxis(around, 0, -1)
        trusted: np.ndarray = (self.errors <= _TRUSTED_ERROR) & (around <= _STEEP_ERROR)
        # At the rim a channel passes 0, where a view clamps it and its curves are steepest.
        trusted[:, [0, -1], :] = trusted[:, :, [0, -1]] = False
        return trusted

    def trial(self, octave: int, trusted: np.ndarray) -> float:
        """The largest error at scattered places, which had no part in choosing the cells."""
        count, side = self._grid.per_octave, self._grid.side
        places = np.random.default_rng(octave).random((_TRIALS, 3)) * (count, side, side)
        places[:, 0] += octave * count
        places = places[trusted[*places.astype(int).T]]
        if not len(places):
            return 0.0
        strays = self._in_codes(self._interpolated(places) - self._exact(*places.T))
        return float(np.nan_to_num(strays, nan=np.inf).max(initial=0))

    def words(self, trusted: np.ndarray) -> np.ndarray:
        words = np.zeros((*self._points.shape[:3], self._grid.words), np.uint32)
        for word, channel in itertools.product(range(self._grid.words), range(3)):
            field = self._points[..., channel] >> 10 * (self._grid.words - 1 - word)
            words[..., word] |= (field & 1023) << 10 * channel
        words[:-1, :-1, :-1, 0] |= trusted.astype(np.uint32) << 30
        return words.reshape(-1)

    def _exact(self, level: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
        """What the steps make of the colours at those places of the grid."""
        self._check_stop()
        octave, fraction = np.divmod(level / self._grid.per_octave, 1)
        green, blue = green / self._grid.side, blue / self._grid.side
        channels = 2 * (1 - green) * (1 - blue), 2 * green * (1 - blue), blue
        hue_level = sum(w * each for w, each in zip(_LEVEL_WEIGHTS, channels, strict=True))
        scale = _LIFT * 2**octave * (1 + fraction) / hue_level
        pixels = np.ones((*scale.shape, 4), np.float32)
        for index, channel in enumerate(channels):
            pixels[..., index] = channel * scale - _LIFT
        with np.errstate(all="ignore"):
            for step in self._steps:
                _apply(step, pixels.reshape(-1, 4))
        return pixels[..., :3]

    def _interpolated(self, places: np.ndarray) -> np.ndarray:
        corner, rows = places.astype(int), np.arange(len(places))
        fractions = places - corner
        last = self._points[*corner.T].astype(float)
        total: np.ndarray = last.copy()
        for axes in np.argsort(-fractions).T:
            corner[rows, axes] += 1
            point = self._points[*corner.T].astype(float)
            total += (point - last) * fractions[rows, axes, np.newaxis]
            last = point
        return total / self._white

    def _in_codes(self, differences: np.ndarray) -> np.ndarray:
        red, green, blue = np.moveaxis(np.abs(differences), -1, 0)
        largest: np.ndarray = np.maximum(np.maximum(red, green), blue)
        return np.minimum(largest, 1) * self._top_code


def _apply(step: Step, pixels: np.ndarray) -> None:
    if isinstance(step, Affine):
        # With alpha at 1, the fourth column adds the offsets.
        pixels[:, :3] = pixels @ np.array(step.rows, np.float32).T
    else:
        assert isinstance(step, Shade) and step.on_host
        step.on_host(pixels)
        pixels[:, 3] = 1
