"""A shader gets all that it reads of a picture, and where its code shows that, little more."""

import numpy as np
import pytest
from tensor_render import OutOfMemory
from tensor_render.pipeline.graph.reach import Whole
from tensor_render.pipeline.picture.shader_reach import Surveyed

from ..support import random_picture

HEAD = "fn main(uv: vec2f, pixel: vec2f, time: f32, n: i32, color: vec4f, picture: Picture)"
TAPS = "const TAPS = array(-3.0, 9.0, 0.0, 4.5, -11.0, 2.0);"
NEAR = {
    "in place": "return sample(picture, uv);",
    "wave": "return sample(picture, uv + 0.01 * sin(40.0 * uv.yx + 9.0 * time));",
    "noise": "return sample(picture, uv + 0.02 * noise(9.0 * uv));",
    "clamped map": "return sample(picture, uv + 0.02 * saturate(sample(picture, uv).rg));",
    "blocks": "return load(picture, vec2i(pixel) / n * n);",
    "zoom": "return sample(picture, (uv - 0.5) / (1.0 + 0.1 * time) + 0.5);",
    "hash": """let h = bitcast<u32>(pixel.x * pixel.y) * 747796405u;
        return load(picture, pixel + f32(h >> 28u) - f32(h % 7u));""",
    "loops": """var sum = vec4f(0.0);
        for (var y = -n; y <= n; y += 3) { for (var x = 1.0; x > -1.0; x -= 0.7) {
            if sum.r > 2.0 { break; }
            sum += load(picture, pixel + vec2f(x, f32(y)));
        } }
        return sum;""",
    "table": """var sum = vec4f(0.0);
        for (var i = 0; i < 6; i++) { sum += load(picture, pixel + TAPS[i]); }
        return sum;""",
}
FAR = {
    "mirror": "return sample(picture, 1.0 - uv);",
    "map": "return sample(picture, color.rg);",
    "tiles": "return sample(picture, fract(3.0 * uv) + uv % 0.3);",
    "polar": "let d = uv - 0.5; return sample(picture, vec2f(atan2(d.y, d.x), length(d)));",
    "pole": "return sample(picture, 0.01 / (uv - 0.5003) + pow(uv, vec2f(2.5)));",
    "walk": """var p = pixel;
        for (var i = 0; i < n; i++) { p += 30.0 * (load(picture, p).rg - 0.3); }
        return load(picture, p);""",
    "branch": "if uv.y < 0.5 { return sample(picture, uv + 0.4); } return load(picture, vec2i(3));",
    "overflow": "return load(picture, vec2i(pixel) * 1000000007 % 200);",
}


def step(body, **keys):
    return {
        "op": "shader",
        "code": f"{TAPS} {HEAD} -> vec4f {{ {body} }}",
        "params": {"n": 6},
        **keys,
    }


def frames(studio, layer, size, **options):
    found = studio.frames(layer, size=size, frames="0,30,60", options=options)
    return np.array([found[frame] for frame in sorted(found)])


@pytest.mark.parametrize("name", [*NEAR, *FAR])
def test_any_tiles_give_the_bits_that_the_whole_picture_gives(studio, name, monkeypatch):
    edge = ("clamp", "wrap", "black")[len(name) % 3]
    layer = studio.image(random_picture(40, 200), ops=[step((NEAR | FAR)[name], edge=edge)])
    found = frames(studio, layer, [40, 200], tile=24)
    monkeypatch.setattr(Surveyed, "needs", Whole.needs)
    assert np.array_equal(found, frames(studio, layer, [40, 200]))


def gradient_with(body):
    return {"fill": "gradient", "ops": [step(body)]}


@pytest.mark.parametrize("name", NEAR)
def test_a_picture_need_not_fit_if_the_code_bounds_its_reads(cpu, name):
    # The picture alone is 12 MB.
    layer, size = gradient_with(NEAR[name]), [256, 4096]
    found = cpu.pixels(layer, size=size, options={"memory": "6MB"})
    assert np.array_equal(found, cpu.pixels(layer, size=size))


def test_a_picture_that_is_read_from_the_bottom_up_spills(cpu):
    code = "fn main(uv: vec2f, a: Picture) -> vec4f { return sample(a, 1.0 - uv); }"
    layer = {"fill": "shader", "code": code, "params": {"a": {"fill": "gradient"}}}
    found = cpu.pixels(layer, size=[256, 4096], options={"memory": "6MB"})
    assert np.array_equal(found[::-1, ::-1, :3], cpu.pixels({"fill": "gradient"}, size=[256, 4096]))


def test_many_pictures_need_not_fit(cpu):
    code = """fn main(uv: vec2f, all: array<Picture, 8>) -> vec4f {
        var sum = vec4f(0.0);
        for (var i = 0; i < 8; i++) { sum += sample(all[i], uv); }
        return sum / 8.0;
    }"""
    pictures = [{"fill": "solid", "color": [i, 0, 0]} for i in range(8)]
    layer = {"fill": "shader", "code": code, "params": {"all": pictures}}
    found = cpu.pixels(layer, size=[256, 2048], options={"memory": "6MB"})
    assert np.all(found == [3.5, 0, 0, 1])


@pytest.mark.parametrize(
    "place",
    [
        "sample(a, uv).rg",
        # Only a few tiles read far: those at one seam, and those round a pole.
        "select(uv, 1.0 - uv, uv.y > 0.07)",
        "uv + 1e-9 / distance(uv, vec2f(0.31, 0.43))",
    ],
)
def test_a_picture_that_is_read_anywhere_must_fit(cpu, place):
    code = f"fn main(uv: vec2f, a: Picture) -> vec4f {{ return sample(a, {place}); }}"
    layer = {"fill": "shader", "code": code, "params": {"a": {"fill": "gradient"}}}
    message = r"`shader.*` may read most of a picture of 256x4096.*--memory 1[12]\.\d+MB"
    with pytest.raises(OutOfMemory, match=message):
        cpu.pixels(layer, size=[256, 4096], options={"memory": "6MB"})
    assert not list(cpu.folder.iterdir())
