"""Corners of the language that random programs do not reach."""

from pathlib import Path

import numpy as np
import pytest
from tensor_render import shaders
from tensor_render.shaders.compiler.syntax.library import library
from tensor_render.shaders.compiler.syntax.parse_wgsl import parse_wgsl

from ..conftest import device_for
from .harness import render

# The definitions, the body of a function that returns an f32, and its result when n is 3.
CASES = [
    ("", "let enable_glow = 2.0; let requires_2 = 1.0; return enable_glow + requires_2;", 3),
    ("", "let dpdx = 1.0; let soundBarrier = 2.0; let atomicMass = 4.0; "
         "return dpdx + soundBarrier + atomicMass;", 7),
    ("", "let texture_2d_size = 1.0; let textureLoaded = 2.0; let sampler = 4.0; "
         "return f32(texture_2d_size + textureLoaded + sampler);", 7),
    ("fn fwidth(x: f32) -> f32 { return x * 2; }", "return fwidth(4);", 8),
    ("fn textureOf(x: f32) -> f32 { return x; }", "return textureOf(4);", 4),
    ("fn sin(x: f32) -> f32 { return 5; } fn power() {}", "return sin(1) + pow(1.0, f32(n));", 6),
    ("", "let length = length(vec2(3, 4)); let größe = 1.0; return length + größe;", 6),
    ("", "let ptr = 1; let array = 2; return f32(ptr < n && array < n);", 1),
    ("struct mat { a: f32 } struct vec { m: mat };", "return vec(mat(2)).m.a;", 2),
    ("struct S { @align(16) a: f32, @size(8) b: f32 }", "return S(1, 2).b;", 2),
    ("diagnostic(off, derivative_uniformity); const_assert 1 < 2;", "return 1;", 1),
    ("@must_use fn one() -> f32 { return 1; }", "_ = one(); return one();", 1),
    ("/* a /* nested */ @vertex */ // /* f16\r\n", "return 6 /* * 2 */ / 2; // */\n", 3),
    ("", "return dot(vec3f(1,2,3), vec3(1));", 6),
    ("", "let a = 1; let b = n; let c = 5; let d = 4; return f32(a<b && c>d);", 1),
    ("", "let v: vec2<f32>=vec2<f32>(1, 2); return v.y;", 2),
    ("", "let v = vec2<i32>(n)>>vec2<u32>(1); return f32(v.x>=1);", 1),
    ("const N = 4;", "var a: array<f32, N>; a[n] = 2; return a[3];", 2),
    ("const N = 2u;", "var a: array<f32, N * 2 + (8 >> 2),>; a[5] = 2; return a[n + 2];", 2),
    ("", "const n2 = 2; var a = array<array<vec2<f32>,n2>,max(1, 2)>(); return a[1][1].x;", 0),
    ("const N = 2; alias Pair = array<f32, N>;", "let N = 3; return Pair(1, 2)[N - 2];", 2),
    ("const A = B + 1; const B = sqrt(4.0); alias V = vec2f;", "return V(A).y;", 3),
    ("var<private> g = K * 2; const K = 1.5;", "g += 1; return g;", 4),
    ("", "let v: vec2u = vec2(0x80000000, 1); return f32(v.x >> 30);", 2),
    ("", "let x: f32 = select(1, 2, true); return x;", 2),
    ("", "let d = distance(1, 4); return d / 2 + sign(-2) * 0.25;", 1.25),
    ("", "return 0x1.8p1 + 0x.8 + 1f + 1.e1 + .5 + 0x1f + 1E-0f;", 47),
    ("", "return f32(n--1) + f32(n<-1) + f32(- -n);", 7),
    ("", "return f32(7 / 2) + 7 / 2.0 + f32(-7 % 2) + f32((1 << 40) >> 39);", 7.5),
    ("", "return f32((-n - 4) % n * 10 + (n + 4) % -n);", -9),
    ("", "let low = -2147483645 - n; return f32(low / (2 - n) == low && low % (2 - n) == 0);", 1),
    ("", "return f32(n / (n - 3) + n % (n - 3));", 3),
    ("", "return f32(u32(f32(-n))) + f32(i32(f32(n) * 1e20) > 2147483000);", 1),
    ("", "return f32(bitcast<u32>(bitcast<f32>(0x3f800001u)) & 3);", 1),
    ("", "var a = array(1.0, 2.0); a[n] = 5; return a[-n] + a[n];", 6),
    ("", "let parts = modf(f32(n) * -0.75); return parts.whole * 10 + parts.fract;", -20.25),
    ("", "let parts = frexp(vec2f(f32(n) * 4, 0)); return parts.fract.x + f32(parts.exp.x);", 4.75),
    ("fn set_y(v: ptr<function, vec2<f32>>) { v.y = 2; (*v)[0] += 1; }",
     "var v = vec2f(); set_y(&v); return v.x + v.y;", 3),
    ("var<private> a = array(1.0, 2.0); fn bump() -> i32 { a[0] = 9; return 0; }",
     "return a[bump()];", 9),
    ("var<private> g = 1.0; fn bump() -> f32 { g = 10; return 2; }", "g += bump(); return g;", 3),
    ("", "var a = array(0.0, 0.0); var i = 0; loop { if i == n { break; } let q = &a[i & 1]; "
         "continuing { *q += 1; i++; } } return a[0] * 10 + a[1];", 21),
    ("", "var sum = 0.0; for (var i = 0; i < n; i++) { var v: f32; v += 1; sum += v; } "
         "return sum;", 3),
    ("", "switch n { case 3: { return 1; break; } default { return 2; } }", 1),
    ("", "var i = 0; loop { i++; if i > n { return f32(i); } }", 4),
    ("", "var i = 0; for (;;) { i++; if (i > n) { break; } }; {} ; return f32(i);", 4),
    ("", f"switch n * 99 {{ {' '.join(f'case {i}: {{ return {i}; }}' for i in range(300))} "
         "default: { return -1; } }", 297),
    ("", " else ".join(f"if n * 20 == {i} {{ return {i}; }}" for i in range(64)) + " return 0;",
     60),
    ("", " ".join(f"if n * 20 == {i} {{ return {i}; }}" for i in range(64)) + " return 0;", 60),
    ("", f"return f32({' + '.join(['n'] * 200)});", 600),
]  # fmt: skip


def shader(definitions, body):
    main = "fn main(n: i32) -> vec4f { return vec4f(result(n)); }"
    return f"{definitions}\nfn result(n: i32) -> f32 {{ {body} }}\n{main}"


@pytest.mark.parametrize(
    ("definitions", "body", "expected"), CASES, ids=[body[:40] for _, body, _ in CASES]
)
def test_result(device, definitions, body, expected):
    assert render(device, shader(definitions, body), n=3)[0, 0, 0] == expected


def test_byte_order_mark_is_ignored():
    assert render(device_for("cpu"), "\ufeff" + shader("", "return 2;"))[0, 0, 0] == 2


def test_non_finite_constants(device):
    text = "fn main() -> vec4f { return vec4f(1f / 0f, -1f / 0f, sqrt(-1f), 3.4028235e38); }"
    expected = np.array([np.inf, -np.inf, np.nan, 3.4028235e38], np.float32)
    np.testing.assert_array_equal(render(device, text)[0, 0], expected)


def test_the_library_read_piece_by_piece_is_the_library_read_whole():
    whole = {}
    for path in Path(shaders.__file__).parent.glob("*.wgsl"):
        whole |= parse_wgsl(path.read_text("utf-8"), path.name).definitions
    assert len(whole) > 400
    assert repr(sorted(library().definitions.items())) == repr(sorted(whole.items()))
