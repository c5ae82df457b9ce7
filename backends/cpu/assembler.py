"""Writes LLVM for routines over bytes, from Python that reads like their loops.

Every argument and result is a 64-bit integer, addresses included. Arithmetic is unsigned and wraps.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partialmethod
from typing import Any

from llvmlite import ir


def _type(bits: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes) if lanes > 1 else ir.IntType(bits)


class Operand:
    """An integer, or a vector of them. With a vector, a single one stands for every lane."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self._builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 1)
        self.bits: int = getattr(raw.type, "element", raw.type).width

    def _new(self, raw: Any) -> "Operand":
        return Operand(self._builder, raw)

    def like(self, other: "Operand | int") -> "Operand":
        if isinstance(other, int):
            numbers = [other] * self.lanes if self.lanes > 1 else other
            return self._new(ir.Constant(self.raw.type, numbers))
        if other.lanes == self.lanes:
            return other.to(self.bits)
        one = self._builder.bitcast(other.to(self.bits).raw, ir.VectorType(_type(self.bits, 1), 1))
        return self._new(one).picked([0] * self.lanes)

    def _binary(self, name: str, other: "Operand | int") -> "Operand":
        return self._new(getattr(self._builder, name)(self.raw, self.like(other).raw))

    def _compared(self, relation: str, other: "Operand | int") -> "Operand":
        return self._new(self._builder.icmp_unsigned(relation, self.raw, self.like(other).raw))

    __add__ = partialmethod(_binary, "add")
    __sub__ = partialmethod(_binary, "sub")
    __mul__ = partialmethod(_binary, "mul")
    __floordiv__ = partialmethod(_binary, "udiv")
    __and__ = partialmethod(_binary, "and_")
    __or__ = partialmethod(_binary, "or_")
    __lshift__ = partialmethod(_binary, "shl")
    __rshift__ = partialmethod(_binary, "lshr")
    __lt__ = partialmethod(_compared, "<")
    __le__ = partialmethod(_compared, "<=")
    equals = partialmethod(_compared, "==")
    differs = partialmethod(_compared, "!=")

    def to(self, bits: int) -> "Operand":
        convert = self._builder.zext if bits > self.bits else self._builder.trunc
        return self if bits == self.bits else self._new(convert(self.raw, _type(bits, self.lanes)))

    def recut(self, bits: int) -> "Operand":
        """The same bits, in lanes of another width."""
        lanes = self.bits * self.lanes // bits
        return self._new(self._builder.bitcast(self.raw, _type(bits, lanes)))

    def where(self, condition: "Operand", otherwise: "Operand | int") -> "Operand":
        return self._new(self._builder.select(condition.raw, self.raw, self.like(otherwise).raw))

    def max(self, other: "Operand") -> "Operand":
        return self.where(other < self, other)

    def min(self, other: "Operand") -> "Operand":
        return self.where(self < other, other)

    def picked(self, lanes: Iterable[int], then: "Operand | None" = None) -> "Operand":
        """Those of its lanes, which are numbered on through `then`."""
        order = list(lanes)
        if len(order) == 1 and self.lanes == 1:
            return self
        if len(order) == 1:
            return self._new(self._builder.extract_element(self.raw, ir.IntType(32)(order[0])))
        mask = ir.Constant(_type(32, len(order)), order)
        return self._new(self._builder.shuffle_vector(self.raw, (then or self).raw, mask))

    def sum(self) -> "Operand":
        """In 32 bits. Of bytes, LLVM makes one instruction of it."""
        if self.lanes == 1:
            return self
        wide, module, name = self.to(32), self._builder.module, "llvm.vector.reduce.add"
        name += f".v{self.lanes}i32"
        signature = ir.FunctionType(_type(32, 1), [wide.raw.type])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self._new(self._builder.call(function, [wide.raw]))

    def any(self) -> "Operand":
        return self.recut(self.bits * self.lanes).differs(0)


class RoutineVariable:
    """An operand that can change. Reading `value` emits a load, and setting it a store."""

    def __init__(self, builder: Any, initial: Operand) -> None:
        self._builder = builder
        with builder.goto_entry_block():
            self._place = builder.alloca(initial.raw.type)
        self.value = initial

    @property
    def value(self) -> Operand:
        return Operand(self._builder, self._builder.load(self._place))

    @value.setter
    def value(self, new: Operand) -> None:
        self._builder.store(new.raw, self._place)


class Routine:
    """A function that is being written: its arguments, memory accesses, branches and loops."""

    def __init__(self, function: Any) -> None:
        entry, body = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(entry).branch(body)
        self._builder = ir.IRBuilder(body)
        self.arguments = [Operand(self._builder, argument) for argument in function.args]

    def number(self, number: Operand | int, bits: int = 64, lanes: int = 1) -> Operand:
        return Operand(self._builder, _type(bits, lanes)(None)).like(number)

    def numbers(self, numbers: Iterable[int], bits: int) -> Operand:
        lanes = list(numbers)
        return Operand(self._builder, ir.Constant(_type(bits, len(lanes)), lanes))

    def variable(self, initial: Operand | int, bits: int = 64, lanes: int = 1) -> RoutineVariable:
        return RoutineVariable(self._builder, self.number(initial, bits, lanes))

    def load(self, address: Operand, bits: int = 8, lanes: int = 1) -> Operand:
        pointer = self._builder.inttoptr(address.raw, _type(bits, lanes).as_pointer())
        return Operand(self._builder, self._builder.load(pointer, align=1))

    def store(self, address: Operand, value: Operand) -> None:
        pointer = self._builder.inttoptr(address.raw, value.raw.type.as_pointer())
        self._builder.store(value.raw, pointer, align=1)

    def call(self, address: Operand, *arguments: Operand | int) -> Operand:
        """A C function. Where it returns fewer than 64 bits, the others may be anything."""
        word = _type(64, 1)
        signature = ir.FunctionType(word, [word] * len(arguments))
        function = self._builder.inttoptr(address.raw, signature.as_pointer())
        words = [self.number(argument).raw for argument in arguments]
        return Operand(self._builder, self._builder.call(function, words))

    def when(self, condition: Operand) -> AbstractContextManager[None]:
        return self._builder.if_then(condition.raw)

    def range(self, start: Operand | int, end: Operand | int, step: int = 1) -> Iterator[Operand]:
        """Yields once: the `for` writes the loop's body. It stops before a step that is cut."""
        builder, index = self._builder, self.variable(start)
        test, body, after = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch((index.value + step <= end).raw, body, after)
        builder.position_at_end(body)
        yield index.value
        index.value += step
        builder.branch(test)
        builder.position_at_end(after)

    def vectors(
        self, start: Operand | int, end: Operand, lanes: int
    ) -> Iterator[tuple[Operand, int]]:
        """Yields an index and a count of lanes: for whole vectors, then for what is left."""
        for index in self.range(start, end, lanes):
            yield index, lanes
        for index in self.range(end - ((end - start) & (lanes - 1)), end):
            yield index, 1

    def finish(self, result: Operand | None) -> None:
        self._builder.ret(self.number(result or 0).raw)


def assemble(*writers: Callable[..., Operand | None]) -> str:
    """Each writer takes a `Routine` and then its arguments, and gives the routine its name."""
    module, word = ir.Module(), _type(64, 1)
    for write in writers:
        count = len(inspect.signature(write).parameters) - 1
        routine = Routine(
            ir.Function(module, ir.FunctionType(word, [word] * count), write.__name__)
        )
        routine.finish(write(routine, *routine.arguments))
    return str(module)
