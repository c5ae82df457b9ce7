"""What OpenEXR's zip does around deflate.

A chunk is rows of planes. Before it is deflated, its even bytes are put ahead of its odd ones, and
each byte becomes 128 plus its difference from the one before.
"""

from ....backends.cpu.assembler import Routine, Value, assemble


def undo_differences(r: Routine, data: Value, size: Value) -> None:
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
    data: Value,
    odd: Value,
    first: Value,
    count: Value,
    row_bytes: Value,
    starts: Value,
    planes: Value,
    plane_bytes: Value,
    exponent: Value,
    out: Value,
    out_plane_bytes: Value,
) -> Value:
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
                with r.when(odd.equals(0).equals(int(is_plain))):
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


def make_planes(
    r: Routine,
    pixels: Value,
    stride: Value,
    count: Value,
    width: Value,
    pixel_bytes: Value,
    fields: Value,
    channels: Value,
    out: Value,
) -> None:
    """`fields` has each channel's place in a pixel and its size, in the file's order."""
    into = r.variable(out)
    for row in r.range(0, count):
        for channel in r.range(0, channels):
            start = pixels + row * stride + r.load(fields + channel * 16, 64)
            size = r.load(fields + channel * 16 + 8, 64)
            for known in (2, 4):
                with r.when(size.equals(known)):
                    for x in r.range(0, width):
                        r.store(into.value + x * known, r.load(start + x * pixel_bytes, 8 * known))
            into.value += width * size


def take_differences(r: Routine, data: Value, size: Value, out: Value) -> None:
    odd = out + (size >> 1)
    r.store(out, r.load(data))
    r.store(odd, r.load(data + 1) - r.load(data + size - 2) + 128)
    for i, lanes in r.vectors(1, size >> 1, 32):
        now, before = (r.load(data + i * 2 - back, 8, 2 * lanes) for back in (0, 2))
        both = now - before + 128
        r.store(out + i, both.picked(range(0, 2 * lanes, 2)))
        r.store(odd + i, both.picked(range(1, 2 * lanes, 2)))


def source() -> str:
    return assemble(undo_differences, copy_planes, make_planes, take_differences)
