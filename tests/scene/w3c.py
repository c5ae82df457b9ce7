"""Blending as W3C Compositing and Blending Level 1 defines it, in float64, one pixel at a time."""

import math

import numpy as np


def screen(b, s):
    return b + s - b * s


def hard_light(b, s):
    return b * 2 * s if s <= 0.5 else screen(b, 2 * s - 1)


def soft_light(b, s):
    if s <= 0.5:
        return b - (1 - 2 * s) * b * (1 - b)
    return b + (2 * s - 1) * ((((16 * b - 12) * b + 4) * b if b <= 0.25 else math.sqrt(b)) - b)


def lum(c):
    return c @ (0.3, 0.59, 0.11)


def set_lum(c, level):
    c = c + (level - lum(c))
    low, high = c.min(), c.max()
    if low < 0:
        c = level + (c - level) * level / (level - low)
    if high > 1:
        c = level + (c - level) * (1 - level) / (high - level)
    return c


def set_sat(c, saturation):
    low, middle, high = np.argsort(c)
    result = np.zeros(3)
    if c[high] > c[low]:
        result[middle] = (c[middle] - c[low]) * saturation / (c[high] - c[low])
        result[high] = saturation
    return result


UNCLAMPED = {
    "normal": lambda b, s: s,
    "add": lambda b, s: b + s,
    "subtract": lambda b, s: max(b - s, 0),
    "multiply": lambda b, s: b * s,
    "darken": min,
    "lighten": max,
    "difference": lambda b, s: abs(b - s),
    "screen": lambda b, s: max(b, s) if max(b, s) > 1 else screen(b, s),
}
SEPARABLE = {
    "overlay": lambda b, s: hard_light(s, b),
    "color-dodge": lambda b, s: 0 if b == 0 else 1 if s == 1 else min(1, b / (1 - s)),
    "color-burn": lambda b, s: 1 if b == 1 else 0 if s == 0 else 1 - min(1, (1 - b) / s),
    "hard-light": hard_light,
    "soft-light": soft_light,
    "exclusion": lambda b, s: b + s - 2 * b * s,
}
WHOLE = {
    "hue": lambda b, s: set_lum(set_sat(s, np.ptp(b)), lum(b)),
    "saturation": lambda b, s: set_lum(set_sat(b, np.ptp(s)), lum(b)),
    "color": lambda b, s: set_lum(s, lum(b)),
    "luminosity": lambda b, s: set_lum(b, lum(s)),
}
MODES = [*UNCLAMPED, *SEPARABLE, *WHOLE]


def composite(mode, backdrop, source):
    """From straight RGBA to premultiplied."""
    (b, ab), (s, alpha) = ((pixel[:3], pixel[3]) for pixel in (backdrop, source))
    if mode in UNCLAMPED:
        blended = np.array(list(map(UNCLAMPED[mode], b, s)))
    elif mode in SEPARABLE:
        blended = np.array(list(map(SEPARABLE[mode], b.clip(0, 1), s.clip(0, 1))))
    else:
        blended = WHOLE[mode](b.clip(0, 1), s.clip(0, 1))
    mixed = (1 - ab) * s + ab * blended
    return [*(alpha * mixed + (1 - alpha) * ab * b), alpha + ab * (1 - alpha)]
