"""The usual DPX, in which each pixel is a 32-bit word: ten bits of R, G and B, and two spare.

NumPy's shifts are some three times as fast as OpenImageIO. Samples have 16 bits, as it gives them.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

# SMPTE 268M. The places in the header of the file's size, and of the height and the original one.
SIZE_AT, HEIGHTS_AT = 16, (776, 1428)
_ORDERS = {b"SDPX": ">", b"XPDS": "<"}
_FIELDS = "4xI762xH2I20xB2xB2H2I"
_RGB, _FILLED_FROM_THE_TOP, _UNDEFINED = 50, 1, 0xFFFFFFFF
_TOP_TEN = 0xFFC0
# So that each step finds the last one's result in the cache.
_PIECE_PIXELS = 1 << 17


class Words(NamedTuple):
    """Where a file's words start, and their type."""

    offset: int
    type: str


def find_words(path: Path, size: tuple[int, int]) -> Words | None:
    """None for a DPX of any other kind."""
    with path.open("rb") as file:
        head = file.read(struct.calcsize(f"<{_FIELDS}"))
    try:
        order = _ORDERS[head[:4]]
        offset, *described, padding = struct.unpack(order + _FIELDS, head)
    except (KeyError, struct.error):
        return None
    is_usual = described == [1, *size, _RGB, 10, _FILLED_FROM_THE_TOP, 0, offset]
    return Words(offset, f"{order}u4") if is_usual and padding in (0, _UNDEFINED) else None


def _pieces(count: int) -> Iterator[slice]:
    return (slice(i, i + _PIECE_PIXELS) for i in range(0, count, _PIECE_PIXELS))


def unpacked(words: np.ndarray) -> np.ndarray:
    """As (pixels, 3). Each code's top bits are repeated below it, so that white stays white."""
    pixels = np.empty((len(words), 3), np.uint16)
    for piece in _pieces(len(words)):
        some, out = words[piece].astype(np.uint32, copy=False), pixels[piece]
        out[:, 0], out[:, 1], out[:, 2] = some >> 16, some >> 6, some << 4
        out &= _TOP_TEN
        out |= out >> 10
    return pixels


def packed(pixels: np.ndarray, type: str) -> np.ndarray:
    """From (pixels, 3)."""
    words = np.empty(len(pixels), type)
    for piece in _pieces(len(pixels)):
        red, green, blue = (pixels[piece] & _TOP_TEN).T.astype(np.uint32, order="C")
        words[piece] = red << 16 | green << 6 | blue >> 4
    return words
