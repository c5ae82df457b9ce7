"""Deflates a whole EXR's grainy chunks on the GPU, to the very bytes that the host would give."""

import itertools
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ....backends.device import Buffer
from ...base.region import Region
from ...images.codecs import grain_rules
from ...images.codecs.exr_chunks import BLOCK_ROWS, CHUNK_HEAD, numbers_in
from ...images.codecs.grain_rules import ZLIB_LEAD, ZLIB_MARK, ZLIB_TRAIL
from ...images.codecs.png_deflate import joined_adler
from ...images.codecs.tools import ROUTINES
from ...images.header import Header
from ...images.write.atomic import OutputFile
from ...images.write.exr import ExrWriter, fields_by_part
from ...images.write.formats import is_plain_exr
from ...plan.footprint import pitch_of
from .grain import LARGEST_PIECE, PIECE_BYTES, Packer, Pieces, downloaded
from .sink import CudaFileSink

_THREADS = 1024
_SOURCE = ROUTINES / "exr_out.cu"


class CudaExrSink(CudaFileSink):
    """Gathers an EXR's planes on the device, and deflates them there once all have come."""

    @staticmethod
    def memory_needed(header: Header) -> int | None:
        """Its planes and its chunks, on the device and on the host, and their differences."""
        # A job that names a level gets libdeflate's own work at that level.
        if not is_plain_exr(header) or header.part or header.compression not in ("zip", "zips"):
            return None
        row_bytes, rows = (
            header.window.width * header.record.itemsize,
            BLOCK_ROWS[header.compression],
        )
        if not grain_rules.SMALLEST_CHUNK <= rows * row_bytes <= LARGEST_PIECE:
            return None
        count = -(-header.window.height // rows)
        return count * (5 * rows * row_bytes + 2 * PIECE_BYTES + 64) * 9 // 8 + (1 << 16)

    @cached_property
    def _fields_to_come(self) -> dict[int, np.ndarray]:
        parts = enumerate(self._delivery.packed.parts)
        return fields_by_part(self._panel.header, {i: p.layout.pixel_bytes for i, p in parts})

    def take(
        self, tile: Region, pixels: Buffer, part: int, download: Callable[[], np.ndarray]
    ) -> bool:
        if not (file := self._file()):
            return False
        row_bytes = tile.width * file.header.record.itemsize
        planes = self._stream.scratch(self._room, tile.height * row_bytes)
        pixel_words = self._delivery.packed.parts[part].layout.pixel_bytes // 2
        shape = pitch_of(tile.width) * pixel_words, tile.width, pixel_words
        for place, size, plane in self._fields_to_come.pop(part).tolist():
            self._stream.launch(
                *(_SOURCE, "make_plane", tile.height, _THREADS, pixels.ptr + place, *shape),
                *(size // 2, planes + plane, row_bytes // 2),
            )
        if not self._fields_to_come:
            with self._timing("write"):
                self._write_file(file, planes, row_bytes)
                self.commit(self._panel)
        return True

    def _write_file(self, file: OutputFile, planes: int, row_bytes: int) -> None:
        window, rows = file.header.window, BLOCK_ROWS[str(file.header.compression)]
        tops = np.arange(0, window.height, rows)
        heights = np.minimum(rows, window.height - tops)
        data, sizes = self._chunks(planes, window.y0 + tops, heights * row_bytes)
        ends, first = sizes.cumsum(), 0
        with file.writing() as writer:
            assert isinstance(writer, ExrWriter)
            for is_packed, run in itertools.groupby(sizes.tolist(), bool):
                some = slice(first, first + len(list(run)))
                first = some.stop
                count, start = int(heights[some].sum()), (ends - sizes)[some.start]
                if is_packed:
                    writer.write_chunks(data[start:], (ends[some] - start).tolist(), count)
                    continue
                lines = self._stream.pinned("planes", window.height * row_bytes)
                lines = lines[: count * row_bytes].reshape(count, row_bytes)
                self._stream.fetch(lines, planes + some.start * rows * row_bytes)
                self._stream.wait()
                writer.write(lines)

    def _chunks(
        self, planes: int, tops: np.ndarray, raw_sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As the file holds them, and their sizes. One of size 0 is left to the host."""
        count, halves = len(tops), raw_sizes // 2
        room = int(halves[0] + 15) // 16 * 16
        address = self._stream.scratch("unpacked", 2 * count * room)
        words = int(halves[0]), int(halves.sum())
        self._stream.launch(
            _SOURCE, "take_differences", count, _THREADS, planes, *words, address, room
        )
        pieces = Pieces(address, room, 2 * (count - 1), int(halves[0]), int(halves[-1]))
        packer = Packer(self._stream, pieces, 2 * count)
        costs, savings, lengths, adlers = (
            column.reshape(count, 2).T
            for column in (packer.costs, packer.savings, packer.sizes, packer.adlers)
        )
        suits = raw_sizes >= grain_rules.SMALLEST_CHUNK
        suits &= grain_rules.may_suit_chunk(savings[0], costs[0])
        suits &= grain_rules.suits_chunk(savings.sum(0), costs.sum(0), raw_sizes)

        stream_sizes = ZLIB_LEAD + lengths.sum(0) + ZLIB_TRAIL
        sizes = np.where(suits, CHUNK_HEAD.size + stream_sizes, 0)
        ends, total = sizes.cumsum(), int(sizes.sum())
        if not total:
            return np.empty(0, np.uint8), sizes
        low_places = ends - sizes + CHUNK_HEAD.size + ZLIB_LEAD
        places = np.where(suits, (low_places, low_places + lengths[0]), -1).T.reshape(-1)
        out = packer.pack(places, np.arange(2 * count) % 2, total)
        data, starts = downloaded(self._stream, out, total), (ends - sizes)[suits]
        numbers_in(data, "<i4")[starts] = tops[suits]
        numbers_in(data, "<i4")[starts + 4] = stream_sizes[suits]
        numbers_in(data, "<u2")[starts + CHUNK_HEAD.size] = ZLIB_MARK
        checksums = joined_adler(adlers[0], adlers[1], halves)
        numbers_in(data, ">u4")[ends[suits] - ZLIB_TRAIL] = checksums[suits]
        return data, sizes
