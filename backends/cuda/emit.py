"""Emits a kernel as CUDA C that needs no header."""

import math

from ...shaders.compiler.ir.folding import bits_of
from ...shaders.compiler.ir.values import BOOL, F32, I32, TARGET, U32, Kernel, Layout, Value
from ..structured import BLOCK_HEIGHT, BLOCK_WIDTH, INFIX, StructuredEmitter

_ELEMENTS = {"uint8": "u8", "uint16": "u16", "uint32": "u32", "float16": "u16", "float32": "float"}
_PRELUDE = """\
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
template <class E, int N, int A> struct alignas(A) Pixel { E c[N]; };
template <class To, class From> __device__ To cast(From from) {
  union { From from; To to; } bits = {from};
  return bits.to;
}
__device__ float from_half(u16 h) {
  float f; asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h)); return f;
}
__device__ u16 to_half(float f) {
  u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f)); return h;
}
__device__ u32 product(u32 a, u32 b) {
  u32 c; asm("mul.lo.u32 %0, %1, %2;" : "=r"(c) : "r"(a), "r"(b)); return c;
}
__device__ float log2_unit(float x) {
  float f; asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(x)); return f;
}
__device__ float exp2_unit(float x) {
  float f; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(x)); return f;
}"""


def emit(kernel: Kernel, name: str = "kernel") -> str:
    return _Emitter(kernel).source(name)


def _pixel(layout: Layout) -> str:
    # The alignment lets a whole pixel move in one instruction where its size allows.
    alignment = min(16, layout.pixel_bytes & -layout.pixel_bytes)
    return f"Pixel<{_ELEMENTS[layout.element]}, {layout.channels}, {alignment}>"


def _may_be_narrow(factor: Value) -> bool:
    """Whether NVRTC could take it for a factor of 16 bits or fewer. A power of two is a shift."""
    if factor.op != "const":
        return factor.op != "param"
    bits = bits_of(factor)
    return bits.bit_count() > 1 and min(bits, 2**32 - bits) < 2**16


