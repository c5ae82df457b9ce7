"""Inflates an EXR's chunks on the GPU, with nvCOMP, and copies their planes into stages' rows.

Whatever is not plainly sound is left to the host, which knows what to say about it.
"""

from typing import NamedTuple

import numpy as np

from ....backends.cuda import nvcomp
from ....backends.cuda.stream import CudaStream, laid_out
from ...base.region import Region, Y
from ...graph.sources import Reading
from ...images.codecs.exr_chunks import CHUNK_HEAD, Chunks, numbers_in
from ...images.codecs.grain_rules import ZLIB_LEAD, ZLIB_TRAIL
from ...images.codecs.tools import ROUTINES, Codecs
from ...images.read.chunk_file import ChunkFile
from ...images.read.source import FileSource
from ...plan.footprint import pitch_of
from ..exr_reader import ExrReader
from ..ring import Ring

_THREADS = 1024
_SOURCE = ROUTINES / "exr.cu"
# nvCOMP checks little, so a damaged chunk may run past its end. This keeps it in our buffer.
_MARGIN = 1 << 20
# See exr.cu. The first four are what nvCOMP takes.
_TABLE_ROWS = 7
# Kernels count a chunk's bytes in 32 bits.
LARGEST_CHUNK = 1 << 28


class _Inflated(NamedTuple):
    """Some chunks of a file that lie on the device, by the addresses of their table and a flag."""

    file: ChunkFile
    indices: range
    table: int
    doubt: int


class CudaExrReader(ExrReader):
    """Inflates on the device what it can of a plain EXR."""

    def __init__(
        self, source: FileSource, reading: Reading, codecs: Codecs, stream: CudaStream, room: str
    ) -> None:
        """`room` names the stream's memory for the chunks. Readers of one file share them there."""
        super().__init__(source, reading, codecs)
        self._stream, self._room = stream, room

    def send(self, band: Region, ring: Ring) -> bool:
        file, shared, timing = self.planes.file, self._reading.shared, self._reading.recorder.timing
        indices = file.chunks.covering(*band.span(Y))
        inflated = shared.pop(self._room, None)
        is_known = inflated is not None and inflated[:2] == (file, indices)
        if not is_known:
            with timing("read"):
                inflated = _inflate(self._stream, file, indices, self._room)
        if inflated is None:
            return False
        with timing("upload"):
            self._copy_planes(inflated, band, ring)
            if not is_known or self.source.is_picture:
                self._stream.fetch(doubt := self._stream.pinned("status", 4), inflated.doubt)
                self._stream.wait()
                if doubt.any():
                    return False
        shared[self._room] = inflated
        return True

    def _copy_planes(self, inflated: _Inflated, band: Region, ring: Ring) -> None:
        planes, size = self.planes, self.planes.element.itemsize
        parts = size // 2 if self.source.as_words else 1
        starts, pitch = planes.starts.tolist(), pitch_of(band.width) * size // parts
        self._stream.launch(
            *(_SOURCE, "copy_planes", len(inflated.indices), _THREADS, inflated.table),
            *(*band.span(Y), planes.chunks.row_bytes, len(starts), *(starts * 4)[:4]),
            *(planes.plane_bytes, planes.exponent if self.source.is_picture else 0, parts),
            *(ring.buffer.ptr, ring.region.y0, ring.rows, pitch, inflated.doubt),
        )


def memory_needed(chunks: Chunks, rows: int) -> int:
    """At most. Pinned and on the device as stored, then aligned, and inflated."""
    raw = (rows + 2 * chunks.rows) * (chunks.row_bytes + 256)
    return 4 * raw * 9 // 8 + 2 * _MARGIN


def _inflate(stream: CudaStream, file: ChunkFile, indices: range, room: str) -> _Inflated | None:
    chunks = file.chunks
    offsets = chunks.offsets[indices.start : indices.stop + 1] - chunks.offsets[indices.start]
    count, size = len(indices), int(offsets[-1])
    tops = chunks.window.y0 + chunks.rows * np.arange(indices.start, indices.stop)
    raw_sizes = np.minimum(chunks.rows, chunks.window.y1 - tops) * chunks.row_bytes
    stored_sizes = offsets[1:] - offsets[:-1] - CHUNK_HEAD.size
    lengths = stored_sizes - (ZLIB_LEAD + ZLIB_TRAIL)
    if lengths.min() <= 0 or (stored_sizes >= raw_sizes).any():
        return None
    table_at, doubt_at, sent = laid_out(size, 8 * _TABLE_ROWS * count, 4)
    host = stream.pinned("exr", sent)
    file.read_stored(indices, host[:size])
    if not _are_deflated(host, offsets[:-1], tops, stored_sizes):
        return None

    input_sizes, output_sizes = ((n + 15) // 16 * 16 for n in (lengths, raw_sizes))
    input_ends, output_ends = input_sizes.cumsum(), output_sizes.cumsum()
    parts = sent, int(input_ends[-1]) + _MARGIN, int(output_ends[-1]) + _MARGIN
    inputs_at, outputs_at, needed = laid_out(*parts)
    base = stream.scratch(room, needed)
    table = host[table_at:][: 8 * _TABLE_ROWS * count].view(np.int64).reshape(-1, count)
    table[0], table[1] = base + inputs_at + input_ends - input_sizes, lengths
    table[2], table[3] = base + outputs_at + output_ends - output_sizes, raw_sizes
    table[4] = base + offsets[:-1] + CHUNK_HEAD.size + ZLIB_LEAD
    table[5], table[6] = numbers_in(host, ">u4")[offsets[1:] - ZLIB_TRAIL], tops
    host[doubt_at:sent] = 0
    stream.send(base, host)
    stream.launch(_SOURCE, "align", count, _THREADS, base + table_at)
    if not nvcomp.INFLATER.inflate(stream, table[:4]):
        return None
    stream.launch(_SOURCE, "add_up", count, _THREADS, base + table_at, base + doubt_at)
    return _Inflated(file, indices, base + table_at, base + doubt_at)


def _are_deflated(
    data: np.ndarray, starts: np.ndarray, tops: np.ndarray, sizes: np.ndarray
) -> bool:
    """Whether each chunk has the row and the size that it should, and starts as zlib's do."""
    numbers, marks = numbers_in(data, "<i4"), numbers_in(data, ">u2")[starts + CHUNK_HEAD.size]
    is_zlib = ((marks & 0x8F20) == 0x0800) & (marks % 31 == 0)
    return bool((is_zlib & (numbers[starts] == tops) & (numbers[starts + 4] == sizes)).all())
