"""Writes JPEG in strips, which Pillow encodes in parallel.

Each strip is encoded as a picture of its own, with the same tables. A restart marker puts a decoder
in the state that it has at the start of a picture, so their scans with one between them make one.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...base.temporary import memory_file
from ..codecs.blocks import BlockCutter, as_lines
from ..codecs.tools import Codecs
from ..header import Header
from .pillow import save, settings_of

# Strips are cut by this alone, so the bytes do not depend on tiles or threads.
_STRIP_PIXELS = 1 << 18
_START, _END = b"\xff\xd8", b"\xff\xd9"
_FRAME, _SCAN, _RESTART = 0xC0, 0xDA, 0xD0
# Restart markers are numbered from 0, again and again.
_MARKERS = 8


def strip_rows(header: Header) -> int:
    """A whole number of blocks, whether or not the chroma is subsampled."""
    return 16 * -(-_STRIP_PIXELS // (16 * max(header.window.width, 64)))


def _segments(file: bytes) -> Iterator[tuple[int, bytes]]:
    """Each one's marker and all its bytes, up to the one that starts the scan."""
    at, marker = len(_START), 0
    while marker != _SCAN:
        marker, length = struct.unpack_from(">xBH", file, at)
        yield marker, file[at : at + 2 + length]
        at += 2 + length


class JpegWriter:
    """Writes a baseline JPEG, grey or RGB."""

    def __init__(self, path: Path, header: Header, codecs: Codecs) -> None:
        self._header, self._codecs, self._settings = header, codecs, settings_of(header)
        self._rows, self._count = strip_rows(header), 0
        if header.window.height > self._rows:
            side = 16 if self._settings["subsampling"] == "4:2:0" else 8
            self._settings["restart_marker_rows"] = self._rows // side
        self._strips = BlockCutter(self._rows, codecs.threads)
        self._file = path.open("wb", buffering=1 << 16)
        self._file.write(_START)

    def write(self, rows: np.ndarray) -> None:
        if self._codecs.threads == 1 and len(rows) == self._header.window.height:
            # Each call to Pillow holds up other frames. Its restart markers count as ours do.
            self._emit([as_lines(rows)], _MARKERS)
        else:
            self._emit(self._strips.cut(rows))

    def _emit(self, runs: list[np.ndarray], strips_a_call: int = 1) -> None:
        step = strips_a_call * self._rows
        pieces = [run[i : i + step] for run in runs for i in range(0, len(run), step)]
        for file in self._codecs.map(self._encoded, pieces):
            segments = list(_segments(file))
            if self._count:
                self._file.write(bytes((0xFF, _RESTART + (self._count - 1) % _MARKERS)))
            else:
                self._file.writelines(self._of_whole_picture(segments))
            start = len(_START) + sum(len(data) for _, data in segments)
            self._file.write(memoryview(file)[start : -len(_END)])
            self._count += strips_a_call

    def _encoded(self, lines: np.ndarray) -> bytes:
        from PIL import Image

        pixels = lines if self._header.is_grey else lines.reshape(len(lines), -1, 3)
        # Pillow lets go of Python's lock only for a file that has a descriptor.
        with memory_file() as file:
            save(Image.fromarray(np.ascontiguousarray(pixels)), file, self._settings)
            file.seek(0)
            data = file.read()
            if not data.endswith(_END):
                # It takes a short write for a whole one. A write of our own will say why.
                file.write(bytes(1 << 16))
                raise OSError("the file is not whole")
        return data

    def _of_whole_picture(self, segments: list[tuple[int, bytes]]) -> Iterator[bytes]:
        """From those of the first strip."""
        height = self._header.window.height
        for marker, data in segments:
            yield data[:5] + height.to_bytes(2) + data[7:] if marker == _FRAME else data

    def finish(self) -> None:
        self._emit(self._strips.rest())
        self._file.write(_END)
        self._file.close()

    def close(self) -> None:
        self._file.close()
