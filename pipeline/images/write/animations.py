"""Writes animated GIF, PNG, WebP and AVIF, which loop for ever.

Pillow's writers of the first three merge frames that are alike, and two of them hold all the frames
in memory. So each frame is encoded as a still, of the rectangle that has changed, and is put into
the file here.
"""

import io
import math
import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ...base.region import Region
from ..codecs.tools import Codecs
from ..header import Header
from . import png
from .pillow import encoded

# The most frames a second, by extension. Browsers slow a GIF's or a WebP's down beyond that.
FASTEST = {"gif": 50, "webp": 90, "apng": 1000, "avif": 1000}
SLOWEST = Fraction(1, 60)
_MOST_WEBP_BYTES = (1 << 32) - 2


def _delay(index: int, rate: Fraction, ticks: int) -> int:
    """In ticks, of which a second has so many. They differ, so that the errors do not add up."""
    start, end = (math.floor(n * ticks / rate + Fraction(1, 2)) for n in (index, index + 1))
    return end - start


def _image(pixels: np.ndarray) -> Any:
    from PIL import Image

    return Image.fromarray(np.ascontiguousarray(pixels))


class _ChangesWriter:
    """A `FilmWriter` for a format in which a frame replaces a rectangle of the one before."""

    def __init__(self, path: Path, header: Header, count: int) -> None:
        assert header.film
        self._header, self._rate, self._count = header, header.film.rate, count
        self._index = 0
        self._last: np.ndarray | None = None
        self._file = path.open("wb")

    def write(self, planes: Sequence[np.ndarray]) -> None:
        [pixels] = planes
        box = self._changed(pixels)
        self._add(pixels[box.y0 : box.y1, box.x0 : box.x1], box)
        self._last, self._index = pixels, self._index + 1

    def _changed(self, pixels: np.ndarray) -> Region:
        """It is never empty, and its corner is even, as WebP needs."""
        if self._last is None:
            return Region.of_size(*self._header.window.size)
        differs = pixels != self._last
        rows = np.flatnonzero(differs.any((1, 2))).tolist() or [0]
        columns = np.flatnonzero(differs.any(0).any(1)).tolist() or [0]
        return Region(columns[0] & ~1, rows[0] & ~1, columns[-1] + 1, rows[-1] + 1)

    def _add(self, pixels: np.ndarray, box: Region) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        self._file.close()

    def close(self) -> None:
        self._file.close()


class GifWriter(_ChangesWriter):
    """Each frame has a palette of its own."""

    def _add(self, pixels: np.ndarray, box: Region) -> None:
        from PIL import GifImagePlugin

        if not self._index:
            self._file.write(b"GIF89a" + struct.pack("<2H3B", *box.size, 0x70, 0, 0))
            self._file.write(b"!\xff\x0bNETSCAPE2.0\x03\x01\0\0\0")
        settings = {"duration": 10 * _delay(self._index, self._rate, 100), "disposal": 1}
        image = _image(pixels).quantize(256)
        data = GifImagePlugin.getdata(image, box.corner, include_color_table=True, **settings)
        self._file.writelines(data)

    def finish(self) -> None:
        self._file.write(b";")
        super().finish()


class ApngWriter(_ChangesWriter):
    """Its first frame is the picture that readers of plain PNG show."""

    def __init__(self, path: Path, header: Header, count: int, codecs: Codecs) -> None:
        super().__init__(path, header, count)
        self._codecs, self._sequence = codecs, 0

    def _add(self, pixels: np.ndarray, box: Region) -> None:
        window, still = Region.of_size(*box.size), io.BytesIO()
        header = replace(self._header, window=window, display=window, fingerprint=None)
        writer = png.PngWriter(still, header, self._codecs)
        writer.write(np.ascontiguousarray(pixels))
        writer.end()
        chunks = list(_png_chunks(still.getvalue()))
        if not self._index:
            leading = (each for each in chunks if each[0] not in (b"IDAT", b"IEND"))
            self._file.write(png.SIGNATURE + b"".join(png.chunk(*each) for each in leading))
            self._file.write(png.chunk(b"acTL", struct.pack(">2I", self._count, 0)))
        # It must fit two numbers of 16 bits.
        delay = (1 / self._rate).limit_denominator(min(int(65535 * self._rate), 65535))
        place = struct.pack(">4I2H2x", *box.size, *box.corner, *delay.as_integer_ratio())
        self._add_numbered(b"fcTL", place)
        for data in (data for kind, data in chunks if kind == b"IDAT"):
            if self._index:
                self._add_numbered(b"fdAT", data)
            else:
                self._file.write(png.chunk(b"IDAT", data))

    def _add_numbered(self, kind: bytes, data: bytes) -> None:
        self._file.write(png.chunk(kind, self._sequence.to_bytes(4) + data))
        self._sequence += 1

    def finish(self) -> None:
        self._file.write(png.chunk(b"IEND", b""))
        super().finish()


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = len(png.SIGNATURE)
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        yield kind, data[at + 8 : at + 8 + size]
        at += size + 12


