"""Resolves a module's global names and calls while its functions are inlined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..ir.errors import ShaderError
from ..ir.values import BOOL, I32, Value
from ..syntax import tree
from . import abstract
from .builtins import Builtins, check_count
from .expressions import ExpressionLowering, unknown
from .indexing import Indexer
from .items import Cell, Evaluated, as_type, like, scalar, values_of
from .operators import Operators
from .state import VariableState
from .statements import inline

# Loop iterations that a user's shader may run for one pixel.
MAX_ITERATIONS = 1 << 20
_UNSUPPORTED = ("arrayLength", "workgroupUniformLoad")

ImportedFunction = Callable[[Sequence[Evaluated]], Evaluated | None]


@dataclass
class Lowering:
    """What all modules in one kernel share."""

    state: VariableState
    indexer: Indexer
    native_logs: bool
    library: "ModuleInstance" = field(init=False)


class ModuleInstance:
    """A module with its variables. With `metered`, its loops count against `MAX_ITERATIONS`."""

    def __init__(
        self,
        lowering: Lowering,
        module: tree.ShaderModule,
        imports: Mapping[str, ImportedFunction],
        metered: bool = False,
        ops: Operators | None = None,
    ) -> None:
        self.lowering, self.module, self.imports = lowering, module, imports
        self.state, self.indexer = lowering.state, lowering.indexer
        b = self.state.b
        self.ops = ops or Operators(b, promote=False)
        self.builtins = Builtins(self.ops, self._from_library, lowering.native_logs)
        self.fuel = self.state.declare("fuel", b.const(MAX_ITERATIONS, I32)) if metered else None
        self._active: list[str] = []
        self._constants: dict[str, Evaluated] = {}
        self._variables: dict[str, Cell] = {}
        self._declare_variables()

    def _declare_variables(self) -> None:
        for node in self.module.variables():
            self._variables[node.name] = self.state.declare(node.name, self._initial_value(node))

    def global_named(self, name: str) -> Cell | Evaluated | None:
        node = self.module.definitions.get(name)
        if not isinstance(node, tree.Declaration) or node.keyword == "var":
            return self._variables.get(name)
        if name not in self._constants:
            self._constants[name] = self._initial_value(node)
        return self._constants[name]

    def _initial_value(self, node: tree.Declaration) -> Evaluated:
        self._enter(node.name)
        emitted = len(self.state.b.block.statements)
        try:
            item = ExpressionLowering(self).initial_value(node)
        except ShaderError as error:
            error.at = error.at or node.at
            raise
        self._active.pop()
        varies = any(value.op != "const" for value in values_of(item))
        if varies or len(self.state.b.block.statements) != emitted:
            raise ShaderError(f"the value of {node.name} is not constant", node.at)
        return item

    def _enter(self, name: str) -> None:
        if name in self._active:
            raise ShaderError(f"recursion is not supported: {name} refers to itself")
        self._active.append(name)

    def call(
        self, callee: tree.Identifier, template: Sequence[Evaluated], args: Sequence[Evaluated]
    ) -> Evaluated | None:
        name = callee.name
        if isinstance(function := self.module.definitions.get(name), tree.FunctionDefinition):
            self._enter(name)
            self.state.b.count_operation()
            result = inline(self, function, args)
            self._active.pop()
            return result
        return self._call_builtin(name, template, args)

    def _call_builtin(
        self, name: str, template: Sequence[Evaluated], args: Sequence[Evaluated]
    ) -> Evaluated | None:
        if name in self.imports:
            return self.imports[name](args)
        if (exact := self._of_abstract_numbers(name, args)) is not None:
            return exact
        if name == "bitcast" and template:
            return self.builtins.bitcast(template[0], args)
        if name in Builtins.names():
            return self.builtins.call(name, args)
        return self._call_wgsl_builtin(name, args)

    def _of_abstract_numbers(self, name: str, args: Sequence[Evaluated]) -> Evaluated | None:
        """None leaves the call to the f32 function, which also says what is wrong with it."""
        if name not in abstract.FUNCTIONS or self.ops.promote or any(map(values_of, args)):
            return None
        try:
            return self.ops.each(partial(abstract.evaluated, name), *args)
        except (ArithmeticError, TypeError, ValueError):
            return None

    def _call_wgsl_builtin(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        definitions = self.lowering.library.module.definitions
        function = definitions.get(f"builtin_{name}")
        if isinstance(function, tree.FunctionDefinition):
            check_count(name, args, len(function.parameters))
            # One that takes and returns scalars applies to each component of vectors.
            types = [function.returns, *(parameter.type for parameter in function.parameters)]
            if any(type and type.name.startswith("vec") for type in types):
                return self._from_library(function.name, args)
            return self.ops.each(lambda *row: self._from_library(function.name, row), *args)
        if name == "bitcast":
            raise ShaderError("bitcast needs a type: bitcast<u32>(x)")
        if name == "source":
            raise ShaderError("source() is only there in a shader op that has a reach")
        if name in _UNSUPPORTED or name.startswith(("subgroup", "quad")):
            raise ShaderError(f"{name} is not supported")
        builtins = [n.removeprefix("builtin_") for n in definitions if n.startswith("builtin_")]
        known = [*self.module.definitions, *self.imports, *builtins, *Builtins.names()]
        raise unknown("function", name, known)

    def _from_library(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        library = self.lowering.library
        function = library.module.definitions[name]
        assert isinstance(function, tree.FunctionDefinition)
        if self.ops.promote:
            models = map(ExpressionLowering(library).initial_value, function.parameters)
            args = [
                like(self.ops.b, *pair, promote=True) for pair in zip(args, models, strict=True)
            ]
        result = inline(library, function, args)
        assert result is not None
        return result

    def spend_fuel(self) -> None:
        """Counts an iteration that has begun."""
        if self.fuel is not None:
            self.state.cells[self.fuel] = self.ops.binary("-", self.state.cells[self.fuel], 1)

    def has_fuel(self) -> Value:
        """Whether no more iterations have begun than are allowed."""
        if self.fuel is None:
            return self.state.b.const(True, BOOL)
        left = self.ops.binary(">=", self.state.cells[self.fuel], 0)
        return as_type(self.state.b, scalar(left), BOOL)
