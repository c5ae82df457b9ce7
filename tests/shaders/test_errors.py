"""What a user is told about a shader that is wrong."""

import random
import re

import pytest
from tensor_render.backends.webgpu.emit import emit
from tensor_render.shaders.compiler.ir.errors import ShaderError

from ..conftest import device_for
from .harness import lowered
from .test_valid_wgsl import CASES, shader

# A $ marks the place that the message must point at.
DEFINITIONS = [
    ("$@group(0) @binding(0) var<uniform> u: f32;", "@group is not supported"),
    ("$@fragment fn f() {}", "@fragment is not supported"),
    ("$var<storage, read> b: array<f32>;", "var<storage> is not supported"),
    ("$var<workgroup> b: f32;", "var<workgroup> is not supported"),
    ("$override gain: f32 = 1;", "override is not supported"),
    ("$enable f16;", "enable is not supported"),
    ("var t: $texture_2d<f32>;", "texture_2d is not supported: take a Picture"),
    ("var t: $texture_storage_2d<rgba8unorm, write>;", "texture_storage_2d is not supported"),
    ("var t: $texture_depth_2d;", "texture_depth_2d is not supported"),
    ("var s: $sampler;", "sampler is not supported"),
    ("var<private> a: $atomic<u32>;", "atomic is not supported"),
    ("fn f() {} $fn f() {}", "f is defined twice"),
    ("struct S { a: f32, $a: f32 }", "a is declared twice"),
    ("$struct S {}", "S needs a field"),
    ("$/* open /* closed */", "this comment is never closed"),
    ("struct S { s: $S } var<private> v: S;", "the type S contains itself"),
    ("const A = $A + 1; var<private> v = A;", "A refers to itself"),
    ("fn f() -> i32 { return g(); } fn g() -> i32 { return $f(); } var<private> v = f();",
     "recursion is not supported: f"),
    ("$fn f() -> i32 { if true { return 1; } } var<private> v = f();", "f can end without"),
    ("fn f() -> $ptr<function, f32> { return 1; } var<private> v = f();", "return a pointer"),
]  # fmt: skip
STATEMENTS = [
    ("let a = $textureSample(t, s, uv);", "textureSample is not supported"),
    ("let a = $dpdx(1.0);", "dpdx is not supported"),
    ("let a = $fwidthFine(1.0);", "fwidthFine is not supported"),
    ("$atomicAdd(&a, 1);", "atomicAdd is not supported"),
    ("$workgroupBarrier();", "workgroupBarrier is not supported"),
    ("let a = $subgroupAdd(1);", "subgroupAdd is not supported"),
    ("var a: $f16;", "f16 is not supported: use f32"),
    ("let a = $vec3h(1);", "vec3h is not supported"),
    ("let a = $1.0h;", "f16 is not supported"),
    ("$discard;", "discard is not supported"),
    ("let a = $source(vec2f());", "a shader op that has a reach"),
    ("let a = 1 $let b = 2;", "is a ';' missing"),
    ("let a = (1 + 2$;", "is a ')' missing"),
    ("let a = 1 $# 2;", "unexpected character '#'"),
    ("let a = $4294967296u;", "too large"),
    ("let a = $1e999 % 2;", "too large"),
    ("let a = $1e39f;", "too large"),
    ("$let a: u32 = -1;", "-1 does not fit in u32"),
    ("let a = 1 $/ 0;", "division by zero"),
    ("let gain = 1; let a = $gian;", "unknown name gian: did you mean gain?"),
    ("let a = $smothstep(0, 1, 2);", "did you mean smoothstep?"),
    ("let a = $main;", "main is not a value"),
    ("var a: $float;", "unknown type float"),
    ("var a: $vec3 = vec3(1.0);", "vec3 needs its components' type: vec3f"),
    ("var a: $mat2x2<i32>;", "mat2x2 cannot hold i32"),
    ("var a: vec2<$3>;", "expected a type"),
    ("var a: $array<f32, n>;", "a constant length"),
    ("var a: $array<vec4f, 2000>;", "at most 4096 numbers"),
    ("let a = 1.0 $+ n;", "+ cannot take f32 and i32"),
    ("let a = vec2f() $* vec3f();", "sizes differ: vec2<f32> and vec3<f32>"),
    ("let a = mat2x2f() $* vec3f();", "* cannot take mat2x2<f32> and vec3<f32>"),
    ("let a = $sin(n);", "expected f32, found i32"),
    ("let a = $min(1);", "min takes 2 arguments, not 1"),
    ("let a = $vec3f(1, 2);", "vec3 needs 3 components, not 2"),
    ("let a = $bitcast(1);", "bitcast needs a type"),
    ("let a = vec2f().$z;", "vec2<f32> has no .z"),
    ("let a = $array(1, 2)[2];", "index 2 is outside array<i32, 2>"),
    ("let a = $array(1, 2)[0.5];", "an index must be an integer"),
    ("if $n { }", "a condition must be a bool, not i32"),
    ("switch $1.5 { default: {} }", "a switch needs an integer"),
    ("$switch n { case 1: {} }", "exactly one default"),
    ("let a = 1; $a = 2;", "a cannot be changed; declare a var"),
    ("var a = 1; $a = 2.5;", "expected i32, found f32"),
    ("let a = 1; $let a = 2;", "a is declared twice"),
    ("var a = 1; $var b = &a;", "only a let or a parameter can hold a pointer"),
    ("$var a: ptr<function, f32>;", "only a let or a parameter can hold a pointer"),
    ("var a = 1; let b = $array(&a);", "only a let or a parameter can hold a pointer"),
    ("$break;", "break is outside a loop"),
    ("switch n { default: { $continue; } }", "continue is outside a loop"),
    ("$return;", "does not match the type of main"),
]
SHADERS = [
    ("$fn other() {}", "there is no fn main"),
    ("$fn main() -> vec3f { return vec3f(); }", "main must return a vec4f"),
    ("fn main($widht: f32) -> vec4f { return vec4f(); }", "did you mean width?"),
    ("fn main($p: vec3f) -> vec4f { return vec4f(); }", "is given 2 numbers"),
    ("fn main() -> vec4f { return vec4f()$;", "end of file; is a '}' missing"),
    ("var<private> g = 1; $const K = g;\n"
     "fn main(n: i32) -> vec4f { g = n; return vec4f(f32(K)); }", "K is not constant"),
    *((f"// é\n{d}\nfn main() -> vec4f {{ return vec4f(); }}", m) for d, m in DEFINITIONS),
    *((f"/* a\nb */ fn main(n: i32) -> vec4f {{\n\t{s}\n  return vec4f();\n}}", m)
      for s, m in STATEMENTS),
]  # fmt: skip


