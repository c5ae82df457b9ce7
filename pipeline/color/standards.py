"""Colour spaces that are defined by primaries and a curve, and their names in file tags."""

from typing import NamedTuple

import numpy as np

# The x and y of red, green, blue and white.
Primaries = tuple[float, ...]

_D65, _ACES_WHITE = (0.3127, 0.3290), (0.32168, 0.33767)
PRIMARIES: dict[str, Primaries] = {
    "rec709": (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *_D65),
    "p3d65": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65),
    "rec2020": (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *_D65),
    "adobergb": (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65),
    "ap0": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE),
    "ap1": (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, *_ACES_WHITE),
    # OpenEXR's convention for XYZ. Its white is only a placeholder, and is not adapted.
    "ciexyzd65": (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3),
}
REC709, XYZ = PRIMARIES["rec709"], PRIMARIES["ciexyzd65"]
_ADOBE_GAMMA = 563 / 256

# A number is a pure gamma. The names are the Color Interop Forum's.
Curve = float | str
_CURVES: dict[str, Curve] = {"lin": 1.0, "g18": 1.8, "g22": 2.2, "g24": 2.4, "g26": 2.6} | {
    name: name for name in ("srgb", "pq", "hlg", "itu709")
}
# ITU-T H.273.
_CICP_PRIMARIES = {1: "rec709", 9: "rec2020", 10: "ciexyzd65", 12: "p3d65"}
_CICP_CURVES: dict[int, Curve] = {1: 2.4, 4: 2.2, 8: 1.0, 13: "srgb", 16: "pq", 18: "hlg"}
_CICP_CURVES |= dict.fromkeys((6, 14, 15), 2.4)
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


class Standard(NamedTuple):
    """A colour space that needs no config: primaries and a curve."""

    primaries: Primaries
    curve: Curve

    @classmethod
    def from_interop(cls, interop: str) -> "Standard | None":
        """An ID with one namespace falls back on the ID without it."""
        if interop.endswith(("_scene", "_display")):
            interop = interop.split(":", 1)[-1]
        curve, primaries, *_ = (*interop.split("_"), "")
        curve = "srgb" if curve == "srgbe" else curve
        if curve not in _CURVES or primaries not in PRIMARIES:
            return None
        adobe = (curve, primaries) == ("g22", "adobergb")
        return cls(PRIMARIES[primaries], _ADOBE_GAMMA if adobe else _CURVES[curve])

    @classmethod
    def from_cicp(cls, primaries: int, curve: int) -> "Standard | None":
        if primaries not in _CICP_PRIMARIES or curve not in _CICP_CURVES:
            return None
        return cls(PRIMARIES[_CICP_PRIMARIES[primaries]], _CICP_CURVES[curve])

    @classmethod
    def measured(cls, primaries: Primaries, curve: Curve) -> "Standard":
        """From a file's numbers, which are rounded: a close match is the standard one."""
        close = (p for p in PRIMARIES.values() if np.allclose(p, primaries, rtol=0, atol=1e-3))
        if isinstance(curve, float):
            gammas = [g for g in (*_CURVES.values(), _ADOBE_GAMMA) if isinstance(g, float)]
            gamma = curve
            curve = next((g for g in gammas if abs(1 / g - 1 / gamma) < 2e-5), curve)
        return cls(next(close, primaries), curve)

    @property
    def interop(self) -> str:
        """Empty if it has no such name."""
        referred = "display" if self.curve in (2.4, 2.6, "pq", "hlg") else "scene"
        names = (f"{curve}_{primaries}_{referred}" for curve in _CURVES for primaries in PRIMARIES)
        return next((name for name in names if Standard.from_interop(name) == self), "")

    @property
    def cicp(self) -> tuple[int, int] | None:
        codes = ((primaries, curve) for primaries in _CICP_PRIMARIES for curve in _CICP_CURVES)
        return next((pair for pair in codes if Standard.from_cicp(*pair) == self), None)


NAMED = {
    "linear": Standard(REC709, 1.0),
    "srgb": Standard(REC709, "srgb"),
    "p3": Standard(PRIMARIES["p3d65"], "srgb"),
    "adobe-rgb": Standard(PRIMARIES["adobergb"], _ADOBE_GAMMA),
    "rec709": Standard(REC709, 2.4),
    "rec2020": Standard(PRIMARIES["rec2020"], 2.4),
    "pq": Standard(PRIMARIES["rec2020"], "pq"),
    "hlg": Standard(PRIMARIES["rec2020"], "hlg"),
}


def to_xyz(primaries: Primaries) -> np.ndarray:
    """The matrix to XYZ, with the white adapted to D65 by Bradford's method."""
    if primaries == XYZ:
        return np.eye(3)
    points = np.array([(x, y, 1 - x - y) for x, y in np.reshape((*primaries, *_D65), (5, 2))])
    corners, white, d65 = points[:3].T, points[3] / points[3, 1], points[4] / points[4, 1]
    gains = np.diag((BRADFORD @ d65) / (BRADFORD @ white))
    matrix: np.ndarray = np.linalg.inv(BRADFORD) @ gains @ BRADFORD @ corners
    return matrix * np.linalg.solve(corners, white)


def between(source: Primaries, to: Primaries) -> np.ndarray:
    return np.linalg.solve(to_xyz(to), to_xyz(source))
