"""Groups, `"@below"`, `draw`, and an output's `picture`."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render import JobError
from tensor_render.pipeline import api

from ..support import assert_close, random_picture, read_image, write_image
from .reference import mix, on_canvas, over, rgba

SIZE = [16, 12]
PLATE = random_picture(16, 12, 3, 1)
A, B = random_picture(6, 5, 4, 2), random_picture(4, 7, 4, 3)
DOUBLE = {"op": "exposure", "stops": 1}
GAIN = (2, 2, 2, 1)


def group(*layers, **keys):
    return {"fill": "group", "layers": layers, **keys}


def test_a_group_is_composited_on_its_own_in_its_box(studio):
    inner = group(studio.image(B, anchor="right"), size=[5, 5], at=["50%", 1], opacity=0.5)
    hole = {"fill": "solid", "size": [2, 2], "at": [0, 0], "blend": "destination-out"}
    outer = group(studio.image(A, at=[0, 0]), inner, hole, size=[8, 8], at=[7, 3], ops=[DOUBLE])
    small = 0.5 * on_canvas(B, (1, -1), (5, 5))
    box = over(on_canvas(A, (0, 0), (8, 8)), on_canvas(small, (4, 1), (8, 8)))
    box[:2, :2] = 0
    expected = over(PLATE, on_canvas(box * GAIN, (7, 3), SIZE))
    assert_close(studio.pixels(studio.image(PLATE), outer), expected[..., :3], 1e-6)


def test_an_image_in_a_group_sets_the_canvas_frames_and_metadata(cpu):
    for frame in (5, 6):
        write_image(cpu.folder / f"p.{frame}.exr", PLATE, display=(2, 1, 12, 10), note="kept")
    plate = {"fill": "image", "path": cpu.folder / "p.#.exr"}
    layers = [{"fill": "solid"}, group(group(plate), ops=[DOUBLE])]
    report = cpu.run({"layer": layers, "output": {"path": cpu.folder / "o.#.exr"}})
    assert [output.frame for output in report.outputs] == [5, 6]
    pixels, header = read_image(report.outputs[0].path)
    assert (header["note"], header.full_x, header.full_width) == ("kept", 2, 12)
    assert_close(pixels, 2 * PLATE, 1e-6)


def test_a_name_in_a_group_is_its_own(cpu):
    def pair(level, at):
        dot = {"name": "dot", "fill": "solid", "color": [level] * 3, "visible": False}
        return group(dot, {"fill": "@dot"}, size=[1, 1], at=at)

    found = cpu.pixels(pair(0.25, [0, 0]), pair(0.5, [1, 0]), size=[2, 1])
    assert found[0, :, 0].tolist() == [0.25, 0.5]


def test_below_is_what_lies_under_the_layer(studio):
    glass = {"fill": "@below", "ops": [{"op": "blur", "sigma": 1}], "mask": "@pane"}
    pane = {"fill": "solid", "color": "#fff", "size": [6, 12], "at": [3, 0]}
    layers = [studio.image(PLATE), studio.image(B, at=[9, 1], priority=1), glass]
    layers.insert(1, studio.image(A, at=[1, 1]))
    found = studio.pixels(*layers, picture={"pane": pane})
    under = over(PLATE, on_canvas(A, (1, 1), SIZE))
    under[:, 3:9] = ndimage.gaussian_filter(under, (1, 1, 0), mode="nearest")[:, 3:9]
    assert_close(found, over(under, on_canvas(B, (9, 1), SIZE))[..., :3], 1e-3)


def test_below_in_a_group_a_picture_and_an_output(cpu):
    pictures = {"brighter": {"fill": "@below", "ops": [DOUBLE]}}
    inner = group(cpu.image(A, at=[0, 0]), {"fill": "@brighter", "blend": "add-color"})
    layers = cpu.image(PLATE), inner, {"fill": "@brighter"}
    output = {"ops": [DOUBLE | {"mask": {"picture": "@below", "channel": "R"}}]}
    found = cpu.pixels(*layers, picture=pictures, output=output)
    composite = 2 * over(PLATE, on_canvas(A, (0, 0), SIZE) * (3, 3, 3, 1))[..., :3]
    assert_close(found, mix(composite, 2 * composite, composite[..., 0].clip(0, 1)), 1e-6)


def test_below_the_bottom_layer_is_nothing(cpu):
    assert not cpu.pixels({"fill": "@below"}, size=SIZE).any()


@pytest.mark.parametrize("size", [SIZE, None])
def test_many_layers_may_use_below(cpu, size):
    step = {"fill": "@below", "ops": [{"op": "exposure", "stops": 0.01}], "opacity": 0.5}
    found = cpu.pixels(cpu.image(PLATE), *[step] * 120, size=size)
    assert_close(found, PLATE * (0.5 + 0.5 * 2**0.01) ** 120, 1e-4)


def test_pictures_that_branch_and_meet_again_are_each_computed_once(cpu):
    """There are 2^15 paths through these."""
    pictures = {"p0": cpu.image(PLATE)}
    for step in range(15):
        halves = ({"fill": f"@p{step}", "opacity": 0.5, "blend": "add"} for _ in range(2))
        pictures[f"p{step + 1}"] = group(*halves, ops=[{"op": "flip", "axis": "y"}])
    found = cpu.pixels({"fill": "@p15"}, picture=pictures)
    assert_close(found[..., :3], PLATE[::-1], 1e-5)


def test_a_shared_picture_has_the_same_bits_in_any_order_of_frames(cpu):
    soft = cpu.image(PLATE, ops=[{"op": "blur", "sigma": 2}])
    layers = [{"fill": "@soft"}, {"fill": "@soft", "at": {"keys": [[0, [0, 0]], [7, [5, 3]]]}}]
    job = {"size": SIZE, "frames": "0-7", "picture": {"soft": soft}}
    alone = cpu.frames(*layers, **job, options={"frames": "5", "threads": 1})
    assert np.array_equal(cpu.frames(*layers, **job, options={"threads": 4})[5], alone[5])


def test_draw_comes_after_the_view_and_the_resize(studio):
    codes = np.array([[[200, 100, 50, 255], [255, 255, 255, 51]]], np.uint8)
    logo = studio.image(codes, "png", anchor="top-right", at=[-1, 2])
    ops = ["aces", {"op": "resize", "scale": 0.5}]
    expected = studio.after(PLATE, *ops)
    expected[2, 5], expected[2, 6] = codes[0, 0, :3] / 255, 0.2 + 0.8 * expected[2, 6]
    for key in (logo, "@logo"):
        found = studio.after(PLATE, *ops, {"op": "draw", "picture": key}, picture={"logo": logo})
        assert_close(found, expected, 2e-4)


def test_draw_takes_the_pictures_blend(cpu):
    hole = {"fill": "solid", "size": [2, 2], "at": [0, 0], "blend": "destination-out"}
    expected = rgba(PLATE)
    expected[:2, :2] = 0
    assert_close(cpu.after(PLATE, {"op": "draw", "picture": hole}), expected, 0)


@pytest.mark.parametrize("viewport", [{}, {"viewport": {"size": [3, 3]}}])
def test_an_output_writes_any_picture_with_its_aovs_metadata_and_overscan(cpu, viewport):
    pixels = random_picture(16, 12, 4, 4)
    header = {"names": ["R", "G", "B", "Z"], "display": (2, 1, 12, 10), "note": "second"}
    job = {
        "picture": {"cg": cpu.image(pixels, header=header, ops=[DOUBLE])},
        "layer": cpu.image((255 * A).astype(np.uint8), "png"),
        "output": {"path": cpu.path("exr"), "picture": "@cg"},
    }
    found, spec = read_image(cpu.run(job | viewport).outputs[0].path)
    assert (spec["note"], spec.full_x, spec.channelnames) == ("second", 2, ("R", "G", "B", "Z"))
    assert_close(found, pixels * GAIN, 1e-6)


def test_a_job_needs_no_layer_if_its_outputs_have_pictures(cpu):
    write_image(cpu.folder / "p.7.exr", PLATE)
    job = {
        "picture": {"p": {"fill": "image", "path": cpu.folder / "p.#.exr", "ops": [DOUBLE]}},
        "output": [{"path": cpu.folder / "o.#.npy", "picture": "@p"}],
    }
    cpu.run(job)
    assert_close(np.load(cpu.folder / "o.7.npy")[0], 2 * PLATE, 1e-6)
    job["output"].append({"path": cpu.folder / "other.#.npy"})
    with pytest.raises(JobError, match=r"output\[2\]: the job has no layer"):
        cpu.run(job)


def test_an_output_may_not_overwrite_a_picture_that_only_another_reads(cpu):
    image = cpu.image(PLATE)
    outputs = [{"path": cpu.path("exr"), "picture": image}, {"path": image["path"]}]
    with pytest.raises(JobError, match="input"):
        cpu.run({"viewport": {"size": SIZE}, "layer": {"fill": "solid"}, "output": outputs})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'layer = [{ fill = "@top" },\n{ name = "top", fill = "@below" }]',
            "job:1: layer[1].fill: these use each other in a circle: layer[1] > top > layer[1]",
        ),
        (
            'layer.fill = "@a"\npicture.a = { fill = "group", layers = [{ fill = "@b" }] }\n'
            'picture.b = { fill = "solid", ops = [{ op = "invert", mask = "@a" }] }',
            "job:2: picture.a: these use each other in a circle: a > picture.a.layers[1] > b > a",
        ),
        (
            'layer = [{ name = "below", fill = "solid" },\n{ fill = "@below" }]',
            "job:2: layer[2].fill: this could also mean layer[1]; rename that",
        ),
        (
            'layer = [{ fill = "solid" }, { fill = "@Below" }]',
            "job:1: layer[2].fill: no picture or layer is called Below: did you mean below?",
        ),
        (
            'layer.fill = "group"\nlayer.layers = [{ fill = "solid", colr = 1 }]',
            "job:2: layer.layers[1].colr: did you mean color?",
        ),
        (
            'layer.fill = "solid"\n[[output]]\npath = "b.png"\npicture = "@nope"',
            "job:4: output[1].picture: no picture or layer is called nope: add [picture.nope]",
        ),
    ],
)
def test_a_mistake_is_named_once_with_its_line(text, message):
    job = f'{text}\n[viewport]\nsize = [1, 1]\n[[output]]\npath = "a.png"'
    with pytest.raises(JobError) as raised:
        api.render(job.encode(), backend="cpu")
    assert str(raised.value) == message


@pytest.mark.parametrize("way", ["shuffle", "part", "param", "list"])
def test_a_sequence_sets_the_frames_however_it_is_reached(cpu, way):
    for frame in (3, 4):
        write_image(cpu.folder / f"in.{frame}.exr", PLATE)
    path = f"{cpu.folder}/in.#.exr"
    kind, first = ("array<Picture, 1>", "p[0]") if way == "list" else ("Picture", "p")
    code = f"fn main(uv: vec2f, p: {kind}, tint: vec4f) -> vec4f {{ return sample({first}, uv); }}"
    params = {"tint": "#fff", "p": [path] if way == "list" else path}
    keys = {
        "shuffle": {"ops": [{"op": "shuffle", "channels": {"G": "B", "R": "@s.R"}}]},
        "part": {"parts": {"a": path}},
    }.get(way, {"ops": [{"op": "shader", "code": code, "params": params}]})
    output = {"path": f"{cpu.folder}/out.#.exr", **keys}
    picture = {"s": {"fill": "image", "path": path}}
    report = cpu.run({"picture": picture, "layer": cpu.image(PLATE), "output": output})
    assert sorted(each.frame for each in report.outputs) == [3, 4]


@pytest.mark.parametrize("key", ["picture", "parts"])
def test_an_output_of_a_path_needs_no_layer_and_no_named_picture(cpu, key):
    path, written = str(cpu.image(PLATE)["path"]), cpu.path("exr")
    cpu.run({"output": {"path": written, key: {"a": path} if key == "parts" else path}})
    assert np.array_equal(read_image(written)[0], PLATE)
