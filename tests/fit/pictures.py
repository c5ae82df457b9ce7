"""Plates, and what OpenColorIO and SciPy make of them. Run it to write the 1080p ones."""

import sys
from pathlib import Path

import numpy as np
import PyOpenColorIO as ocio
from scipy import fft, ndimage

from ..support import write_image

GRADE = {
    "slope": [1.12, 0.96, 0.87],
    "offset": [-0.02, 0.015, 0.04],
    "power": [0.93, 1.05, 1.14],
    "saturation": 0.82,
}
MOVE = {"translate": [13.4, -7.7], "rotate": 2.3, "scale": 1.035}


def clouds(width, height, seed):
    """Of unit variance, with a photograph's spectrum."""
    noise = fft.rfft2(np.random.default_rng(seed).standard_normal((height, width), np.float32))
    frequency = np.hypot(fft.fftfreq(height)[:, np.newaxis], fft.rfftfreq(width))
    field = fft.irfft2(noise / (frequency + 1 / width) ** 1.3, (height, width))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def scene(width, height):
    """Scene-linear, over about ten stops."""
    light, *tints = (clouds(width, height, seed) for seed in range(4))
    return 0.18 * 2 ** (1.6 * light[..., np.newaxis] + 0.5 * np.dstack(tints))


def graded(plate, cdl):
    """From ACEScg, through a CDL in ACEScct and the ACES 2.0 view, to 8 bits."""
    view = ocio.DisplayViewTransform(
        "ACEScct", "sRGB - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"
    )
    chain = ocio.GroupTransform([ocio.ColorSpaceTransform("ACEScg", "ACEScct"), cdl, view])
    pixels = np.array(plate, np.float32, order="C")
    config = ocio.Config.CreateFromFile("ocio://default")
    config.getProcessor(chain).getOptimizedCPUProcessor(ocio.OPTIMIZATION_LOSSLESS).applyRGB(pixels)
    return np.round(pixels.clip(0, 1) * 255).astype(np.uint8)


def placement(width, height, translate, rotate, scale):
    """The matrix from a plate's coordinates to where it is moved, about its centre."""
    turn, centre = np.radians(rotate), np.array([width, height]) / 2
    linear = scale * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    return np.vstack([np.c_[linear, centre + translate - linear @ centre], (0, 0, 1)])


def corner_error(width, height, found, true):
    corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
    difference = placement(width, height, **found) - placement(width, height, **true)
    return np.linalg.norm(difference @ corners, axis=0).max()


def two_plates(width, height, move, noise=0.02):
    """Two views of a larger scene, each with noise of its own."""
    margin, rng = width // 8, np.random.default_rng(5)
    world = scene(width + 2 * margin, height + 2 * margin) ** 0.4
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    x, y, _ = np.tensordot(np.linalg.inv(placement(width, height, **move)), [x, y, x * 0 + 1], 1)
    places = y + margin - 0.5, x + margin - 0.5
    moved = np.dstack([ndimage.map_coordinates(world[..., c], places) for c in range(3)])
    views = world[margin:-margin, margin:-margin], moved
    return [(view + rng.normal(0, noise, view.shape)).astype(np.float16) for view in views]


def write_grade(folder, width, height):
    plate = scene(width, height).astype(np.float16)
    write_image(folder / "plate.exr", plate)
    write_image(folder / "graded.png", graded(plate, ocio.CDLTransform(*GRADE.values())))
    return plate


def write_move(folder, width, height, move=MOVE):
    for name, pixels in zip(("a.exr", "b.exr"), two_plates(width, height, move), strict=True):
        write_image(folder / name, pixels)


if __name__ == "__main__":
    write_grade(Path(sys.argv[1]), 1920, 1080)
    write_move(Path(sys.argv[1]), 1920, 1080)
