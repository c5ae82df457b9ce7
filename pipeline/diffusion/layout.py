"""The latent's size, and its windows and tiles. None of them depends on the memory that is free."""

import math
from typing import NamedTuple

import numpy as np

from .model import ModelShape

LatentSize = tuple[int, int]
LAYOUT_PIXELS_PER_LATENT = 8
# In latent pixels. The autoencoder makes this much of a large picture at a time, and takes its
# statistics from a survey of runs spread across the picture.
TILE, SURVEY, _SURVEY_RUNS = 64, 96, 8
# Stable Diffusion's own side. A smaller window would only add work.
_SMALLEST_WINDOW = 64
# A model copes with this many times its own area before its pictures fall apart.
_LARGEST_WHOLE = 2.25
# Windows are denoised together up to this area.
_GROUP_AREA = 2 * 64 * 64


def default_latent(layout: tuple[float, float], shape: ModelShape) -> LatentSize:
    sides = [side / LAYOUT_PIXELS_PER_LATENT for side in layout]
    area = math.prod(shape.native)
    if math.prod(map(_ceil, sides)) < area:
        sides = [side * math.sqrt(area / math.prod(sides)) for side in sides]
    width, height = (max(_ceil(side), shape.multiple) for side in sides)
    return _in_patches((width, height), shape)


def _in_patches(size: LatentSize, shape: ModelShape) -> LatentSize:
    """Rounded up, for a transformer."""
    patch = shape.multiple if shape.traits.is_flow else 1
    return size[0] + -size[0] % patch, size[1] + -size[1] % patch


def _ceil(number: float) -> int:
    return max(1, math.ceil(number - 1e-9))


def smaller(size: LatentSize, shape: ModelShape) -> LatentSize | None:
    """About half the area, unless that leaves too little to make a picture of."""
    width, height = (round(side / math.sqrt(2)) for side in size)
    if width * height < math.prod(shape.native) / 5 or min(width, height) < max(shape.multiple, 2):
        return None
    less = _in_patches((width, height), shape)
    return None if less == size else less


def window_for(size: LatentSize, shape: ModelShape, given: LatentSize | None) -> LatentSize:
    floor = 1 if shape.family == "pixel" else _SMALLEST_WINDOW
    window = given or (max(shape.native[0], floor), max(shape.native[1], floor))
    if not given and math.prod(size) <= _LARGEST_WHOLE * math.prod(window):
        window = size
    if longest := shape.longest_window:
        window = min(window[0], longest), min(window[1], longest)
    width, height = (
        min(pair) // shape.multiple * shape.multiple for pair in zip(size, window, strict=True)
    )
    return width, height


def group_size(window: LatentSize) -> int:
    return max(1, _GROUP_AREA // math.prod(window))


class WindowSpans(NamedTuple):
    """The windows along one axis."""

    # (windows, length): the latent pixels that each covers, and their shares of the result.
    indices: np.ndarray
    weights: np.ndarray


def window_spans(side: int, length: int, wraps: bool) -> WindowSpans:
    """Neighbours overlap by a third or more, and each fades out towards its edges."""
    stride = max(1, length * 2 // 3)
    if wraps:
        count = math.ceil(side / stride)
        starts = np.arange(count) * side // count
    else:
        count = math.ceil((side - length) / stride) + 1
        starts = np.arange(count) * (side - length) // max(1, count - 1)
    indices = (starts[:, np.newaxis] + np.arange(length)) % side
    taper = np.broadcast_to(np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2, indices.shape)
    totals = np.bincount(indices.ravel(), taper.ravel(), side)
    return WindowSpans(indices, (taper / totals[indices]).astype(np.float32))


def decodes_whole(size: LatentSize, wrap: tuple[bool, bool], shape: ModelShape) -> bool:
    return not any(wrap) and math.prod(size) <= max(SURVEY**2, 1.1 * math.prod(shape.native))


def survey_indices(side: int) -> np.ndarray:
    if side <= SURVEY:
        return np.arange(side)
    length = SURVEY // _SURVEY_RUNS
    starts = (2 * np.arange(_SURVEY_RUNS) + 1) * side // (2 * _SURVEY_RUNS) - length // 2
    return (starts[:, np.newaxis] + np.arange(length)).ravel()


class TileSpan(NamedTuple):
    """An autoencoder's tile along one axis: what is read, what of it is kept, and where."""

    indices: np.ndarray
    skip: int
    start: int
    length: int


def tiles_along(side: int, halo: int, wraps: bool) -> list[TileSpan]:
    """All read the same length, so that one compiled network serves them all."""
    if not wraps and side <= TILE + 2 * halo:
        return [TileSpan(np.arange(side), 0, 0, side)]
    core = math.ceil(side / math.ceil(side / TILE))
    length, tiles = core + 2 * halo, []
    for start in range(0, side, core):
        first = start - halo if wraps else min(max(start - halo, 0), side - length)
        indices = np.arange(first, first + length) % side
        tiles.append(TileSpan(indices, start - first, start, min(core, side - start)))
    return tiles
