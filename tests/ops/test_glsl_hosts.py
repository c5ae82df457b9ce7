"""Shaders for Shadertoy, ISF and gl-transitions, against float64 NumPy and SciPy."""

import json
import re

import numpy as np
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.base.limits import MAX_SHADER_PASSES

from ..support import assert_close, random_picture, read_image, write_image
from ..test_docs import blocks
from .test_shader_pictures import bilinear, straight, uv_of

TOY = "void mainImage(out vec4 color, vec2 p) {{ vec2 uv = p / iResolution.xy; {} }}"
WIPE = """
uniform vec2 slide; // = vec2(0.25, -0.125)
uniform float gain; // = 2.0; // the job sets this one
uniform ivec2 cells /* = ivec2(3) */;
uniform bool swap; // = true
vec4 transition(vec2 uv) {
    vec4 both = mix(getFromColor(uv + slide), getToColor(uv), swap ? progress : 0.);
    return vec4(both.rgb * gain * ratio + float(cells.y), 1);
}"""


def texture(pixels, u, v, edge="clamp"):
    return bilinear(pixels, u, 1 - v, edge)


def gl_uv(width, height):
    u, v = uv_of(width, height)
    return u, 1 - v


def isf(body, before="", **header):
    return f"/*{json.dumps(header, indent=1)}*/\n{before}\nvoid main() {{ {body} }}"


def inputs(**types):
    return [{"NAME": name, "TYPE": type} for name, type in types.items()]


def saved(studio, text, extension="fs", **keys):
    (path := studio.path(extension)).write_text(text)
    return {"fill": "shader", "path": path, "space": "raw", **keys}


def test_shadertoy_counts_from_the_bottom_left_and_from_the_first_frame(studio):
    body = "color = vec4(uv.y + iMouse.x, iTime + iTimeDelta, float(iFrame) + p.x, 0);"
    layer = saved(studio, TOY.format(body), "glsl", params={"iMouse": [10, 0, 0, 0]})
    frames = studio.frames(layer, size=[3, 2], frames="100-102", fps=4)
    u, v = gl_uv(3, 2)
    assert_close(frames[102][..., :3], np.dstack([v + 10, 0 * u + 0.75, 2 + 3 * u]), 1e-6)
    assert frames[102][..., 3:].min(initial=1) == 1


def test_by_default_it_works_in_srgb(cpu):
    codes = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
    code = TOY.format("color = 1. - texture(iChannel0, uv);")
    image = cpu.image(codes, "png")
    as_fill = {"fill": "shader", "code": code, "params": {"iChannel0": image}}
    for layer in (as_fill, image | {"ops": [{"op": "shader", "code": code}]}):
        assert np.array_equal(read_image(cpu.file("png", layer, size=[6, 5]))[0], 255 - codes)


def test_channels_repeat_and_an_ops_input_does_not(studio):
    plate, pattern = random_picture(40, 37), random_picture(7, 5, seed=1)
    body = """color = texture(iChannel0, uv + vec2(.1, .3)) + texture(iChannel1, 3. * uv - 1.)
        + texelFetch(iChannel0, ivec2(2, 1), 0) * iChannelResolution[1].x;"""
    op = {"op": "shader", "code": TOY.format(body), "space": "raw"}
    op["params"] = {"iChannel1": studio.image(pattern)}
    u, v = gl_uv(40, 37)
    expected = texture(plate, u + 0.1, v + 0.3) + texture(pattern, 3 * u - 1, 3 * v - 1, "wrap")
    found = studio.after(plate, op, options={"tile": 8})
    assert_close(found[..., :3], expected + 7 * plate[-2, 2], 2e-5)


def test_offsets_count_texels_and_a_projection_divides(cpu):
    plate, (u, v) = random_picture(7, 5), gl_uv(7, 5)
    body = """color = textureLodOffset(iChannel0, uv, 0., ivec2(1, 0))
        + 2. * textureGradOffset(iChannel0, uv, uv, uv, ivec2(0, -2))
        + 4. * textureProjLod(iChannel0, vec3(uv, 2), 0.);"""
    op = {"op": "shader", "code": TOY.format(body), "space": "raw"}
    moved = texture(plate, u + 1 / 7, v) + 2 * texture(plate, u, v - 2 / 5)
    expected = moved + 4 * texture(plate, u / 2, v / 2)
    assert_close(cpu.pixels(cpu.image(plate, ops=[op]))[..., :3], expected[..., :3], 1e-5)


def test_the_derivative_of_a_texture_reads_the_neighbouring_tile(cpu):
    plate = random_picture(8, 26)
    op = {"op": "shader", "code": TOY.format("color = dFdy(texture(iChannel0, uv));")}
    found = cpu.after(plate, op | {"space": "raw"}, options={"tile": 5})
    assert_close(found[..., :3], np.repeat(plate[::2] - plate[1::2], 2, 0), 1e-6)


