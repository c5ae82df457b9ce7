"""Filters and deflates a block of PNG rows, by itself, so that blocks can go in parallel."""

from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from . import huffman
from .codecs import Codecs

_ADLER_MODULUS = 65521
# What shrinks more than this is flat graphics: there a better search gains much, and is quick.
_FLAT, _FLAT_IF_SMALL = 10, 4


class Deflated(NamedTuple):
    # It ends on a byte and refers to nothing before it, so that any can follow any other.
    data: Any
    # Of the filtered rows.
    adler: int
    length: int
    # Whether `data` is still those rows, for the writer's own stream to deflate.
    is_pending: bool = False


def joined_adler(first: int, second: int, length: int) -> int:
    """The Adler-32 of two runs of bytes, from theirs and the length of the second."""
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + length * ((first & 0xFFFF) - 1)
    return (high % _ADLER_MODULUS) << 16 | low % _ADLER_MODULUS


def packer(level: int) -> Any:
    from zlib_ng import zlib_ng

    return zlib_ng.compressobj(level, wbits=-15, memLevel=9, strategy=zlib_ng.Z_FILTERED)


def _packed(stream: Any, filtered: np.ndarray) -> bytes:
    return bytes(stream.compress(filtered.data) + stream.flush(isal_zlib.Z_SYNC_FLUSH))


class Deflater:
    def __init__(self, codecs: Codecs, compression: str, bits: int, pixel_bytes: int) -> None:
        self._codecs, self._compression = codecs, compression
        self._bits, self._step = bits, pixel_bytes

    def deflate(self, lines: np.ndarray, above: np.ndarray) -> Deflated:
        if self._bits == 16:
            lines, above = (
                part.view(np.uint16).astype(">u2").view(np.uint8) for part in (lines, above)
            )
        if self._compression == "none":
            filtered = np.pad(lines, ((0, 0), (1, 0))).reshape(-1)
            return _result(_packed(packer(0), filtered), filtered)
        grain = self._as_grain(lines, above) if self._bits == 8 else None
        if grain and self._compression == "fast":
            return grain
        filtered = self._filtered("filter_best", lines, above)
        data = _packed(isal_zlib.compressobj(1, wbits=-15), filtered)
        if self._compression == "fast":
            is_slight = filtered.size < 4 * huffman.SMALLEST_BLOCK
            is_flat = is_slight or len(data) * _FLAT < filtered.size
            return _result(_packed(packer(7), filtered) if is_flat else data, filtered)
        if len(data) * _FLAT_IF_SMALL < filtered.size and not grain:
            # A fresh start in each block would cost too large a share.
            return _result(filtered.data, filtered)._replace(is_pending=True)
        searched = _result(_packed(packer(9), filtered), filtered)
        return grain if grain and len(grain.data) < len(searched.data) else searched

    def _filtered(self, routine: str, lines: np.ndarray, above: np.ndarray) -> np.ndarray:
        count, size = lines.shape
        out = np.empty(count * (size + 1), np.uint8)
        arguments = lines, lines.strides[0], count, size, above, self._step, out
        self._codecs.routines("png").call(routine, *arguments)
        return out

    def _as_grain(self, lines: np.ndarray, above: np.ndarray) -> Deflated | None:
        if lines.size + len(lines) < huffman.SMALLEST_BLOCK:
            return None
        routines, codes = self._codecs.routines("png"), huffman.codes(self._codecs.cached)
        filtered = self._filtered("filter_average", lines, above)
        counts = np.zeros((4, huffman.SURVEY_WORDS), np.uint32)
        routines.call("survey", filtered, filtered.size, counts)
        (code,), (size,) = codes.choose(counts[:1])
        if code < 0:
            return None
        out = np.empty(size + 8, np.uint8)
        out[: huffman.HEADER_BYTES] = codes.headers[code]
        body = out[huffman.HEADER_BYTES :]
        routines.call("pack", filtered, filtered.size, codes.words[code], body)
        return _result(out[:size].data, filtered)


def _result(data: Any, filtered: np.ndarray) -> Deflated:
    return Deflated(data, isal_zlib.adler32(filtered.data), filtered.size)
