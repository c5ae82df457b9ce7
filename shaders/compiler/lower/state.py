"""What each variable holds at the current point, and how branches and loops change that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..ir.builder import Builder
from ..ir.errors import ShaderError
from ..ir.values import Block, Value
from .items import Cell, Evaluated, mapped, refilled, values_of

# WGSL allows 127 levels of braces. What follows an early return is one level further in.
MAX_NESTING = 120


class VariableState:
    """What each cell holds at the point that lowering has reached."""

    def __init__(self, b: Builder) -> None:
        self.b = b
        self.cells: dict[Cell, Evaluated] = {}
        # How many of a shader's branches and loops lie round the current point.
        self.depth = 0

    def declare(self, name: str, item: Evaluated, keyword: str = "var") -> Cell:
        cell = Cell(name, keyword)
        self.cells[cell] = item
        return cell

    def value(self, cell: Cell) -> Value:
        (value,) = values_of(self.cells[cell])
        return value

    def fork(
        self,
        condition: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """Lowers both arms, and leaves in each cell what the arm that is taken put there."""
        if condition.op == "const":
            taken = then if condition.attr else otherwise
            taken()
            return
        before = self.cells
        (yes, a), (no, c) = self._arm(then, before), self._arm(otherwise, before)
        # A name that one arm declared can outlive it: a loop's `continuing` sees the body's names.
        for mine, theirs in ((a, c), (c, a)):
            theirs.update({cell: self._zeroed(mine[cell]) for cell in mine if cell not in theirs})
        changed = [cell for cell in a if a[cell] is not c[cell]]
        yes.yields = [v for cell in changed for v in values_of(a[cell])]
        no.yields = [v for cell in changed for v in values_of(c[cell])]
        results = iter(self.b.branch(condition, yes, no))
        self.cells = a | {cell: refilled(a[cell], results) for cell in changed}

    def _arm(
        self, lower: Callable[[], object], before: dict[Cell, Evaluated]
    ) -> tuple[Block, dict[Cell, Evaluated]]:
        def fill() -> list[Value]:
            lower()
            return []

        self.cells = dict(before)
        with self._deeper():
            return self.b.nested(fill), self.cells

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self.depth == MAX_NESTING:
            raise ShaderError(
                f"the shader is nested too deeply: branches and loops may go {MAX_NESTING} deep"
            )
        self.depth += 1
        yield
        self.depth -= 1

    def _zeroed(self, item: Evaluated) -> Evaluated:
        return mapped(item, lambda v: self.b.const(0, v.type) if isinstance(v, Value) else v)

    def repeat(self, body: Callable[[], Value]) -> None:
        """Lowers a loop that runs `body` until it returns false.

        Every variable is carried; the simplifier drops those that the body leaves alone.
        """
        variables = [cell for cell in self.cells if cell.mutable]

        def current() -> list[Value]:
            return [v for cell in variables for v in values_of(self.cells[cell])]

        def assign(values: list[Value]) -> None:
            remaining = iter(values)
            self.cells.update({cell: refilled(self.cells[cell], remaining) for cell in variables})

        def step(carried: list[Value]) -> list[Value]:
            assign(carried)
            again = body()
            return [*current(), again]

        with self._deeper():
            assign(self.b.loop(current(), step))
