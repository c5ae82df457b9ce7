"""Steps between linear Rec.709 and a space that no config defines."""

from functools import cache
from typing import Any

import PyOpenColorIO as ocio

from ..base.temporary import scratch_file
from ..graph.makers import affine
from ..graph.nodes import Step
from .processors import bare_config, ocio_errors, steps_of
from .space import Space
from .standards import REC709, XYZ, Curve, Primaries, between

_PIECEWISE = {"srgb": (2.4, 0.055), "itu709": (1 / 0.45, 0.099)}


def _decoding(curve: Curve) -> Any:
    if isinstance(curve, float):
        return ocio.ExponentTransform([curve] * 3 + [1.0], ocio.NEGATIVE_MIRROR)
    if curve == "pq":
        return ocio.BuiltinTransform("CURVE - ST-2084_to_LINEAR")
    if curve == "hlg":
        # The built-in transform ends in XYZ; the matrix takes that back to Rec.2020.
        name = "DISPLAY - CIE-XYZ-D65_to_REC.2100-HLG-1000nit"
        whole = bare_config().getProcessor(ocio.BuiltinTransform(name)).createGroupTransform()
        return ocio.GroupTransform(list(whole)[1:], direction=ocio.TRANSFORM_DIR_INVERSE)
    gamma, offset = _PIECEWISE[curve]
    return ocio.ExponentWithLinearTransform([gamma] * 3 + [1.0], [offset] * 3 + [0.0])


def _from_profile(profile: bytes, direction: Any) -> Any:
    with scratch_file("profile.icc", profile) as path:
        # OpenColorIO's forward direction is from XYZ to the device.
        transform = ocio.FileTransform(str(path), direction=ocio.TRANSFORM_DIR_INVERSE)
        with ocio_errors("the embedded ICC profile cannot be used (state the image's space)"):
            return bare_config().getProcessor(transform, direction)


@cache
def linear_steps(space: Space, decode: bool) -> tuple[Step, ...]:
    """From `space` if `decode`, else to it."""
    direction = ocio.TRANSFORM_DIR_FORWARD if decode else ocio.TRANSFORM_DIR_INVERSE
    label = f"{'decode' if decode else 'encode'} {space.name}"
    if space.standard is None:
        processor = _from_profile(space.profile, direction)
        primaries, curve = XYZ, steps_of(label, processor, is_from_file=True)
    elif space.standard.curve == 1.0:
        primaries, curve = space.standard.primaries, ()
    else:
        processor = bare_config().getProcessor(_decoding(space.standard.curve), direction)
        primaries, curve = space.standard.primaries, steps_of(label, processor, is_from_file=False)
    return around(curve, primaries, decode)


def around(steps: tuple[Step, ...], primaries: Primaries, decode: bool) -> tuple[Step, ...]:
    """Extends steps that end (or else start) in linear `primaries` to linear Rec.709."""
    if primaries == REC709:
        return steps
    if decode:
        return (*steps, affine("primaries", between(primaries, REC709)))
    return (affine("primaries", between(REC709, primaries)), *steps)
