"""A picture of where two pictures differ: the golden in dim grey, under coloured marks."""

from pathlib import Path

import numpy as np

_LARGEST_SIDE = 2048
# The colour of a mark, by the logarithm of the error.
_RAMP = {-3.0: (0, 110, 255), -2.0: (0, 220, 120), -1.0: (255, 220, 0), 0.0: (255, 30, 0)}
_MISMATCH = (255, 0, 255)
_DIMMED = 110
# Marks that cover less of the picture than this would be missed, so they are drawn larger.
_SPARSE, _MARK_RADIUS_PER_PIXEL = 1e-3, 1 / 400


class DifferencePicture:
    """Gathers errors band by band, and draws them.

    A large picture is reduced, and each pixel keeps the worst of those it stands for.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self._step = -(-max(size) // _LARGEST_SIDE)
        shape = [-(-side // self._step) for side in reversed(size)]
        self._grey, self._errors = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)

    def add(self, first: int, grey: np.ndarray, errors: np.ndarray) -> None:
        step = self._step
        kept, top = grey[-first % step :: step, ::step], -(-first // step)
        self._grey[top : top + len(kept)] = kept * _DIMMED
        if errors.any():
            narrow = np.maximum.reduceat(errors, range(0, errors.shape[1], step), axis=1)
            np.maximum.at(self._errors, (first + np.arange(len(errors))) // step, narrow)

    def save(self, path: Path) -> None:
        from PIL import Image

        errors = self._errors
        if np.count_nonzero(errors) < _SPARSE * errors.size:
            errors = _grown(errors, round(max(errors.shape) * _MARK_RADIUS_PER_PIXEL))
        pixels, marked = np.stack([self._grey] * 3, 2), errors > 0
        levels = np.log10(errors[marked])
        ramps = zip(*_RAMP.values(), strict=True)
        pixels[marked] = np.stack([np.interp(levels, list(_RAMP), ramp) for ramp in ramps], 1)
        pixels[np.isinf(errors)] = _MISMATCH
        Image.fromarray(pixels).save(path, "PNG", compress_level=1)


def _grown(errors: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(2):
        padded = np.pad(errors, ((radius, radius), (0, 0)))
        errors = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, 0).max(2).T
    return errors
