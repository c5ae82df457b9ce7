"""Turns a program into a kernel."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from ..ir.builder import Builder
from ..ir.errors import ShaderError, SourcePosition
from ..ir.program import Argument, Call, Guard, Param, Program, Result, Target
from ..ir.simplify import simplify
from ..ir.stacking import stacked
from ..ir.values import BOOL, F32, U32, Kernel, ScalarType, Value
from ..syntax import tree
from ..syntax.library import library, parsed
from .constructors import construct
from .expressions import ExpressionLowering, unknown
from .indexing import Indexer
from .intrinsics import Intrinsics
from .items import Aggregate, Evaluated, describe, parts_of, refilled, values_of, vector
from .modules import Lowering, ModuleInstance
from .state import VariableState

MAX_OPERATIONS = 500_000
# Lowering takes some 15 of Python's frames for each level of a shader's nesting.
_EXTRA_FRAMES = 2500
_recursion_lock = threading.Lock()


def lower(program: Program, target: Target) -> Kernel:
    """A kernel's fault code is one more than the index of the call whose loops ran too long."""
    try:
        with _room_to_recurse():
            kernel = simplify(_Linker(program, target).run())
    except RecursionError:
        files = [c.source.name for c in program.calls if isinstance(c, Call) and c.source]
        raise ShaderError(f"{', '.join(files)}: the shader is nested too deeply") from None
    return kernel if target.simd else stacked(kernel)


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    with _recursion_lock:
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(usual + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(usual)


class _Linker:
    """Inlines a program's calls one after the other, handing on their results."""

    def __init__(self, program: Program, target: Target) -> None:
        self.program = program
        self.b = Builder(MAX_OPERATIONS)
        self.intrinsics = Intrinsics(self.b, program, target)
        self.lowering = Lowering(VariableState(self.b), Indexer(self.b), target.native_logs)
        self.lowering.library = ModuleInstance(
            self.lowering, library(), self.intrinsics.functions()
        )
        self.results: list[Evaluated | None] = []
        self.fault = self.lowering.state.declare("fault", self.b.const(0, U32))

    def run(self) -> Kernel:
        program = self.program
        self.run_until(len(program.calls))
        stores, constants = tuple(self.intrinsics.stores), self.lowering.indexer.constants()
        fault = self.lowering.state.value(self.fault)
        return Kernel(self.b.block, stores, fault, program.layouts, program.words, constants)

    def run_until(self, end: int) -> None:
        while len(self.results) < end:
            call = self.program.calls[len(self.results)]
            if isinstance(call, Guard):
                self.guard(call)
            elif call.source:
                self.results.append(self.outside_call(call))
            else:
                self.results.append(self.library_call(call))

    def guard(self, guard: Guard) -> None:
        state, index = self.lowering.state, len(self.results)
        result = state.declare("guarded", self.argument(guard.otherwise))
        self.results.append(None)

        def guarded() -> None:
            # It is not the shader's own branch, so it leaves the shader all its depth.
            state.depth -= 1
            self.run_until(index + 1 + guard.length)
            state.depth += 1
            state.cells[result] = self.argument(guard.value)

        state.fork(values_of(self.argument(guard.condition))[0], guarded)
        self.results[index] = state.cells.pop(result)

    def argument(self, arg: Argument) -> Evaluated:
        if isinstance(arg, Result):
            result = self.results[arg.index]
            assert result is not None
            return result
        if isinstance(arg, Param):
            words = range(arg.word, arg.word + arg.count)
            parts = tuple(
                self.b.emit("param", type=ScalarType(arg.type), attr=word) for word in words
            )
            if len(parts) > 4:
                return Aggregate("array", parts)
            return vector(parts) if len(parts) > 1 else parts[0]
        return self.b.const(arg, BOOL) if isinstance(arg, bool) else arg

    def library_call(self, call: Call, more: Sequence[Evaluated] = ()) -> Evaluated | None:
        instance = self.lowering.library
        args = [*map(self.argument, call.args), *more]
        name = tree.Identifier(SourcePosition("library", 1, 1), call.function)
        if isinstance(instance.module.definitions.get(call.function), tree.StructDefinition):
            return construct(instance.ops, ExpressionLowering(instance).zero(name), args)
        return instance.call(name, (), args)

    def outside_call(self, call: Call) -> Evaluated:
        assert call.source is not None
        module = parsed(call.source)
        imports = {name: partial(self.library_call, bound) for name, bound in call.imports}
        instance = ModuleInstance(self.lowering, module, imports, metered=module.language == "wgsl")
        function = module.definitions.get(call.function)
        if not isinstance(function, tree.FunctionDefinition):
            raise ShaderError(
                f"there is no fn {call.function}", SourcePosition(call.source.name, 1, 1)
            )
        args = list(map(self.argument, call.args))
        if call.names:
            offered = dict(zip(call.names, args, strict=True))
            args = [_bound(instance, parameter, offered) for parameter in function.parameters]
        result = instance.call(tree.Identifier(function.at, function.name), (), args)
        if result is None or describe(result) != "vec4<f32>":
            raise ShaderError(f"{function.name} must return a vec4f", function.at)
        code = self.b.const(len(self.results) + 1, U32)
        state = self.lowering.state
        earlier = state.value(self.fault)
        state.cells[self.fault] = self.b.emit("select", instance.has_fuel(), earlier, code)
        return result


def _bound(
    instance: ModuleInstance, parameter: tree.Declaration, offered: dict[str, Evaluated]
) -> Evaluated:
    """The value of that name, converted: a job does not say whether 3 is an f32 or an i32."""
    if parameter.name not in offered:
        problem = unknown("argument", parameter.name, offered).message
        raise ShaderError(f"{problem} (add it to the job's params)", parameter.at)
    model = ExpressionLowering(instance).initial_value(parameter)
    item = offered[parameter.name]
    given, wanted = values_of(item), values_of(model)
    # A colour always arrives with its alpha.
    drops_alpha = len(given) == 4 and len(parts_of(model, "vec")) == 3
    if len(given) != len(wanted) and not drops_alpha:
        raise ShaderError(
            f"{parameter.name} is declared {describe(model)} but is given {len(given)} numbers",
            parameter.at,
        )

    def converted(value: Value, to: Value) -> Value:
        if value.type is F32 and to.type is not F32:
            value = instance.state.b.emit("round", value)
        return instance.ops.convert(value, to.type)

    return refilled(model, map(converted, given, wanted))
