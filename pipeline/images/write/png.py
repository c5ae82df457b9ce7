"""Writes PNG, deflating blocks of rows in parallel.

OpenImageIO's writer is some 40 times slower, writes false colour tags and misses a full disk.
"""

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from ...color.interop import UNKNOWN
from ...color.space import Space
from ...color.standards import NAMED, XYZ
from ..codecs.blocks import BlockCutter, as_lines
from ..codecs.png_deflate import Deflated, Deflater, SerialDeflater, joined_adler
from ..codecs.tools import Codecs
from ..header import FINGERPRINT_KEY, INTEROP_KEY, Header
from .attributes import as_texts

# Blocks are cut by this alone, so the bytes do not depend on tiles or threads.
BLOCK_BYTES = 1 << 18
SIGNATURE = b"\x89PNG\r\n\x1a\n"
COMPRESSIONS = ("fast", "small", "none")
# By the number of channels.
_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_CHUNK_BYTES = 1 << 22
_IDAT_HEAD, _IDAT_CRC = _CHUNK_BYTES.to_bytes(4) + b"IDAT", isal_zlib.crc32(b"IDAT")


def color_chunks(space: Space) -> dict[bytes, bytes]:
    """Empty if PNG has no way to describe the space."""
    standard = space.standard
    if standard == NAMED["srgb"]:
        return {b"sRGB": b"\0"}
    chunks = {}
    if standard and standard.cicp:
        chunks[b"cICP"] = bytes((*standard.cicp, 0, 1))
    # These two are also what readers fall back on if they do not know cICP.
    if standard and standard.primaries != XYZ and min(standard.primaries) >= 0:
        if isinstance(standard.curve, float):
            chunks[b"gAMA"] = round(100000 / standard.curve).to_bytes(4)
        if chunks.get(b"gAMA") or standard.curve == "srgb":
            white_first = (*standard.primaries[6:], *standard.primaries[:6])
            chunks[b"cHRM"] = struct.pack(">8I", *(round(100000 * p) for p in white_first))
    return chunks


def _leading_chunks(header: Header) -> Iterator[tuple[bytes, bytes]]:
    kind = _COLOR_TYPES[header.layout.channels]
    yield b"IHDR", struct.pack(">2I5B", *header.window.size, header.bits, kind, 0, 0, 0)
    yield from (described := color_chunks(header.space)).items()
    if not described and header.space.kind != "raw":
        name = header.space.interop or UNKNOWN
        yield b"tEXt", f"{INTEROP_KEY}\0{name}".encode("latin-1", "replace")
    if header.fingerprint:
        yield b"tEXt", f"{FINGERPRINT_KEY}\0{header.fingerprint}".encode()
    for name, text in as_texts(header.metadata).items():
        # After its keyword, iTXt has two flags and two empty texts.
        marker, gap = (b"tEXt", 1) if text.isascii() else (b"iTXt", 5)
        yield marker, name.encode("latin-1") + bytes(gap) + text.encode()
    if header.pixels_per_metre:
        densities = (min(max(round(d), 1), 2**31 - 1) for d in header.pixels_per_metre)
        yield b"pHYs", struct.pack(">2IB", *densities, 1)
    elif header.pixel_aspect != 1:
        yield b"pHYs", struct.pack(">2IB", 10000, round(10000 * header.pixel_aspect), 0)


def chunk(kind: bytes, data: bytes) -> bytes:
    crc = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join((len(data).to_bytes(4), kind, data, crc.to_bytes(4)))


def block_rows(header: Header) -> int:
    return -(-BLOCK_BYTES // (header.window.width * header.layout.pixel_bytes))


class PngWriter:
    """Writes a grey or RGB PNG, with or without alpha."""

    def __init__(self, target: Path | BinaryIO, header: Header, codecs: Codecs) -> None:
        layout, self._codecs, self._rows = header.layout, codecs, block_rows(header)
        self._deflater = Deflater(codecs, header, self._rows)
        self._blocks = BlockCutter(self._rows, codecs.threads)
        self._above = np.zeros(header.window.width * layout.pixel_bytes, np.uint8)
        self._adler = 1
        self._serial: SerialDeflater | None = None
        # Of the IDAT chunk that is being written. All but the last are full.
        self._size, self._crc = 0, _IDAT_CRC
        self._file = target.open("wb", buffering=1 << 16) if isinstance(target, Path) else target
        chunks = (chunk(*each) for each in _leading_chunks(header))
        self._file.write(SIGNATURE + b"".join(chunks) + _IDAT_HEAD)
        self._add(b"\x78\x01")

    def write(self, rows: np.ndarray) -> None:
        self._deflate(self._blocks.cut(rows))

    def write_all(self, blocks: Sequence[Deflated | None], rows: np.ndarray | None) -> None:
        """The whole picture. Those blocks that are None are made from `rows`."""

        def made(index: int) -> Deflated:
            assert rows is not None
            lines, first = as_lines(rows), index * self._rows
            above = lines[first - 1] if first else self._above
            return self._deflater.deflate(lines[first : first + self._rows], above)[0]

        rest = self._codecs.map(made, [i for i, block in enumerate(blocks) if not block])
        self._append(block or next(rest) for block in blocks)

    def _deflate(self, blocks: list[np.ndarray]) -> None:
        aboves = [self._above, *(block[-1] for block in blocks)]
        pairs = list(zip(blocks, aboves, strict=False))
        for some in self._codecs.map(lambda pair: self._deflater.deflate(*pair), pairs):
            self._append(some)
        self._above = np.frombuffer(aboves[-1].tobytes(), np.uint8)

    def _append(self, blocks: Iterable[Deflated]) -> None:
        for data, adler, length, is_pending in blocks:
            self._adler = joined_adler(self._adler, adler, length)
            if is_pending:
                self._serial = self._serial or SerialDeflater()
                data = self._serial.add(data)
            elif self._serial:
                self._add(self._serial.flush())
                self._serial = None
            self._add(data)

    def _add(self, data: Any) -> None:
        rest = memoryview(data)
        while rest:
            if self._size == _CHUNK_BYTES:
                self._file.write(self._crc.to_bytes(4) + _IDAT_HEAD)
                self._size, self._crc = 0, _IDAT_CRC
            piece, rest = rest[: _CHUNK_BYTES - self._size], rest[_CHUNK_BYTES - self._size :]
            self._size += self._file.write(piece)
            self._crc = isal_zlib.crc32(piece, self._crc)

    def finish(self) -> None:
        self.end()
        self._file.close()

    def end(self) -> None:
        """Leaves the file open."""
        self._deflate(self._blocks.rest())
        last_block = (self._serial.flush() if self._serial else b"") + b"\x03\x00"
        self._add(last_block + self._adler.to_bytes(4))
        ending = self._file.write(self._crc.to_bytes(4) + chunk(b"IEND", b""))
        self._file.seek(-ending - self._size - len(_IDAT_HEAD), os.SEEK_CUR)
        self._file.write(self._size.to_bytes(4))

    def close(self) -> None:
        self._file.close()
