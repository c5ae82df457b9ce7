"""GLSL as people write it: the language, its derivatives, and what its errors say."""

import re

import numpy as np
import pytest
from tensor_render.pipeline.api import JobError, RenderError
from tensor_render.shaders.compiler.syntax import glsl_macros

from ..support import assert_close
from .glsl_cases import CASES, CUSTOMS, DEFINITIONS


def toy(body, before="", **keys):
    code = f"{before}void mainImage(out vec4 color, in vec2 p) {{ {body} }}"
    return {"fill": "shader", "code": code, "space": "raw", **keys}


def test_each_case_gives_what_glsl_says(studio):
    cases = CASES | CUSTOMS
    functions = "".join(f"vec4 case{i}() {{ {body} }}\n" for i, body in enumerate(cases))
    choices = "".join(f"if (int(p.x) == {i}) v = case{i}();\n" for i in range(len(cases)))
    layer = toy(
        f"vec4 v; {choices} color = vec4(v[int(p.y)]);",
        f"uniform float one; uniform int n;{DEFINITIONS}{functions}",
        params={"one": 1, "n": 1},
    )
    found = studio.pixels(layer, size=[len(cases), 4])[::-1, :, 0].T
    for numbers, (body, expected) in zip(found, cases.items(), strict=True):
        np.testing.assert_allclose(numbers, expected, rtol=2e-6, atol=1e-6, err_msg=body)


def across(values, axis):
    """The difference within each pair of pixels. Rows count from the bottom."""
    first, second = (np.take(values, range(i, values.shape[axis], 2), axis) for i in (0, 1))
    return np.repeat(second - first, 2, axis)


@pytest.mark.parametrize("tile", [None, 5])
def test_derivatives_are_differences_within_quads(studio, tile):
    """Through a branch and a loop that differ within a quad, and inside a loop that does not."""
    body = """
        float v = p.x * p.x * p.y;
        if (p.x + p.y > 9.2) for (float i = 0.; i < p.y; i++) v -= 3.;
        color = vec4(dFdx(v), 0, dFdy(dFdx(v)), 1);
        for (int i = 1; i <= 2; i++) color.g += fwidth(v * float(i));"""
    found = studio.pixels(toy(body), size=[11, 7], options={"tile": tile})[::-1]
    y, x = np.mgrid[:8, :12] + 0.5
    v = x * x * y - 3 * np.ceil(y) * (x + y > 9.2)
    dx, dy = across(v, 1), across(v, 0)
    expected = np.dstack([dx, 3 * (abs(dx) + abs(dy)), across(dx, 0)])
    assert_close(found[..., :3], expected[:7, :11], 1e-6)


def test_discard_is_transparent_and_nan_is_black(studio):
    body = "if (p.x < 1.) drop(); color = vec4(sqrt(1. - p.x), 3, -1, p.x);"
    layer = toy(body, "void drop() { discard; }", alpha="straight")
    assert studio.pixels(layer, size=[2, 1]).tolist() == [[[0, 0, 0, 0], [0, 3, -1, 1]]]


def test_a_macro_goes_on_after_a_windows_line_end(cpu):
    layer = toy("color = vec4(HALF(3.));", "#define HALF(x) \\\r\n  (x / 2.)\r\n")
    assert cpu.pixels(layer, size=[1, 1])[0, 0, 0] == 1.5


def test_an_endless_loop_fails_the_render(cpu):
    with pytest.raises(RenderError, match="iterations"):
        cpu.pixels(toy("while (p.x > 0.) color.r += 1.;"), size=[1, 1])


BOMB = "#define A0 x x\n" + "".join(f"#define A{i + 1} A{i} A{i}\n" for i in range(30))


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        ("", "color = vec4(1)\n  @return;", "is a ';' missing"),
        ("", "color = vec4(@iTme);", "unknown name iTme: did you mean iTime?"),
        ("", "color = @smoothStep(0., 1., p.xxxx);", "did you mean smoothstep?"),
        ("", "vec3 @c = p;", "expected vec3, found vec2"),
        ("", "int @i = 0.5;", "expected int, found float"),
        ("", "color = @vec4(p, 1);", "vec4 needs 4 components, not 3"),
        ("", "@iTime = 1.;", "iTime cannot be changed: it is a const or a uniform"),
        ("", "float a[2]; color.r = @a[2];", "index 2 is outside float[2]"),
        ("#define HALF(x) (x / two)\n", "color = @HALF(color);", "unknown name two"),
        ("#define F(a, b) a\n", "@F(1);", "F takes 2 arguments, not 1"),
        ("#@if 1\n", "", "this #if has no #endif"),
        ('#@include "noise.glsl"\n', "", "#include is not supported"),
        ("#@error too old\n", "", "#error too old"),
        ("float f(float x) { return @f(x); }\n", "f(1.);", "recursion is not supported"),
        ("void f(vec2 v) {} void f(int i) {}\n", "@f(1.);", "f takes (vec2) or (int), not (float)"),
        ("void f(out float x) {}\n", "f(@1.);", "x is an out argument: give a variable"),
        ("uniform @samplerCube sky;\n", "", "samplerCube is not supported"),
        ("", "color = @texture(iChannel0, p.xyy);", "cube maps and volumes are not supported"),
        ("uniform @Block { float a; };\n", "", "a uniform block is not supported"),
        ("void f() {}\nvoid @f() {}\n", "f();", "f is defined twice"),
        (
            "void f() { if (true) {\n}\nvoid @g() {}\n",
            "",
            "g is defined inside a function; is a '}'",
        ),
        ("void f() {}\n@}\n", "", "unexpected '}'"),
        ("void f() { g((1.)@; }\n", "", "is a ')' missing"),
        ("in vec2 uv;\n", "color.xy = @uv;", "no vertex shader sets uv"),
        ("", "color.r = @iSampleRate;", "audio is not supported"),
        (BOMB, "@A30", "macros may make at most 1000 tokens"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_points_into_the_file(cpu, monkeypatch, before, body, message):
    """It is at the @."""
    monkeypatch.setattr(glsl_macros, "MAX_EXPANDED_TOKENS", 1000)
    marked = toy(f"\n  {body}\n", f"/* two\n lines */\n{before}")["code"]
    lines = marked[: marked.index("@")].split("\n")
    (path := cpu.path("glsl")).write_text(marked.replace("@", ""))
    place = f"{path.name}:{len(lines)}:{len(lines[-1]) + 1}: "
    with pytest.raises(JobError, match=f"{re.escape(place)}.*{re.escape(message)}"):
        cpu.pixels({"fill": "shader", "path": path}, size=[1, 1])