class _Emitter(StructuredEmitter):
    """Writes one kernel's CUDA C."""

    types = {F32: "float", I32: "int", U32: "u32", BOOL: "bool"}
    constant = "const {type} {name} = {value};"
    variable = "{type} {name} = {value};"
    forever = "for (;;) {"
    templates = INFIX | {
        # Signed overflow wraps in WGSL, but is undefined in C.
        "add i32": "int(u32({0}) + u32({1}))",
        "sub i32": "int(u32({0}) - u32({1}))",
        "mul i32": "int(u32({0}) * u32({1}))",
        "neg i32": "int(0u - u32({0}))",
        "shl i32": "int(u32({0}) << {1})",
        "abs i32": "int({0} < 0 ? 0u - u32({0}) : u32({0}))",
        "abs": "fabsf({0})",
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "fma": "fmaf({0}, {1}, {2})",
        "round": "rintf({0})",
        "log2": "log2_unit({0})",
        "exp2": "exp2_unit({0})",
        "popcount": "__popc({0})",
        "clz": "__clz({0})",
        "reverse": "__brev({0})",
        "select": "{0} ? {1} : {2}",
        "convert": "{type}({0})",
        "bitcast": "cast<{type}>({0})",
        "to_half": "to_half({0})",
        "from_half": "from_half({0})",
        **{name: name + "f({0})" for name in ("sqrt", "floor", "ceil", "trunc")},
    }

    def source(self, name: str) -> str:
        kernel = self.kernel
        faults = kernel.fault.op != "const"
        self.line(f"const int x = blockIdx.x * {BLOCK_WIDTH} + threadIdx.x;")
        self.line(f"const int y = (blockIdx.y * {BLOCK_HEIGHT} + threadIdx.y) * {kernel.rows};")
        self.line("if (x >= params.words[0] || y >= params.words[1]) return;")
        self.line("const int zero = params.words[0] >> 31;")
        if faults:
            self.line("if (*status) return;")
        self.block(kernel.body)
        if faults:
            self.line(f"if ({self.name(kernel.fault)}) *status = {self.name(kernel.fault)};")
        self.stores(pooled=kernel.layouts[TARGET].channels == 3 and not faults)
        buffers = [
            f"{'' if slot == TARGET else 'const '}{_pixel(layout)}* __restrict__ b{slot}"
            for slot, layout in enumerate(kernel.layouts)
        ]
        head = [
            _PRELUDE,
            f"struct Params {{ u32 words[{kernel.words}]; }};",
            f'extern "C" __global__ void __launch_bounds__({BLOCK_WIDTH * BLOCK_HEIGHT}) {name}(',
            f"    const Params params, volatile u32* status, {', '.join(buffers)}) {{",
        ]
        return "\n".join([*head, *self.lines, "}", ""])

    def stores(self, pooled: bool) -> None:
        layout, stores = self.kernel.layouts[TARGET], self.kernel.stores
        cast = "to_half" if layout.element == "float16" else _ELEMENTS[layout.element]
        places = [f"b{TARGET} + {self.name(store.position)}" for store in stores]
        pixels = [
            "{{" + ", ".join(f"{cast}({self.name(channel)})" for channel in store.channels) + "}}"
            for store in stores
        ]
        if pooled:
            # Stored one channel at a time, each sector would be written three times over. So a
            # full warp lays its pixels out in shared memory, and stores them 16 bytes a thread.
            quads, warps = 2 * layout.pixel_bytes, BLOCK_WIDTH * BLOCK_HEIGHT // 32
            self.line(f"__shared__ uint4 pools[{warps}][{len(stores)}][{quads}];")
            self.line(f"const auto pool = pools[(threadIdx.y * {BLOCK_WIDTH} + threadIdx.x) / 32];")
            self.line("const int lane = threadIdx.x % 32;")
            starts = " | ".join(f"size_t({place} - lane)" for place in places)
            self.line(f"if ((x | 31) < params.words[0] && ({starts}) % 16 == 0) {{")
            for i, pixel in enumerate(pixels):
                self.line(f"(({_pixel(layout)}*)pool[{i}])[lane] = {pixel};")
            self.line("__syncwarp();")
            self.line(f"if (lane >= {quads}) return;")
            for i, place in enumerate(places):
                self.line(f"((uint4*)({place} - lane))[lane] = pool[{i}][lane];")
            self.line("return;")
            self.line("}")
        for place, pixel in zip(places, pixels, strict=True):
            self.line(f"*({place}) = {pixel};")

    def expression(self, value: Value) -> str:
        # From sm_90 on, NVRTC 12.9 and 13.0 fuse max(min(a, b), 0) into one instruction, and take
        # its flag for the answer to `== b`, which it is not. So they must not see that it is 0.
        if value.type is I32 and value.op in ("max", "select"):
            args = ("zero" if a.type is I32 and a.equals(0) else self.name(a) for a in value.args)
            return self.templates[value.op].format(*args)
        # NVRTC 13 turns a sum of products of bytes into a dot product of 16-bit halves, and can
        # then take whole halves for the bytes. So it must not see that these are products.
        if value.op == "mul" and value.type is not F32 and all(map(_may_be_narrow, value.args)):
            return f"{self.types[value.type]}(product({', '.join(map(self.name, value.args))}))"
        return super().expression(value)

    def literal(self, constant: Value) -> str:
        if constant.type is BOOL:
            return str(constant.attr).lower()
        if constant.type is F32 and math.isfinite(constant.attr):
            return f"({constant.attr!r}f)"
        return f"cast<{self.types[constant.type]}>({bits_of(constant)}u)"

    def load(self, slot: int, channel: int, index: str) -> str:
        layout = self.kernel.layouts[slot]
        pixel = self.whole_pixel(slot, index, _pixel(layout), f"b{slot}[{index}]")
        element = f"{pixel}.c[{channel}]"
        return f"from_half({element})" if layout.element == "float16" else element

    def param(self, word: int) -> str:
        return f"params.words[{word}]"
