"""Threshold maps for dithering: squares that hold each level from 0 to 1 once."""

from functools import cache

import numpy as np


@cache
def thresholds(kind: str) -> np.ndarray:
    ranks = _bayer(16) if kind == "ordered" else _void_and_cluster(64)
    # The margin keeps a value that is a whole code, give or take rounding, on that code.
    return (0.01 + 0.98 * (ranks + 0.5) / ranks.size).astype(np.float32)


def _bayer(side: int) -> np.ndarray:
    if side == 1:
        return np.zeros((1, 1))
    half = 4 * _bayer(side // 2)
    return np.block([[half, half + 2], [half + 3, half + 1]])


def _void_and_cluster(side: int) -> np.ndarray:
    """After Ulichney (1993): each next point goes into the largest void, which gives blue noise.

    Energies are integers, so the map is the same on every machine.
    """
    distance = np.minimum(np.arange(side), side - np.arange(side))
    squared = distance[:, np.newaxis] ** 2 + distance**2
    # The long tail spaces the first few points; the jitter keeps them off a lattice.
    bump = np.rint(2**24 * np.exp(-squared / 4.5) + 2**22 / (1 + squared)).astype(np.int64)
    bumps = np.tile(bump, (2, 2))
    energy = np.random.RandomState(0).randint(0, 2**18, (side, side)).astype(np.int64)
    ranks = np.zeros((side, side))
    for rank in range(side * side):
        y, x = divmod(int(energy.argmin()), side)
        ranks[y, x] = rank
        energy += bumps[side - y : 2 * side - y, side - x : 2 * side - x]
        energy[y, x] += 2**48
    return ranks
