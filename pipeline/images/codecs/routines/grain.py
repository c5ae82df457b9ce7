"""A deflate block with a Huffman code made for its bytes, and no matches but runs.

It is for pixels of 16 bits or more, whose residues are too varied for the ready-made codes. Since
it looks for no repeats, its survey also estimates what a search for them would save.
`grain.cu` gives the same bytes on CUDA.
"""

from collections.abc import Callable

from .....backends.cpu.assembler import Operand, Routine
from ..huffman import END, LONGEST, WORK
from .bits import BitWriter, joined

# A run repeats two bytes, as a constant float does in each half of an EXR's chunk. Runs are found
# in groups of this many bytes.
_PERIOD, _GROUP, _LONGEST_RUN = 2, 16, 256
_SYMBOLS, _SLOTS = 285, WORK["words"].shape[0]
_GONE = 0xFFFFFFFF
# What starts a block: see `huffman._header`. Each length then takes four bits.
_OPENING = [(0b100, 3), (_SYMBOLS - 257, 5), (1, 5), (15, 4), (0, 9), (0o4444444444444444, 48)]
_HEADER_BITS = sum(length for _, length in _OPENING) + 4 * (_SYMBOLS + 2)
# How much shorter libdeflate's header is, what it saves at the ends of a run, and a match's cost.
_HEADER_SAVING_BITS, _RUN_SAVING_BYTES, _MATCH_BITS = 700, 12, 22
_WINDOW, _SHORTEST_MATCH, _KEY_BYTES, _SEQUEL_BYTES = 32768, 4, 32, 64
_KEEP_STEP, _SEEK_STEP = 23, 25
_HASH_BITS = WORK["places"].shape[0].bit_length() - 1


def _reversed(code: Operand, length: Operand | int) -> Operand:
    """Deflate fills bytes from their lowest bit, but starts a code with its highest."""
    for width, mask in ((1, 0x5555), (2, 0x3333), (4, 0x0F0F), (8, 0x00FF)):
        code = (code & mask) << width | code >> width & mask
    return code >> (code.like(16) - length)


def _run_symbol(length: Operand) -> tuple[Operand, Operand, Operand]:
    """RFC 1951, 3.2.5: the symbol, its extra bits, and their count."""
    rest, count = length - 3, length.like(1)
    for limit in (16, 32, 64, 128):
        count += length.like(limit) <= rest
    return count * 4 + (rest >> count) + 257, rest & (length.like(1) << count) - 1, count


