"""Resolves a GLSL module's global names and calls while its functions are inlined."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...ir.errors import ShaderError
from ...ir.values import BOOL, F32, I32, U32, Value
from ...syntax import tree
from ...syntax.library import HOST
from ..expressions import unknown
from ..items import Cell, Evaluated, describe, leaves, type_of
from ..modules import ImportedFunction, Lowering, ModuleInstance
from ..provided import Provided
from .builtins import BUILTIN_NAMES, GlslBuiltins
from .expressions import GlslExpressions, GlslFunction
from .operators import GlslOperators, same_shape

_PROMOTIONS = {(I32, F32), (U32, F32), (I32, U32)}
_INPUTS = ("uniform", "varying", "in", "attribute")


def _no_quad(axis: int) -> Value:
    raise ShaderError("only a fragment shader has derivatives")


class ShaderStage(NamedTuple):
    """What one run of a shader is given."""

    # The value of a `uniform` or an `in`. None leaves it to its initializer.
    input: Callable[["GlslInstance", tree.Declaration], Evaluated | None] = lambda *_: None
    pictures: Provided | None = None
    # See `GlslBuiltins`.
    towards_neighbour: Callable[[int], Value] = _no_quad


class GlslInstance(ModuleInstance):
    """A GLSL module with its variables. An import that has a sampler's name reads that sampler."""

    def __init__(
        self,
        lowering: Lowering,
        module: tree.ShaderModule,
        imports: Mapping[str, ImportedFunction],
        stage: ShaderStage,
        metered: bool = False,
    ) -> None:
        self.glsl_ops, self._stage = GlslOperators(lowering.state.b), stage
        self._signatures: dict[int, list[Evaluated]] = {}
        self._inlining: list[tree.FunctionDefinition] = []
        self.discarded = lowering.state.declare("discarded", lowering.state.b.const(False, BOOL))
        super().__init__(lowering, module, imports, metered, self.glsl_ops)

    def _declare_variables(self) -> None:
        """In order, and unlike WGSL's they may be worked out from anything."""
        stage = self._stage
        self._own = GlslBuiltins(self, self.glsl_ops, stage.pictures, stage.towards_neighbour)
        for name, node in self.module.definitions.items():
            if not isinstance(node, tree.Declaration):
                continue
            try:
                item = self._first_value(node)
            except ShaderError as error:
                error.at = error.at or node.at
                raise
            if item is not None:
                self._variables[name] = self.state.declare(name, item, node.keyword)

    def _first_value(self, node: tree.Declaration) -> Evaluated | None:
        if node.qualifier in _INPUTS:
            item = self._stage.input(self, node)
            if item is not None or node.value is None:
                return item
        return GlslExpressions(self).initial_value(node)

    def global_named(self, name: str) -> Cell | None:
        node = self.module.definitions.get(name)
        if name in self._variables or not isinstance(node, tree.Declaration):
            return self._variables.get(name)
        if node.qualifier == "uniform":
            raise ShaderError(f"the uniform {name} has no value")
        if node.qualifier in _INPUTS:
            raise ShaderError(f"no vertex shader sets {name}: work it out from gl_FragCoord")
        raise ShaderError(f"{name} is used before it has its value")

    def sampler_function(self, name: str) -> ImportedFunction | None:
        return None if self._stage.pictures else self.imports.get(name)

    def call(
        self, callee: tree.Identifier, template: Sequence[Evaluated], args: Sequence[Evaluated]
    ) -> Evaluated | None:
        """Of a built-in function."""
        if callee.name not in BUILTIN_NAMES:
            definitions = self.module.definitions.values()
            own = [each.name for each in definitions if isinstance(each, tree.Overloads)]
            raise unknown("function", callee.name, [*own, *sorted(BUILTIN_NAMES)])
        return self._own.call(callee.name, args)

    def wgsl_builtin(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        result = self._call_builtin(name, (), args)
        assert result is not None
        return result

    def overload(self, name: str, args: Sequence[Evaluated]) -> tree.FunctionDefinition | None:
        """The one that needs the fewest conversions. None leaves it to the built-in function."""
        overloads = self.module.definitions.get(name)
        if not isinstance(overloads, tree.Overloads):
            raise ShaderError(f"there is no function {name}")
        costs = [_conversions(args, self._signature(each)) for each in overloads.functions]
        exact = [each for each, cost in zip(overloads.functions, costs, strict=True) if cost == 0]
        if len(exact) > 1 and exact[1].at.file != HOST:
            raise ShaderError(f"{name} is defined twice", exact[1].at)
        if possible := [cost for cost in costs if cost is not None]:
            return overloads.functions[costs.index(min(possible))]
        if name in BUILTIN_NAMES:
            return None
        taken = " or ".join(_listed(self._signature(each)) for each in overloads.functions)
        raise ShaderError(f"{name} takes {taken}, not {_listed(args)}")

    def _signature(self, function: tree.FunctionDefinition) -> list[Evaluated]:
        if id(function) not in self._signatures:
            zeros = map(GlslExpressions(self).initial_value, function.parameters)
            self._signatures[id(function)] = list(zeros)
        return self._signatures[id(function)]

    def inlined(
        self, function: tree.FunctionDefinition, args: Sequence[Evaluated]
    ) -> tuple[Evaluated | None, list[Evaluated]]:
        """Its result, and what its parameters hold at its end."""
        if any(function is active for active in self._inlining):
            raise ShaderError(f"recursion is not supported: {function.name} refers to itself")
        self.state.b.count_operation()
        self._inlining.append(function)
        lowering = GlslFunction(self, function)
        try:
            result = lowering.run(args)
        except ShaderError as error:
            # The user cannot see a host's code, so the call to it takes the blame.
            error.at = None if error.at and error.at.file == HOST else error.at
            raise
        self._inlining.pop()
        return result, lowering.finals

    def run(self, name: str, args: Sequence[Evaluated] = ()) -> Evaluated | None:
        function = self.overload(name, args)
        assert function
        return self.inlined(function, args)[0]


def _conversions(args: Sequence[Evaluated], models: Sequence[Evaluated]) -> int | None:
    """How many of the arguments must be promoted. None if they do not fit."""
    if len(args) != len(models) or not all(map(same_shape, args, models)):
        return None
    pairs = zip(args, models, strict=True)
    types = [(type_of(next(leaves(arg))), type_of(next(leaves(model)))) for arg, model in pairs]
    changes = [pair for pair in types if pair[0] is not pair[1]]
    return len(changes) if _PROMOTIONS.issuperset(changes) else None


def _listed(items: Sequence[Evaluated]) -> str:
    return f"({', '.join(map(describe, items))})"
