"""Writes deflate's bits. A code's word is its bits, above 8 bits of their length."""

from .....backends.cpu.assembler import Operand, Routine
from ..huffman import END

# Some bits, and a number whose lowest six say how many.
Bits = tuple[Operand, Operand]


def joined(first: Bits, second: Bits) -> Bits:
    return first[0] | second[0] << (first[1] & 63), first[1] + second[1]


class BitWriter:
    """Writes with the code that has those `words`. It stores up to 8 bytes beyond `end`."""

    def __init__(self, r: Routine, words: Operand, out: Operand) -> None:
        self._r, self._words = r, words
        self._into, self._waiting, self._count = r.variable(out), r.variable(0), r.variable(0)

    @property
    def end(self) -> Operand:
        return self._into.value

    def code(self, symbol: Operand) -> Bits:
        word = self._r.load(self._words + symbol.to(64) * 4, 32).to(64)
        return word >> 8, word

    def put(self, bits: Operand | int, length: Operand | int) -> None:
        """At most 56."""
        r, count = self._r, self._count.value
        bits = self._waiting.value | r.number(bits) << count
        length = count + (r.number(length) & 63)
        r.store(self._into.value, bits)
        self._into.value += length >> 3
        self._waiting.value, self._count.value = bits >> (length & 56), length & 7

    def put_byte(self, address: Operand) -> None:
        self.put(*self.code(self._r.load(address)))

    def put_four(self, address: Operand) -> None:
        a, b, c, d = (self.code(self._r.load(address + k)) for k in range(4))
        self.put(*joined(joined(a, b), joined(c, d)))

    def end_block(self, is_last: Operand | int = 0) -> None:
        """An empty stored block follows, which ends on a byte."""
        r = self._r
        self.put(*joined(self.code(r.number(END)), (r.number(is_last), r.number(3))))
        self.put(0, r.number(0) - self._count.value & 7)
        self.put(0xFFFF0000, 32)
