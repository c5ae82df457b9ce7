"""Filters and deflates a block of PNG rows, by itself, so that blocks can go in parallel."""

from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from . import huffman
from .codecs import Codecs

_ADLER_MODULUS = 65521
# On what shrinks more than these, a better search gains much and is quick.
_CLEAN, _FLAT = 4, 10
_SERIAL_BYTES = 1 << 21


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


def _packer(level: int, short_matches: bool = False) -> Any:
    from zlib_ng import zlib_ng

    strategy = zlib_ng.Z_DEFAULT_STRATEGY if short_matches else zlib_ng.Z_FILTERED
    return zlib_ng.compressobj(level, wbits=-15, memLevel=9, strategy=strategy)


def _packed(stream: Any, filtered: np.ndarray) -> bytes:
    return bytes(stream.compress(filtered.data) + stream.flush(isal_zlib.Z_SYNC_FLUSH))


class Serial:
    """Deflates a run of pending blocks in two ways, and takes each stretch from the better."""

    def __init__(self) -> None:
        self._streams = {_packer(9, short): bytearray() for short in (False, True)}
        self._length = 0

    def add(self, filtered: Any) -> bytes:
        for stream, data in self._streams.items():
            data += stream.compress(filtered)
        self._length += len(filtered)
        return self.flush() if self._length >= _SERIAL_BYTES else b""

    def flush(self) -> bytes:
        if not self._length:
            return b""
        whole = [data + s.flush(isal_zlib.Z_SYNC_FLUSH) for s, data in self._streams.items()]
        self._streams, self._length = {stream: bytearray() for stream in self._streams}, 0
        return bytes(min(whole, key=len))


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
            return _result(_packed(_packer(0), filtered), filtered)
        grain, repeats = self._as_grain(lines, above)
        if grain and self._compression == "fast":
            return grain
        filtered = self._filtered("filter_best", lines, above)
        data = _packed(isal_zlib.compressobj(1, wbits=-15), filtered)
        # ISA-L misses many repeats.
        shrinks = _FLAT if repeats else filtered.size / len(data)
        if self._compression == "fast":
            if shrinks >= _FLAT or filtered.size < huffman.SMALLEST_BLOCK:
                data = _packed(_packer(5), filtered)
            elif shrinks >= _CLEAN:
                data = _packed(_packer(3), filtered)
            return _result(data, filtered)
        if shrinks >= _CLEAN and not grain:
            # A fresh start in each block would cost too large a share.
            return _result(filtered.data, filtered)._replace(is_pending=True)
        searched = _result(_packed(_packer(9), filtered), filtered)
        return grain if grain and len(grain.data) < len(searched.data) else searched

    def _filtered(self, routine: str, lines: np.ndarray, above: np.ndarray) -> np.ndarray:
        count, size = lines.shape
        out = np.empty(count * (size + 1), np.uint8)
        arguments = lines, lines.strides[0], count, size, above, self._step, out
        self._codecs.routines("png").call(routine, *arguments)
        return out

    def _as_grain(self, lines: np.ndarray, above: np.ndarray) -> tuple[Deflated | None, bool]:
        """The block if it is that, and whether it repeats itself."""
        if lines.size + len(lines) < huffman.SMALLEST_BLOCK:
            return None, False
        routines, codes = self._codecs.routines("png"), huffman.codes(self._codecs.cached)
        filtered = self._filtered("filter_average", lines, above)
        counts = np.zeros((4, huffman.SURVEY_WORDS), np.uint32)
        routines.call("survey", filtered, filtered.size, counts)
        (code,), (size,) = codes.choose(counts[:1])
        if code < 0 or self._bits != 8:
            return None, bool(counts[0, -1])
        out = np.empty(size + 8, np.uint8)
        out[: huffman.HEADER_BYTES] = codes.headers[code]
        body = out[huffman.HEADER_BYTES :]
        routines.call("pack", filtered, filtered.size, codes.words[code], body)
        return _result(out[:size].data, filtered), False


def _result(data: Any, filtered: np.ndarray) -> Deflated:
    return Deflated(data, isal_zlib.adler32(filtered.data), filtered.size)
