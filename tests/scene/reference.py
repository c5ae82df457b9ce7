"""Compositing in float64 NumPy, for premultiplied pictures."""

import numpy as np

LUMA = (0.2126, 0.7152, 0.0722)
# The share of the source and of the destination, from the other's alpha.
PORTER_DUFF = {
    "source-in": lambda source, destination: (destination, 0),
    "source-out": lambda source, destination: (1 - destination, 0),
    "source-atop": lambda source, destination: (destination, 1 - source),
    "destination-over": lambda source, destination: (1 - destination, 1),
    "destination-in": lambda source, destination: (0, source),
    "destination-out": lambda source, destination: (0, 1 - source),
    "destination-atop": lambda source, destination: (1 - destination, source),
    "xor": lambda source, destination: (1 - destination, 1 - source),
}


def rgba(pixels):
    pixels = np.asarray(pixels, np.float64)
    return pixels if pixels.shape[2] == 4 else np.dstack([pixels, np.ones(pixels.shape[:2])])


def over(*pictures):
    """From the bottom up."""
    result = rgba(pictures[0])
    for picture in map(rgba, pictures[1:]):
        result = picture + result * (1 - picture[..., 3:])
    return result


def on_canvas(pixels, at, size):
    """With its top left corner there, and transparent elsewhere."""
    (height, width), margin = pixels.shape[:2], 200
    canvas = np.zeros((size[1] + 2 * margin, size[0] + 2 * margin, 4))
    x, y = at[0] + margin, at[1] + margin
    canvas[y : y + height, x : x + width] = rgba(pixels)
    return canvas[margin:-margin, margin:-margin]


def mix(before, after, level):
    level = np.asarray(level, np.float64)
    level = level[..., None] if level.ndim == 2 else level
    return before * (1 - level) + after * level
