"""PNG's filters, and a deflate block with no matches. `png.cu` gives the same bytes on CUDA.

A filter's arguments are `count` rows of `size` bytes, the row above them, the bytes in a pixel,
and where the filtered rows go, each after the byte that names its filter.
"""

from collections.abc import Callable, Iterator

from .....backends.cpu.assembler import Operand, Routine, assemble
from ..huffman import CODE, CODE_COUNT, HEADER_BYTES, LOG_BITS, SMALLEST_BLOCK
from .bits import BitWriter

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_LANES = 32
# Deflate's window.
_WINDOW = 32768
_PROBE_BYTES = 16


def _distance(a: Operand, b: Operand) -> Operand:
    return a.max(b) - a.min(b)


def _paeth(left: Operand, up: Operand, corner: Operand) -> Operand:
    to_left, to_up = _distance(up, corner), _distance(left, corner)
    # With both on one side of the corner, the corner is the farthest.
    same_side = (up < corner).equals(left < corner)
    to_corner = left.like(255).where(same_side, _distance(to_left, to_up))
    return left.where(to_left <= to_up.min(to_corner), up.where(to_up <= to_corner, corner))


_GUESSES: dict[int, Callable[[Operand, Operand, Operand], Operand]] = {
    _NONE: lambda left, up, corner: left.like(0),
    _SUB: lambda left, up, corner: left,
    _UP: lambda left, up, corner: up,
    _AVERAGE: lambda left, up, corner: ((left.to(16) + up) >> 1).to(8),
    _PAETH: _paeth,
}


def _bytes(
    r: Routine, row: Operand, above: Operand, size: Operand, step: Operand
) -> Iterator[tuple[Operand, Operand, tuple[Operand, Operand, Operand]]]:
    """Loops along a row: the index, the bytes there, and those left, above and above left."""
    for i in r.range(0, step):
        yield i, r.load(row + i), (r.number(0, 8), r.load(above + i), r.number(0, 8))
    for i, lanes in r.vectors(step, size, _LANES):
        here, left, up, corner = (
            r.load(start + i, 8, lanes) for start in (row, row - step, above, above - step)
        )
        yield i, here, (left, up, corner)


def _filter_row(
    r: Routine, kind: int, row: Operand, above: Operand, size: Operand, step: Operand, out: Operand
) -> None:
    r.store(out, r.number(kind, 8))
    for i, here, around in _bytes(r, row, above, size, step):
        r.store(out + 1 + i, here - _GUESSES[kind](*around))


def filter_average(
    r: Routine,
    rows: Operand,
    stride: Operand,
    count: Operand,
    size: Operand,
    above: Operand,
    step: Operand,
    out: Operand,
) -> None:
    for y in r.range(0, count):
        row = rows + y * stride
        before = above.where(y.equals(0), row - stride)
        _filter_row(r, _AVERAGE, row, before, size, step, out + y * (size + 1))


def filter_best(
    r: Routine,
    rows: Operand,
    stride: Operand,
    count: Operand,
    size: Operand,
    above: Operand,
    step: Operand,
    out: Operand,
) -> None:
    """Each row takes the filter that leaves the least, as PNG's specification suggests."""
    for y in r.range(0, count):
        row = rows + y * stride
        before = above.where(y.equals(0), row - stride)
        sums = {kind: r.variable(0) for kind in _GUESSES}
        for _, here, around in _bytes(r, row, before, size, step):
            for kind, guess in _GUESSES.items():
                error = here - guess(*around)
                sums[kind].value += error.min(error.like(0) - error).sum()
        best = r.number(-1)
        for kind, total in sums.items():
            best = best.min(total.value << 3 | kind)
        for kind in _GUESSES:
            with r.when((best & 7).equals(kind)):
                _filter_row(r, kind, row, before, size, step, out + y * (size + 1))


def survey(r: Routine, data: Operand, size: Operand, counts: Operand) -> None:
    """Fills in what `choose` takes: the first 258 of 4 x 258 words."""

    def count(table: int, byte: Operand) -> None:
        place = counts + table * 258 * 4 + byte.to(64) * 4
        r.store(place, r.load(place, 32) + 1)

    for i in r.range(0, 4 * 258):
        r.store(counts + i * 4, r.number(0, 32))
    blank = r.variable(0, 32)
    for i in r.range(0, size, 16):
        blank.value += r.load(data + i, 8, 16).any().equals(0)
        # Four tables, so that a run of one byte does not wait on its own count.
        for k in range(16):
            count(k % 4, r.load(data + i + k))
    for i in r.range(size & -16, size):
        count(0, r.load(data + i))
    for i in r.range(0, 256):
        a, b, c, d = (r.load(counts + (i + table * 258) * 4, 32) for table in range(4))
        r.store(counts + i * 4, a + b + c + d)
    r.store(counts + 256 * 4, blank.value)
    r.store(counts + 257 * 4, _repeats(r, data, size).to(32))


