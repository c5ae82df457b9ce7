"""Ready-made Huffman codes for what PNG's filter leaves of grain.

Grain has no repeats, so deflate's search for them is wasted. And its residues lie in a bell round
0, so one of a few codes fits any block nearly as well as a code made for it.
"""

import heapq
import itertools
import threading
from typing import NamedTuple

import numpy as np

from ....backends.device import Cached
from .tools import recipe_of

# A survey counts each byte, then the blank groups of 16, then says whether the block repeats.
SURVEY_WORDS = 258
HEADER_BYTES = 140
SMALLEST_BLOCK = 1 << 15
END, LONGEST = 256, 14
_SCALES = [round(0.6 * 1.3**i, 2) for i in range(16)]
# Student's distribution with this many degrees of freedom, and how much likelier 0 is than in it.
_SHAPES = [(1, 1), (3, 1), (7, 1), (31, 1), (3, 3), (7, 8)]


CODE_COUNT = len(_SCALES) * len(_SHAPES)
# Each symbol's bits, above 8 bits of their length; and what starts a deflate block with that code.
CODE = np.dtype([("words", "<u4", END + 1), ("header", "u1", HEADER_BYTES)])
LOG_BITS = 12
# Where `routines/grain.py` makes a code for one block instead. Deflate has fewer than 288 symbols.
WORK = np.dtype(
    [
        *[("cost", "u8"), ("saving", "u8"), ("counts", "u4", 4 * 288), ("words", "u4", 288)],
        *[("keys", "u4", 288), ("trees", "u2", 288), ("parents", "u2", 2 * 288)],
        ("places", "u4", 4096),
    ]
)


class HuffmanTables(NamedTuple):
    """The codes, and what the routines need to choose among them."""

    codes: np.ndarray
    # The logarithms of 1 and 0 to 255 256ths.
    logs: np.ndarray


_tables: HuffmanTables | None = None
_loading = threading.Lock()


def tables(cached: Cached) -> HuffmanTables:
    global _tables
    with _loading:
        if _tables is None:
            codes = np.frombuffer(cached(recipe_of("huffman"), _made), CODE)
            logs = np.rint(np.log2(1 + np.arange(256) / 256) * 2**LOG_BITS).astype(np.uint16)
            _tables = HuffmanTables(codes, logs)
        return _tables


def _made() -> bytes:
    all_lengths = (_lengths(scale, *shape) for scale in _SCALES for shape in _SHAPES)
    return b"".join(np.array(_words(each), "<u4").tobytes() + _header(each) for each in all_lengths)


def _lengths(scale: float, freedom: int, spike: int) -> list[int]:
    # The filter rounds its guess down, by a quarter on average.
    distances = [((byte + 128) % 256 - 128.25) / scale for byte in range(END)]
    weights = [round(2**30 / (1 + d * d / freedom) ** ((freedom + 1) // 2)) for d in distances]
    weights = [weights[0] * spike, *weights[1:], 0]
    # Raising the rarest weights is the simplest way to bound the lengths.
    floor = sum(weights) >> LONGEST
    while max(lengths := _huffman([max(weight, floor) for weight in weights])) > LONGEST:
        floor += floor // 4
    return lengths


def _huffman(weights: list[int]) -> list[int]:
    lengths, trees = [0] * len(weights), [(weight, [i]) for i, weight in enumerate(weights)]
    heapq.heapify(trees)
    while len(trees) > 1:
        (first, some), (second, others) = heapq.heappop(trees), heapq.heappop(trees)
        for symbol in itertools.chain(some, others):
            lengths[symbol] += 1
        heapq.heappush(trees, (first + second, some + others))
    return lengths


def _backwards(code: int, length: int) -> int:
    """Deflate fills bytes from their lowest bit, but starts a code with its highest."""
    return int(f"{code:0{length}b}"[::-1], 2)


def _words(lengths: list[int]) -> list[int]:
    words, code, before = [0] * len(lengths), 0, 0
    for length, symbol in sorted((length, symbol) for symbol, length in enumerate(lengths)):
        code <<= length - before
        words[symbol] = _backwards(code, length) << 8 | length
        code, before = code + 1, length
    return words


def _header(lengths: list[int]) -> bytes:
    """RFC 1951, 3.2.7. An empty block comes first, so that this ends on a byte."""
    empty_block, dynamic = [(0b010, 3), (0, 7)], [(0b100, 3), (0, 5), (1, 5), (15, 4)]
    # No runs: every length is spelt out in four bits. The two distance codes are never used.
    alphabet = [(0, 3)] * 3 + [(4, 3)] * 16
    spelt = [(_backwards(length, 4), 4) for length in (*lengths, 1, 1)]
    bits = 0
    for value, count in reversed([*empty_block, *dynamic, *alphabet, *spelt]):
        bits = bits << count | value
    return bits.to_bytes(HEADER_BYTES, "little")
