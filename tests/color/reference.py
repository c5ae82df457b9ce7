"""OpenColorIO's own CPU processor, and inputs to compare on."""

import numpy as np
import PyOpenColorIO as ocio

CONFIG = ocio.Config.CreateFromFile("ocio://studio-config-v4.0.0_aces-v2.0_ocio-v2.5")
TOLERANCE = 2e-4


def through(pixels, *transform):
    rgba = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., :3] = pixels
    CONFIG.getProcessor(*transform).getOptimizedCPUProcessor(ocio.OPTIMIZATION_NONE).applyRGBA(rgba)
    return rgba[..., :3]


def unit_cube():
    """Random colours from 0 to 1, a grey ramp, and the cube's corners."""
    pixels = np.random.default_rng(1).random((48, 67, 3), np.float32)
    pixels[0] = np.linspace(0, 1, 67)[:, np.newaxis]
    pixels[1, :8] = [[i & 1, i >> 1 & 1, i >> 2] for i in range(8)]
    return pixels


def scene():
    """ACEScg, from 10 stops under the unit cube to 4 over."""
    stops = np.random.default_rng(2).uniform(-10, 4, (48, 67, 1))
    return (unit_cube() * 2**stops).astype(np.float32)


def views():
    return [
        (display, view) for display in CONFIG.getDisplays() for view in CONFIG.getViews(display)
    ]


def spaces():
    every = CONFIG.getColorSpaces(ocio.SEARCH_REFERENCE_SPACE_ALL, ocio.COLORSPACE_ALL)
    return [space.getName() for space in every]
