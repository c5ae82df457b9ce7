"""Interpolation between finished latents."""

import math
from typing import Literal

import numpy as np

LatentMix = Literal["slerp", "lerp"]
# Below this sine of the angle between two latents, the arc is a line or has no direction.
_STRAIGHT = 1e-4


def mixed(start: np.ndarray, end: np.ndarray, amount: float, mix: LatentMix) -> np.ndarray:
    """slerp takes each latent as one vector (Shoemake 1985)."""
    a, b = start.astype(np.float64), end.astype(np.float64)
    weights = 1 - amount, amount
    if mix == "slerp" and (lengths := math.sqrt((a * a).sum() * (b * b).sum())):
        angle = math.acos(min(max((a * b).sum() / lengths, -1), 1))
        if (sine := math.sin(angle)) > _STRAIGHT:
            weights = math.sin(weights[0] * angle) / sine, math.sin(weights[1] * angle) / sine
    return (weights[0] * a + weights[1] * b).astype(np.float32)