@pytest.mark.parametrize(("marked", "message"), SHADERS, ids=[m for _, m in SHADERS])
def test_message_and_position(marked, message):
    before = marked[: marked.index("$")].split("\n")
    with pytest.raises(ShaderError) as caught:
        lowered(marked.replace("$", ""))
    assert message in caught.value.message
    assert str(caught.value).startswith(f"test.wgsl:{len(before)}:{len(before[-1]) + 1}: ")


@pytest.mark.parametrize(
    "body",
    [f"return {'-(' * 5000}1{')' * 5000};", "if n < 0 { return 1; }" * 130 + "return 0;"],
    ids=["brackets", "returns"],
)
def test_deep_nesting_is_refused(body):
    with pytest.raises(ShaderError, match=r"test\.wgsl.*nested too deeply"):
        lowered(shader("", body))


_TOKEN = re.compile(r"[\w.]*\d[\w.]*|\w+|<<|>>|&&|\|\||\+\+|->|[-+*<>=!]=|\S")
_SAMPLES = [_TOKEN.findall(shader(d, b)) for d, b, _ in CASES if len(b) < 200 and "//" not in d]
_SAMPLES += [_TOKEN.findall(text.replace("$", "")) for text, _ in SHADERS if "/" not in text]
_SAMPLES += [_TOKEN.findall(shader("", f"{s.replace('$', '')} return 1;")) for s, _ in STATEMENTS]
_VOCABULARY = sorted({token for sample in _SAMPLES for token in sample})
_OPERANDS = (
    *("n", "1u", "2.5", "-1", "true", "vec2f(1)", "vec3(n)", "vec2(true)", "mat2x2f()", "(&v)"),
    *("mat2x3f()", "array(1, 2)", "modf(1.5)", "f32", "array<f32, 2>", "1e38", "0xffffffffff"),
)


def mutated(r):
    tokens = [*r.choice(_SAMPLES), *["alias", "Unused", "=", "f32", ";"]]
    for _ in range(r.choice((1, 1, 2, 3))):
        # Swapping a word for a word often still parses, and so reaches further in.
        words = [i for i, token in enumerate(tokens) if token[0].isalnum()]
        if r.random() < 0.7:
            tokens[r.choice(words)] = r.choice((r.choice(_OPERANDS), tokens[r.choice(words)]))
        else:
            i = r.randrange(len(tokens))
            tokens[i : i + r.randint(0, 2)] = r.choices(_VOCABULARY, k=r.randint(0, 2))
    return " ".join(tokens)


def misused(r):
    """A built-in function or an operator on operands of any type."""
    args = r.choices([*_OPERANDS[:-4], "1e38", "0xffffffffff", "v", "f32(n)"], k=r.randint(0, 4))
    if r.random() < 0.3:
        operator = r.choice(
            ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", "==", "&&", "||"]
        )
        return shader("", f"var v = 1.0; _ = {f' {operator} '.join(args[:2])}; return v;")
    names = (
        "abs all atan2 bitcast<u32> bitcast<vec2f> bool clamp cross determinant distance dot exp2 "
        "extractBits faceForward firstLeadingBit fma frexp i32 insertBits ldexp length mat2x2 mix "
        "modf normalize pack2x16float pow reflect refract select sign transpose vec2 vec4u array"
    )
    call = f"{r.choice(names.split())}({', '.join(args)})"
    return shader("", f"var v = 1.0; var a = {call}; if n > 0 {{ a = {call}; }} return v;")


@pytest.mark.parametrize("make", [mutated, misused])
@pytest.mark.parametrize("seed", range(3))
def test_any_text_compiles_or_raises_a_shader_error_with_its_position(make, seed):
    r, accepted = random.Random(seed), []
    for text in (make(r) for _ in range(500)):
        try:
            accepted.append(lowered(text))
        except ShaderError as error:
            assert error.at and error.at.file == "test.wgsl", f"{error}\n{text}"
    assert 0 < len(accepted) < 250
    # wgpu checks the types of what was let through.
    for kernel in accepted:
        device_for("wgpu").gpu.create_shader_module(code=emit(kernel))
