"""Abstract numbers and the integer packing functions, against the specification and wgpu itself."""

import numpy as np
import pytest
from tensor_render.shaders.compiler.ir.errors import ShaderError

from ..conftest import device_for
from .harness import lowered, render, render_untranslated

PRELUDE = "const K = 4u; const T = array(1u, 33u); fn bit(s: u32) -> i32 { return 1 << s; }"
# Statements that leave a 32-bit integer in x, and its value when n is 3.
CASES = {
    "let x: u32 = 1 << 4u;": 16,
    "let x: u32 = 1 << 31u;": 2**31,
    "const c = 30u; let x: u32 = 3 << c;": 3 << 30,
    "let x: u32 = 0xff00000000 >> (K * 2 + min(K, 0u));": 0xFF000000,
    "let x = (5 << T[1]) >> 32u;": 10,
    "let v: vec2u = vec2(1, 2) << vec2u(31, K); let x = v.x + v.y;": 2**31 + 32,
    "let f: f32 = 1 << 4u; let x = i32(f);": 16,
    # With a count that is not a const-expression, the number is an i32, and wraps.
    "let s = 31u; let x = (1 << s) >> 31u;": -1,
    "let x = bit(31u);": -(2**31),
    "let x = i32(16777217.0);": 16777217,
    "let x = i32(-2147483647.9);": -2147483647,
    "let x = u32(4294967295.0);": 2**32 - 1,
    "let x = i32(1e30);": 2**31 - 1,
    "let x = u32(-3.5);": 0,
    "let x = vec2i(vec2(1.5, 16777219.5)).y;": 16777219,
    "let x = i32(16777217f);": 16777216,
    "let x = u32(bool(1e-50)) + u32(bool(0x100000000));": 2,
    "let x = i32(floor(16777217.5));": 16777217,
    "let x = i32(round(16777218.5) + fract(100000000.25) * 4);": 16777219,
    "let x = i32(sqrt(16777217.0 * 16777217.0));": 16777217,
    "let x = i32(pow(2.0, 200.0) / exp2(198.0));": 4,
    "let x = pack4xU8(vec4u(1, 2, u32(n), 0x1ff));": 0xFF030201,
    "let x = pack4xI8(vec4i(-1, 2, -n, 300));": 0x2CFD02FF,
    "let x = pack4xU8Clamp(vec4u(256, 2, u32(n), 0xffffffff));": 0xFF0302FF,
    "let x = pack4xI8Clamp(vec4i(-129, 2, -n, 300));": 0x7FFD0280,
    "let x = dot(unpack4xU8(0xff020100u + u32(n)), vec4u(1, 10, 100, 1000));": 255213,
    "let x = dot(unpack4xI8(0xff800100u + u32(n)), vec4i(1, 10, 100, 1000));": -13787,
    "let x = dot4U8Packed(0xff020100u + u32(n), 0xff030405u);": 65025 + 6 + 4 + 15,
    "let x = dot4I8Packed(0xff800100u + u32(n), 0x02030405u);": -2 - 384 + 4 + 15,
    "let w = 0x7f8001f0 + n; let x = extractBits(w, 0, 8) * -5 + extractBits(w, 16, 8) * 7;": -831,
    "let x = dot4I8Packed(0xff800100u + u32(n), (u32(n) * 0x10003u) & 0xff00ffu);": 27 - 384,
}  # fmt: skip
# Every function of the specification's logical, numeric and packing sections, by its arguments.
BUILTINS = {
    "f": "abs acos acosh asin asinh atan atanh ceil cos cosh degrees exp exp2 floor fract frexp "
    "inverseSqrt length log log2 modf quantizeToF16 radians round saturate sign sin sinh sqrt tan "
    "tanh trunc bitcast<u32>",
    "f, f": "atan2 distance max min pow step",
    "f, f, f": "clamp fma mix smoothstep",
    "f, n": "ldexp",
    "f, f, n > 0": "select",
    "n > 0": "all any",
    "u": "countLeadingZeros countOneBits countTrailingZeros firstLeadingBit firstTrailingBit "
    "reverseBits unpack4x8snorm unpack4x8unorm unpack4xI8 unpack4xU8 unpack2x16snorm "
    "unpack2x16unorm unpack2x16float",
    "u, u": "dot4U8Packed dot4I8Packed",
    "u, u, u": "extractBits",
    "u, u, u, u": "insertBits",
    "v": "normalize",
    "v, v": "cross dot reflect",
    "v, v, v": "faceForward",
    "v, v, f": "refract",
    "mat3x3f(v, v, v)": "determinant transpose",
    "vec2(f)": "pack2x16snorm pack2x16unorm pack2x16float",
    "vec4(f)": "pack4x8snorm pack4x8unorm",
    "vec4(n)": "pack4xI8 pack4xI8Clamp",
    "vec4(u)": "pack4xU8 pack4xU8Clamp",
}


def shader(statements, prelude=PRELUDE):
    halves = "f32(bitcast<u32>(x) >> 16u), f32(bitcast<u32>(x) & 0xffffu)"
    return f"""{prelude}
        fn main(p: vec2i, n: i32) -> vec4f {{ {statements} return vec4f({halves}, 0, 0); }}"""


def word(picture):
    return int(picture[0, 0, 0]) << 16 | int(picture[0, 0, 1])


@pytest.mark.parametrize("statements", CASES)
def test_value(device, statements):
    assert word(render(device, shader(statements), n=3)) == CASES[statements] % 2**32


@pytest.mark.parametrize("statements", CASES)
def test_untranslated_value(statements):
    picture = render_untranslated(device_for("wgpu").gpu, shader(statements), n=3)
    assert word(picture) == CASES[statements] % 2**32


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("let x: u32 = 1 << u32(n);", "expected u32, found i32"),
        ("let x = 1 << 31u;", "does not fit in i32"),
        ("let x = i32(1 << 63u);", "overflows"),
    ],
)
def test_what_the_specification_refuses(statements, message):
    with pytest.raises(ShaderError, match=message):
        lowered(shader(statements))


def test_every_builtin_is_there():
    calls = (f"_ = {name}({args});" for args, names in BUILTINS.items() for name in names.split())
    body = f"let f = f32(n); let u = u32(n); let v = vec3(f); {' '.join(calls)} let x = n;"
    prelude = "requires packed_4x8_integer_dot_product, pointer_composite_access;"
    assert word(render(device_for("cpu"), shader(body, prelude), n=3)) == 3


def test_abstract_and_f32_builtins_agree():
    calls = [f"{name}({{0}})" for name in BUILTINS["f"].split()[:-1] if name not in "frexp modf"]
    calls += [f"{name}({{0}}, {{1}})" for name in BUILTINS["f, f"].split()]
    calls += [f"{name}({{0}}, {{1}}, 0.75)" for name in BUILTINS["f, f, f"].split()]
    calls += ["exp({0})", "acosh({1})", "ldexp({0}, 3)", "round({1})"]

    def results(*numbers):
        values = ", ".join(f"f32({call.format(*numbers)})" for call in calls)
        text = f"fn main(p: vec2i) -> vec4f {{ return vec4f(array({values})[p.x]); }}"
        return render(device_for("cpu"), text, len(calls))[0, :, 0]

    np.testing.assert_allclose(results("0.625", "2.5"), results("0.625f", "2.5f"), rtol=2e-6)
