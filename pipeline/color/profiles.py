"""Decides what an embedded ICC profile means, and who applies it.

A profile of a matrix and curves becomes steps of the kernel. Any other is applied by Little CMS
while the file is decoded.
"""

import io
import struct
from functools import lru_cache
from typing import Any

import numpy as np

from ..base.errors import JobError
from .curves import linear_steps
from .icc import colorants, matrix_profile, tag_of
from .space import Space
from .standards import NAMED, PRIMARIES, REC709, Curve, Primaries, Standard

_LEVELS = np.linspace(0, 1, 256)
# How far a profile's curve may lie from a standard one, in 8-bit sRGB codes, and still be it.
_ROUNDING = 0.5


def device_space(profile: bytes) -> str:
    """What the pixels hold: RGB, GRAY, CMYK or another of ICC's names."""
    return profile[16:20].decode("latin-1").strip()


@lru_cache(32)
def meaning_of(profile: bytes, description: str) -> Standard | bytes:
    """The standard space that the profile is; else a profile, as OpenColorIO needs it."""
    if grey := tag_of(profile, b"kTRC"):
        if gamma := _plain_gamma(grey):
            return Standard.measured(REC709, gamma)
        if _is_curve(grey, "srgb"):
            return NAMED["srgb"]
        return matrix_profile(NAMED["srgb"], grey)
    # The name only says which standard to compare it with.
    name = description.lower()
    named = Standard.from_interop(name) or (NAMED["srgb"] if "srgb" in name else None)
    if named is None or not _has_colorants(profile, named.primaries):
        return profile
    curves = (tag_of(profile, tag) for tag in (b"rTRC", b"gTRC", b"bTRC"))
    return named if all(_is_curve(curve, named.curve) for curve in curves) else profile


def primaries_of(profile: bytes) -> Primaries | None:
    """The standard primaries that the profile states, if it does."""
    return next((known for known in PRIMARIES.values() if _has_colorants(profile, known)), None)


def _has_colorants(profile: bytes, primaries: Primaries) -> bool:
    numbers = b"".join(tag_of(profile, name)[8:20] for name in (b"rXYZ", b"gXYZ", b"bXYZ"))
    if len(numbers) < 36:
        return False
    stated = np.frombuffer(numbers, ">i4").reshape(3, 3) / 65536
    return bool(np.allclose(stated, colorants(primaries), rtol=0, atol=2e-3))


def _plain_gamma(curve: bytes) -> float | None:
    if curve.startswith(b"curv\0\0\0\0\0\0\0\0"):
        return 1.0
    if curve.startswith(b"curv\0\0\0\0\0\0\0\1"):
        return int.from_bytes(curve[12:14]) / 256 or None
    if curve.startswith(b"para\0\0\0\0\0\0"):
        return int.from_bytes(curve[12:16]) / 65536 or None
    return None


def _light(curve: bytes) -> np.ndarray:
    """What a curve's tag gives for each of `_LEVELS`."""
    if gamma := _plain_gamma(curve):
        return np.asarray(_LEVELS**gamma)
    if curve.startswith(b"curv"):
        table = np.frombuffer(curve, ">u2", int.from_bytes(curve[8:12]), 12) / 65535
        return np.asarray(np.interp(_LEVELS, np.linspace(0, 1, len(table)), table))
    # The parametric curves that have a straight foot, with ICC's own letters.
    count = {b"para\0\0\0\0\0\3": 5, b"para\0\0\0\0\0\4": 7}[curve[:10]]
    numbers = [number / 65536 for number in struct.unpack_from(f">{count}i", curve, 12)]
    g, a, b, c, d, e, f = (*numbers, 0.0, 0.0)[:7]
    return np.where(d <= _LEVELS, np.maximum(a * _LEVELS + b, 0) ** g + e, c * _LEVELS + f)


def _srgb_codes(light: np.ndarray) -> np.ndarray:
    curved = 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055
    return 255 * np.where(light <= 0.0031308, 12.92 * light, curved)


def _is_curve(tag: bytes, curve: Curve) -> bool:
    if curve != "srgb" and not isinstance(curve, float):
        return False
    expected = _srgb_codes(_LEVELS**curve) if isinstance(curve, float) else 255 * _LEVELS
    try:
        with np.errstate(all="ignore"):
            return bool(np.abs(_srgb_codes(_light(tag)) - expected).max() <= _ROUNDING)
    except (KeyError, ValueError, struct.error):
        return False


@lru_cache(32)
def needs_little_cms(profile: bytes, description: str) -> bool:
    """Whether Little CMS reads the profile, and the kernel's steps would not do what it says."""
    meaning = meaning_of(profile, description)
    has_tables = bool(tag_of(profile, b"A2B0"))
    # Such a grey curve gives lightness, not light.
    gives_lightness = device_space(profile) == "GRAY" and profile[20:24] == b"Lab "
    fits_kernel = not gives_lightness and (isinstance(meaning, Standard) or _ocio_reads(meaning))
    if fits_kernel and not has_tables:
        return False
    if (by_tables := _samples(profile)) is None:
        return False
    # Tables take precedence. Where the matrix says the same it is used, since it keeps every bit.
    by_matrix = _samples(profile.replace(b"A2B", b"a2b")) if fits_kernel else None
    return by_matrix is None or bool(np.abs(by_tables - by_matrix).max() > 1)


def _ocio_reads(profile: bytes) -> bool:
    try:
        linear_steps(Space.of_profile(profile), True)
    except JobError:
        return False
    return True


def _samples(profile: bytes) -> np.ndarray | None:
    """What Little CMS makes of a grid of codes; None if it cannot use the profile."""
    from PIL import Image, ImageCms

    mode = pillow_mode(profile)
    bands = Image.getmodebands(mode)
    grid = np.indices((6,) * bands, np.uint8).reshape(bands, -1).T * np.uint8(51)
    image = Image.frombytes(mode, (len(grid), 1), grid.tobytes())
    try:
        return np.asarray(to_srgb(image, profile), int)
    except ImageCms.PyCMSError:
        return None


def pillow_mode(profile: bytes) -> str:
    return {"GRAY": "L", "CMYK": "CMYK", "Lab": "LAB"}.get(device_space(profile), "RGB")


def lab_profile() -> bytes:
    """For pixels that are CIELAB."""
    from PIL import ImageCms

    return ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()


def to_srgb(image: Any, profile: bytes) -> Any:
    """A Pillow image in the profile's mode, as 8-bit sRGB, with the perceptual intent."""
    from PIL import ImageCms

    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
