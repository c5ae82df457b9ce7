"""Emits a kernel as WGSL. Bindings: the buffers by slot, then the status, then the parameters."""

import math

from ...shaders.compiler.ir.folding import bits_of
from ...shaders.compiler.ir.values import (
    BOOL,
    F32,
    TARGET,
    Branch,
    Kernel,
    Loop,
    ScalarType,
    Value,
    walk,
)
from ..device import LOOPS_CUT_SHORT
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH, INFIX, StructuredEmitter

# From 80 levels of `if` on, llvmpipe gives wrong values and no error.
_LLVMPIPE_DEPTH = 64
PRELUDE = """\
// WGSL has no way to write an infinity or a NaN as a constant.
fn opaque(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn from_half(bits: u32) -> f32 { return unpack2x16float(bits).x; }
// pack2x16float leaves everything outside the half range open.
fn to_half(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  let size = bits & 0x7fffffffu;
  let beyond = ((bits >> 16u) & 0x8000u) | select(0x7c00u, 0x7e00u, size > 0x7f800000u);
  return select(beyond, pack2x16float(vec2f(x, 0.0)), size < 0x477ff000u);
}"""


def emit(kernel: Kernel, is_llvmpipe: bool = False) -> str:
    return WgslEmitter(kernel, is_llvmpipe).source()


def has_loops(kernel: Kernel) -> bool:
    return any(isinstance(statement, Loop) for statement in walk(kernel.body))


