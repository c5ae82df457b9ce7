"""A movie's pictures, behind the methods of OpenImageIO's reader that we call."""

from fractions import Fraction
from typing import Any

import numpy as np

from ...color.space import Tag
from ...color.standards import Standard
from ..metadata import RATE_KEY, REEL_KEY, TIMECODE_KEY, Metadata
from ..movies.contents import Contents
from ..movies.pictures import Movie
from ..movies.pixels import DecodedPicture
from ..settings import oiio
from ..timecode import Timecode

# In the numbers of ITU-T H.273.
_BT709, _UNSPECIFIED, _BT2020 = 1, 2, 9
_SMPTE_C = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, 0.3127, 0.3290)
_SD_PRIMARIES = {5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 0.3127, 0.3290), 6: _SMPTE_C, 7: _SMPTE_C}


class MovieInput:
    """Its parts are the movie's pictures."""

    def __init__(self, movie: Movie) -> None:
        self.movie = movie
        self._samples: dict[int, DecodedPicture] = {}

    def format_name(self) -> str:
        return "movie"

    def seek_subimage(self, part: int, level: int) -> bool:
        return part == level == 0

    def spec(self, part: int = 0, level: int = 0) -> Any:
        contents = self.movie.contents
        coding = contents.coding
        spec = oiio.ImageSpec(*coding.size, 3 + coding.has_alpha, coding.element)
        spec["oiio:BitsPerSample"] = coding.bits
        spec["PixelAspectRatio"], spec["Orientation"] = contents.pixel_aspect, contents.orientation
        if contents.rate:
            spec.attribute(RATE_KEY, "rational", contents.rate.as_integer_ratio())
        if contents.reel:
            spec[REEL_KEY] = contents.reel
        return spec

    def read_scanlines(
        self, part: int, level: int, first: int, end: int, z: int, low: int, high: int, type: str
    ) -> np.ndarray:
        if part not in self._samples:
            self._samples = {part: self.movie.picture(part)}
        rows = self._samples[part].rows(first, end)[..., low:high]
        return rows / np.float32(np.iinfo(rows.dtype).max) if type == "float" else rows

    def geterror(self) -> str:
        return ""

    def close(self) -> None:
        self._samples = {}


def movie_tags(contents: Contents) -> list[Tag]:
    """If it names only its primaries or only its curve, the other is that of television."""
    primaries, transfer = codes = contents.primaries, contents.transfer
    if set(codes) <= {0, _UNSPECIFIED}:
        return []
    if primaries in (0, _UNSPECIFIED):
        primaries = _BT2020 if contents.coding.matrix == _BT2020 else _BT709
    transfer = _BT709 if transfer in (0, _UNSPECIFIED) else transfer
    standard = Standard.from_cicp(_BT709 if primaries in _SD_PRIMARIES else primaries, transfer)
    if standard and primaries in _SD_PRIMARIES:
        standard = standard._replace(primaries=_SD_PRIMARIES[primaries])
    return [Tag("CICP", standard or f"codes {codes}")]


def timecode_at(contents: Contents, number: int) -> Metadata:
    """The picture's timecode, if the movie has one."""
    first, rate = Timecode.parse(contents.timecode), round(contents.rate or Fraction(0))
    if first is None or first.frames >= rate:
        return {}
    return {TIMECODE_KEY: first.later(number, rate).as_attribute()}
