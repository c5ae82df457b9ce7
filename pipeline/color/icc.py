"""ICC profiles (ICC.1:2010, matrix and curves) for the spaces that one can describe."""

import struct

import numpy as np

from .space import Space
from .standards import BRADFORD, XYZ, Primaries, Standard, to_xyz

_D50 = np.array([0.9642, 1.0, 0.8249])
_HEADER_BYTES = 128
_SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def _fixed(*numbers: float) -> bytes:
    return struct.pack(f">{len(numbers)}i", *(round(number * 65536) for number in numbers))


def _text(text: str) -> bytes:
    wide = text.encode("utf-16-be")
    return struct.pack(">4s3I4s2I", b"mluc", 0, 1, 12, b"enUS", len(wide), 28) + wide


def _adaptation(primaries: Primaries) -> np.ndarray:
    """From D65 to D50, the white of every profile."""
    gains = (BRADFORD @ _D50) / (BRADFORD @ to_xyz(primaries).sum(1))
    return np.asarray(np.linalg.inv(BRADFORD) @ np.diag(gains) @ BRADFORD)


def colorants(primaries: Primaries) -> np.ndarray:
    """The rows are red, green and blue, as XYZ."""
    return np.asarray((_adaptation(primaries) @ to_xyz(primaries)).T)


def tag_of(profile: bytes, name: bytes) -> bytes:
    """Empty if the profile has no such tag."""
    count = int.from_bytes(profile[_HEADER_BYTES : _HEADER_BYTES + 4])
    for at in range(_HEADER_BYTES + 4, min(_HEADER_BYTES + 12 * count, len(profile) - 12), 12):
        found, offset, size = struct.unpack_from(">4s2I", profile, at)
        if found == name:
            return profile[offset : offset + size]
    return b""


def profile_of(space: Space) -> bytes | None:
    """Its description is the interop ID, by which the exact space is read back."""
    standard = space.standard
    if standard is None or standard.primaries == XYZ:
        return None
    if isinstance(standard.curve, float):
        curve = struct.pack(">4sI2H", b"para", 0, 0, 0) + _fixed(standard.curve)
    elif standard.curve == "srgb":
        curve = struct.pack(">4sI2H", b"para", 0, 3, 0) + _fixed(*_SRGB_CURVE)
    else:
        return None
    return matrix_profile(standard, curve)


def matrix_profile(standard: Standard, curve: bytes) -> bytes:
    """A profile with the standard's name and primaries, and this tag for each of its curves."""
    primaries = standard.primaries
    tags = {
        b"desc": _text(standard.interop or "custom"),
        b"cprt": _text("No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(*_D50),
        b"chad": b"sf32\0\0\0\0" + _fixed(*_adaptation(primaries).ravel()),
    }
    for letter, colorant in zip((b"r", b"g", b"b"), colorants(primaries), strict=True):
        tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + _fixed(*colorant), letter + b"TRC": curve}
    table, body = len(tags).to_bytes(4), b""
    start = _HEADER_BYTES + 4 + 12 * len(tags)
    for name, data in tags.items():
        table += struct.pack(">4s2I", name, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    # The date is fixed, so that every run gives the same bytes.
    header = struct.pack(">I4xI12s", start + len(body), 0x04300000, b"mntrRGB XYZ ")
    header += struct.pack(">6H4s28x", 2000, 1, 1, 0, 0, 0, b"acsp") + _fixed(*_D50)
    return header.ljust(_HEADER_BYTES, b"\0") + table + body
