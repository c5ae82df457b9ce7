"""What OpenEXR's zip does around inflate.

A chunk is rows of planes. Before it is deflated, its even bytes are put ahead of its odd ones, and
each byte becomes 128 plus its difference from the one before.
"""

from .....backends.cpu.assembler import Operand, Routine, assemble


def undo_differences(r: Routine, data: Operand, size: Operand) -> None:
    last = r.variable(128, 8)
    for i, lanes in r.vectors(0, size, 16):
        sums, reach = r.load(data + i, 8, lanes) - 128, 1
        while reach < lanes:
            sums += sums.like(0).picked(range(lanes - reach, 2 * lanes - reach), sums)
            reach *= 2
        r.store(data + i, sums + last.value)
        last.value += sums.picked([lanes - 1])


def copy_planes(
    r: Routine,
    data: Operand,
    odd: Operand,
    first: Operand,
    count: Operand,
    row_bytes: Operand,
    starts: Operand,
    planes: Operand,
    plane_bytes: Operand,
    exponent: Operand,
    out: Operand,
    out_plane_bytes: Operand,
) -> Operand:
    """Copies the planes at `starts` in each row, and returns whether a value may not be finite.

    `odd` is where the odd bytes begin, or 0 for a chunk that is stored as it is. `exponent` has
    the bits of that field in 32 bits of pixels: one float, or two halves.
    """
    masks = r.number(exponent, 32, 16).recut(16)
    top, seen = (exponent >> 16).to(16), r.variable(0, 16, 32)
    for row in r.range(0, count):
        for plane in r.range(0, planes):
            start = (first + row) * row_bytes + r.load(starts + plane * 8, 64)
            into = out + (row * planes + plane) * out_plane_bytes
            for is_plain in (False, True):
                with r.when(odd.equals(0) if is_plain else odd.differs(0)):
                    for i, lanes in r.vectors(0, plane_bytes >> 1, 32):
                        if is_plain:
                            words = r.load(data + start + i * 2, 16, lanes)
                        else:
                            at = data + (start >> 1) + i
                            low, high = (r.load(p, 8, lanes).to(16) for p in (at, at + odd))
                            words = low | high << 8
                        r.store(into + i * 2, words)
                        mask = masks if lanes > 1 else exponent >> (i & 1) * 16
                        seen.value = seen.value.max(masks.like(words & mask))
    return seen.value.equals(top).any()


def read_chunks(
    r: Routine,
    inflate: Operand,
    state: Operand,
    stored: Operand,
    offsets: Operand,
    count: Operand,
    top: Operand,
    bottom: Operand,
    chunk_rows: Operand,
    scratch: Operand,
    first: Operand,
    end: Operand,
    row_bytes: Operand,
    starts: Operand,
    planes: Operand,
    plane_bytes: Operand,
    exponent: Operand,
    out: Operand,
    out_plane_bytes: Operand,
) -> Operand:
    """Copies the rows `first` to `end` of chunks that begin at row `top`, and end by `bottom`.

    `top` is as the file counts, and the other rows count from it. `inflate` is 0 if no chunk may be
    deflated. The last that was stays in `scratch`. The result's lowest bit is as `copy_planes`
    gives it, and the others are 0 or one more than the index of a damaged chunk.
    """
    flagged, damaged = r.variable(0), r.variable(0)
    for i in r.range(0, count):
        start, stop = (r.load(offsets + (i + k) * 8, 64) for k in (0, 1))
        head, y = stored + start - r.load(offsets, 64), i * chunk_rows
        below = bottom.min(y + chunk_rows)
        length, size = r.load(head + 4, 32).to(64), (below - y) * row_bytes
        sound = r.variable(r.load(head, 32).equals(top + y) & (length + 8 <= stop - start), 1)
        # A chunk that deflate would not shrink is stored as it is.
        is_raw = length.equals(size)
        sound.value &= is_raw | inflate.differs(0)
        with r.when(sound.value & length.differs(size)):
            sound.value = (
                r.call(inflate, state, head + 8, length, scratch, size, 0).to(32).equals(0)
            )
            undo_differences(r, scratch, size)
        damaged.value = damaged.value.where(sound.value | damaged.value.differs(0), i + 1)
        with r.when(sound.value):
            low, data = first.max(y), (head + 8).where(is_raw, scratch)
            into = out + (low - first) * planes * out_plane_bytes
            rows = (size >> 1).where(length.differs(size), 0), low - y, end.min(below) - low
            shape = row_bytes, starts, planes, plane_bytes, exponent
            flagged.value |= copy_planes(r, data, *rows, *shape, into, out_plane_bytes)
    return damaged.value << 1 | flagged.value


def source() -> str:
    return assemble(copy_planes, read_chunks)