class Grain:
    """Some bytes, and a `WORK` in which `survey` leaves all that the other methods need."""

    def __init__(self, r: Routine, data: Operand, size: Operand, work: Operand) -> None:
        self._r, self._data, self._size, self._work = r, data, size, work

    def _at(self, field: str, index: Operand | int = 0) -> Operand:
        assert WORK.fields
        type, offset, *_ = WORK.fields[field]
        return self._work + offset + self._r.number(index) * type.base.itemsize

    def _get(self, field: str, index: Operand | int = 0) -> Operand:
        return self._r.load(self._at(field, index), 8 * WORK[field].base.itemsize).to(64)

    def _set(self, field: str, index: Operand | int, value: Operand | int) -> None:
        self._r.store(self._at(field, index), self._r.number(value, 8 * WORK[field].base.itemsize))

    def _clear(self, field: str) -> None:
        for i in self._r.range(0, WORK[field].itemsize, 32):
            self._r.store(self._at(field) + i, self._r.number(0, 8, 32))

    def _length(self, symbol: Operand | int) -> Operand:
        return self._get("words", symbol) & 255

    @property
    def cost(self) -> Operand:
        """The block's size in bits, or up to 7 more."""
        return self._get("cost")

    @property
    def saving(self) -> Operand:
        """About how many bits fewer libdeflate would take. It errs on the high side."""
        return self._get("saving")

    def _walk(
        self,
        on_group: Callable[[Operand], None],
        on_run: Callable[[Operand, Operand], None],
        on_byte: Callable[[Operand], None],
    ) -> None:
        """Each is given an address, and `on_run` a length too."""
        r, data, whole = self._r, self._data, self._size & -_GROUP
        run = r.variable(0)
        for i in r.range(0, whole, _GROUP):
            here = data + i
            before = r.load(here - i.min(r.number(_PERIOD)), 8, _GROUP)
            is_run = r.load(here, 8, _GROUP).differs(before).any().equals(0) & i.differs(0)
            with r.when(is_run.equals(0) & run.value.equals(0)):
                on_group(here)
            with r.when(is_run | run.value.differs(0)):
                run.value += r.number(_GROUP).where(is_run, 0)
                is_full = run.value.equals(_LONGEST_RUN) | (i + _GROUP).equals(whole)
                with r.when(is_run.equals(0) | is_full):
                    on_run(here - 1, run.value)
                    run.value = r.number(0)
                with r.when(is_run.equals(0)):
                    on_group(here)
        for i in r.range(whole, self._size):
            on_byte(data + i)

    def survey(self) -> None:
        r = self._r
        extra_bits, edges, edge_byte, literals = (r.variable(0) for _ in range(4))

        def count(symbol: Operand, table: int = 0) -> None:
            place = self._at("counts", symbol.to(64) + table * _SLOTS)
            r.store(place, r.load(place, 32) + 1)

        def count_group(address: Operand) -> None:
            # Four tables, so that a common byte does not wait on its own count.
            for k in range(_GROUP):
                count(r.load(address + k), k % 4)
            literals.value += _GROUP

        def count_run(address: Operand, length: Operand) -> None:
            symbol, _, bit_count = _run_symbol(length)
            count(symbol)
            extra_bits.value += bit_count + 1
            edges.value += length.differs(_LONGEST_RUN)
            edge_byte.value = r.load(address).to(64)

        self._clear("counts")
        self._walk(count_group, count_run, lambda address: count(r.load(address)))
        count(r.number(END))
        for i in r.range(0, _SLOTS, 8):
            a, b, c, d = (r.load(self._at("counts", i + k * _SLOTS), 32, 8) for k in range(4))
            r.store(self._at("counts", i), a + b + c + d)
        self._make_code()
        coded = r.variable(0)
        for symbol in r.range(0, _SYMBOLS):
            coded.value += self._get("counts", symbol) * self._length(symbol)
        self._set("cost", 0, coded.value + extra_bits.value + (_HEADER_BITS + 3 + 7 + 32))
        at_edges = edges.value * self._length(edge_byte.value) * _RUN_SAVING_BYTES
        of_matches = self._saved_by_matches(coded.value, literals.value)
        self._set("saving", 0, at_edges + of_matches + _HEADER_SAVING_BITS)

    def _make_code(self) -> None:
        """Raising the rarest weights is the simplest way to bound the lengths."""
        r = self._r
        # All weights together must fit in the 23 bits that a key has for them.
        shift = r.number(0).where(self._size < 1 << 21, r.number(6).where(self._size < 1 << 27, 12))
        floor, longest = r.variable((self._size >> shift + LONGEST - 1) + 1), r.variable(_GONE)
        for _ in r.range(0, 16):
            with r.when(r.number(LONGEST) < longest.value):
                longest.value = self._make_lengths(shift, floor.value)
                floor.value *= 2
        code = r.variable(0)
        for length in r.range(1, LONGEST + 1):
            for symbol in r.range(0, _SYMBOLS):
                with r.when(self._length(symbol).equals(length)):
                    self._set("words", symbol, _reversed(code.value, length) << 8 | length)
                    code.value += 1
            code.value <<= 1

    def _make_lengths(self, shift: Operand, floor: Operand) -> Operand:
        """Returns the longest. A key is a tree's weight above its slot."""
        r, used = self._r, self._r.variable(0)
        for slot in r.range(0, _SLOTS):
            count = self._get("counts", slot)
            key = (count >> shift).max(floor) << 9 | slot
            self._set("keys", slot, key.where(count.differs(0), _GONE))
            self._set("trees", slot, slot)
            used.value += count.differs(0)
        root = used.value + (_SLOTS - 2)
        for node in r.range(_SLOTS, root + 1):
            first, second = self._take_lightest(node), self._take_lightest(node)
            self._set("keys", first & 511, first + (second & ~511))
            self._set("trees", first & 511, node)
        # From the root down, each node's parent gives way to its depth.
        self._set("parents", root, 0)
        for i in r.range(1, used.value - 1):
            self._set("parents", root - i, self._get("parents", self._get("parents", root - i)) + 1)
        longest = r.variable(0)
        self._clear("words")
        for symbol in r.range(0, _SYMBOLS):
            with r.when(self._get("counts", symbol).differs(0)):
                length = self._get("parents", self._get("parents", symbol)) + 1
                self._set("words", symbol, length)
                longest.value = longest.value.max(length)
        return longest.value

    def _take_lightest(self, parent: Operand) -> Operand:
        r, least = self._r, self._r.variable(_GONE, 32, 32)
        for i in r.range(0, _SLOTS, 32):
            least.value = least.value.min(r.load(self._at("keys", i), 32, 32))
        keys = least.value
        while (half := keys.lanes // 2) > 0:
            keys = keys.picked(range(half)).min(keys.picked(range(half, 2 * half)))
        key = keys.to(64)
        self._set("keys", key & 511, _GONE)
        self._set("parents", self._get("trees", key & 511), parent)
        return key

    def _saved_by_matches(self, coded_bits: Operand, literals: Operand) -> Operand:
        """Remembers the string at every 23rd place, and looks for that at every 25th.

        So it finds one repeat in 23, whatever its distance and its place in a pixel. The strings
        are just long enough to cost more than a match.
        """
        r, data, size = self._r, self._data, self._size
        length = r.number(_SHORTEST_MATCH)
        for shorter in range(_SHORTEST_MATCH, _KEY_BYTES // 2):
            length += coded_bits * shorter < literals * _MATCH_BITS
        length = length.where(length < _KEY_BYTES // 2, _KEY_BYTES)
        lanes = r.numbers(range(_KEY_BYTES), 8)
        mask = lanes.like(255).where(lanes < length, 0).recut(32)
        # Any large odd numbers would do.
        factors = r.numbers([pow(0x9E3779B1, k + 1, 1 << 32) for k in range(8)], 32)

        def string(place: Operand) -> Operand:
            return r.load(data + place, 32, 8) & mask

        def slot(place: Operand) -> Operand:
            return (string(place) * factors).sum() >> 32 - _HASH_BITS

        self._clear("places")
        saved, sought = r.variable(0), r.variable(_SEEK_STEP)
        margin = r.number(_SEEK_STEP + _KEY_BYTES + _SEQUEL_BYTES)
        for place in r.range(0, size - size.min(margin), _KEEP_STEP):
            self._set("places", slot(place), place)
            with r.when((at := sought.value) <= place + _KEEP_STEP):
                sought.value += _SEEK_STEP
                earlier = self._get("places", slot(at))
                is_new = string(at).differs(string(earlier)).any()
                # Runs are counted apart.
                is_varied = string(at).differs(string(at - _PERIOD)).any()
                with r.when(is_new.equals(0) & is_varied & (at - earlier <= _WINDOW)):
                    after, after_earlier = (
                        r.load(data + start + _KEY_BYTES, 8, _SEQUEL_BYTES)
                        for start in (at, earlier)
                    )
                    goes_on = after.differs(after_earlier).any().equals(0)
                    # The longest strings are mostly one byte, and so are often alike by chance.
                    with r.when(goes_on | (length < _KEY_BYTES)):
                        bits = r.variable(0)
                        for k in r.range(0, length):
                            bits.value += self._length(r.load(data + at + k))
                        pays = goes_on | (r.number(_MATCH_BITS) <= bits.value)
                        saved.value += bits.value.where(pays, 0)
        return saved.value * (_KEEP_STEP * _SEEK_STEP) // length

    def pack(self, out: Operand, is_last: Operand | int = 0) -> Operand:
        """Returns where the block ends, which is on a byte. It writes 8 bytes too many."""
        r = self._r
        writer = BitWriter(r, self._at("words"), out)
        for bits, length in _OPENING:
            writer.put(bits, length)
        for symbol in r.range(0, _SYMBOLS):
            writer.put(_reversed(self._length(symbol), 4), 4)
        # Two distance codes of one bit. The second, which is 1, is for a distance of 2.
        writer.put(0x88, 8)

        def put_group(address: Operand) -> None:
            for k in range(0, _GROUP, 4):
                writer.put_four(address + k)

        def put_run(address: Operand, length: Operand) -> None:
            symbol, bits, bit_count = _run_symbol(length)
            writer.put(
                *joined(writer.code(symbol), (bits | r.number(1) << bit_count, bit_count + 1))
            )

        self._walk(put_group, put_run, writer.put_byte)
        writer.end_block(is_last)
        return writer.end
