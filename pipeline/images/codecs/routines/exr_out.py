"""Makes an EXR's chunks, as `exr.py` describes them, from whole pixels."""

from .....backends.cpu.assembler import Operand, Routine, assemble
from ..grain_rules import (
    SMALLEST_CHUNK,
    ZLIB_LEAD,
    ZLIB_MARK,
    ZLIB_TRAIL,
    may_suit_chunk,
    suits_chunk,
)
from ..huffman import WORK
from .grain import Grain


def make_planes(
    r: Routine,
    pixels: Operand,
    stride: Operand,
    count: Operand,
    width: Operand,
    pixel_bytes: Operand,
    fields: Operand,
    channels: Operand,
    out: Operand,
    row_bytes: Operand,
) -> None:
    """`fields` has each channel's place in a pixel, its size, and its place in a row of `out`."""
    for row in r.range(0, count):
        for channel in r.range(0, channels):
            place, size, plane = (r.load(fields + channel * 24 + k, 64) for k in (0, 8, 16))
            start, into = pixels + row * stride + place, out + row * row_bytes + plane
            for known in (2, 4):
                with r.when(size.equals(known)):
                    _copy_channel(r, start, width, pixel_bytes, known, into)


def _copy_channel(
    r: Routine, start: Operand, width: Operand, pixel_bytes: Operand, size: int, out: Operand
) -> None:
    done, lanes = r.variable(0), 32 // size
    for channels in (1, 2, 3, 4):
        with r.when(pixel_bytes.equals(channels * size)):
            # A vector reaches into the pixel after its last.
            for x in r.range(0, width - 1, lanes):
                pixels = r.load(start + x * (channels * size), 8 * size, channels * lanes)
                r.store(out + x * size, pixels.picked(range(0, channels * lanes, channels)))
                done.value = x + lanes
    for x in r.range(done.value, width):
        r.store(out + x * size, r.load(start + x * pixel_bytes, 8 * size))


def take_differences(r: Routine, data: Operand, size: Operand, out: Operand) -> None:
    odd = out + (size >> 1)
    r.store(out, r.load(data))
    r.store(odd, r.load(data + 1) - r.load(data + size - 2) + 128)
    for i, lanes in r.vectors(1, size >> 1, 32):
        now, before = (r.load(data + i * 2 - back, 8, 2 * lanes) for back in (0, 2))
        both = now - before + 128
        r.store(out + i, both.picked(range(0, 2 * lanes, 2)))
        r.store(odd + i, both.picked(range(1, 2 * lanes, 2)))


def pack_halves(
    r: Routine, data: Operand, size: Operand, work: Operand, out: Operand
) -> tuple[Operand, Operand]:
    """Deflates as grain both halves of a chunk, or its first, or neither.

    The first half has the low bytes, and so most of the grain. `work` takes two `WORK`s. Returns
    the count of halves, and where their blocks end.
    """

    def half(index: Operand | int) -> Grain:
        start, length = r.number(index), size >> 1
        return Grain(r, data + start * length, length, work + start * WORK.itemsize)

    low, high, is_worth_it = half(0), half(1), r.variable(1, 1)
    for index in r.range(0, 2):
        with r.when(is_worth_it.value):
            half(index).survey()
            is_worth_it.value = may_suit_chunk(low.saving, low.cost)
    takes_both = suits_chunk(low.saving + high.saving, low.cost + high.cost, size)
    takes_both &= is_worth_it.value
    takes_low = suits_chunk(low.saving, low.cost, size)
    count, end = r.number(2).where(takes_both, takes_low), r.variable(out)
    for index in r.range(0, count):
        end.value = half(index).pack(end.value, is_last=index)
    return count, end.value


def write_chunks(
    r: Routine,
    deflate: Operand,
    state: Operand,
    adler: Operand,
    work: Operand,
    pixels: Operand,
    stride: Operand,
    rows: Operand,
    count: Operand,
    chunk_rows: Operand,
    width: Operand,
    pixel_bytes: Operand,
    fields: Operand,
    channels: Operand,
    scratch: Operand,
    top: Operand,
    out: Operand,
    ends: Operand,
) -> None:
    """`count` chunks as the file holds them, and where each ends. `scratch` takes one.

    `deflate` is 0 if none is to be deflated, and `work` is 0 if libdeflate is to do it all.
    """
    into = r.variable(out)
    for i in r.range(0, count):
        y = i * chunk_rows
        height, data, length = chunk_rows.min(rows - y), into.value + 8, r.variable(0)
        size = height * width * pixel_bytes
        planes = pixels + y * stride, stride, height, width, pixel_bytes, fields, channels, data
        may_shrink = deflate.differs(0) & (r.number(ZLIB_LEAD + ZLIB_TRAIL + 1) < size)
        # The second time only for a chunk that would not shrink, which is stored as it is.
        for attempt in r.range(0, 2):
            with r.when(length.value.equals(0)):
                make_planes(r, *planes, width * pixel_bytes)
                length.value = size
                with r.when(attempt.equals(0) & may_shrink):
                    take_differences(r, data, size, scratch)
                    length.value = _deflated(r, deflate, state, adler, work, scratch, size, data)
        r.store(into.value, (top + y).to(32))
        r.store(into.value + 4, length.value.to(32))
        into.value = data + length.value
        r.store(ends + i * 8, into.value - out)


def _deflated(
    r: Routine,
    deflate: Operand,
    state: Operand,
    adler: Operand,
    work: Operand,
    data: Operand,
    size: Operand,
    out: Operand,
) -> Operand:
    """Writes a zlib stream, and returns its length: less than `size`, or else 0."""
    done, end, fits = r.variable(0), r.variable(out + ZLIB_LEAD), r.variable(1, 1)
    r.store(out, r.number(ZLIB_MARK, 16))
    with r.when(work.differs(0) & (r.number(SMALLEST_CHUNK) <= size)):
        halves, end.value = pack_halves(r, data, size, work, end.value)
        done.value = halves * (size >> 1)
    with r.when(done.value < size):
        room = out + size - (ZLIB_TRAIL + 1) - end.value
        length = r.call(deflate, state, data + done.value, size - done.value, end.value, room)
        fits.value, end.value = length.differs(0), end.value + length
    r.store(end.value, r.call(adler, 1, data, size).to(32).recut(8).picked([3, 2, 1, 0]))
    return (end.value + ZLIB_TRAIL - out).where(fits.value, 0)


def source() -> str:
    return assemble(make_planes, write_chunks)
