"""Deflates a whole PNG's grainy blocks on the GPU, to the very bytes that the host would give."""

import numpy as np

from ...backends.cuda.workbench import Workbench, laid_out
from ...backends.device import Buffer
from ..report import Recorder
from . import huffman
from .codecs import ROUTINES, Codecs
from .header import Header
from .png import block_rows
from .png_deflate import Deflated

_THREADS = 1024
_SOURCE = ROUTINES / "png.cu"
# For each block: where it goes or else -1, its code's words, and its header.
_ORDER = np.dtype([("at", "<i8"), ("words", "<u4", 257), ("header", "u1", huffman.HEADER_BYTES)])


def suits(header: Header) -> bool:
    return (header.extension, header.bits, header.compression) == ("png", 8, "fast")


def memory_needed(header: Header) -> int:
    """At most. Filtered, and deflated on the device and on the host."""
    size = header.window.height * (header.window.width * header.layout.pixel_bytes + 1)
    return 3 * size * 5 // 4 + (1 << 20)


def deflate_blocks(
    bench: Workbench,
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
    surveys_at, orders_at, needed = laid_out(
        count * room, 4 * words * count, _ORDER.itemsize * count
    )
    base = bench.scratch("png rows", needed)
    host = bench.pinned("png orders", needed - surveys_at)
    surveys = host[: 4 * words * count].view(np.uint32).reshape(count, words)

    def launch(name: str, *more: int) -> None:
        bench.launch(_SOURCE, name, count, _THREADS, base, rows, height, line, room, *more)

    with recorder.timing("write"):
        launch("survey", pixels.ptr, stride, step, base + surveys_at)
        bench.fetch(surveys, base + surveys_at)
        bench.wait()
        codes = huffman.codes(codecs.cached)
        chosen, sizes = codes.choose(surveys[:, :-1])
        adlers, sizes = surveys[:, -1].tolist(), sizes * (chosen >= 0)
        ends = np.cumsum(sizes)
        if not (total := int(ends[-1])):
            return [None] * count
        orders = host[orders_at - surveys_at :][: _ORDER.itemsize * count].view(_ORDER)
        orders["at"] = np.where(chosen >= 0, ends - sizes, -1)
        orders["words"], orders["header"] = codes.words[chosen], codes.headers[chosen]
        out = bench.scratch("png", total + 16)
        bench.clear(out, total + 16)
        bench.send(base + orders_at, orders)
        launch("pack", base + orders_at, out)
    with recorder.timing("download"):
        data = bench.pinned("png", total)[:total]
        bench.fetch(data, out)
        bench.wait()
    lengths = (min(rows, height - first) * line for first in range(0, height, rows))
    return [
        Deflated(data.data[end - size : end], adler, length) if size else None
        for end, size, adler, length in zip(
            ends.tolist(), sizes.tolist(), adlers, lengths, strict=True
        )
    ]
