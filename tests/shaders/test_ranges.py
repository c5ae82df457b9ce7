"""The bounds of random expressions hold for what a device makes of them."""

import random

import numpy as np
import pytest
from tensor_render.shaders.compiler.ir.program import ShaderText
from tensor_render.shaders.compiler.lower.survey import Offer, survey

FLOATS = """F+F F-F F*F F/F F%F -F abs(F) min(F,F) max(F,F) floor(F) ceil(F) round(F) trunc(F)
fract(F) sqrt(F) sin(F) cos(F) tan(F) exp(F) log(F) pow(F,F) saturate(F) mix(F,F,F) fma(F,F,F)
smoothstep(F,F,F) step(F,F) sign(F) atan2(F,F) length(vec2f(F,F)) f32(I) f32(u32(I)) select(F,F,B)
summed(F,F) TABLE[I] halved(F)"""
INTEGERS = """I+I I-I I*I I/I I%I -I abs(I) min(I,I) I&I I|I I>>u32(I) I<<u32(I) i32(F)
select(I,I,B) counted(I,I) bitcast<i32>(F)"""
BOOLS = "F<F F>=F I==I I!=I I<=I !B B&&B B||B"
RULES = {"F": FLOATS.split(), "I": INTEGERS.split(), "B": BOOLS.split()}
LEAVES = {"F": ["x", "x", "y", "(x*0.1)", "(y-2.0)"], "I": ["i32(x*9.0)", "i32(y)"], "B": ["(x<y)"]}
HELPERS = """
const TABLE = array(1.0, -2.0, 3.0, 0.5, 7.0);
fn summed(a: f32, b: f32) -> f32 {
    var t = a;
    for (var i = 0; i < 3; i++) { t += b; if t > 4.0 { break; } }
    return t;
}
fn halved(a: f32) -> f32 { var t = min(a, 99.0); while t > 1.0 { t *= 0.5; } return t; }
fn counted(a: i32, b: i32) -> i32 {
    var i = clamp(a, -9, 9);
    loop { i += 2; continuing { break if i >= min(b, 30); } }
    return i;
}
"""


def expression(rng, kind, depth):
    if not depth:
        return rng.choice(LEAVES[kind])
    rule = rng.choice(RULES[kind]).replace("TABLE", "table")
    parts = (expression(rng, c, rng.randrange(depth)) if c in RULES else c for c in rule)
    return f"({''.join(parts)})".replace("table", "TABLE")


@pytest.mark.parametrize("seed", range(3))
def test_each_value_lies_within_the_bounds_of_its_tile(studio, seed):
    rng = random.Random(seed)
    values = [expression(rng, "F", 3) for _ in range(60)]
    cases = "".join(f"case {i} {{ return {value}; }}\n" for i, value in enumerate(values))
    code = f"""{HELPERS}
    fn value(p: vec2f, n: i32) -> f32 {{
        let x = p.x * 0.37 - 5.0;
        let y = p.y * 0.21 - 1.5;
        switch n {{ {cases} default {{ return 0.0; }} }}
    }}"""
    shown = (
        "fn main(pixel: vec2f, frame: i32) -> vec4f { return vec4f(value(pixel, frame), 0, 0, 1); }"
    )
    found = studio.frames({"fill": "shader", "code": code + shown}, size=[32, 32], frames="0-59")
    probing = (
        "fn main(p: vec2f, n: i32, a: Picture) -> vec4f { return load(a, vec2f(value(p, n))); }"
    )
    offers = Offer("p", "f32", 2), Offer("n", "i32"), Offer("a", "Picture")
    ranges, bounded = survey(ShaderText("wgsl", "test.wgsl", code + probing), offers).ranges, 0
    for n, text in enumerate(values):
        for side in (1, 1, 1, 2, 4, 4, 8, 16):
            x, y = rng.randrange(32 - side), rng.randrange(32 - side)
            inputs = {(0, i): (at + 0.5, at + side - 0.5) for i, at in enumerate((x, y))}
            low, high = ranges.probed(inputs | {(1, 0): (n, n)})[2, "load"][0]
            if np.isfinite([float(low), float(high)]).any():
                tile = found[n][y : y + side, x : x + side, 0].astype(np.float64)
                assert np.all((float(low) <= tile) & (tile <= float(high))), (text, x, y, side)
                bounded += 1
    assert bounded > 0.6 * 8 * len(values)
