"""Writes PNG, deflating blocks of rows in parallel.

OpenImageIO's writer is some 40 times slower, writes false colour tags and misses a full disk.
"""

import struct
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from pathlib import Path

import numpy as np
from isal import isal_zlib

from ..color.space import Space
from ..color.standards import NAMED, XYZ
from .header import FINGERPRINT_KEY, Header
from .tags import INTEROP_KEY

# Blocks are cut by this alone, so the bytes do not depend on tiles or threads.
BLOCK_BYTES = 1 << 18
COMPRESSIONS = ("fast", "small", "none")
_UP, _PAETH = 2, 4
_ADLER_MODULUS = 65521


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
    kind = 6 if header.layout.channels == 4 else 2
    yield b"IHDR", struct.pack(">2I5B", *header.window.size, header.bits, kind, 0, 0, 0)
    yield from (described := color_chunks(header.space)).items()
    if not described and header.space.kind != "raw":
        name = header.space.interop or header.space.name
        yield b"tEXt", f"{INTEROP_KEY}\0{name}".encode("latin-1", "replace")
    if header.fingerprint:
        yield b"tEXt", f"{FINGERPRINT_KEY}\0{header.fingerprint}".encode()
    if header.pixels_per_metre:
        densities = (min(max(round(d), 1), 2**31 - 1) for d in header.pixels_per_metre)
        yield b"pHYs", struct.pack(">2IB", *densities, 1)
    elif header.pixel_aspect != 1:
        yield b"pHYs", struct.pack(">2IB", 10000, round(10000 * header.pixel_aspect), 0)


def _chunk(kind: bytes, data: bytes) -> bytes:
    crc = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join((len(data).to_bytes(4), kind, data, crc.to_bytes(4)))


def _paeth(lines: np.ndarray, step: int) -> np.ndarray:
    padded = np.pad(lines, ((0, 0), (step, 0))).astype(np.int16)
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    to_left, to_up, to_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
    other = np.where(to_up <= to_corner, up, corner)
    return np.where((to_left <= to_up) & (to_left <= to_corner), left, other).astype(np.uint8)


def _deflate(pieces: list[np.ndarray], compression: str) -> tuple[bytes, int, int]:
    """The rows after the first as an IDAT chunk; and their Adler-32 and length before deflating."""
    pixels = np.concatenate(pieces, dtype=pieces[0].dtype.newbyteorder(">"))
    lines = pixels.view(np.uint8).reshape(len(pixels), -1)
    small = compression == "small"
    filtered = np.empty((len(lines) - 1, lines.shape[1] + 1), np.uint8)
    filtered[:, 0] = _PAETH if small else _UP
    guess = _paeth(lines, pixels[0, 0].nbytes) if small else lines[:-1]
    np.subtract(lines[1:], guess, out=filtered[:, 1:])
    packer = (
        isal_zlib.compressobj(1, wbits=-15)
        if compression == "fast"
        else zlib.compressobj(9 * small, wbits=-15, memLevel=9, strategy=zlib.Z_FILTERED)
    )
    # The flush ends on a byte, so that blocks can simply follow each other.
    data = packer.compress(filtered.data) + packer.flush(zlib.Z_SYNC_FLUSH)
    return _chunk(b"IDAT", data), isal_zlib.adler32(filtered.data), filtered.size


def _joined_adler(first: int, second: int, length: int) -> int:
    """The Adler-32 of two runs of bytes, from theirs and the length of the second."""
    low = (first & 0xFFFF) + (second & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + length * ((first & 0xFFFF) - 1)
    return (high % _ADLER_MODULUS) << 16 | low % _ADLER_MODULUS


class PngWriter:
    def __init__(self, path: Path, header: Header, pool: Executor) -> None:
        self._pool, self._compression = pool, header.compression or "fast"
        width, layout = header.window.width, header.layout
        self._block_rows = -(-BLOCK_BYTES // (width * layout.pixel_bytes))
        # The row above the next block, then that block's rows so far.
        self._pieces = [np.zeros((1, width, layout.channels), layout.element)]
        self._count = 0
        self._pending: deque[Future[tuple[bytes, int, int]]] = deque()
        self._adler = 1
        self._file = path.open("wb")
        chunks = (*_leading_chunks(header), (b"IDAT", b"\x78\x01"))
        self._file.write(b"\x89PNG\r\n\x1a\n" + b"".join(_chunk(*chunk) for chunk in chunks))

    def write(self, rows: np.ndarray) -> None:
        # These blocks are deflated while the caller makes the next rows.
        self._drain()
        while len(rows):
            room = self._block_rows - self._count
            piece, rows = rows[:room], rows[room:]
            self._count += len(piece)
            self._pieces.append(piece if len(piece) == room else piece.copy())
            if len(piece) == room:
                self._submit()

    def _submit(self) -> None:
        self._pending.append(self._pool.submit(_deflate, self._pieces, self._compression))
        self._pieces, self._count = [self._pieces[-1][-1:].copy()], 0

    def _drain(self) -> None:
        while self._pending:
            chunk, adler, length = self._pending.popleft().result()
            self._file.write(chunk)
            self._adler = _joined_adler(self._adler, adler, length)

    def finish(self) -> None:
        if self._count:
            self._submit()
        self._drain()
        last_block = b"\x03\x00"
        self._file.write(
            _chunk(b"IDAT", last_block + self._adler.to_bytes(4)) + _chunk(b"IEND", b"")
        )
        self._file.close()

    def close(self) -> None:
        for future in self._pending:
            future.cancel()
        self._file.close()
