"""Turns a program into a kernel."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ..ir.builder import Builder
from ..ir.errors import ShaderError, SourcePosition
from ..ir.program import Argument, Call, Guard, Param, Program, Result, Target
from ..ir.simplify import simplify
from ..ir.stacking import stacked
from ..ir.values import BOOL, U32, Kernel, ScalarType
from ..syntax import tree
from ..syntax.library import library
from .constructors import construct
from .expressions import ExpressionLowering
from .indexing import Indexer
from .intrinsics import Intrinsics
from .items import (
    Evaluated,
    describe,
    from_numbers,
    parts_of,
    values_of,
)
from .modules import Lowering, ModuleInstance
from .outside import call_outside
from .provided import BOXED, MEMBER, OWN_PIXEL, Provided
from .state import VariableState

MAX_OPERATIONS = 500_000
# Lowering takes some 15 of Python's frames for each level of a shader's nesting.
_EXTRA_FRAMES = 2500
_recursion_lock = threading.Lock()


def lower(program: Program, target: Target) -> Kernel:
    """A kernel's fault code is one more than the index of the call whose loops ran too long."""
    files = [call.source.name for call in program.calls if isinstance(call, Call) and call.source]
    with room_to_recurse(files):
        kernel = simplify(_Linker(program, target).run())
    return stacked(kernel) if target.stacks_rows and not target.simd else kernel


@contextmanager
def room_to_recurse(files: Sequence[str]) -> Iterator[None]:
    """`files` are the shaders to blame if the room is not enough."""
    with _recursion_lock:
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(usual + _EXTRA_FRAMES)
        try:
            yield
        except RecursionError:
            raise ShaderError(f"{', '.join(files)}: the shader is nested too deeply") from None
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
        kernel = Kernel(self.b.block, stores, fault, program.layouts, program.words, constants)
        return replace(kernel, idle=self.intrinsics.idle)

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
            type = ScalarType(arg.type)
            return from_numbers(tuple(self.b.emit("param", type=type, attr=w) for w in words))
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
        provided = Provided(self.lowering, self.provide)
        imports = {name: partial(self.library_call, bound) for name, bound in call.imports}
        args = [
            provided.handle(arg) if describe(arg) in (BOXED, MEMBER, OWN_PIXEL) else arg
            for arg in map(self.argument, call.args)
        ]
        result, has_fuel = call_outside(self.lowering, call, args, provided, imports, metered=True)
        code = self.b.const(len(self.results) + 1, U32)
        state = self.lowering.state
        earlier = state.value(self.fault)
        state.cells[self.fault] = self.b.emit("select", has_fuel, earlier, code)
        return result

    def provide(self, name: str, args: Sequence[Evaluated]) -> Evaluated:
        if describe(args[0]) == OWN_PIXEL:
            pixel, size = parts_of(args[0], OWN_PIXEL)
            return size if name == "size_of" else pixel
        if describe(args[0]) == MEMBER:
            boxed = self.library_call(Call("boxed_member"), args[:1])
            assert boxed is not None
            args = [boxed, *args[1:]]
        result = self.library_call(Call(f"provided_{name}"), args)
        assert result is not None
        return result
