"""Lowers expressions, within one function's scopes."""

import difflib
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from . import syntax as s
from .constructors import construct, inferred_array, is_type_name, zero_of
from .errors import ShaderError
from .indexing import Indexer, Step, member_step
from .ir import BOOL, Value
from .items import Cell, Composite, Item, Place, as_type, concrete, describe, like, scalar
from .operators import Operators
from .state import State

MAX_TYPE_DEPTH = 32


class Surroundings(Protocol):
    """The module that a function is in."""

    module: s.Module
    state: State
    ops: Operators
    indexer: Indexer

    def global_named(self, name: str) -> Cell | Item | None: ...

    def call(
        self, callee: s.Name, template: Sequence[Item], args: Sequence[Item]
    ) -> Item | None: ...

    def spend_fuel(self) -> Value: ...


def unknown(kind: str, name: str, known: Iterable[str]) -> ShaderError:
    close = difflib.get_close_matches(name, list(known), 1)
    return ShaderError(f"unknown {kind} {name}" + (f": did you mean {close[0]}?" if close else ""))


class Expressions:
    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self.state, self.ops, self.indexer = around.state, around.ops, around.indexer
        self.b = self.state.b
        self.names: ChainMap[str, Cell] = ChainMap()

    def value(self, node: s.Expression) -> Item:
        try:
            return self._value(node)
        except ShaderError as error:
            error.at = error.at or node.at
            raise

    def condition(self, node: s.Expression) -> Value:
        item = self.value(node)
        if not isinstance(item, Value) or item.type is not BOOL:
            raise ShaderError(f"a condition must be a bool, not {describe(item)}", node.at)
        return item

    def _value(self, node: s.Expression) -> Item:
        match node:
            case s.Literal():
                return self.b.const(node.value, node.type) if node.type else node.value
            case s.Name():
                found = self._lookup(node)
                return self.state.cells[found] if isinstance(found, Cell) else found
            case s.Unary(op="&"):
                return self.place(node.operand)
            case s.Unary(op="*"):
                return self.read(self.place(node))
            case s.Unary():
                return self.ops.unary(node.op, self.value(node.operand))
            case s.Binary(op="&&" | "||"):
                return self._short_circuit(node)
            case s.Binary():
                return self.ops.binary(node.op, self.value(node.left), self.value(node.right))
            case s.Call():
                result = self.call(node)
                if result is None:
                    raise ShaderError(f"{node.callee.name} returns no value")
                return result
        base = self.value(node.base)
        base = self.read(base) if isinstance(base, Place) else base
        return self.indexer.read(base, [self._step(base, node)])

    def _lookup(self, node: s.Name) -> Cell | Item:
        found = self.names.get(node.name) or self.around.global_named(node.name)
        if found is None:
            raise unknown("name", node.name, [*self.names, *self.around.module.definitions])
        return found

    def _step(self, base: Item, node: s.Index | s.Member) -> Step:
        if isinstance(node, s.Member):
            return member_step(base, node.name)
        return self.indexer.index_step(base, self.value(node.index))

    def _short_circuit(self, node: s.Binary) -> Item:
        left = self.condition(node.left)
        result = self.state.declare(node.op, left)

        def right() -> None:
            value = self.condition(node.right)
            self.state.cells[result] = value

        self.state.fork(left if node.op == "&&" else self.b.emit("not", left), right)
        return self.state.cells.pop(result)

    def place(self, node: s.Expression) -> Place:
        """Where an assignment to `node` goes."""
        if isinstance(node, s.Index | s.Member):
            base = self.place(node.base)
            return replace(base, path=(*base.path, self._step(self.read(base), node)))
        if isinstance(node, s.Unary) and node.op == "*":
            pointer = self.value(node.operand)
            if not isinstance(pointer, Place):
                raise ShaderError(f"* needs a pointer, not {describe(pointer)}")
            return pointer
        if not isinstance(node, s.Name):
            raise ShaderError("only a variable can be changed")
        cell = self._lookup(node)
        if isinstance(cell, Cell) and isinstance(held := self.state.cells[cell], Place):
            return held
        if not isinstance(cell, Cell) or not cell.mutable:
            raise ShaderError(f"{node.name} cannot be changed; declare a var")
        return Place(cell)

    def read(self, place: Place) -> Item:
        return self.indexer.read(self.state.cells[place.cell], place.path)

    def call(self, node: s.Call) -> Item | None:
        callee, args = node.callee, [self.value(arg) for arg in node.args]
        definition = self.around.module.definitions.get(callee.name)
        if callee.name == "array" and not callee.template:
            return inferred_array(self.ops, args)
        if isinstance(definition, s.Struct | s.Alias) or is_type_name(callee.name):
            return construct(self.ops, self.zero(callee), args)
        return self.around.call(callee, [self.zero(part) for part in callee.template], args)

    def zero(self, node: s.Expression, depth: int = 0) -> Item:
        """The zero of the type that `node` names; or its value, for an array's length."""
        if not isinstance(node, s.Name):
            return self.value(node)
        if depth > MAX_TYPE_DEPTH:
            raise ShaderError(f"the type {node.name} contains itself", node.at)
        definition = self.around.module.definitions.get(node.name)
        if node.name == "ptr":
            return Place(Cell("pointee"))
        if isinstance(definition, s.Alias):
            return self.zero(definition.type, depth + 1)
        if isinstance(definition, s.Struct) and definition.fields:
            parts = tuple(self.zero(f.type, depth + 1) for f in definition.fields if f.type)
            return Composite(node.name, parts, tuple(f.name for f in definition.fields))
        if not is_type_name(node.name):
            raise ShaderError(f"unknown type {node.name}", node.at)
        template = [self.zero(part, depth + 1) for part in node.template[:1]]
        try:
            return zero_of(self.ops, node.name, template + list(map(self.value, node.template[1:])))
        except ShaderError as error:
            error.at = error.at or node.at
            raise

    def initial_value(self, node: s.Declare) -> Item:
        model = concrete(self.b, self.zero(node.type)) if node.type else None
        if node.value is None:
            assert model is not None
            return model
        item = self.value(node.value)
        if model is not None:
            return like(self.b, item, model, self.ops.promote)
        if isinstance(item, Place) and node.keyword != "let":
            raise ShaderError("only a let can hold a pointer")
        return item if node.keyword == "const" else concrete(self.b, item)

    def equal(self, left: Item, right: Item) -> Value:
        return as_type(self.b, scalar(self.ops.binary("==", left, right)), BOOL)
