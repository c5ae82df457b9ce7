"""When data is packed as grain, with no search for repeats. Host and device go by these alike.

A cost is the size of the packed data in bits, and a saving is how many fewer a search would take.
"""

from typing import Any

from .huffman import HEADER_BYTES

# An operand of a routine that is being assembled, or an array.
Number = Any

# A zlib stream has two bytes ahead of the deflated data, and an Adler-32 after it.
ZLIB_LEAD, ZLIB_TRAIL, ZLIB_MARK = 2, 4, 0x5E78
# In a smaller chunk of an EXR, making two codes takes as long as libdeflate does.
SMALLEST_CHUNK = 1 << 13
# The share of the size that may be given up, as one in this many.
_TOLERANCE = 23


def _is_slight(saving: Number, cost: Number) -> Number:
    return saving * _TOLERANCE <= cost


def suits_png_block(saving: Number, cost: Number, size: Number) -> Number:
    return _is_slight(saving, cost) & (cost >> 3 <= size + 2 * HEADER_BYTES - 8)


def may_suit_chunk(low_saving: Number, low_cost: Number) -> Number:
    """Where even the low bytes of an EXR's chunk are far from grain, the others need no survey."""
    return _is_slight(low_saving >> 2, low_cost)


def suits_chunk(saving: Number, cost: Number, size: Number) -> Number:
    """For one or both halves of a chunk of that size."""
    # With room for the stream's ends, and for the bytes that a routine writes too many.
    spare = 8 * (ZLIB_LEAD + ZLIB_TRAIL + 8)
    return _is_slight(saving, cost) & (cost + spare < size * 8)