def _repeats(r: Routine, data: Operand, size: Operand) -> Operand:
    """Whether the bytes at each of three places have also come within the window before."""
    everywhere = r.variable(r.number(128) <= size, 1)
    for probe_index in r.range(1, 4):
        with r.when(everywhere.value):
            # Not at exact quarters, which would often be the starts of rows.
            place, found = size * (probe_index * 263 + 8) >> 10, r.variable(0, 1, _LANES)
            probe = [r.number(r.load(data + place + k), 8, _LANES) for k in range(_PROBE_BYTES)]
            for i in r.range(place - (place & -_LANES).min(r.number(_WINDOW)), place, _LANES):
                same = r.number(1, 1, _LANES)
                for k, byte in enumerate(probe):
                    same &= r.load(data + i + k, 8, _LANES).equals(byte)
                found.value |= same
            everywhere.value = found.value.any()
    return everywhere.value


def pack(r: Routine, data: Operand, size: Operand, codes: Operand, out: Operand) -> None:
    """Writes 8 bytes too many."""
    writer = BitWriter(r, codes, out)
    for i in r.range(0, size, 4):
        writer.put_four(data + i)
    for i in r.range(size & -4, size):
        writer.put_byte(data + i)
    writer.end_block()


def _field(codes: Operand, code: Operand, name: str) -> Operand:
    assert CODE.fields
    return codes + code * CODE.itemsize + CODE.fields[name][1]


def _log2(r: Routine, number: Operand, logs: Operand) -> Operand:
    """With `LOG_BITS` bits after the point."""
    whole = r.number(0)
    for bits in (16, 8, 4, 2, 1):
        whole = whole.where((number >> (whole + bits)).equals(0), whole + bits)
    return (whole << LOG_BITS) + r.load(logs + ((number << 8 >> whole) & 255) * 2, 16)


def choose(r: Routine, counts: Operand, codes: Operand, logs: Operand) -> Operand:
    """From a survey: 0 if no code suits, else the deflated size above 8 bits of the code."""
    best, size, spread = r.variable(-1), r.variable(0), r.variable(0)
    for code in r.range(0, CODE_COUNT):
        words, bits = _field(codes, code, "words"), r.variable(0, 32, 16)
        for i in r.range(0, 256 * 4, 64):
            bits.value += r.load(counts + i, 32, 16) * (r.load(words + i, 32, 16) & 255)
        total = bits.value.sum().to(64) + r.load(words + 256 * 4)
        best.value = best.value.min(total << 8 | code)
    for i in r.range(0, 256 * 4, 4):
        count = r.load(counts + i, 32).to(64)
        size.value += count
        spread.value += count * _log2(r, count, logs)
    length, cost = size.value, best.value >> 8
    entropy = length * _log2(r, length, logs) - spread.value >> LOG_BITS
    blanks, repeats = (r.load(counts + i * 4, 32).to(64) for i in (256, 257))
    # A code spends a bit on each byte, where matches could spend far less.
    suits = (length * 3 <= cost * 2) & (blanks * 64 <= length) & repeats.equals(0)
    suits &= cost <= (length * 8).min(entropy + (length >> 2))
    suits &= r.number(SMALLEST_BLOCK) <= length
    # It ends with an empty stored block.
    deflated_size = ((cost + 3 + 7) >> 3) + HEADER_BYTES + 4
    return ((deflated_size << 8) | (best.value & 255)).where(suits, 0)


def pack_blocks(
    r: Routine,
    rows: Operand,
    stride: Operand,
    height: Operand,
    size: Operand,
    above: Operand,
    step: Operand,
    block_rows: Operand,
    count: Operand,
    scratch: Operand,
    codes: Operand,
    logs: Operand,
    adler: Operand,
    out: Operand,
    results: Operand,
) -> None:
    """Deflates those of `count` blocks that a code suits, one after the other.

    `scratch` takes a survey and a filtered block. A block's results are its deflated size or 0,
    its Adler-32 if so, and whether it repeats.
    """
    into, filtered = r.variable(out), scratch + 4 * 258 * 4
    for i in r.range(0, count):
        first = rows + i * block_rows * stride
        lines = block_rows.min(height - i * block_rows)
        before, length = above.where(i.equals(0), first - stride), lines * (size + 1)
        filter_average(r, first, stride, lines, size, before, step, filtered)
        survey(r, filtered, length, scratch)
        choice, result = choose(r, scratch, codes, logs), results + i * 24
        r.store(result, choice >> 8)
        r.store(result + 16, r.load(scratch + 257 * 4, 32).to(64))
        with r.when(choice.differs(0)):
            r.store(result + 8, r.call(adler, 1, filtered, length) & 0xFFFFFFFF)
            r.store(into.value, r.load(_field(codes, choice & 255, "header"), 8, HEADER_BYTES))
            pack(
                r, filtered, length, _field(codes, choice & 255, "words"), into.value + HEADER_BYTES
            )
            into.value += choice >> 8


def source() -> str:
    return assemble(filter_best, pack_blocks)
