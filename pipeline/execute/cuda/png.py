"""Deflates a whole PNG's grainy blocks on the GPU, to the very bytes that the host would give."""

import itertools
from collections.abc import Callable

import numpy as np

from ....backends.cuda.stream import CudaStream, laid_out
from ....backends.device import Buffer
from ...base.region import Region
from ...base.report import Recorder
from ...images.codecs import huffman
from ...images.codecs.png_deflate import Deflated, joined
from ...images.codecs.tools import ROUTINES, Codecs
from ...images.header import Header
from ...images.write.atomic import OutputFile
from ...images.write.png import PngWriter, block_rows
from ...plan.footprint import pitch_of
from ...scene.delivery import Delivery
from ..sinks import Opener, PanelSink

_THREADS = 1024
_SOURCE = ROUTINES / "png.cu"


class CudaPngSink(PanelSink):
    """Deflates on the device a PNG that is a single tile."""

    def __init__(
        self,
        delivery: Delivery,
        codecs: Codecs,
        open: Opener,
        stream: CudaStream,
        recorder: Recorder,
    ) -> None:
        super().__init__(delivery, codecs, open)
        self._stream, self._recorder = stream, recorder

    def take(self, tile: Region, pixels: Buffer, download: Callable[[], np.ndarray]) -> bool:
        (panel,) = self._panels
        file = self.destination(panel)
        # It may have been skipped, or go down a pipe as raw pixels.
        if not (isinstance(file, OutputFile) and suits(file.header)):
            return False
        stride = pitch_of(tile.width) * file.header.layout.pixel_bytes
        blocks = deflate_blocks(
            self._stream, pixels, stride, file.header, self._codecs, self._recorder
        )
        rows = None if all(blocks) else download()
        with self._recorder.timing("write"):
            with file.writing() as writer:
                assert isinstance(writer, PngWriter)
                writer.write_all(blocks, rows)
            self.commit(panel)
        return True


def suits(header: Header) -> bool:
    is_plain = (header.extension, header.bits, header.compression) == ("png", 8, "fast")
    return is_plain and not header.is_grey


def memory_needed(header: Header) -> int:
    """At most. Filtered, and deflated on the device and on the host."""
    size = header.window.height * (header.window.width * header.layout.pixel_bytes + 1)
    return 3 * size * 5 // 4 + (1 << 20)


def deflate_blocks(
    stream: CudaStream,
    pixels: Buffer,
    stride: int,
    header: Header,
    codecs: Codecs,
    recorder: Recorder,
) -> list[Deflated | None]:
    """None stands for a block that is left to the host. The others last until the next call."""
    (width, height), step, rows = header.window.size, header.layout.pixel_bytes, block_rows(header)
    count, line = -(-height // rows), width * step + 1
    room, words = (rows * line + 31) // 16 * 16, huffman.SURVEY_WORDS + 1
    codes_bytes = huffman.CODE_COUNT * huffman.CODE.itemsize
    parts = count * room, 4 * words * count, 16 * count, codes_bytes
    surveys_at, orders_at, codes_at, needed = laid_out(*parts)
    base = stream.scratch("png rows", needed)
    host = stream.pinned("png orders", needed - surveys_at)[: needed - surveys_at]
    surveys = host[: 4 * words * count].view(np.uint32).reshape(count, words)

    def launch(name: str, *more: int) -> None:
        stream.launch(_SOURCE, name, count, _THREADS, base, rows, height, line, room, *more)

    with recorder.timing("write"):
        launch("survey", pixels.ptr, stride, step, base + surveys_at)
        stream.fetch(surveys, base + surveys_at)
        stream.wait()
        tables, choices = huffman.tables(codecs.cached), np.empty(count, np.int64)
        codecs.routines("png").call("choose_all", surveys, 4 * words, count, *tables, choices)
        adlers, sizes = surveys[:, -1].tolist(), choices >> 8
        ends = list(itertools.accumulate(sizes.tolist()))
        if not (total := ends[-1]):
            return [None] * count
        orders = host[orders_at - surveys_at :][: 16 * count].view(np.int64).reshape(count, 2)
        orders[:, 0], orders[:, 1] = ends - sizes, choices
        sent = host[orders_at - surveys_at :]
        sent.data[codes_at - orders_at :][: tables.codes.nbytes] = tables.codes.view(np.uint8).data
        out = stream.scratch("png", total + 16)
        stream.clear(out, total + 16)
        stream.send(base + orders_at, sent)
        launch("pack", base + orders_at, base + codes_at, out)
    with recorder.timing("download"):
        data = stream.pinned("png", total)[:total]
        stream.fetch(data, out)
        stream.wait()
    lengths = (min(rows, height - first) * line for first in range(0, height, rows))
    blocks = [
        Deflated(data.data[end - size : end], adler, length) if size else None
        for end, size, adler, length in zip(ends, sizes.tolist(), adlers, lengths, strict=True)
    ]
    return [joined(data.data, blocks)] if all(blocks) else blocks
