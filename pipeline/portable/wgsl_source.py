"""Writes a look as a WGSL function, which any stage of a program's own shaders can call."""

import re

import numpy as np

from ...backends.webgpu.emit import PRELUDE, WgslEmitter
from ...shaders.compiler.ir.values import CONSTANTS, TABLES, Value
from .look import PortableLook

_SIGNATURE = "fn tr_apply(color: vec4f, pixel: vec2i) -> vec4f {"
_BINDING = "@group(0) @binding(0) var<storage, read> tr_tables: array<u32>;"
_USAGE = """\
// tr_apply takes and returns premultiplied RGBA. `pixel` counts from the top left.
// Bind the bytes of the .bin file to tr_tables, in any group and binding.
"""


def wgsl_source(look: PortableLook) -> tuple[str, bytes]:
    """With the contents of its one buffer."""
    code = f"{PRELUDE}\n\n{_FunctionEmitter(look).source()}"
    # The program's own names must stay free.
    for name in re.findall(r"^fn (\w+)", PRELUDE, re.MULTILINE):
        code = re.sub(rf"\b{name}\(", f"tr_{name}(", code)
    tables = look.work.function.constants + look.work.tables.tobytes()
    return f"{look.comment()}{_USAGE}\n{_BINDING}\n\n{code}", tables


class _FunctionEmitter(WgslEmitter):
    """Writes a kernel of one pixel as a function, with its parameters as constants."""

    def __init__(self, look: PortableLook) -> None:
        super().__init__(look.work.function, is_llvmpipe=False)
        self._words: np.ndarray = look.work.words

    def source(self) -> str:
        kernel = self.kernel
        # So that every look has the same bindings, also where the layout is derived.
        self.line("_ = tr_tables[0];")
        self.line("let x = pixel.x;")
        self.line("let y = pixel.y;")
        self.block(kernel.body)
        result = f"vec4f({', '.join(map(self.name, kernel.stores[0].channels))})"
        if kernel.fault.op != "const":
            self.line("// A loop that ran too long gives NaN.")
            self.line(
                f"if {self.name(kernel.fault)} != 0u {{ return vec4f(opaque(0x7fc00000u)); }}"
            )
        self.line(f"return {result};")
        return "\n".join([_SIGNATURE, *self.lines, "}", ""])

    def expression(self, value: Value) -> str:
        if value.op != "param":
            return super().expression(value)
        word = self._words[value.attr : value.attr + 1].view(value.type.value[0] + "4")[0]
        return self.literal(Value("const", value.type, attr=word.item()))

    def load(self, slot: int, channel: int, index: str) -> str:
        if slot == CONSTANTS:
            return f"tr_tables[{index}]"
        if slot == TABLES:
            return f"tr_tables[{index} + {len(self.kernel.constants) // 4}]"
        return f"color[{channel}]"