def test_a_filter_of_single_pixels_shares_its_inputs_kernel_and_keeps_alpha(cpu):
    plate = random_picture(9, 8, 4)
    code = TOY.format("color = texture(iChannel0, uv).bgra * vec4(1, 1, 1, 0.5);")
    ops = [{"op": "exposure", "stops": 1}, {"op": "shader", "code": code, "space": "raw"}]
    header = {"origin": (3, -2)}
    found = cpu.pixels(cpu.image(plate, header=header), output={"ops": ops})
    assert_close(straight(found), straight(plate)[..., [2, 1, 0, 3]] * [2, 2, 2, 0.5], 1e-5)
    job = {"layer": cpu.image(plate), "output": {"path": cpu.path("npy"), "ops": ops}}
    assert api.plan(job, backend="cpu")["kernels"] == 1


def test_a_transition_takes_its_defaults_from_comments(studio):
    first, second = random_picture(16, 8), random_picture(5, 9, seed=1)
    params = {"from": studio.image(first), "to": studio.image(second), "progress": 0.25, "gain": 3}
    found = studio.pixels(saved(studio, WIPE, "glsl", params=params), size=[16, 8])
    u, v = gl_uv(16, 8)
    both = 0.75 * texture(first, u + 0.25, v - 0.125) + 0.25 * texture(second, u, v)
    assert_close(found[..., :3], both * 6 + 3, 1e-5)


def test_isf_inputs_have_their_defaults(cpu):
    declared = [
        {"NAME": "tint", "TYPE": "color", "DEFAULT": [0.1, 0.2, 0.3, 1]},
        {"NAME": "size", "TYPE": "float", "MIN": 2, "MAX": 4},
        {"NAME": "mode", "TYPE": "long", "VALUES": [5, 6]},
        {"NAME": "on", "TYPE": "bool", "DEFAULT": 1},
        {"NAME": "pixel", "TYPE": "point2D", "DEFAULT": [1, 1]},
        *inputs(reset="event", matte="image"),
    ]
    body = """gl_FragColor = tint + IMG_THIS_PIXEL(matte);
        if (on && !reset) gl_FragColor.rgb += vec3(size * RENDERSIZE.x, mode, pixel.y);"""
    layer = saved(cpu, isf(body, INPUTS=declared), params={"pixel": [0, 7]})
    assert_close(cpu.pixels(layer, size=[2, 1]), [6.1, 5.2, 7.3, 1], 1e-6)
    assert "reads matte as transparent" in str(cpu.report.notices)


def test_isf_passes_have_their_own_sizes_and_only_float_ones_pass_1(studio):
    plate = random_picture(24, 20)
    passes = [
        {"TARGET": "small", "WIDTH": "floor($WIDTH / $shrink)", "HEIGHT": "$HEIGHT/2"},
        {"TARGET": "data", "FLOAT": True},
        {},
    ]
    body = """
        if (PASSINDEX == 0) gl_FragColor = 2. * IMG_THIS_PIXEL(inputImage);
        else if (PASSINDEX == 1) gl_FragColor = vec4(IMG_THIS_PIXEL(small).rgb - 3., 0);
        else gl_FragColor = vec4(IMG_PIXEL(data, gl_FragCoord.xy + vec2(0, 2)).rgb, 1);"""
    text = isf(body, INPUTS=inputs(inputImage="image", shrink="float"), PASSES=passes)
    op = {"op": "shader", "code": text, "space": "raw", "params": {"shrink": 5}}
    small = np.minimum(2 * texture(plate, *gl_uv(4, 10)), 1)
    u, v = gl_uv(24, 20)
    expected = texture(texture(small, u, v) - 3, u, v + 0.1)
    assert_close(studio.after(plate, op, options={"tile": 8})[..., :3], expected, 1e-5)


def test_isf_finds_its_vertex_shader_and_its_images_beside_it(cpu):
    pattern = random_picture(6, 4)
    write_image(cpu.folder / "pattern.exr", pattern)
    text = isf(
        "gl_FragColor = IMG_NORM_PIXEL(pattern, moved[1]);",
        "varying vec2 moved[2];",
        IMPORTED={"pattern": {"PATH": "pattern.exr"}},
    )
    layer, (u, v) = saved(cpu, text), gl_uv(8, 8)
    vertex = "varying vec2 moved[2]; void main() {{ isf_vertShaderInit(); moved[1] = {}; }}"
    # It runs at the corners alone, so the clamp scales the picture.
    layer["path"].with_suffix(".vs").write_text(vertex.format("min(isf_FragNormCoord.yx, 0.5)"))
    found = cpu.pixels(layer, size=[8, 8])
    assert_close(found[..., :3], texture(pattern, v / 2, u / 2), 1e-5)
    layer["path"].with_suffix(".vs").write_text(vertex.format("gl_Position.xy"))
    with pytest.raises(JobError, match=r"\.vs:1:71: gl_Position is not supported"):
        cpu.pixels(layer, size=[8, 8])


def test_a_bare_main_has_the_usual_uniforms(cpu):
    text = """uniform vec2 u_resolution; uniform float unused, gain = 2.0; out vec4 result;
        void main() { result = vec4(gain * gl_FragCoord.xy / u_resolution, 0, 1); }"""
    found = cpu.pixels(saved(cpu, text, "frag"), size=[4, 2])
    assert_close(found[..., :2], 2 * np.dstack(gl_uv(4, 2)), 1e-6)


