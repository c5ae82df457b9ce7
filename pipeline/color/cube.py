"""Bakes a function of colour into a `.cube` file, and measures how near that comes."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import PyOpenColorIO as ocio

from ..base.errors import JobError
from ..base.limits import CUBE_SIZE

# From an array of (count, 3) float32 to another.
ColorFunction = Callable[[np.ndarray], np.ndarray]

# The ACES 2.0 views for SDR reach white here.
SHAPER_TOP = 128.0
# The shaper is a logarithm that flattens below this, ten stops under white.
_TOE = 2.0**-10
_SHAPER_ENTRIES = 32769
_TRIALS = 1 << 18


class Cube(NamedTuple):
    """A `.cube` file, with its error over its domain, in units of max(1, value)."""

    text: bytes
    has_shaper: bool
    largest_error: float
    # What 99 of 100 colours stay within.
    usual_error: float


def bake_cube(function: ColorFunction, is_scene_linear: bool, size: int = CUBE_SIZE) -> Cube:
    """Its domain is 0 to 1, or with the shaper that scene-linear input gets, 0 to `SHAPER_TOP`."""
    if is_scene_linear:
        inputs = np.linspace(0, SHAPER_TOP, _SHAPER_ENTRIES)
        shaper = np.log1p(inputs / _TOE) / np.log1p(SHAPER_TOP / _TOE)
    else:
        inputs = shaper = np.array([0.0, 1.0])

    def unshaped(places: np.ndarray) -> np.ndarray:
        """Inverts the shaper as a reader interpolates it, so its steps add no error."""
        return np.interp(places, shaper, inputs).astype(np.float32)

    steps = np.linspace(0, 1, size)
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    lattice = unshaped(np.stack([red, green, blue], axis=-1).reshape(-1, 3))
    trials = unshaped(np.random.default_rng(0).random((_TRIALS, 3)))
    table, expected = _finite(function, lattice), _finite(function, trials)

    places = np.interp(trials, inputs, shaper).astype(np.float32)
    error = np.abs(_looked_up(table, size, places) - expected) / np.maximum(1, np.abs(expected))
    text = _text(table, size, shaper if is_scene_linear else None)
    return Cube(text, is_scene_linear, float(error.max()), float(np.quantile(error.max(1), 0.99)))


def _finite(function: ColorFunction, colors: np.ndarray) -> np.ndarray:
    results = function(colors)
    if not (is_finite := np.isfinite(results).all(axis=1)).all():
        color = ", ".join(f"{channel:.4g}" for channel in colors[is_finite.argmin()])
        raise JobError(f"a LUT holds only finite numbers, and the result for ({color}) is not")
    return results


def _looked_up(table: np.ndarray, size: int, places: np.ndarray) -> np.ndarray:
    lut = ocio.Lut3DTransform(size)
    # OpenColorIO has blue change fastest, and the file red.
    lut.setData(table.reshape(size, size, size, 3).transpose(2, 1, 0, 3).ravel())
    lut.setInterpolation(ocio.INTERP_TETRAHEDRAL)
    ocio.Config.CreateRaw().getProcessor(lut).getDefaultCPUProcessor().applyRGB(places)
    return places


def _text(table: np.ndarray, size: int, shaper: np.ndarray | None) -> bytes:
    file = io.BytesIO()
    if shaper is None:
        header, rows = f"LUT_3D_SIZE {size}", table
    else:
        header = f"LUT_1D_SIZE {len(shaper)}\nLUT_1D_INPUT_RANGE 0.0 {SHAPER_TOP}\n"
        header += f"LUT_3D_SIZE {size}\nLUT_3D_INPUT_RANGE 0.0 1.0"
        rows = np.concatenate([np.repeat(shaper[:, np.newaxis], 3, axis=1), table])
    np.savetxt(file, rows, fmt="%.7f", header=header, comments="")
    return file.getvalue()
