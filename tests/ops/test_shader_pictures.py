"""Users' WGSL that takes pictures, against float64 NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render.pipeline.api import JobError

from ..support import assert_close, random_picture, write_image
from ..test_docs import blocks

SCIPY_MODES = {"clamp": "nearest", "wrap": "grid-wrap", "black": "grid-constant"}


def shader(arguments, result, **keys):
    """The keys of a fill or an op."""
    return {"code": f"fn main({arguments}) -> vec4f {{ return {result}; }}", **keys}


def fill(arguments, result, **keys):
    return {"fill": "shader", **shader(arguments, result, **keys)}


def op(arguments, result, **keys):
    return {"op": "shader", **shader(arguments, result, **keys)}


def uv_of(width, height):
    y, x = np.mgrid[:height, :width] + 0.5
    return x / width, y / height


def bilinear(pixels, u, v, edge="clamp"):
    """Premultiplied, as `pixels` are."""
    at = [v * pixels.shape[0] - 0.5, u * pixels.shape[1] - 0.5]
    planes = np.moveaxis(pixels.astype(np.float64), 2, 0)
    return np.dstack(
        [ndimage.map_coordinates(p, at, order=1, mode=SCIPY_MODES[edge]) for p in planes]
    )


def straight(pixels):
    return np.dstack([pixels[..., :3] / pixels[..., 3:], pixels[..., 3]])


@pytest.mark.parametrize("edge", SCIPY_MODES)
def test_sample_is_bilinear_on_premultiplied_pixels(studio, edge):
    pixels = random_picture(23, 17, 4)
    layer = fill(
        "uv: vec2f, a: Picture",
        "sample(a, 2.3 * uv.yx - vec2f(0.6, 0.7))",
        params={"a": studio.image(pixels)},
        edge=edge,
    )
    u, v = uv_of(40, 30)
    expected = bilinear(pixels, 2.3 * v - 0.6, 2.3 * u - 0.7, edge)
    assert_close(studio.pixels(layer, size=[40, 30]), expected, 1e-5)


def test_load_is_exact_and_both_give_straight_alpha(studio):
    pixels = random_picture(31, 7, 4)
    result = """vec4f(load(a, pixel).r, sample(a, uv).g,
        load(a, vec2i(size_of(a)) - 1 - vec2i(pixel)).a, 1.0)"""
    layer = fill("a: Picture, uv: vec2f, pixel: vec2f", result, params={"a": studio.image(pixels)})
    found = studio.pixels(layer, size=[31, 7])
    assert_close(found[..., :2], straight(pixels)[..., :2], 3e-7)
    assert np.array_equal(found[..., 2], pixels[::-1, ::-1, 3])


def test_a_pixels_own_uv_gives_that_pixel_alone(studio):
    pixels = random_picture(3841, 3)
    pixels[1, ::7] = 1e30
    found = studio.after(pixels, op("picture: Picture, uv: vec2f", "sample(picture, uv)"))
    assert np.array_equal(found[..., :3], pixels)


def test_an_op_has_its_input_its_source_and_other_pictures(studio):
    pixels, others = random_picture(20, 12), [random_picture(5 + i, 9, seed=i) for i in range(4)]
    step = op(
        "color: vec4f, picture: Picture, uv: vec2f, a: Picture, b: Picture, c: Picture, d: Picture",
        """vec4f((color + sample(picture, 1.0 - uv) + source(vec2i(0, -1)) + sample(a, uv)
            + 2.0 * sample(b, uv) + 3.0 * sample(c, uv) + 4.0 * sample(d, uv)).rgb, 1.0)""",
        params=dict(zip("abcd", map(studio.image, others), strict=True)),
        reach=1,
    )
    expected = pixels + pixels[::-1, ::-1] + pixels[[0, *range(11)]]
    expected = expected + sum(i * bilinear(p, *uv_of(20, 12)) for i, p in enumerate(others, 1))
    assert_close(studio.after(pixels, step)[..., :3], expected, 1e-5)


@pytest.mark.parametrize("edge", SCIPY_MODES)
def test_more_pictures_than_a_kernel_has_buffers(studio, edge):
    pictures = [random_picture(3 + 5 * i % 13, 4 + 7 * i % 31, 4, seed=i) for i in range(11)]
    code = """alias Frames = array<Picture, 11>;
    fn main(uv: vec2f, frames: Frames) -> vec4f {
        var total = vec3f(0.0);
        for (var i = 0; i < 11; i++) {
            let color = sample(frames[i], 1.5 * uv - 0.25);
            total += f32(i + 1) * color.rgb * color.a;
        }
        return vec4f(total, 1.0);
    }"""
    params = {"frames": list(map(studio.image, pictures))}
    layer = {"fill": "shader", "code": code, "params": params, "edge": edge}
    u, v = (1.5 * axis - 0.25 for axis in uv_of(37, 50))
    expected = sum(i * bilinear(p, u, v, edge) for i, p in enumerate(pictures, 1))
    found = studio.pixels(layer, size=[37, 50])
    assert_close(found[..., :3], expected[..., :3], 1e-5)
    assert np.array_equal(studio.pixels(layer, size=[37, 50], options={"tile": 9}), found)


def test_shared_buffers_follow_windows_that_change_from_frame_to_frame(studio):
    expected = np.zeros((3, 30, 20, 3))
    for n in range(6):
        for frame in range(3):
            x, y = 2 * n + frame, 8 * frame + n
            pixels = random_picture(3 + frame, 4 + n, seed=n)
            write_image(studio.folder / f"{n}.{frame}.exr", pixels, (x, y), (0, 0, 20, 30))
            expected[frame, y : y + 4 + n, x : x + 3 + frame] += pixels
    terms = " + ".join(f"load(p[{n}], pixel).rgb" for n in range(6))
    params = {"p": [studio.folder / f"{n}.#.exr" for n in range(6)]}
    layer = fill("pixel: vec2f, p: array<Picture, 6>", f"vec4f({terms}, 1.0)", params=params)
    found = studio.frames(layer, size=[20, 30], frames="0-2", options={"tile": 8})
    assert_close([found[frame][..., :3] for frame in range(3)], expected, 1e-6)


def test_a_picture_passes_through_functions_structs_and_variables(studio):
    a, b = random_picture(8, 6, seed=1), random_picture(8, 6, seed=2)
    code = """struct Pair { left: Picture, right: Picture }
    fn chosen(pair: Pair, x: f32) -> Picture {
        var unset: Picture;
        if x < 3.0 { return pair.left; } else if x < 7.0 { return pair.right; }
        return unset;
    }
    fn main(pixel: vec2f, a: Picture, b: Picture) -> vec4f {
        return load(chosen(Pair(a, b), pixel.x), pixel);
    }"""
    layer = {"fill": "shader", "code": code, "params": {"a": "@a", "b": studio.image(b)["path"]}}
    found = studio.pixels(layer, size=[8, 6], picture={"a": studio.image(a)})
    assert np.array_equal(found[..., :3], np.hstack([a[:, :3], b[:, 3:7], 0 * a[:, 7:]]))


def test_constants_are_constant_in_a_shader_with_pictures(cpu):
    pixels = random_picture(4, 4)
    code = """const TURN = mat2x2f(cos(0.0), sin(0.0f), -sin(0.0), cos(0.0f));
    const ONE = quantizeToF16(1.0001);
    fn main(pixel: vec2f, picture: Picture) -> vec4f {
        return ONE * load(picture, TURN * pixel);
    }"""
    assert np.array_equal(cpu.after(pixels, {"op": "shader", "code": code})[..., :3], pixels)


def test_a_picture_is_taken_in_its_own_box(cpu):
    pixels, under = random_picture(6, 4), random_picture(12, 10, seed=1)
    windowed = cpu.image(
        pixels, header={"origin": (13, 22), "display": (10, 20, 12, 10)}, at=[5, 5]
    )
    layer = fill(
        "pixel: vec2f, a: Picture, b: Picture, c: Picture",
        "vec4f(load(a, pixel).r, load(b, pixel).g, size_of(c).x, 1.0)",
        params={"a": "@a", "b": "@below", "c": {"fill": "solid"}},
    )
    found = cpu.pixels(cpu.image(under), layer, picture={"a": windowed})
    assert np.array_equal(found[..., 0], np.pad(pixels[..., 0], ((2, 4), (3, 3))))
    assert np.array_equal(found[..., 1], under[..., 1]) and np.all(found[..., 2] == 12)


def test_an_op_keeps_overscan_and_fills_its_box(cpu):
    pixels, header = random_picture(9, 3), {"origin": (-2, 1), "display": (0, 0, 5, 5)}
    step = op("uv: vec2f, picture: Picture", "sample(picture, uv - vec2f(0.4, 0.2))")
    found = cpu.pixels(cpu.image(pixels, header=header, ops=[step]), size=[5, 5])
    assert_close(found[..., :3], np.pad(pixels[:, :5], ((2, 0), (0, 0), (0, 0))), 1e-5)


def test_pictures_colours_and_the_result_are_in_the_shaders_space(studio):
    def encoded(x):
        return np.where(x <= 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)

    def decoded(x):
        return np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)

    pixels = random_picture(9, 5)
    keys = shader(
        "uv: vec2f, a: Picture, tint: vec3f",
        "vec4f(sample(a, uv).rgb * tint, 0.5)",
        params={"a": studio.image(pixels), "tint": "#336699"},
        space="srgb",
    )
    expected = 0.5 * decoded(encoded(pixels.astype(np.float64)) * [0.2, 0.4, 0.6])
    assert_close(studio.pixels({"fill": "shader", **keys}, size=[9, 5])[..., :3], expected, 1e-4)
    assert_close(studio.after(pixels, {"op": "shader", **keys})[..., :3], expected, 1e-4)


def test_a_raw_shader_reads_a_files_own_numbers(cpu):
    codes = np.arange(12, dtype=np.uint8).reshape(2, 2, 3) * 20
    params = {"a": cpu.image(codes, "png")["path"]}
    layer = fill("pixel: vec2f, a: Picture", "load(a, pixel)", params=params, space="raw")
    assert_close(cpu.pixels(layer, size=[2, 2])[..., :3], codes / 255, 1e-7)


@pytest.mark.parametrize(
    ("arguments", "result", "params", "message"),
    [
        ("a: Picture", "load(a, vec2i(0))", {}, r"code:1:9: unknown argument a .*params"),
        ("picture: Picture", "vec4f(0.0)", {}, "only an op has an input"),
        ("a: Picture", "vec4f(0.0)", {"a": 3}, r"params\.a: main takes a as a Picture"),
        ("a: Picture", "vec4f(0.0)", {"a": "#fff"}, r"params\.a: main takes a as a Picture"),
        ("a: f32", "vec4f(a)", {"a": "@p"}, r"params\.a: main does not take a as a Picture"),
        ("a: vec4f", "a", {"a": "#ggg"}, r'params\.a: .*"#rrggbb"'),
        ("a: Picture", "vec4f(0.0)", {"a": "@q"}, r"params\.a: no picture or layer is called q"),
        ("a: Picture", "vec4f(0.0)", {"a": "gone.exr"}, r"params\.a.*gone\.exr"),
        ("", "vec4f(0.0)", {"unused": "gone.exr"}, r"params\.unused.*gone\.exr"),
        ("a: Picture", "vec4f(0.0)", {"a": {"fill": "solid", "colr": 1}}, "did you mean color"),
        ("a: Picture", "vec4f(0.0)", {"a": ["@p", {"fill": "soild"}]}, "did you mean solid"),
        ("a: Picture", "vec4f(0.0)", {"a": {"keys": [[0, "@p"], [5, "@p"]]}}, "keyframed"),
        (
            "a: Picture",
            "vec4f(0.0)",
            {"a": ["@p", "@p"]},
            "declared Picture but is given 2 pictures",
        ),
        ("a: array<Picture, 257>", "vec4f(0.0)", {"a": ["@p"] * 257}, "256 pictures in all"),
        ("a: Picture", "sample(1.0, vec2f(0.0))", {"a": "@p"}, "sample needs a Picture, not f32"),
        ("a: Picture", "sample(a, vec2i(0))", {"a": "@p"}, "expected f32, found i32"),
        ("a: Picture", "load(a, 1)", {"a": "@p"}, "load needs a vec2f or a vec2i"),
        ("a: Picture", "sample(a)", {"a": "@p"}, "sample takes 2 arguments"),
        ("a: Picture", "smaple(a, vec2f(0.0))", {"a": "@p"}, "did you mean sample"),
        ("a: Picture", "a + a", {"a": "@p"}, "found Picture"),
        ("a: Picture", "vec4f(a)", {"a": "@p"}, "Picture"),
    ],
)
def test_errors_come_before_any_file(cpu, arguments, result, params, message):
    layer = fill(arguments, result, params=params)
    with pytest.raises(JobError, match=message):
        cpu.pixels(layer, size=[2, 2], picture={"p": {"fill": "solid"}})
    assert not list(cpu.folder.iterdir())


def test_the_manuals_examples_run(cpu):
    write_image(cpu.folder / "plate.exr", np.full((4, 4, 3), 0.25, np.float32))
    write_image(cpu.folder / "title.png", np.full((2, 2, 4), [255, 255, 255, 51], np.uint8))
    pixels = []
    for block in blocks("shaders.md", "toml")[:2]:
        (job := cpu.folder / "job.toml").write_text(
            f'viewport.size = [5, 5]\noutput.path = "out.npy"\n{block}'
        )
        cpu.run(job)
        pixels.append(np.load(cpu.folder / "out.npy")[0, 2, 2, 0])
    assert_close(pixels, [0.5, 0.4], 1e-5)
