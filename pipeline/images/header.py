"""What an output file will hold, and what writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...shaders.compiler.ir.values import Layout
from ...shaders.compiler.records import record
from ..base.region import Region
from ..color.space import Space

FINGERPRINT_KEY = "tensor-render:fingerprint"
# Carries the space of a PNG that none of PNG's own chunks can describe.
INTEROP_KEY = "colorInteropID"
# In the place of an extension, and unlike any.
RAW_PIXELS = "raw pixels"
# An output with this extension holds a diffusion model's latent, and no picture.
LATENT_EXTENSION = "safetensors"
TEXTURE = "tx"
TIFF = ("tif", "tiff", TEXTURE)
# Plain TIFF, under other names that renderers give it.
TIFF_ALIASES = ("env", "sm", "vsm")
JPEG_2000 = ("jp2", "j2k", "j2c")
# Of ITU-T H.273's curves, those that JPEG XL names: linear, sRGB, PQ and HLG.
JXL_CURVES = (8, 13, 16, 18)


def word_count(element: str, channels: int) -> int:
    """The 16-bit words that hold so many channels of a pixel."""
    return np.dtype(element).itemsize // 2 * channels


@record
class Soundtrack:
    """A sound file, and the frame at which it starts."""

    # A stamp is taken of a header's text, and no path may play a part in it.
    path: Path = field(repr=False)
    digest: str
    channels: int
    frame: int = 0


@record
class Film:
    """What a header adds if its file takes many frames in order, as a movie does."""

    rate: Fraction
    # For each plane, the pixels across and down that one of its samples stands for.
    steps: tuple[tuple[int, int], ...] = ((1, 1),)
    codec: str = ""
    sound: Soundtrack | None = None
    # If the frames lie side by side in one picture: its columns and rows.
    grid: tuple[int, int] | None = None


@record
class Header:
    """All that an output file holds but its pixels."""

    extension: str
    window: Region
    display: Region
    layout: Layout
    bits: int
    space: Space
    compression: str | None
    pixel_aspect: float
    pixels_per_metre: tuple[float, float] | None
    metadata: Mapping[str, tuple[Any, Any]]
    channels_first: bool
    # The name and element of each channel that follows those of the layout.
    extras: tuple[tuple[str, str], ...] = ()
    # See stamp.py. PNG and EXR keep it under `FINGERPRINT_KEY`.
    fingerprint: str | None = None
    # Whether the file must not call its colour premultiplied.
    straight: bool = False
    # The names of the layout's channels, if they are not the first of R, G, B and A.
    names: tuple[str, ...] = ()
    # In a multi-part EXR: this part's name and, if it is the first, the other parts.
    part: str = ""
    later_parts: "tuple[Header, ...]" = ()
    # From 0 to 100. None leaves it to the format.
    quality: float | None = None
    film: Film | None = None
    tile: tuple[int, int] | None = None
    mipmap: bool = False
    # If the file is a texture: what lies beyond its edges, as "black,periodic".
    wrap_modes: str = ""

    @property
    def all_parts(self) -> "tuple[Header, ...]":
        return self, *self.later_parts

    @property
    def is_grey(self) -> bool:
        """Whether a format that has no names for channels takes it as grey."""
        return self.layout.channels < 3

    def as_raw(self) -> "Header":
        return replace(self, extension=RAW_PIXELS, fingerprint=None)

    @property
    def channels(self) -> list[tuple[str, str]]:
        own = self.names or "RGBA"[: self.layout.channels]
        return [*((name, self.layout.element) for name in own), *self.extras]

    @property
    def pixel_bytes(self) -> int:
        return sum(np.dtype(element).itemsize for _, element in self.channels)

    @property
    def record(self) -> np.dtype:
        """One pixel of an EXR, in which no two channels have one name."""
        return np.dtype(self.channels)

    @property
    def is_mixed(self) -> bool:
        return any(element != self.layout.element for _, element in self.extras)


class Writer(Protocol):
    """Writes one file, from the top row down. Failures are raised as OSError."""

    def write(self, rows: np.ndarray) -> None:
        """The next rows, as (rows, width, channels), or as bytes if the header is mixed.

        The array is the caller's again once this returns.
        """

    def finish(self) -> None:
        """Returns only if the file is whole."""

    def close(self) -> None: ...


class FilmWriter(Protocol):
    """Writes one file of many frames, in order. Failures are raised as OSError."""

    def write(self, planes: Sequence[np.ndarray]) -> None:
        """The next frame, as (rows, width, channels) for each plane. The arrays may be kept."""

    def finish(self) -> None:
        """Returns only if the file is whole."""

    def close(self) -> None: ...
