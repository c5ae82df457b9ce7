"""Warps as they are defined, in float64, and as oiiotool makes them."""

import shutil
import subprocess

import numpy as np
import pytest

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
    from scipy import ndimage

    planes = np.moveaxis(pixels.astype(np.float64), 2, 0)
    at = [y - 0.5, x - 0.5]
    return np.dstack([ndimage.map_coordinates(p, at, order=order, mode=mode) for p in planes])


def grey(levels):
    return np.dstack([levels] * 3).astype(np.float32)


def waves(x, y, period, degrees=20):
    """Stripes from 0 to 1."""
    angle = np.radians(degrees)
    return 0.5 + 0.5 * np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period)