def test_a_mipmap_level_gets_a_notice(cpu):
    op = {"op": "shader", "code": TOY.format("color = textureLod(iChannel0, uv, 3.);")}
    cpu.after(random_picture(2, 2), op)
    assert "asks for a mipmap level" in str(cpu.report.notices)


def test_resume_sees_a_new_default_and_a_still_has_one_stamp(cpu):
    layer, stamps = saved(cpu, ""), []
    for default, frame in ((1, 0), (1, 5), (2, 5)):
        declared = [{"NAME": "level", "TYPE": "float", "DEFAULT": default}]
        layer["path"].write_text(isf("gl_FragColor = vec4(level);", INPUTS=declared))
        path = cpu.file("png", layer, size=[1, 1], frames="0-5", output={"frames": frame})
        stamps.append(path.read_bytes())
    assert stamps[0] == stamps[1] != stamps[2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_and_as_hosts_forgive_it(cpu, encoding):
    text = """// Licence: ©
        /*{ "INPUTS": [{"NAME": "level", "TYPE": "float", "DEFAULT": 1,},], }*/
        #define SHOWN \\
            vec4(level)
        void main() { gl_FragColor = SHOWN; }"""
    layer = saved(cpu, "", "FS")
    layer["path"].write_text(text, encoding, newline="\r\n")
    assert cpu.pixels(layer, size=[1, 1]).tolist() == [[[1, 1, 1, 1]]]


STATE, SHOWS = "state between frames is not supported", "gl_FragColor = IMG_THIS_PIXEL(a);"


@pytest.mark.parametrize(
    ("text", "params", "message"),
    [
        (
            isf("", PASSES=[{"TARGET": "trail", "PERSISTENT": True}]),
            {},
            f":5:4: {STATE}, and trail",
        ),
        (isf("", PERSISTENT_BUFFERS=["trail"]), {}, f":2:2: {STATE}"),
        (isf("", INPUTS=inputs(beat="audioFFT")), {}, ":4:12: audio is not supported, and the in"),
        ("vec2 mainSound(int i, float t) { return vec2(t); }", {}, ":1:6: audio is not supported"),
        ("uniform sampler2D backbuffer; void main() { backbuffer; }", {}, STATE),
        ('/*{\n "INPUTS": [}*/ void main() {}', {}, ":2:13: the ISF comment is not JSON"),
        (isf("", INPUTS=inputs(**{"a; float b": "float"})), {}, "NAME must be a name for GLSL"),
        (isf("", INPUTS=inputs(TIME="float")), {}, "cannot be TIME, which ISF defines"),
        (isf("", INPUTS=inputs(a="cube")), {}, "the TYPE of a must be one of"),
        (isf("", INPUTS=[{"NAME": "a", "TYPE": "color", "DEFAULT": 1}]), {}, "must be 4 numbers"),
        (isf("", PASSES=[{}] * (MAX_SHADER_PASSES + 1)), {}, f"may have {MAX_SHADER_PASSES} pass"),
        (isf("", PASSES=[{"TARGET": "a", "WIDTH": "$W"}, {}]), {}, "names $W, which is no input"),
        (isf("", PASSES=[{"TARGET": "a", "WIDTH": "exit()"}, {}]), {}, "gives no number"),
        (isf(SHOWS, IMPORTED={"a": {"PATH": "gone.png"}}), {}, "gone.png"),
        (isf("IMG_PIXEL(1, 2);"), {}, ":3:15: IMG_PIXEL takes (sampler2D, vec2), not (int, int)"),
        (isf("", INPUTS=inputs(level="float")), {"levle": 1}, "no uniform levle; did you mean lev"),
        (
            isf("", INPUTS=inputs(a="point2D")),
            {"a": 1},
            "a is declared vec2, so expected 2 numbers",
        ),
        (isf("", INPUTS=inputs(a="image")), {"a": 1}, 'a is a picture, so expected "@name"'),
        (TOY.format("color = texture(iChannel2, uv);"), {}, "reads iChannel2: give it a picture"),
        ("\nvoid mainImage(vec2 p) {}", {}, ":2:6: mainImage takes (vec2), not (vec4, vec2)"),
        ("vec4 shade() { return vec4(1); }", {}, "GLSL needs a function mainImage"),
        (WIPE, {}, "needs a value for its float progress: set it in params"),
        (WIPE.replace("2.0;", "two;"), {}, ":3:15: the comment gives gain the default 'two'"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_cannot_run_is_refused_by_name(cpu, text, params, message):
    with pytest.raises(JobError, match=re.escape(message)):
        cpu.pixels(saved(cpu, text, params=params), size=[1, 1])


def test_the_manuals_example_runs(cpu):
    (block,) = (block for block in blocks("glsl.md", "toml") if "mainImage" in block)
    (job := cpu.folder / "job.toml").write_text(
        f'viewport.size = [15, 15]\noutput.path = "o.png"\n{block}'
    )
    cpu.run(job)
    pixels = read_image(cpu.folder / "o.png")[0]
    assert pixels[7, 7].tolist() == [255, 128, 0] and not pixels[0, 0].any()