class WebpWriter(_ChangesWriter):
    """The profile and the attributes are those of its first frame."""

    _trailing = b""

    def _changed(self, pixels: np.ndarray) -> Region:
        """The edge of a lossy rectangle would show."""
        box = super()._changed(pixels)
        is_lossy = self._header.quality is not None
        return Region.of_size(*self._header.window.size) if is_lossy and box.area > 1 else box

    def _add(self, pixels: np.ndarray, box: Region) -> None:
        # One pixel stands for a frame that is as the last.
        header = replace(self._header, quality=None) if box.area == 1 else self._header
        chunks = dict(_riff_chunks(encoded(_image(pixels), header)))
        if not self._index:
            self._begin(chunks)
        delay = _delay(self._index, self._rate, 1000)
        place = _triples(box.x0 // 2, box.y0 // 2, box.width - 1, box.height - 1, delay)
        picture = b"".join(chunks.get(kind, b"") for kind in (b"ALPH", b"VP8 ", b"VP8L"))
        # The flag says that it replaces what is under it, and is not blended.
        self._file.write(_riff_chunk(b"ANMF", place + b"\2" + picture))
        if self._file.tell() + len(self._trailing) > _MOST_WEBP_BYTES:
            raise OSError(0, "a WebP holds at most 4 GB")

    def _begin(self, chunks: dict[bytes, bytes]) -> None:
        marks = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
        flags = 0x02 | sum(mark for kind, mark in marks.items() if kind in chunks)
        flags |= 0x10 if self._header.layout.channels == 4 else 0
        canvas = _triples(*(side - 1 for side in self._header.window.size))
        self._file.write(b"RIFF\0\0\0\0WEBP")
        self._file.write(_riff_chunk(b"VP8X", flags.to_bytes(4, "little") + canvas))
        self._file.write(chunks.get(b"ICCP", b"") + _riff_chunk(b"ANIM", bytes(6)))
        self._trailing = chunks.get(b"EXIF", b"") + chunks.get(b"XMP ", b"")

    def finish(self) -> None:
        self._file.write(self._trailing)
        size = self._file.tell() - 8
        self._file.seek(4)
        self._file.write(size.to_bytes(4, "little"))
        super().finish()


def _triples(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def _riff_chunk(kind: bytes, data: bytes) -> bytes:
    return kind + len(data).to_bytes(4, "little") + data + bytes(len(data) % 2)


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each with its head and its padding."""
    at = 12
    while at < len(data):
        kind, size = struct.unpack_from("<4sI", data, at)
        yield kind, data[at : (at := at + 8 + size + size % 2)]


class AvifWriter:
    """Pillow takes all the frames in one call, so till then they wait in a file with no name."""

    def __init__(self, path: Path, header: Header, count: int) -> None:
        self._path, self._header, self._count = path, header, count
        self._waiting = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115

    def write(self, planes: Sequence[np.ndarray]) -> None:
        self._waiting.write(planes[0].tobytes())

    def finish(self) -> None:
        assert self._header.film
        delays = [_delay(index, self._header.film.rate, 1000) for index in range(self._count)]
        data = encoded(self._frames(), self._header, save_all=True, duration=delays)
        self.close()
        self._path.write_bytes(_without_dates(data))

    def _frames(self) -> Any:
        from PIL import Image

        header, waiting, count = self._header, self._waiting, self._count
        frame_bytes = header.window.area * header.layout.channels

        class Waiting(Image.Image):
            """One image that holds each frame in turn."""

            is_animated, n_frames = True, count

            def seek(self, frame: int) -> None:
                if frame >= count:
                    raise EOFError
                waiting.seek(frame * frame_bytes)
                mode = "RGBA"[: header.layout.channels]
                image = Image.frombytes(mode, header.window.size, waiting.read(frame_bytes))
                self.im, self._mode, self._size = image.im, mode, image.size

        (frames := Waiting()).seek(0)
        return frames

    def close(self) -> None:
        self._waiting.close()


def _without_dates(data: bytes) -> bytes:
    """The library puts in the time of writing, so that no two runs would give the same bytes."""
    cleared, at = bytearray(data), 0
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind in (b"mvhd", b"tkhd", b"mdhd"):
            length = 16 if data[at + 8] else 8
            cleared[at + 12 : at + 12 + length] = bytes(length)
        at += 8 if kind in (b"moov", b"trak", b"mdia") else size if size > 1 else len(data)
    return bytes(cleared)
