"""Writes the text of an LLVM function."""

import itertools
import struct
from collections.abc import Sequence

from ...shaders.compiler.ir.values import BOOL, F32, ScalarType, Value
from .jit import SYSTEM_ATTRIBUTES

SCALARS = {"f32": "float", "i32": "i32", "u32": "i32", "bool": "i1"}
_MANGLED = {"float": "f32", "half": "f16"}


def literal(constant: Value) -> str:
    if constant.type is F32:
        return "0x" + struct.pack(">d", constant.attr).hex().upper()
    return str(constant.attr).lower() if constant.type is BOOL else str(constant.attr)


class LlvmText:
    """The lines of one function so far, and the intrinsics that they need declared."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._stack: dict[str, str] = {}
        self.label = "entry"
        self._numbers = itertools.count()

    def module(self, head: str) -> str:
        """`head` is the function's result, name and arguments."""
        opening = f'define {head} {SYSTEM_ATTRIBUTES} "min-legal-vector-width"="512" {{'
        stack = [f"  {name} = alloca {type}, align 64" for name, type in self._stack.items()]
        entry, *rest = self.lines
        return "\n".join([*sorted(self.declarations), opening, entry, *stack, *rest, "}"])

    def on_stack(self, name: str, type: str) -> str:
        """Memory that lasts as long as the function's call."""
        self._stack[name] = type
        return name

    def fresh(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = self.fresh()
        self.do(f"{name} = {instruction}")
        return name

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def jump(self, label: str) -> str:
        """Ends the block, and returns its label for the phis at `label`."""
        self.do(f"br label %{label}")
        return self.label

    def fork(self, condition: str, yes: str, no: str) -> str:
        self.do(f"br i1 {condition}, label %{yes}, label %{no}")
        return self.label

    def vector(self, element: str, count: int = 0) -> str:
        return f"<{count or self.lanes} x {element}>"

    def type(self, type: ScalarType, wide: bool) -> str:
        return self.vector(SCALARS[type.value]) if wide else SCALARS[type.value]

    def indices(self, numbers: Sequence[int]) -> str:
        return f"{self.vector('i32', len(numbers))} <{', '.join(f'i32 {n}' for n in numbers)}>"

    def shuffle(self, type: str, a: str, b: str, order: Sequence[int]) -> str:
        return self.let(f"shufflevector {type} {a}, {type} {b}, {self.indices(order)}")

    def splat(self, element: str, name: str) -> str:
        type = self.vector(element)
        first = self.let(f"insertelement {type} poison, {element} {name}, i32 0")
        return self.shuffle(type, first, "poison", [0] * self.lanes)

    def ramp(self, first: str) -> str:
        return self.let(f"add {self.indices(range(self.lanes))}, {self.splat('i32', first)}")

    def intrinsic(self, name: str, result: str, *args: tuple[str, str], like: str = "") -> str:
        """Calls `llvm.<name>`, overloaded on `like` or else on the first argument's type."""
        lanes, _, element = (like or args[0][0]).strip("<>").rpartition(" x ")
        suffix = _MANGLED.get(element, element)
        if lanes:
            suffix = f"v{lanes}{suffix}"
        function = f"{result} @llvm.{name}.{suffix}"
        self.declarations.add(f"declare {function}({', '.join(type for type, _ in args)})")
        return self.let(f"call {function}({', '.join(f'{t} {v}' for t, v in args)})")

    def any(self, mask: str) -> str:
        return self.intrinsic("vector.reduce.or", "i1", (self.vector("i1"), mask))
