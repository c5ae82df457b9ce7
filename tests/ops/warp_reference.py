"""Warps as they are defined, in float64, and as oiiotool makes them."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy import ndimage

from ..support import read_image

needs_oiiotool = pytest.mark.skipif(not shutil.which("oiiotool"), reason="needs oiiotool")


def oiiotool(studio, *args):
    path = studio.path("exr")
    subprocess.run(["oiiotool", *map(str, args), "-d", "float", "-o", path], check=True)
    return read_image(path)[0]


def centres(width, height):
    """The x and y of each pixel's centre."""
    return np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)


def sources(matrix, width, height):
    """Where each pixel of the result lies in the input."""
    x, y = centres(width, height)
    back = np.tensordot(np.linalg.inv(matrix), [x, y, np.ones_like(x)], 1)
    return back[0] / back[2], back[1] / back[2]


def interpolated(pixels, x, y, mode="grid-constant", order=1):
    planes = np.moveaxis(pixels.astype(np.float64), 2, 0)
    at = [y - 0.5, x - 0.5]
    return np.dstack([ndimage.map_coordinates(p, at, order=order, mode=mode) for p in planes])


def grey(levels):
    return np.dstack([levels] * 3).astype(np.float32)


def zone_plate(x, y, side):
    """Rings from 0 to 1. They are two pixels apart at the middle of each edge."""
    return 0.5 + 0.5 * np.cos(np.pi * ((x - side / 2) ** 2 + (y - side / 2) ** 2) / side)


def assert_no_aliasing(found, x, y, side):
    """`found` is a zone plate that was read at x and y."""
    # The rings' cycles for each pixel of the result.
    waves = (x - side / 2) / side, (y - side / 2) / side
    steps = [np.gradient(position) for position in (x, y)]
    cycles = np.hypot(*(waves[0] * steps[0][axis] + waves[1] * steps[1][axis] for axis in (0, 1)))
    inside = ndimage.binary_erosion(
        (np.minimum(x, y) > 0) & (np.maximum(x, y) < side), iterations=5
    )
    too_fine = inside & (cycles > 1) & (np.hypot(*waves) < 0.45)
    assert too_fine.sum() > 100
    # Read at points, it would be off by 0.5.
    assert np.abs(zone_plate(x, y, side) - 0.5)[too_fine].max() > 0.49
    assert np.abs(found[too_fine, 0] - 0.5).max() < 0.04
