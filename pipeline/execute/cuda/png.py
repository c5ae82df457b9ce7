"""Deflates a whole PNG's grainy blocks on the GPU, to the very bytes that the host would give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....backends.cuda.stream import laid_out
from ....backends.device import Buffer
from ...base.region import Region
from ...images.codecs import huffman
from ...images.codecs.grain_rules import suits_png_block
from ...images.codecs.png_deflate import Deflated, adler_of_all
from ...images.codecs.tools import ROUTINES
from ...images.header import Header
from ...images.write.png import PngWriter, block_rows
from ...plan.footprint import pitch_of
from .grain import Packer, Pieces, downloaded, zeroed
from .sink import CudaFileSink

_THREADS = 1024
_SOURCE = ROUTINES / "png.cu"


class _Blocks(NamedTuple):
    """A picture's filtered rows on the device, as the kernels take them."""

    address: int
    rows: int
    height: int
    line: int
    room: int

    @property
    def lengths(self) -> np.ndarray:
        return np.minimum(self.rows, self.height - np.arange(0, self.height, self.rows)) * self.line


class _Packed(NamedTuple):
    """Those blocks, one after the other on the device. One of size 0 is left to the host."""

    address: int
    sizes: np.ndarray
    adlers: np.ndarray


class CudaPngSink(CudaFileSink):
    """Deflates a PNG on the device."""

    @staticmethod
    def memory_needed(header: Header) -> int | None:
        """Filtered, and deflated on the device and on the host."""
        if header.compression != "fast" or header.is_grey:
            return None
        size = header.window.height * (header.window.width * header.layout.pixel_bytes + 1)
        return 3 * size * 5 // 4 + (1 << 20)

    def take(
        self, tile: Region, pixels: Buffer, part: int, download: Callable[[], np.ndarray]
    ) -> bool:
        if not (file := self._file()):
            return False
        with self._timing("write"):
            filtered = self._filter(pixels, file.header)
            pack = self._pack_shallow if file.header.bits == 8 else self._pack_deep
            packed = pack(filtered)
        with self._timing("download"):
            blocks = self._download(packed, filtered.lengths)
        rows = None if all(blocks) else download()
        with self._timing("write"):
            with file.writing() as writer:
                assert isinstance(writer, PngWriter)
                writer.write_all(blocks, rows)
            self.commit(self._panel)
        return True

    def _filter(self, pixels: Buffer, header: Header) -> _Blocks:
        (width, height), step = header.window.size, header.layout.pixel_bytes
        rows, line = block_rows(header), width * step + 1
        room = (rows * line + 31) // 16 * 16
        address = self._stream.scratch("unpacked", -(-height // rows) * room)
        blocks = _Blocks(address, rows, height, line, room)
        swap = int(header.bits == 16)
        self._launch("filter", blocks, pixels.ptr, pitch_of(width) * step, step, swap)
        return blocks

    def _launch(self, name: str, blocks: _Blocks, *more: int) -> None:
        count = -(-blocks.height // blocks.rows)
        self._stream.launch(_SOURCE, name, count, _THREADS, *blocks, *more)

    def _pack_shallow(self, blocks: _Blocks) -> _Packed:
        """With the ready-made codes."""
        stream, count = self._stream, len(blocks.lengths)
        codes, logs = huffman.tables(self._codecs.cached)
        codes_at, logs_at, needed = laid_out(32 * count, codes.nbytes, logs.nbytes)
        base, host = stream.scratch("png", needed), stream.pinned("png", needed)
        for at, table in ((codes_at, codes), (logs_at, logs)):
            host.data[at:][: table.nbytes] = table.view(np.uint8).data
        stream.send(base + codes_at, host[codes_at:])
        self._launch("choose", blocks, base, base + codes_at, base + logs_at)
        stream.fetch(orders := host[: 32 * count].view(np.int64).reshape(count, 4), base)
        stream.wait()

        sizes, _, adlers, places = orders.T
        places[:] = sizes.cumsum() - sizes
        out = zeroed(stream, int(sizes.sum()))
        stream.send(base, orders)
        self._launch("pack", blocks, base, base + codes_at, out)
        return _Packed(out, sizes, adlers)

    def _pack_deep(self, blocks: _Blocks) -> _Packed:
        lengths = blocks.lengths
        count, full_size, last_size = len(lengths), int(lengths[0]), int(lengths[-1])
        pieces = Pieces(blocks.address, blocks.room, count - 1, full_size, last_size)
        packer = Packer(self._stream, pieces, count)
        suits = suits_png_block(packer.savings, packer.costs, lengths)
        sizes = np.where(suits, packer.sizes, 0)
        out = packer.pack(np.where(suits, sizes.cumsum() - sizes, -1), False, int(sizes.sum()))
        return _Packed(out, sizes, packer.adlers)

    def _download(self, packed: _Packed, lengths: np.ndarray) -> list[Deflated | None]:
        address, sizes, adlers = packed
        data = downloaded(self._stream, address, int(sizes.sum())).data
        if sizes.all():
            return [Deflated(data, adler_of_all(adlers, lengths), int(lengths.sum()))]
        columns = (column.tolist() for column in (sizes.cumsum(), sizes, adlers, lengths))
        return [
            Deflated(data[end - size : end], adler, length) if size else None
            for end, size, adler, length in zip(*columns, strict=True)
        ]
