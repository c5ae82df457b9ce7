"""Lowers a function's body in place of a call to it.

`break`, `continue` and `return` become flags, which leaves only structured branches and loops.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import takewhile

from ..ir.errors import ShaderError
from ..ir.values import BOOL, I32, U32, Value
from ..syntax import tree
from .builtins import check_count
from .expressions import EnclosingModule, ExpressionLowering
from .items import Cell, Evaluated, Pointer, describe, like, scalar, type_of


def inline(
    around: EnclosingModule, function: tree.FunctionDefinition, args: Sequence[Evaluated]
) -> Evaluated | None:
    return FunctionLowering(around, function).run(args)


class FunctionLowering(ExpressionLowering):
    """Lowers the statements of one call to a function."""

    def __init__(self, around: EnclosingModule, function: tree.FunctionDefinition) -> None:
        super().__init__(around)
        self.function = function
        self.false, self.true = self.b.const(False, BOOL), self.b.const(True, BOOL)
        # Each flag implies the one before: skip the rest of the loop's body, leave the loop,
        # leave the function.
        self.flags = [self.state.declare(name, self.false) for name in ("skip", "leave", "return")]
        self.skip, self.leave, self.returned = self.flags
        self.result = Cell("result")
        if function.returns:
            self.state.cells[self.result] = zero = self.zero(function.returns)
            if isinstance(zero, Pointer):
                raise ShaderError(f"{function.name} cannot return a pointer", function.returns.at)
        # Innermost last: None for a loop, and for a switch the flag that its `break` sets.
        self.breakable: list[Cell | None] = []

    def run(self, args: Sequence[Evaluated]) -> Evaluated | None:
        function = self.function
        check_count(function.name, args, len(function.parameters))
        models = list(map(self.initial_value, function.parameters))
        with self.scope():
            for parameter, arg, model in zip(function.parameters, args, models, strict=True):
                self.bind(parameter, like(self.b, arg, model, self.ops.promote))
            self._run_body()
        for flag in self.flags:
            del self.state.cells[flag]
        return self.state.cells.pop(self.result, None)

    def _run_body(self) -> None:
        function = self.function
        if function.returns and not _always_returns(function.body):
            raise ShaderError(f"{function.name} can end without returning a value", function.at)
        self.statement(function.body)

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.names = self.names.new_child()
        yield
        for cell in self.names.maps[0].values():
            del self.state.cells[cell]
        self.names = self.names.parents

    def bind(self, node: tree.Declaration, item: Evaluated) -> None:
        if node.name in self.names.maps[0]:
            raise ShaderError(f"{node.name} is declared twice", node.at)
        self.names[node.name] = self.state.declare(node.name, item, node.keyword)

    def statements(self, nodes: Sequence[tree.Statement]) -> None:
        for i, node in enumerate(nodes):
            skip = self.state.value(self.skip)
            if skip is not self.false:
                self.state.fork(self.b.emit("not", skip), partial(self._unskipped, nodes[i:]))
                return
            self.statement(node)

    def _unskipped(self, nodes: Sequence[tree.Statement]) -> None:
        self.state.cells.update(dict.fromkeys(self.flags, self.false))
        self.statements(nodes)

    def statement(self, node: tree.Statement) -> None:
        try:
            self._statement(node)
        except ShaderError as error:
            error.at = error.at or node.at
            raise

    def _statement(self, node: tree.Statement) -> None:
        match node:
            case tree.Declaration():
                self.bind(node, self.initial_value(node))
            case tree.Assignment():
                self.assign(node, self.place(node.target))
            case tree.ExpressionStatement(value=tree.CallExpression() as call):
                self.call(call)
            case tree.ExpressionStatement():
                self.value(node.value)
            case tree.Scope():
                with self.scope():
                    self.statements(node.body)
            case tree.IfStatement():
                arms = (partial(self.statement, arm) for arm in (node.then, node.otherwise))
                self.state.fork(self.condition(node.condition), *arms)
            case tree.LoopStatement():
                self._repeat(node)
            case tree.SwitchStatement():
                self._switch(node)
            case tree.JumpStatement():
                self._jump(node)

    def _jump(self, node: tree.JumpStatement) -> None:
        raised = [self.skip]
        if node.kind == "return":
            if (node.value is None) != (self.function.returns is None):
                raise ShaderError(f"this return does not match the type of {self.function.name}")
            if node.value is not None:
                item, model = self.value(node.value), self.state.cells[self.result]
                self.state.cells[self.result] = like(self.b, item, model, self.ops.promote)
            raised = self.flags
        elif not self.breakable or (node.kind == "continue" and None not in self.breakable):
            raise ShaderError(f"{node.kind} is outside a loop")
        elif node.kind == "break":
            raised.append(self.breakable[-1] or self.leave)
        self.state.cells.update(dict.fromkeys(raised, self.true))

    def _repeat(self, node: tree.LoopStatement) -> None:
        state = self.state

        def holds() -> Value:
            test = self.condition(node.condition) if node.condition else self.true
            return self.b.emit("and", test, self.around.has_fuel())

        def iteration() -> Value:
            self.around.spend_fuel()
            state.cells.update(dict.fromkeys(self.flags, self.false))
            with self.scope():
                self.statements(node.body)
                state.cells[self.skip] = state.cells[self.leave]
                self.statement(tree.Scope(node.at, node.continuing))
            again = state.declare("again", self.false)

            def test() -> None:
                value = holds()
                state.cells[again] = value

            state.fork(self.b.emit("not", state.value(self.leave)), test)
            result = state.value(again)
            del state.cells[again]
            return result

        self.breakable.append(None)
        state.fork(holds(), partial(state.repeat, iteration))
        self.breakable.pop()
        state.cells.update(dict.fromkeys(self.flags, state.cells[self.returned]))

    def _switch(self, node: tree.SwitchStatement) -> None:
        state, subject = self.state, self.value(node.subject)
        if type_of(scalar(subject)) not in (I32, U32):
            raise ShaderError(
                f"a switch needs an integer, not {describe(subject)}", node.subject.at
            )
        broke = state.declare("broke", self.false)

        def choose(cases: Sequence[tree.SwitchCase]) -> None:
            if len(cases) == 1:
                self.statement(cases[0].body)
                return
            # Halving keeps a long switch from nesting deeper than Python or a driver allows.
            some, others = cases[: len(cases) // 2], cases[len(cases) // 2 :]
            tests = [self.equal(subject, self.value(v)) for c in some for v in c.selectors if v]
            matches = reduce(partial(self.b.emit, "or"), tests)
            state.fork(matches, partial(choose, some), partial(choose, others))

        self.breakable.append(broke)
        choose(sorted(node.cases, key=lambda case: None in case.selectors))
        self.breakable.pop()
        unbroken = self.b.emit("not", state.value(broke))
        state.cells[self.skip] = self.b.emit("and", state.value(self.skip), unbroken)
        del state.cells[broke]


def _always_returns(node: tree.Statement) -> bool:
    match node:
        case tree.JumpStatement():
            return node.kind == "return"
        case tree.Scope():
            return any(map(_always_returns, node.body))
        case tree.IfStatement():
            return _always_returns(node.then) and _always_returns(node.otherwise)
        case tree.SwitchStatement():
            return all(_always_returns(c.body) and not _breaks(c.body) for c in node.cases)
        case tree.LoopStatement():
            return node.condition is None and not any(map(_breaks, node.body + node.continuing))
    return False


def _is_return(node: tree.Statement) -> bool:
    return isinstance(node, tree.JumpStatement) and node.kind == "return"


def _breaks(node: tree.Statement) -> bool:
    match node:
        case tree.Scope():
            return any(map(_breaks, takewhile(lambda n: not _is_return(n), node.body)))
        case tree.IfStatement():
            return _breaks(node.then) or _breaks(node.otherwise)
    return isinstance(node, tree.JumpStatement) and node.kind == "break"