class WgslEmitter(StructuredEmitter):
    """Writes one kernel's WGSL."""

    types = {type: type.value for type in ScalarType}
    constant = "let {name} = {value};"
    variable = "var {name} = {value};"
    forever = "loop {"
    templates = INFIX | {
        # Vulkan leaves the remainder of a negative number open.
        "rem i32": "{0} - {1} * ({0} / {1})",
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "fma": "fma({0}, {1}, {2})",
        "popcount": "countOneBits({0})",
        "clz": "countLeadingZeros({0})",
        "reverse": "reverseBits({0})",
        "select": "select({2}, {1}, {0})",
        "convert": "{type}({0})",
        "bitcast": "bitcast<{type}>({0})",
        **{
            name: name + "({0})"
            for name in [
                "abs",
                "sqrt",
                "floor",
                "ceil",
                "trunc",
                "round",
                "log2",
                "exp2",
                "to_half",
                "from_half",
            ]
        },
    }

    def __init__(self, kernel: Kernel, is_llvmpipe: bool) -> None:
        super().__init__(kernel)
        self.counts_loops = is_llvmpipe and has_loops(kernel)
        self.is_llvmpipe = is_llvmpipe
        self.globals: list[str] = []
        # Inside branches that are written without an `if`: whether this pixel takes them all.
        self.taken = "true"

    def source(self) -> str:
        kernel, slots = self.kernel, len(self.kernel.layouts)
        for slot in range(slots):
            access = "read_write" if slot == TARGET else "read"
            self.bind(slot, f"var<storage, {access}> b{slot}: array<{self.word_type(slot)}>")
        self.bind(slots, "var<storage, read_write> status: atomic<u32>")
        self.bind(slots + 1, f"var<uniform> params: array<vec4u, {-(-kernel.words // 4)}>")
        # Threads beyond the launch repeat its edge, since all must reach the barrier in `stores`.
        self.line(f"let top = id.y * {kernel.rows}u;")
        self.line("let x = i32(min(id.x, params[0].x - 1u));")
        self.line("let y = i32(min(top, params[0].y - 1u));")
        self.body()
        self.stores()
        head = [
            f"@compute @workgroup_size({BLOCK_WIDTH}, {BLOCK_HEIGHT})",
            "fn main(@builtin(global_invocation_id) id: vec3u,",
            "        @builtin(local_invocation_id) thread: vec3u) {",
        ]
        return "\n".join([*self.globals, PRELUDE, *head, *self.lines, "}", ""])

    def bind(self, binding: int, declaration: str) -> None:
        self.globals.append(f"@group(0) @binding({binding}) {declaration};")

    def word_type(self, slot: int) -> str:
        """A whole pixel where WGSL has a type of that size and alignment, else one word."""
        return {8: "vec2u", 16: "vec4u"}.get(self.kernel.layouts[slot].pixel_bytes, "u32")

    def body(self) -> None:
        """Leaves each store's index in `at<i>` and its channels' bits in `out<i>`."""
        kernel = self.kernel
        faults = kernel.fault.op != "const"
        for i, store in enumerate(kernel.stores):
            self.line(f"var at{i} = 0u; var out{i}: array<u32, {len(store.channels)}>;")
        self.line("if atomicLoad(&status) == 0u {" if faults else "{")
        self.block(kernel.body)
        to_bits = "to_half" if kernel.layouts[TARGET].element == "float16" else "bitcast<u32>"
        for i, (position, channels) in enumerate(kernel.stores):
            bits = ", ".join(f"{to_bits}({self.name(channel)})" for channel in channels)
            self.line(f"at{i} = u32({self.name(position)}); out{i} = array({bits});")
        if faults:
            fault = self.name(kernel.fault)
            self.line(f"if {fault} != 0u {{ atomicMax(&status, {fault}); }}")
        if self.counts_loops:
            # Once llvmpipe has run 65535 iterations, it ends every loop after one.
            # This one takes two, though the driver cannot tell: a width's highest bit is 0.
            self.line("let goal = 3u + (params[0].x >> 31u); var probe = 1u;")
            self.line("loop { probe += probe; if probe > goal { break; } }")
            self.line(f"if probe <= goal {{ atomicMax(&status, {LOOPS_CUT_SHORT}u); }}")
        self.line("}")

    def branch(self, branch: Branch) -> None:
        """Deep down on llvmpipe, both arms run, and selects pick the results. Loads are safe."""
        if not self.is_llvmpipe or self._depth < _LLVMPIPE_DEPTH:
            super().branch(branch)
            return
        outer, condition = self.taken, self.name(branch.condition)
        for arm, test in ((branch.then, condition), (branch.otherwise, f"!{condition}")):
            self.taken = f"taken{len(self.lines)}"
            self.line(f"let {self.taken} = {outer} & {test};")
            self.block(arm)
        self.taken = outer
        for result, yes, no in zip(
            branch.results, branch.then.yields, branch.otherwise.yields, strict=True
        ):
            picked = self.templates["select"].format(condition, self.name(yes), self.name(no))
            self.declare(self.constant, result, picked)

    def goes_again(self, loop: Loop) -> str:
        again = self.name(loop.again)
        return again if self.taken == "true" else f"({again} & {self.taken})"

    def stores(self) -> None:
        layout, stores = self.kernel.layouts[TARGET], range(len(self.kernel.stores))
        count, per_word = layout.channels, 4 // layout.element_bytes

        def word(element: str, first: int = 0) -> str:
            shifts = enumerate(range(0, 32, 8 * layout.element_bytes), first)
            mask = 256**layout.element_bytes - 1
            return " | ".join(f"(({element.format(k)} & {mask}u) << {n}u)" for k, n in shifts)

        if layout.pixel_bytes in (4, 8, 16):
            self.line("if id.x < params[0].x && top < params[0].y {")
            for i in stores:
                words = (word(f"out{i}[{{}}]", first) for first in range(0, count, per_word))
                self.line(f"b{TARGET}[at{i}] = {self.word_type(TARGET)}({', '.join(words)});")
            self.line("}")
            return
        # Only whole words can be stored, and only adjacent ones quickly, so neighbours pool their
        # elements. A block's row starts on a word, and the last word of a launch's row ends in
        # that row's padding.
        row = BLOCK_WIDTH * count
        self.line(f"let row = thread.y * {row}u;")
        for i in stores:
            self.globals.append(f"var<workgroup> pool{i}: array<u32, {row * BLOCK_HEIGHT}>;")
            for k in range(count):
                self.line(f"pool{i}[row + thread.x * {count}u + {k}u] = out{i}[{k}];")
        self.line("workgroupBarrier();")
        self.line("let left = id.x - thread.x;")
        self.line(f"let elements = min({BLOCK_WIDTH}u, params[0].x - left) * {count}u;")
        for i in stores:
            self.line(f"let start{i} = (at{i} - (u32(x) - left)) * {count}u / {per_word}u;")
        for turn in range(-(-count // per_word)):
            self.line(f"let w{turn} = thread.x + {turn * BLOCK_WIDTH}u;")
            self.line(f"if top < params[0].y && w{turn} * {per_word}u < elements {{")
            for i in stores:
                pooled = word(f"pool{i}[row + w{turn} * {per_word}u + {{}}u]")
                self.line(f"b{TARGET}[start{i} + w{turn}] = {pooled};")
            self.line("}")

    def literal(self, constant: Value) -> str:
        if constant.type is BOOL:
            return str(constant.attr).lower()
        if constant.type is F32 and not math.isfinite(constant.attr):
            return f"opaque({bits_of(constant)}u)"
        return f"{constant.type.value}({constant.attr!r})"

    def load(self, slot: int, channel: int, index: str) -> str:
        layout = self.kernel.layouts[slot]
        offset = channel * layout.element_bytes
        if self.word_type(slot) != "u32":
            pixel = self.whole_pixel(slot, index, self.word_type(slot), f"b{slot}[{index}]")
            word, shift = f"{pixel}[{offset // 4}]", f"{offset % 4 * 8}u"
        elif layout.pixel_bytes % 4 == 0:
            word = f"b{slot}[{index} * {layout.pixel_bytes // 4} + {offset // 4}]"
            shift = f"{offset % 4 * 8}u"
        else:
            byte = f"(u32({index}) * {layout.pixel_bytes}u + {offset}u)"
            word, shift = f"b{slot}[{byte} >> 2u]", f"(({byte} & 3u) * 8u)"
        if layout.element_bytes == 4:
            return f"bitcast<{layout.type.value}>({word})"
        bits = f"({word} >> {shift}) & {256**layout.element_bytes - 1}u"
        return f"from_half({bits})" if layout.element == "float16" else bits

    def param(self, word: int) -> str:
        return f"params[{word // 4}][{word % 4}]"
