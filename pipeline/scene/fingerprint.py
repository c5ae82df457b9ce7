"""A digest of all that an output is made from.

It is taken of the op graph, where a grade is its ten numbers, a LUT its table and a config the
transforms in use. So paths, comments and the other grades of a file play no part; nor do tiles,
threads and the device.
"""

import dataclasses
from pathlib import Path

import xxhash

from ..base.digests import source_digest
from ..graph.terms import NO_DIGEST, digest_of
from ..images.header import Header
from ..images.stamp import blank_stamp
from .delivery import Delivery

_SOURCE = [Path(__file__).parents[2] / name for name in ("pipeline", "backends", "shaders")]


def engine_digest() -> str:
    """Unlike a version number, this tells two builds from git apart."""
    return "".join(map(source_digest, _SOURCE))


def _described(header: Header) -> tuple[object, ...]:
    metadata = sorted((name, str(type), value) for name, (type, value) in header.metadata.items())
    # A profile is the one thing that a header's text leaves out.
    return dataclasses.replace(header, metadata={}, later_parts=()), header.space.profile, metadata


def stamps_of(delivery: Delivery) -> dict[Path, str]:
    """For each panel; or for none, if the picture is not the one asked for."""
    pixels = digest_of(delivery.packed)
    if pixels == NO_DIGEST:
        return {}
    described = [_described(header) for header in delivery.panels[0].header.all_parts]
    shared = xxhash.xxh3_128_hexdigest(ascii((engine_digest(), pixels, described)).encode())
    return {
        panel.path: blank_stamp(xxhash.xxh3_128_hexdigest(f"{shared}{[*panel.region]}".encode()))
        for panel in delivery.panels
    }


class FilmStamp:
    """The stamp of a film, which is taken of those of its frames."""

    def __init__(self) -> None:
        self._digest, self._is_known = xxhash.xxh3_128(), True

    def add(self, frame: int, stamp: str | None) -> None:
        """The frame's number counts too, as it places the timecode and the sound."""
        self._digest.update(f"{frame} {stamp}".encode())
        self._is_known &= stamp is not None

    @property
    def text(self) -> str | None:
        return blank_stamp(self._digest.hexdigest()) if self._is_known else None
