"""The part of emitting that CUDA C and WGSL share: one thread a column, real branches and loops."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from ..shaders.compiler.ir.values import Block, Branch, Kernel, Loop, ScalarType, Value

# The threads in a block.
BLOCK_WIDTH, BLOCK_HEIGHT = 64, 4

INFIX = {
    name: f"{{0}} {symbol} {{1}}"
    for name, symbol in (
        *(("add", "+"), ("sub", "-"), ("mul", "*"), ("div", "/"), ("rem", "%")),
        *(("and", "&"), ("or", "|"), ("xor", "^"), ("shl", "<<"), ("shr", ">>")),
        *(("lt", "<"), ("le", "<="), ("eq", "=="), ("ne", "!=")),
    )
} | {"neg": "-{0}", "not": "~{0}", "not bool": "!{0}", "x": "x", "y": "y"}


class StructuredEmitter(ABC):
    """Writes a kernel's body in a language like C. A subclass gives that language's spelling."""

    # Format strings by "op", or by "op type", where the type is the first operand's.
    templates: Mapping[str, str]
    types: Mapping[ScalarType, str]
    # Format strings of name, type and value.
    constant: str
    variable: str
    forever: str

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.lines: list[str] = []
        self._names: dict[Value, str] = {}
        self._pixels: dict[tuple[int, str], str] = {}
        self._depth = 1

    @abstractmethod
    def literal(self, constant: Value) -> str: ...

    @abstractmethod
    def load(self, slot: int, channel: int, index: str) -> str: ...

    @abstractmethod
    def param(self, word: int) -> str:
        """The word as an unsigned integer."""

    def line(self, text: str) -> None:
        if text.startswith("}"):
            self._depth -= 1
        self.lines.append("  " * self._depth + text)
        if text.endswith("{"):
            self._depth += 1

    def name(self, value: Value) -> str:
        if value.op == "const":
            return self.literal(value)
        return self._names.setdefault(value, f"v{len(self._names)}")

    def expression(self, value: Value) -> str:
        args, type = list(map(self.name, value.args)), self.types[value.type]
        if value.op == "load":
            return self.load(value.attr[0], value.attr[1], args[0])
        if value.op == "param":
            return self.templates["bitcast"].format(self.param(value.attr), type=type)
        typed = f"{value.op} {value.args[0].type.value}" if args else ""
        return (self.templates.get(typed) or self.templates[value.op]).format(*args, type=type)

    def declare(self, form: str, value: Value, text: str) -> None:
        self.line(form.format(name=self.name(value), type=self.types[value.type], value=text))

    def whole_pixel(self, slot: int, index: str, type: str, text: str) -> str:
        """Loads it once for all its channels: compilers do not reliably join narrow loads."""
        if (slot, index) not in self._pixels:
            name = self._pixels[slot, index] = f"p{len(self.lines)}"
            self.line(self.constant.format(name=name, type=type, value=text))
        return self._pixels[slot, index]

    def assign(self, variables: Sequence[Value], values: Sequence[Value]) -> None:
        for variable, value in zip(variables, values, strict=True):
            self.line(f"{self.name(variable)} = {self.name(value)};")

    def block(self, block: Block) -> None:
        outer = dict(self._pixels)
        for statement in block.statements:
            if isinstance(statement, Branch):
                self.branch(statement)
            elif isinstance(statement, Loop):
                self.loop(statement)
            else:
                self.declare(self.constant, statement, self.expression(statement))
        self._pixels = outer

    def branch(self, branch: Branch) -> None:
        for result in branch.results:
            self.declare(self.variable, result, f"{self.types[result.type]}()")
        self.line(f"if ({self.name(branch.condition)}) {{")
        for arm, closing in ((branch.then, "} else {"), (branch.otherwise, "}")):
            self.block(arm)
            self.assign(branch.results, arm.yields)
            self.line(closing)

    def loop(self, loop: Loop) -> None:
        for result, first in zip(loop.results, loop.initial, strict=True):
            self.declare(self.variable, result, self.name(first))
        self.line(self.forever)
        for carried, result in zip(loop.carried, loop.results, strict=True):
            self.declare(self.constant, carried, self.name(result))
        self.block(loop.body)
        self.assign(loop.results, loop.body.yields)
        self.line(f"if (!{self.goes_again(loop)}) {{ break; }}")
        self.line("}")

    def goes_again(self, loop: Loop) -> str:
        return self.name(loop.again)
