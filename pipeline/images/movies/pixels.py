"""Turns a decoded picture's planes into rows of R'G'B', as its tags say.

FFmpeg's own conversion is several codes off in 16 bits, and differs between processors.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from ...base.errors import JobError
from .siting import Siting

_PLANAR = re.compile(r"(yuv[ja]?4\d\dp|gbra?p|gray)(\d+le)?")
_RGB, _BT709, _UNSPECIFIED, _BT601 = 0, 1, 2, 6
_FULL_RANGE = 2
# The weights of red and of blue in luma, by the matrix's number in ITU-T H.273.
_WEIGHTS = {
    _BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    _BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}
_TALLEST_SD, _WIDEST_SD = 576, 1024
# So few that the steps of the conversion stay in the processor's cache.
_PIXELS_AT_ONCE = 1 << 15


class Coding(NamedTuple):
    """How a picture's samples stand for colour. All of a movie's pictures must agree."""

    size: tuple[int, int]
    format: str
    bits: int
    has_alpha: bool
    matrix: int
    is_full_range: bool
    siting: Siting
    # The name of the matrix, if the movie does not say and its size has chosen.
    guess: str

    @classmethod
    def of(cls, frame: Any, siting: Siting) -> "Coding":
        format, matrix, guess = frame.format, int(frame.colorspace), ""
        if re.match(r"xyz|bayer|.*f(16|32)", format.name):
            raise JobError(f"its pixel format, {format.name}, is not supported")
        is_grey = format.name.startswith(("gray", "ya", "mono"))
        if format.is_rgb or format.has_palette or is_grey:
            matrix = _RGB
        elif matrix in (_RGB, _UNSPECIFIED):
            is_small = frame.height <= _TALLEST_SD and frame.width <= _WIDEST_SD
            matrix, guess = (_BT601, "BT.601") if is_small else (_BT709, "BT.709")
        elif matrix not in _WEIGHTS:
            raise JobError(f"its matrix, number {matrix} of ITU-T H.273, is not supported")
        is_full = frame.color_range == _FULL_RANGE or format.name.startswith("yuvj")
        is_full |= matrix == _RGB and not (frame.color_range and _PLANAR.fullmatch(format.name))
        bits = max(8, *(component.bits for component in format.components))
        has_alpha = format.has_palette or any(each.is_alpha for each in format.components)
        size = frame.width, frame.height
        return cls(size, format.name, bits, has_alpha, matrix, is_full, siting, guess)

    @property
    def element(self) -> str:
        """Of the rows. Eight bits would not hold what eight bits of Y'CbCr stand for."""
        is_as_stored = self.matrix == _RGB and self.bits == 8 and self.is_full_range
        return "uint8" if is_as_stored else "uint16"


class DecodedPicture:
    """One picture's planes, from which any rows can be had."""

    def __init__(self, frame: Any, coding: Coding) -> None:
        self._coding = coding
        if not _PLANAR.fullmatch(coding.format):
            frame = _as_planar(frame, coding)
        self._bits = frame.format.components[0].bits
        type = np.dtype("u1" if self._bits == 8 else "<u2")
        self._planes = [
            np.ndarray((p.height, p.width), type, p, strides=(p.line_size, type.itemsize))
            for p in frame.planes
        ]
        if len(self._planes) == 1:
            self._planes *= 3
        elif coding.matrix == _RGB:
            green, blue, red, *alpha = self._planes
            self._planes = [red, green, blue, *alpha]

    def rows(self, first: int, end: int) -> np.ndarray:
        coding, width = self._coding, self._coding.size[0]
        if coding.element == "uint8":
            return np.stack([plane[first:end] for plane in self._planes], 2)
        pixels = np.empty((end - first, width, len(self._planes)), np.uint16)
        step = max(1, _PIXELS_AT_ONCE // width)
        for top in range(first, end, step):
            for channel, codes in enumerate(self._codes(top, min(top + step, end))):
                codes += np.float32(0.5)
                pixels[top - first :][:step, :, channel] = codes.clip(0, 65535, out=codes)
        return pixels

    def _codes(self, first: int, end: int) -> list[np.ndarray]:
        """Each channel, from 0 to 65535."""
        coding, top, unit = self._coding, 2**self._bits - 1, 2 ** (self._bits - 8)
        black, span = (0, top) if coding.is_full_range else (16 * unit, 219 * unit)

        def scaled(samples: np.ndarray, zero: int, span: int) -> np.ndarray:
            codes = samples.astype(np.float32)
            codes -= zero
            codes *= 65535 / span
            return codes

        alpha = [scaled(plane[first:end], 0, top) for plane in self._planes[3:]]
        if coding.matrix == _RGB:
            return [*(scaled(plane[first:end], black, span) for plane in self._planes[:3]), *alpha]
        luma = scaled(self._planes[0][first:end], black, span)
        span = top if coding.is_full_range else 224 * unit
        blue, red = (
            scaled(self._at_pixels(plane, first, end), 128 * unit, span)
            for plane in self._planes[1:3]
        )
        of_red, of_blue = _WEIGHTS[coding.matrix]
        of_green = 1 - of_red - of_blue
        red *= 2 * (1 - of_red)
        blue *= 2 * (1 - of_blue)
        green = luma - red * (of_red / of_green) - blue * (of_blue / of_green)
        return [luma + red, green, luma + blue, *alpha]

    def _at_pixels(self, plane: np.ndarray, first: int, end: int) -> np.ndarray:
        """Chroma for each pixel of those rows, interpolated in a straight line."""
        (width, height), siting = self._coding.size, self._coding.siting
        down, across = round(height / plane.shape[0]), round(width / plane.shape[1])
        if down > 1:
            shift = (down - 1) / 2 if siting.is_centred_down else 0
            rows = _between(plane, (np.arange(first, end) - shift) / down, 0)
        else:
            rows = plane[first:end]
        if across == 1:
            return rows
        shift = (across - 1) / 2 if siting.is_centred_across else 0
        return _between(rows, (np.arange(width) - shift) / across, 1)


def _between(samples: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    before = np.floor(places).astype(np.intp)
    low, high = (
        samples.take(index, axis, mode="clip").astype(np.float32, copy=False)
        for index in (before, before + 1)
    )
    high -= low
    high *= np.expand_dims((places - before).astype(np.float32), 1 - axis)
    high += low
    return high


def _as_planar(frame: Any, coding: Coding) -> Any:
    """FFmpeg unpacks the samples, and applies no matrix or range."""
    depth = "" if coding.bits == 8 else "16le"
    alpha = "a" if coding.has_alpha else ""
    if coding.matrix == _RGB:
        return frame.reformat(format=f"gbr{alpha}p{depth}")
    chroma = frame.format.components[1]
    halved = chroma.width < frame.width, chroma.height < frame.height
    sampling = "420" if all(halved) else "422" if halved[0] else "444"
    return frame.reformat(format=f"yuv{alpha}{sampling}p{depth}")
