"""Inflates an EXR's chunks on the GPU, with nvCOMP, straight into a stage's rows.

Whatever is not plainly sound is left to the host, which knows what to say about it.
"""

import numpy as np

from ....backends.cuda import nvcomp
from ....backends.cuda.stream import CudaStream, laid_out
from ....backends.device import Buffer
from ...base.region import Region, Y
from ...base.report import Recorder
from ...graph.sources import Reading
from ...images.codecs.exr_chunks import CHUNK_HEAD, Chunks
from ...images.codecs.tools import ROUTINES, Codecs
from ...images.read.exr import PlaneReader
from ...images.read.source import FileSource
from ...plan.footprint import pitch_of
from ..exr_reader import ExrReader
from ..ring import Ring

_THREADS = 1024
# A zlib stream has two bytes ahead of the deflated data, and an Adler-32 after it.
_LEAD, _TRAIL = 2, 4
# nvCOMP checks little, so a damaged chunk may run past its end. This keeps it in our buffer.
_MARGIN = 1 << 20
_COLUMNS = ("stored", "input", "input_bytes", "output", "output_bytes", "adler", "top", "inflated")


class CudaExrReader(ExrReader):
    """Inflates on the device what it can of a plain EXR."""

    def __init__(
        self, source: FileSource, reading: Reading, codecs: Codecs, stream: CudaStream
    ) -> None:
        super().__init__(source, reading, codecs)
        self._stream = stream

    def send(self, band: Region, ring: Ring) -> bool:
        pitch = pitch_of(band.width) * self.planes.element.itemsize
        place = ring.buffer, ring.region.y0, ring.rows, pitch
        return inflate_planes(
            self._stream, self.planes, band.span(Y), place, self._reading.recorder
        )


def memory_needed(chunks: Chunks, rows: int) -> int:
    """At most. Pinned and on the device as stored, then aligned, and inflated."""
    raw = (rows + 2 * chunks.rows) * (chunks.row_bytes + 256)
    return 4 * raw * 9 // 8 + 2 * _MARGIN


def inflate_planes(
    stream: CudaStream,
    reader: PlaneReader,
    span: tuple[int, int],
    ring: tuple[Buffer, int, int, int],
    recorder: Recorder,
) -> bool:
    """`ring` is a buffer, the row at its start, its height and the bytes in a padded plane."""
    chunks, indices = reader.chunks, reader.chunks.covering(*span)
    offsets = chunks.offsets[indices.start : indices.stop + 1] - chunks.offsets[indices.start]
    count, size = len(indices), int(offsets[-1])
    tops = chunks.window.y0 + chunks.rows * np.array(indices)
    raw_sizes = np.minimum(chunks.rows, chunks.window.y1 - tops) * chunks.row_bytes
    table_at, flag_at, sent = laid_out(size, 8 * len(_COLUMNS) * count, 4)
    with recorder.timing("read"):
        host = stream.pinned("exr", sent)
        reader.file.read_stored(indices, host[:size])
    lengths = np.diff(offsets) - CHUNK_HEAD.size - _LEAD - _TRAIL
    if lengths.min() <= 0 or (lengths + _LEAD + _TRAIL >= raw_sizes).any():
        return False
    heads = host[offsets[:-1, np.newaxis] + np.arange(CHUNK_HEAD.size + _LEAD)]
    rows, stated = heads[:, : CHUNK_HEAD.size].copy().view("<i4").T
    zlib = heads[:, CHUNK_HEAD.size :].copy().view(">u2")
    is_deflate = ((zlib & 0x8F20) == 0x0800).all() and not (zlib % 31).any()
    if not is_deflate or (rows != tops).any() or (stated != lengths + _LEAD + _TRAIL).any():
        return False

    input_sizes, output_sizes = ((n + 15) // 16 * 16 for n in (lengths, raw_sizes))
    largest, total = int(raw_sizes.max()), int(raw_sizes.sum())
    spare = nvcomp.spare_bytes(count, largest, total, stream.handle)
    parts = (
        sent,
        4 * count,
        spare,
        int(input_sizes.sum()) + _MARGIN,
        int(output_sizes.sum()) + _MARGIN,
    )
    *places, needed = laid_out(*parts)
    base = stream.scratch("exr", needed)
    statuses, spare_at, inputs, outputs = (base + place for place in places)
    table = host[table_at:][: 8 * len(_COLUMNS) * count].view(np.int64).reshape(-1, count)
    table[:-1] = (
        base + offsets[:-1] + CHUNK_HEAD.size + _LEAD,
        inputs + np.cumsum(input_sizes) - input_sizes,
        lengths,
        outputs + np.cumsum(output_sizes) - output_sizes,
        raw_sizes,
        host[offsets[1:, np.newaxis] - np.arange(_TRAIL, 0, -1)].view(">u4")[:, 0],
        tops,
    )
    table[-1] = host[flag_at:sent] = 0
    column = {name: base + table_at + 8 * count * i for i, name in enumerate(_COLUMNS)}
    starts = np.resize(reader.starts, 4).tolist()
    buffer, *shape = ring
    with recorder.timing("upload"):
        stream.send(base, host[:sent])
        stream.launch(ROUTINES / "exr.cu", "align", count, _THREADS, base + table_at)
        nvcomp.inflate(
            *(column[name] for name in ("input", "input_bytes", "output_bytes", "inflated")),
            *(count, spare_at, spare, column["output"], statuses, stream.handle),
        )
        stream.launch(
            *(ROUTINES / "exr.cu", "unpack", count, _THREADS, base + table_at, statuses),
            *(*span, chunks.row_bytes, len(reader.starts), *starts, reader.plane_bytes),
            *(reader.exponent, buffer.ptr, *shape, base + flag_at),
        )
        stream.fetch(host[flag_at:sent], base + flag_at)
    with recorder.timing("read"):
        stream.wait()
    return not host[flag_at]
