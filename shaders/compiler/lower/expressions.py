"""Lowers expressions, within one function's scopes."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from ..ir.errors import ShaderError
from ..ir.values import BOOL, U32, Value
from ..spelling import nearest
from ..syntax import tree
from .constructors import check_size, construct, inferred_array, is_type_name, zero_of
from .indexing import Indexer, PathStep, member_step
from .items import (
    PICTURE,
    Aggregate,
    Cell,
    Evaluated,
    Pointer,
    Scalar,
    as_type,
    concrete,
    describe,
    leaves,
    like,
    mapped,
    picture_handle,
    scalar,
    storable,
    values_of,
)
from .operators import Operators
from .state import VariableState

MAX_TYPE_DEPTH = 32


class EnclosingModule(Protocol):
    """The module that a function is in."""

    module: tree.ShaderModule
    state: VariableState
    ops: Operators
    indexer: Indexer

    def global_named(self, name: str) -> Cell | Evaluated | None: ...

    def call(
        self, callee: tree.Identifier, template: Sequence[Evaluated], args: Sequence[Evaluated]
    ) -> Evaluated | None: ...

    def spend_fuel(self) -> None: ...

    def has_fuel(self) -> Value: ...


def unknown(kind: str, name: str, known: Iterable[str]) -> ShaderError:
    close = nearest(name, known)
    return ShaderError(f"unknown {kind} {name}" + (f": did you mean {close}?" if close else ""))


def _as_abstract_count(count: Scalar) -> Scalar:
    if isinstance(count, Value) and count.op == "const" and count.type is U32:
        return int(count.attr)
    return count


class ExpressionLowering:
    """Evaluates expressions and types, with the local names that are in scope."""

    def __init__(self, around: EnclosingModule) -> None:
        self.around = around
        self.state, self.ops, self.indexer = around.state, around.ops, around.indexer
        self.b = self.state.b
        self.names: ChainMap[str, Cell] = ChainMap()

    def value(self, node: tree.Expression) -> Evaluated:
        try:
            return self._value(node)
        except ShaderError as error:
            error.at = error.at or node.at
            raise

    def condition(self, node: tree.Expression) -> Value:
        item = self.value(node)
        if not isinstance(item, Value) or item.type is not BOOL:
            raise ShaderError(f"a condition must be a bool, not {describe(item)}", node.at)
        return item

    def _value(self, node: tree.Expression) -> Evaluated:
        match node:
            case tree.LiteralExpression():
                return self.b.const(node.value, node.type) if node.type else node.value
            case tree.Identifier():
                found = self._lookup(node)
                return self.state.cells[found] if isinstance(found, Cell) else found
            case tree.UnaryExpression(op="&"):
                return self.place(node.operand)
            case tree.UnaryExpression(op="*"):
                return self.read(self.place(node))
            case tree.UnaryExpression():
                return self.ops.unary(node.op, self.value(node.operand))
            case tree.BinaryExpression(op="&&" | "||"):
                return self._short_circuit(node)
            case tree.BinaryExpression(op="<<" | ">>"):
                return self._shift(node)
            case tree.BinaryExpression():
                return self.ops.binary(node.op, self.value(node.left), self.value(node.right))
            case tree.CallExpression():
                result = self.call(node)
                if result is None:
                    raise ShaderError(f"{node.callee.name} returns no value")
                return result
        assert isinstance(node, tree.IndexExpression | tree.MemberExpression)
        if self._is_in_variable(node):
            # A variable is read after its indices, which may call something that changes it.
            return self.read(self.place(node))
        base = self.value(node.base)
        base = self.read(base) if isinstance(base, Pointer) else base
        return self.indexer.read(base, [self._step(base, node)])

    def _is_in_variable(self, node: tree.Expression) -> bool:
        while isinstance(node, tree.IndexExpression | tree.MemberExpression):
            node = node.base
        if isinstance(node, tree.Identifier) and isinstance(cell := self._lookup(node), Cell):
            return cell.mutable or isinstance(self.state.cells[cell], Pointer)
        return isinstance(node, tree.UnaryExpression) and node.op == "*"

    def _lookup(self, node: tree.Identifier) -> Cell | Evaluated:
        found = self.names.get(node.name) or self.around.global_named(node.name)
        if found is None or node.template:
            if node.name in self.around.module.definitions or is_type_name(node.name):
                raise ShaderError(f"{node.name} is not a value", node.at)
            error = unknown("name", node.name, [*self.names, *self.around.module.definitions])
            raise ShaderError(error.message, node.at)
        return found

    def _step(
        self, base: Evaluated, node: tree.IndexExpression | tree.MemberExpression
    ) -> PathStep:
        if isinstance(node, tree.MemberExpression):
            return member_step(base, node.name)
        return self.indexer.index_step(base, self.value(node.index))

    def _shift(self, node: tree.BinaryExpression) -> Evaluated:
        """An abstract integer stays abstract if the count is a const-expression, even a u32."""
        number, count = self.value(node.left), self.value(node.right)
        if not values_of(number) and self._is_const_expression(node.right):
            count = mapped(count, _as_abstract_count)
        return self.ops.binary(node.op, number, count)

    def _is_const_expression(self, node: tree.Expression) -> bool:
        """By WGSL's rule: a `let` or an argument is none, even if its value is known."""
        definitions = self.around.module.definitions
        match node:
            case tree.Identifier():
                found = self._lookup(node)
                return not isinstance(found, Cell) or found.keyword == "const"
            case tree.CallExpression():
                callee = definitions.get(node.callee.name)
                is_own = isinstance(callee, tree.FunctionDefinition)
                return not is_own and all(map(self._is_const_expression, node.args))
            case tree.UnaryExpression():
                return self._is_const_expression(node.operand)
            case tree.BinaryExpression():
                return all(map(self._is_const_expression, (node.left, node.right)))
            case tree.IndexExpression():
                return all(map(self._is_const_expression, (node.base, node.index)))
            case tree.MemberExpression():
                return self._is_const_expression(node.base)
        return True

    def _short_circuit(self, node: tree.BinaryExpression) -> Evaluated:
        left = self.condition(node.left)
        result = self.state.declare(node.op, left)

        def right() -> None:
            value = self.condition(node.right)
            self.state.cells[result] = value

        self.state.fork(left if node.op == "&&" else self.b.emit("not", left), right)
        return self.state.cells.pop(result)

    def place(self, node: tree.Expression) -> Pointer:
        """Where an assignment to `node` goes."""
        if isinstance(node, tree.IndexExpression | tree.MemberExpression):
            base = self.place(node.base)
            return replace(base, path=(*base.path, self._step(self.read(base), node)))
        if isinstance(node, tree.UnaryExpression) and node.op == "*":
            pointer = self.value(node.operand)
            if not isinstance(pointer, Pointer):
                raise ShaderError(f"* needs a pointer, not {describe(pointer)}")
            return pointer
        if not isinstance(node, tree.Identifier):
            raise ShaderError("only a variable can be changed")
        cell = self._lookup(node)
        if isinstance(cell, Cell) and isinstance(held := self.state.cells[cell], Pointer):
            return held
        if not isinstance(cell, Cell) or not cell.mutable:
            raise ShaderError(f"{node.name} cannot be changed; declare a var")
        return Pointer(cell)

    def read(self, place: Pointer) -> Evaluated:
        return self.indexer.read(self.state.cells[place.cell], place.path)

    def write(self, place: Pointer, new: Evaluated) -> None:
        whole = self.state.cells[place.cell]
        self.state.cells[place.cell] = self.indexer.written(
            whole, place.path, new, self.ops.promote
        )

    def assign(self, node: tree.Assignment, place: Pointer) -> None:
        """`place` is that of its target."""
        old = self.read(place) if node.op else None
        new = self.value(node.value)
        self.write(place, new if old is None else self.ops.binary(node.op, old, new))

    def call(self, node: tree.CallExpression) -> Evaluated | None:
        callee, args = node.callee, [self.value(arg) for arg in node.args]
        definition = self.around.module.definitions.get(callee.name)
        if callee.name == "array" and not callee.template:
            return inferred_array(self.ops, args)
        if isinstance(definition, tree.StructDefinition | tree.AliasDefinition):
            return construct(self.ops, storable(self.zero(callee)), args)
        if definition is None and is_type_name(callee.name):
            return construct(self.ops, self._zero(callee, 0), args)
        return self.around.call(callee, [self.zero(part) for part in callee.template], args)

    def zero(self, node: tree.Expression, depth: int = 0) -> Evaluated:
        """The zero of the type that `node` names."""
        if not isinstance(node, tree.Identifier):
            raise ShaderError("expected a type", node.at)
        try:
            zero = self._zero(node, depth)
        except ShaderError as error:
            error.at = error.at or node.at
            raise
        if not all(isinstance(number, Value) for number in leaves(zero)):
            raise ShaderError(f"{node.name} needs its components' type: {node.name}f", node.at)
        return zero

    def _zero(self, node: tree.Identifier, depth: int) -> Evaluated:
        if depth > MAX_TYPE_DEPTH:
            raise ShaderError(
                f"the type {node.name} contains itself, or is more than {MAX_TYPE_DEPTH} deep"
            )
        definition = self.around.module.definitions.get(node.name)
        # Local names must not reach into a definition.
        outside = self._outside()
        if isinstance(definition, tree.AliasDefinition):
            return outside.zero(definition.type, depth + 1)
        if isinstance(definition, tree.StructDefinition):
            parts = tuple(outside.zero(f.type, depth + 1) for f in definition.fields if f.type)
            check_size(parts)
            return Aggregate(f"struct {node.name}", parts, tuple(f.name for f in definition.fields))
        if node.name == "ptr":
            return Pointer(Cell("pointee"))
        if node.name == PICTURE:
            return picture_handle(self.b, 0)
        if not is_type_name(node.name):
            raise ShaderError(f"unknown type {node.name}")
        template = [self.zero(part, depth + 1) for part in node.template[:1]]
        return zero_of(self.ops, node.name, template + list(map(self.value, node.template[1:])))

    def _outside(self) -> "ExpressionLowering":
        return ExpressionLowering(self.around)

    def initial_value(self, node: tree.Declaration) -> Evaluated:
        model = self.zero(node.type) if node.type else None
        item = self.value(node.value) if node.value else model
        assert item is not None
        if model is not None:
            item = like(self.b, item, model, self.ops.promote)
        if node.keyword != "let":
            storable(item)
        return item if node.keyword == "const" else concrete(self.b, item)

    def equal(self, left: Evaluated, right: Evaluated) -> Value:
        return as_type(self.b, scalar(self.ops.binary("==", left, right)), BOOL)
