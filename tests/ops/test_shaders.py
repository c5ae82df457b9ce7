"""Users' WGSL as a fill and as an op."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render.pipeline.api import JobError, RenderError

from ..support import assert_close, random_picture


def fill(studio, text, **keys):
    return {"fill": "shader", "path": studio.shader(text), **keys}


def test_arguments_bind_by_name(studio):
    layer = fill(
        studio,
        """fn main(frame: i32, size: vec2f, time: f32, pixel: vec2f, uv: vec2f) -> vec4f {
            return vec4f(uv.x, pixel.y / size.y, time + f32(frame), 0.5);
        }""",
    )
    found = studio.frames(layer, size=[4, 2], frames="10-12", fps=4)[12]
    y, x = np.mgrid[:2, :4] + 0.5
    assert_close(found, np.dstack([x / 4, y / 2, 12.5 + 0 * x, 1 + 0 * x]) * 0.5, 1e-6)


def test_params_take_the_types_that_main_declares(studio):
    text = """fn main(n: i32, gain: f32, tint: vec3f, on: bool, seed: u32,
                      w: array<f32, 5>, m: mat2x2f) -> vec4f {
        return vec4f(tint.r * gain + f32(n / 2), f32(on) + f32(seed & 255u), w[n] + m[1].x, 1.0);
    }"""
    params = {"n": 3, "gain": 2, "tint": "#808080", "on": True, "seed": 2**31 + 7}
    params |= {"w": [1, 2, 3, 4, 5], "m": [[1, 2], [30, 4]]}
    assert_close(
        studio.pixels(fill(studio, text, params=params), size=[1, 1]), [1.431721, 8, 34, 1], 1e-6
    )


MANDELBROT = """
struct Orbit { z: vec2f, steps: i32 }
fn main(uv: vec2f) -> vec4f {
    let c = uv * 4.0 - 2.0;
    var orbit = Orbit(vec2f(0.0), 0);
    while orbit.steps < 6 && dot(orbit.z, orbit.z) < 4.0 {
        let z = orbit.z;
        orbit.z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        orbit.steps++;
    }
    return vec4f(vec3f(f32(orbit.steps)), 1.0);
}"""


def test_a_shader_fuses_with_what_follows(studio):
    found = studio.pixels(
        fill(studio, MANDELBROT, ops=[{"op": "exposure", "stops": 1}]), size=[64, 32]
    )
    y, x = np.mgrid[:32, :64] + 0.5
    c, z, steps = x / 16 - 2 + (y / 8 - 2) * 1j, 0 * x, 0 * x
    for _ in range(6):
        going = np.abs(z) < 2
        z, steps = np.where(going, z * z + c, z), steps + going
    assert np.array_equal(found[..., 0], 2 * steps)
    assert studio.report.kernels == 1


def test_an_op_sees_straight_colour(studio):
    pixels = random_picture(20, 9, 4)
    path = studio.shader(
        "fn main(color: vec4f) -> vec4f { return vec4f(1.0 - color.rgb, color.a); }"
    )
    expected = np.dstack([pixels[..., 3:] - pixels[..., :3], pixels[..., 3]])
    assert_close(studio.after(pixels, {"op": "shader", "path": path}), expected, 1e-6)


def test_source_reads_within_its_reach_whatever_the_tiles(studio):
    path = studio.shader(
        """fn main(color: vec4f) -> vec4f {
            var brightest = color;
            for (var y = -9; y <= 9; y++) { for (var x = -2; x <= 2; x++) {
                brightest = max(brightest, source(vec2i(x, y)));
            } }
            return brightest;
        }"""
    )
    pixels = random_picture(70, 40)
    found = studio.after(pixels, {"op": "shader", "path": path, "reach": 3}, options={"tile": 9})
    assert np.array_equal(found[..., :3], ndimage.maximum_filter(pixels, (7, 5, 1), mode="nearest"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fn main() -> vec4f {\n  return vec4f(oops);\n}", r"\.wgsl:2:16: unknown name oops"),
        ("fn main(sped: f32) -> vec4f { return vec4f(sped); }", r":1:9: .*did you mean speed"),
        ("fn main() -> vec4f { return source(vec2i(0)); }", "has a reach"),
        ("fn main() -> vec4f { return vec4f(dpdx(1.0)); }", "dpdx is not supported"),
        ("fn main() -> f32 { return 1.0; }", "must return a vec4f"),
    ],
)
def test_errors_come_before_any_file(cpu, text, message):
    layer = fill(cpu, text, params={"speed": 1})
    with pytest.raises(JobError, match=message):
        cpu.pixels(layer, size=[2, 2])
    assert list(cpu.folder.iterdir()) == [layer["path"]]


def test_an_endless_loop_ends_in_an_error(studio):
    layer = fill(
        studio,
        "fn main(uv: vec2f) -> vec4f { var x = uv.x;"
        "while x > -1.0 { x = fract(x * 3.0); } return vec4f(x); }",
    )
    with pytest.raises(RenderError, match=rf"{layer['path'].name}.*endless"):
        studio.pixels(layer, size=[1920, 1080])
    assert list(studio.folder.iterdir()) == [layer["path"]]
    assert_close(studio.pixels({"fill": "solid"}, size=[2, 2]), 0, 0)
