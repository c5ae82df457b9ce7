"""Filters and deflates a block of PNG rows, by itself, so that blocks can go in parallel."""

from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from ..header import Header
from . import huffman, libdeflate
from .tools import Codecs

_ADLER_MODULUS = 65521
# On what shrinks more than these, a better search gains much and is quick.
_CLEAN, _FLAT = 4, 10
_SERIAL_BYTES = 1 << 21


class Deflated(NamedTuple):
    """One or more blocks of rows, as a piece of the picture's deflate stream."""

    # It ends on a byte and refers to nothing before it, so that any can follow any other.
    data: Any
    # Of the filtered rows.
    adler: int
    length: int
    # Whether `data` is still those rows, for the writer's own stream to deflate.
    is_pending: bool = False


def joined_adler(first: Any, second: Any, length: Any) -> Any:
    """The Adler-32 of two runs of bytes, from theirs and the length of the second; or of arrays."""
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + length * ((first & 0xFFFF) - 1)
    return (high % _ADLER_MODULUS) << 16 | low % _ADLER_MODULUS


def adler_of_all(adlers: np.ndarray, lengths: np.ndarray) -> int:
    """That of many runs of bytes, from theirs and their lengths."""
    sums = (adlers & 0xFFFF) - 1
    before = (sums.cumsum() - sums) % _ADLER_MODULUS
    high = int(((adlers >> 16) + lengths * before).sum())
    return (high % _ADLER_MODULUS) << 16 | (int(sums.sum()) + 1) % _ADLER_MODULUS


def _packer(level: int, short_matches: bool = False) -> Any:
    from zlib_ng import zlib_ng

    strategy = zlib_ng.Z_DEFAULT_STRATEGY if short_matches else zlib_ng.Z_FILTERED
    return zlib_ng.compressobj(level, wbits=-15, memLevel=9, strategy=strategy)


def _packed(stream: Any, filtered: np.ndarray) -> bytes:
    return bytes(stream.compress(filtered.data) + stream.flush(isal_zlib.Z_SYNC_FLUSH))


class SerialDeflater:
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
    """Filters and deflates one picture's blocks, each in the way that suits it."""

    def __init__(self, codecs: Codecs, header: Header, block_rows: int) -> None:
        self._codecs, self._compression, self._rows = codecs, header.compression, block_rows
        self._bits, self._step = header.bits, header.layout.pixel_bytes

    def deflate(self, lines: np.ndarray, above: np.ndarray) -> list[Deflated]:
        """A run of blocks."""
        if self._bits == 16:
            lines, above = (
                part.view(np.uint16).astype(">u2").view(np.uint8) for part in (lines, above)
            )
        if self._compression == "none":
            blocks = (lines[i : i + self._rows] for i in range(0, len(lines), self._rows))
            unfiltered = (np.pad(block, ((0, 0), (1, 0))).reshape(-1) for block in blocks)
            return [_result(_packed(_packer(0), block), block) for block in unfiltered]
        data, results = self._as_grain(lines, above)
        found, end, line = list[Deflated](), 0, lines.shape[1] + 1
        for first, (size, adler, repeats) in zip(
            range(0, len(lines), self._rows), results, strict=True
        ):
            block, end = lines[first : first + self._rows], end + size
            grain = Deflated(data[end - size : end], adler, len(block) * line) if size else None
            if not grain or self._compression == "small":
                grain = self._searched(block, lines[first - 1] if first else above, grain, repeats)
            found.append(grain)
        if self._compression != "small" and all(size for size, _, _ in results):
            adlers, lengths = np.array([block[1:3] for block in found], np.int64).T
            return [Deflated(data[:end], adler_of_all(adlers, lengths), int(lengths.sum()))]
        return found

    def _as_grain(self, lines: np.ndarray, above: np.ndarray) -> tuple[memoryview, list[list[int]]]:
        """See `pack_blocks`."""
        height, size = lines.shape
        count = -(-height // self._rows)
        if self._bits == 16:
            module, routine, lead = "deep_png", "pack_deep_blocks", huffman.WORK.itemsize
            tables: tuple[np.ndarray, ...] = ()
        else:
            module, routine, lead = "png", "pack_blocks", 16 * huffman.SURVEY_WORDS
            tables = huffman.tables(self._codecs.cached)
        scratch = np.empty(lead + self._rows * (size + 1), np.uint8)
        out = np.empty(height * (size + 1) + count * 2 * huffman.HEADER_BYTES, np.uint8)
        results = np.zeros((count, 3), np.int64)
        self._codecs.routines(module).call(
            *(routine, lines, lines.strides[0], height, size, above, self._step, self._rows),
            *(count, scratch, *tables, libdeflate.address("adler32"), out, results),
        )
        return out.data, results.tolist()

    def _searched(
        self, lines: np.ndarray, above: np.ndarray, grain: Deflated | None, repeats: int
    ) -> Deflated:
        count, size = lines.shape
        filtered = np.empty(count * (size + 1), np.uint8)
        arguments = lines, lines.strides[0], count, size, above, self._step, filtered
        self._codecs.routines("png").call("filter_best", *arguments)
        data = _packed(isal_zlib.compressobj(1, wbits=-15), filtered)
        # ISA-L misses many repeats.
        shrinks = _FLAT if repeats else filtered.size / len(data)
        if self._compression != "small":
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


def _result(data: Any, filtered: np.ndarray) -> Deflated:
    return Deflated(data, isal_zlib.adler32(filtered.data), filtered.size)
