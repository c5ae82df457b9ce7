"""Finds what a file says of its colour space, most telling tag first."""

import contextlib
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...color.profiles import meaning_of
from ...color.space import Tag
from ...color.standards import NAMED, REC709, Curve, Primaries, Standard, to_xyz
from ..header import INTEROP_KEY
from ..metadata import as_text

_PNG_SIGNATURE_BYTES = 8
_MAX_PROFILE_BYTES = 1 << 24


def find_tags(path: Path, format: str, spec: Any) -> Iterator[Tag]:
    if format == "png":
        yield from _png_tags(path, spec)
        return
    if spec.get_int_attribute("acesImageContainerFlag"):
        yield Tag("acesImageContainerFlag", "lin_ap0_scene")
    if interop := spec.get_string_attribute(INTEROP_KEY):
        yield Tag(INTEROP_KEY, as_text(interop))
    if chromaticities := spec.getattribute("chromaticities"):
        yield Tag("chromaticities", _measured(tuple(chromaticities), 1.0))
    if codes := spec.getattribute("CICP"):
        # The library has undone any matrix and range.
        yield Tag("CICP", Standard.from_cicp(*codes[:2]) or f"codes {codes}")
    if profile := embedded_profile(path, format, spec):
        yield _profile_tag(profile, spec)


def _measured(primaries: Primaries, curve: Curve) -> Standard | str:
    """Numbers that describe no space become text, which is reported as a tag that is not known."""
    with contextlib.suppress(np.linalg.LinAlgError, ValueError), np.errstate(all="ignore"):
        standard = Standard.measured(primaries, curve)
        if 1e-9 < abs(np.linalg.det(to_xyz(standard.primaries))) < 1e9:
            return standard
    return " ".join(f"{number:g}" for number in primaries)


def embedded_profile(path: Path, format: str, spec: Any) -> bytes:
    """Empty if there is none."""
    if format == "png":
        return _png_profile(png_chunks(path))
    profile = spec.getattribute("ICCProfile")
    return b"" if profile is None else bytes(profile)


def description_of(spec: Any) -> str:
    """The name that the embedded profile gives itself."""
    return str(spec.get_string_attribute("ICCProfile:profile_description"))


def _profile_tag(profile: bytes, spec: Any) -> Tag:
    return Tag("ICC profile", meaning_of(profile, description_of(spec)))


def _png_profile(chunks: dict[bytes, bytes]) -> bytes:
    packed = chunks.get(b"iCCP", b"").partition(b"\0")[2][1:]
    return zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)


def _png_tags(path: Path, spec: Any) -> Iterator[Tag]:
    """OpenImageIO reports an untagged PNG as sRGB and drops cHRM, so this reads the chunks."""
    chunks = png_chunks(path)
    if len(codes := chunks.get(b"cICP", b"")) == 4:
        standard = Standard.from_cicp(codes[0], codes[1]) if codes[3] else None
        yield Tag("cICP", standard or f"codes {tuple(codes)}")
    if b"iCCP" in chunks:
        yield _profile_tag(_png_profile(chunks), spec)
    if b"sRGB" in chunks:
        yield Tag("sRGB chunk", NAMED["srgb"])
    gamma = int.from_bytes(chunks.get(b"gAMA", b""))
    points = chunks.get(b"cHRM", b"")
    primaries = REC709
    if len(points) == 32:
        white_first = [number / 100000 for number in struct.unpack(">8i", points)]
        primaries = (*white_first[2:], *white_first[:2])
    if interop := spec.get_string_attribute(INTEROP_KEY):
        yield Tag(INTEROP_KEY, as_text(interop))
    if gamma or len(points) == 32:
        curve = 100000 / gamma if gamma else "srgb"
        yield Tag("gAMA" if gamma else "cHRM", _measured(primaries, curve))


def png_chunks(path: Path) -> dict[bytes, bytes]:
    """Those before the pixels that tell of colour or animation."""
    chunks = {}
    with path.open("rb") as file:
        file.seek(_PNG_SIGNATURE_BYTES)
        while len(head := file.read(8)) == 8 and head[4:] != b"IDAT":
            size, end = int.from_bytes(head[:4]), file.tell()
            if head[4:] in (b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"acTL"):
                chunks[head[4:]] = file.read(min(size, _MAX_PROFILE_BYTES))
            file.seek(end + size + 4)
    return chunks
