"""Lowers GLSL's expressions and functions: assignments with a value, `?:`, and `out` arguments."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from ...ir.errors import ShaderError
from ...ir.values import I32, ScalarType
from ...syntax import tree
from ..constructors import is_type_name
from ..expressions import EnclosingModule, ExpressionLowering
from ..indexing import PathStep
from ..items import (
    Aggregate,
    Cell,
    Evaluated,
    Pointer,
    concrete,
    describe,
    leaves,
    parts_of,
    refilled,
    vector,
)
from ..modules import ImportedFunction
from ..statements import FunctionLowering
from .constructors import construct_glsl
from .operators import GlslOperators, same_shape

OUTWARD = ("out", "inout")
_TEXTURE_LETTERS = str.maketrans("stpq", "xyzw")
# Their second argument is `out`.
_SPLITTERS = ("modf", "frexp")


class EnclosingGlsl(EnclosingModule, Protocol):
    """The GLSL module that a function is in."""

    glsl_ops: GlslOperators
    discarded: Cell

    def sampler_function(self, name: str) -> ImportedFunction | None: ...

    def overload(self, name: str, args: Sequence[Evaluated]) -> tree.FunctionDefinition | None: ...

    def inlined(
        self, function: tree.FunctionDefinition, args: Sequence[Evaluated]
    ) -> tuple[Evaluated | None, list[Evaluated]]: ...


class GlslExpressions(ExpressionLowering):
    """Evaluates GLSL's expressions, with the local names that are in scope."""

    around: EnclosingGlsl

    def _value(self, node: tree.Expression) -> Evaluated:
        match node:
            case tree.LiteralExpression(type=None, value=int()):
                # Unlike WGSL's, an int wraps round even in a constant.
                return self.b.const(node.value, I32)
            case tree.BinaryExpression(op="==" | "!=" | "^^"):
                op = node.op.replace("^^", "!=")
                return self.around.glsl_ops.compared(op, *map(self.value, (node.left, node.right)))
            case tree.ConditionalExpression():
                return self._chosen(node)
            case tree.SequenceExpression():
                self._for_effect(node.first)
                return self.value(node.second)
            case tree.AssigningExpression():
                place = self.place(node.assignment.target)
                old = self.read(place)
                self.assign(node.assignment, place)
                return old if node.gives_old_value else self.read(place)
            case tree.MemberExpression():
                base = self.value(node.base)
                base = base if isinstance(base, Aggregate) else vector([base])
                return self.indexer.read(base, [self._step(base, node)])
        return super()._value(node)

    def _outside(self) -> ExpressionLowering:
        return GlslExpressions(self.around)

    def _for_effect(self, node: tree.Expression) -> None:
        if isinstance(node, tree.CallExpression):
            self.call(node)
        elif isinstance(node, tree.SequenceExpression):
            self._for_effect(node.first)
            self._for_effect(node.second)
        else:
            self.value(node)

    def _step(
        self, base: Evaluated, node: tree.IndexExpression | tree.MemberExpression
    ) -> PathStep:
        match node:
            case tree.IndexExpression(index=tree.LiteralExpression(type=None, value=int(index))):
                return self.indexer.index_step(base, index)
            case tree.MemberExpression(name=name) if set(name) <= set("stpq"):
                if parts_of(base, "vec"):
                    node = tree.MemberExpression(
                        node.at, node.base, name.translate(_TEXTURE_LETTERS)
                    )
        return super()._step(base, node)

    def _chosen(self, node: tree.ConditionalExpression) -> Evaluated:
        test, arms = self.condition(node.condition), (node.then, node.otherwise)
        if all(map(self._is_plain, arms)):
            yes, no = (concrete(self.b, self.value(arm)) for arm in arms)
        elif test.op == "const":
            return self.value(node.then if test.attr else node.otherwise)
        else:
            cells = Cell("then", "let"), Cell("otherwise", "let")

            def evaluate(index: int) -> None:
                item = concrete(self.b, self.value(arms[index]))
                self.state.cells[cells[index]] = item

            self.state.fork(test, partial(evaluate, 0), partial(evaluate, 1))
            yes, no = map(self.state.cells.pop, cells)
        if not same_shape(yes, no):
            raise ShaderError(f"?: cannot choose between {describe(yes)} and {describe(no)}")
        pairs = zip(leaves(yes), leaves(no), strict=True)
        unified = (self.ops.unified("?:", pair, tuple(ScalarType)) for pair in pairs)
        return refilled(yes, (self.b.emit("select", test, *pair) for pair in unified))

    def _is_plain(self, node: tree.Expression) -> bool:
        """Whether it changes nothing and reads no picture, so that it needs no branch."""
        match node:
            case tree.CallExpression(callee=tree.Identifier(name=name)):
                is_own = isinstance(self.around.module.definitions.get(name), tree.Overloads)
                is_plain = not (is_own or name in _SPLITTERS or name.startswith("tex"))
                return is_plain and all(map(self._is_plain, node.args))
            case tree.UnaryExpression():
                return self._is_plain(node.operand)
            case tree.BinaryExpression():
                return self._is_plain(node.left) and self._is_plain(node.right)
            case tree.IndexExpression():
                return self._is_plain(node.base) and self._is_plain(node.index)
            case tree.MemberExpression():
                return self._is_plain(node.base)
            case tree.ConditionalExpression():
                return all(map(self._is_plain, (node.condition, node.then, node.otherwise)))
        return isinstance(node, tree.LiteralExpression | tree.Identifier)

    def call(self, node: tree.CallExpression) -> Evaluated | None:
        name = node.callee.name
        definition = self.around.module.definitions.get(name)
        match name, node.args:
            case "texture", [tree.Identifier(name=sampler), position]:
                if function := self.around.sampler_function(sampler):
                    return function([self.value(position)])
        if isinstance(definition, tree.Overloads):
            return self._call_own(node, definition)
        if name in _SPLITTERS:
            return self._split(node, [self.value(arg) for arg in node.args[:1]])
        args = [self.value(arg) for arg in node.args]
        if isinstance(definition, tree.StructDefinition) or is_type_name(name):
            return construct_glsl(self.ops, self.zero(node.callee), args)
        if name == ".length":
            if not isinstance(args[0], Aggregate) or args[0].fields:
                raise ShaderError(f"{describe(args[0])} has no length()")
            return self.b.const(len(args[0].parts), I32)
        return self.around.call(node.callee, (), args)

    def _split(self, node: tree.CallExpression, args: Sequence[Evaluated]) -> Evaluated:
        if len(node.args) != 2:
            raise ShaderError(f"{node.callee.name} takes 2 arguments, not {len(node.args)}")
        both = self.around.call(node.callee, (), args)
        assert isinstance(both, Aggregate)
        self.write(self.place(node.args[1]), both.parts[1])
        return both.parts[0]

    def _call_own(self, node: tree.CallExpression, overloads: tree.Overloads) -> Evaluated | None:
        """An `out` argument is copied back afterwards, to the place that it named before."""
        outward = {
            index
            for function in overloads.functions
            for index, parameter in enumerate(function.parameters)
            if parameter.qualifier in OUTWARD
        }
        places: dict[int, Pointer] = {}
        args = []
        for index, arg in enumerate(node.args):
            if index in outward and self._is_in_variable(arg):
                places[index] = self.place(arg)
            args.append(self.read(places[index]) if index in places else self.value(arg))
        if (function := self.around.overload(overloads.name, args)) is None:
            return self.around.call(node.callee, (), args)
        result, finals = self.around.inlined(function, args)
        for index, parameter in enumerate(function.parameters):
            if parameter.qualifier not in OUTWARD:
                continue
            if index not in places:
                problem = f"{parameter.name} is an {parameter.qualifier} argument: give a variable"
                raise ShaderError(problem, node.args[index].at)
            self.write(places[index], finals[index])
        return result

    def place(self, node: tree.Expression) -> Pointer:
        if isinstance(node, tree.Identifier) and not self._is_in_variable(node):
            raise ShaderError(f"{node.name} cannot be changed: it is a const or a uniform")
        return super().place(node)


class GlslFunction(GlslExpressions, FunctionLowering):
    """Lowers one call to a GLSL function. One that ends without a `return` gives zero."""

    def __init__(self, around: EnclosingGlsl, function: tree.FunctionDefinition) -> None:
        super().__init__(around, function)
        # What its parameters hold at its end.
        self.finals: list[Evaluated] = []

    def _run_body(self) -> None:
        parameters = self.function.parameters
        for parameter in parameters:
            if parameter.qualifier == "out":
                self.state.cells[self.names[parameter.name]] = self.initial_value(parameter)
        self.statement(self.function.body)
        self.finals = [self.state.cells[self.names[parameter.name]] for parameter in parameters]

    def _jump(self, node: tree.JumpStatement) -> None:
        if node.kind == "discard":
            self.state.cells.update(dict.fromkeys([*self.flags, self.around.discarded], self.true))
        else:
            super()._jump(node)
