"""Code in a job, `phase` and `noise`, and a shader's own definitions of those names."""

import numpy as np
import pytest
from tensor_render.pipeline.api import JobError

from ..support import assert_close, random_picture
from .test_shader_pictures import fill

JOB = """viewport.size = [2, 2]
output.path = "out.npy"
vars.x = 5

[[layer]]
fill = "shader"
code = %s
"""


def run_file(cpu, code, newline="\n"):
    (path := cpu.folder / "job.toml").write_text(JOB % code, newline=newline)
    cpu.run(path)
    return np.load(cpu.folder / "out.npy")


def test_code_takes_no_variables(cpu):
    code = "'''\nfn main() -> vec4f {{ let x = 2.0; {return vec4f(x, x, x, 1.0);} }} // {x}'''"
    assert run_file(cpu, code)[0, 0, 0].tolist() == [2, 2, 2, 1]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("code", "place"),
    [
        ("'''\nfn main() -> vec4f {\n  return oops;\n}'''", r"code in \S*job\.toml:9:10"),
        ('"""fn main() -> vec4f {\n  return oops;\n}"""', r"code in \S*job\.toml:8:10"),
        ("'fn main() -> vec4f { return oops; }'", r"code in \S*job\.toml:7:37"),
        (r'"fn main() -> vec4f {\n  return oops; }"', r"job\.toml:7: layer\[1\]\.code:2:10"),
    ],
)
def test_an_error_in_code_names_its_line_in_the_job(cpu, code, place, newline):
    with pytest.raises(JobError, match=f"{place}: unknown name oops"):
        run_file(cpu, code, newline)


def test_moving_code_down_the_file_leaves_its_outputs_fresh(cpu):
    run_file(cpu, "'fn main() -> vec4f { return vec4f(1.0); }'")
    (path := cpu.folder / "job.toml").write_text(f"# A comment.\n{path.read_text()}")
    assert [output.status for output in cpu.run(path, resume=True).outputs] == ["skipped"]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (fill("", "vec4f(0.0)", path="a.wgsl"), r"code: give either path or code"),
        ({"fill": "shader"}, "path is required, or else code"),
        ({"fill": "solid", "ops": [{"op": "shader"}]}, r"ops\[1\]: path is required, or else code"),
        ({"fill": "shader", "code": 3}, "code: expected WGSL"),
        ({"fill": "shader", "code": ""}, "there is no fn main"),
        ({"fill": "shader", "code": " " * (2**20 + 1)}, "at most 1048576 bytes"),
        (fill("", "vec4f(0.0)", space="sRBG"), r"space: .*sRBG"),
        (fill("phase: f32", "vec4f(phase)"), "phase is only there in a job with `loop = true`"),
        (fill("uv: vec2f", "vec4f(noise())"), "noise takes a position"),
        (fill("uv: vec2f", "vec4f(noise(uv, 2.5))"), "octaves as an integer"),
    ],
)
def test_errors_come_before_any_file(cpu, layer, message):
    with pytest.raises(JobError, match=message):
        cpu.pixels(layer, size=[2, 2])
    assert not list(cpu.folder.iterdir())


def test_phase_runs_over_the_loop_in_one_kernel(studio):
    layer = fill("phase: f32", "vec4f(phase, 0.0, 0.0, 1.0)")
    frames = studio.frames(layer, size=[1, 1], frames="10-15", duration=4, loop=True)
    assert [frames[n][0, 0, 0] for n in range(10, 16)] == [0, 0.25, 0.5, 0.75, 0, 0.25]
    assert studio.report.kernels == 1


@pytest.mark.parametrize(
    ("call", "keys"),
    [
        ("noise(pixel / 20.0)", {}),
        ("noise(pixel / 20.0, 16)", {"octaves": 16, "feature": 2**15 / 2}),
        ("noise(vec3f(pixel / 20.0, 3.0 * time), 2)", {"octaves": 2, "evolve": 3}),
    ],
)
def test_noise_is_that_of_the_fill(studio, call, keys):
    keys = {"fill": "noise", "feature": 20} | keys
    call = call.replace("20.0", f"{keys['feature']:.1f}")
    layer = fill("pixel: vec2f, time: f32", f"vec4f(vec3f({call}), 1.0)")
    found, expected = (studio.frames(x, size=[90, 70], frames="0,5")[5] for x in (layer, keys))
    assert_close(found[..., :3], expected, 1e-5)


def test_seeds_give_unrelated_noises(cpu):
    result = "vec4f(noise(pixel / 4.0, 1), noise(pixel / 4.0, 1, seed), noise(pixel.x), 1.0)"
    found = cpu.pixels(
        fill("pixel: vec2f, seed: i32", result, params={"seed": -7}), size=[200, 200]
    )
    first, second = found[..., 0].ravel(), found[..., 1].ravel()
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06 and 0.1 < second.std() < 0.25
    assert np.all(found[..., 2] == found[0, :, 2]) and found[0, :, 2].std() > 0.01


def test_a_shaders_own_definitions_win(studio):
    code = """struct Picture { gain: f32, lift: f32 }
    fn noise(p: vec2f) -> f32 { return 1.0; }
    fn sample(x: f32) -> f32 { return 2.0 * x; }
    fn load() -> f32 { return 3.0; }
    fn size_of(p: Picture) -> f32 { return p.gain + p.lift; }
    fn main(picture: Picture, phase: f32) -> vec4f {
        return vec4f(noise(vec2f(0.0)) + sample(load()), size_of(picture), phase, 1.0);
    }"""
    step = {"op": "shader", "code": code, "params": {"picture": [4, 5], "phase": 8}}
    assert studio.after(random_picture(1, 1), step, loop=True)[0, 0, :3].tolist() == [7, 9, 8]


def test_a_shaders_own_functions_do_not_reach_into_the_provided_ones(cpu):
    pixels = random_picture(4, 4)
    code = """fn floor(x: vec2f) -> vec2f { return vec2f(0.0); }
    fn unpremultiply(c: vec4f) -> vec4f { return vec4f(0.0); }
    fn main(uv: vec2f, picture: Picture) -> vec4f { return sample(picture, uv); }"""
    assert np.array_equal(cpu.after(pixels, {"op": "shader", "code": code})[..., :3], pixels)
