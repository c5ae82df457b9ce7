"""Variables, frames, keyframes, includes, presets and viewports."""

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.language.presets import built_in

from ..support import assert_close, one_pixel, random_picture, read_image, write_image

BASE = {"viewport": {"size": [2, 2]}, "layer": {"fill": "solid"}}


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paths(path, **job):
    plan = api.plan(BASE | {"output": {"path": path}} | job, backend="cpu")
    return [output["path"] for output in plan["outputs"]]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("a.{frame:04}.png", "a.0007.png"),
        ("shot2####.exr", "shot20007.exr"),
        ("sh010-%04d.exr", "sh010-0007.exr"),
        ("btn@2x.##.PNG", "btn@2x.07.PNG"),
        ("{{{frame}}}/{viewport}-{output}.png", "{7}/2x2-1.png"),
        ("{take:03}{odd}.png", "005{take}#.png"),
        ("{timecode}.png", "00:00:00:07.png"),
    ],
)
def test_paths(pattern, expected):
    assert paths(pattern, frames=7, vars={"take": 5, "odd": "{take}#"}) == [expected]


@pytest.mark.parametrize(
    ("job", "frames"),
    [
        ({}, ["0000"]),
        ({"frames": "-2-1"}, ["-002", "-001", "0000", "0001"]),
        ({"frames": "1-5x2, 9"}, ["0001", "0003", "0005", "0009"]),
        ({"duration": "100ms", "fps": 25}, ["0000", "0001", "0002", "0003"]),
        ({"duration": "100ms", "fps": "24000/1001", "loop": True}, ["0000", "0001"]),
    ],
)
def test_frames(job, frames):
    assert paths("####.png", **job) == [f"{frame}.png" for frame in frames]


def plates(*frames):
    for frame in frames:
        write_image(f"in/p.{frame:04}.exr", one_pixel(frame, 0, 0))
    return {"fill": "image", "path": "in/p.####.exr"}


def test_a_gap_is_named_before_anything_renders(cpu):
    with pytest.raises(JobError, match=r"no frame 3 \(in/p.0003.exr\); set missing"):
        cpu.frames(plates(1, 2, 4), size=[1, 1])
    assert not list(cpu.folder.glob("*.npy"))


@pytest.mark.parametrize(("missing", "third"), [("hold", 2), ("black", 0)])
def test_missing_frames_can_be_filled(cpu, missing, third):
    frames = cpu.frames(plates(1, 2, 4) | {"missing": missing}, size=[1, 1])
    assert {frame: pixels[0, 0, 0] for frame, pixels in frames.items()} == {
        1: 1,
        2: 2,
        3: third,
        4: 4,
    }


def test_missing_frames_can_be_skipped(cpu):
    report = cpu.run({"layer": plates(1, 3) | {"missing": "skip"}, "output": {"path": "o#.png"}})
    assert [output.status for output in report.outputs] == ["rendered", "skipped", "rendered"]
    assert sorted(path.name for path in cpu.folder.glob("o*")) == ["o1.png", "o3.png"]


def test_an_output_may_take_only_some_frames(cpu):
    outputs = [{"path": "all#.png"}, {"path": "poster.png", "frames": 2}]
    cpu.run(BASE | {"frames": "1-3", "output": outputs})
    assert len(list(cpu.folder.iterdir())) == 4


def levels(cpu, value, **job):
    layer = {"fill": "solid", "color": [1, 1, 1], "opacity": value}
    return [pixels[0, 0, 3] for pixels in cpu.frames(layer, size=[1, 1], **job).values()]


@pytest.mark.parametrize(
    ("ease", "expected"),
    [
        ("linear", [0, 0.25, 0.5, 0.75, 1]),
        ("ease", [0, 0.40851, 0.80240, 0.96046, 1]),
        ("ease-in", [0, 0.09346, 0.31536, 0.62186, 1]),
        ("ease_out", [0, 0.37814, 0.68464, 0.90654, 1]),
        ("ease-in-out", [0, 0.12916, 0.5, 0.87084, 1]),
        ("cubic-bezier(0.333333, 0, 0.666667, 1)", [0, 0.15625, 0.5, 0.84375, 1]),
        ("steps(2)", [0, 0, 0.5, 0.5, 1]),
        ("steps(2, jump-start)", [0.5, 0.5, 1, 1, 1]),
    ],
)
def test_easing(cpu, ease, expected):
    assert_close(
        levels(cpu, {"keys": [[0, 0], [4, 1]], "ease": ease}, frames="0-4"), expected, 1e-5
    )


def test_time_counts_from_the_jobs_first_frame_whichever_are_rendered(cpu):
    keys = {"keys": [[102, 0], ["1s", 1]]}
    assert levels(cpu, keys, frames="101-106", fps=3) == [0, 0, 0.5, 1, 1, 1]
    assert levels(cpu, keys, frames="101-106", fps=3, options={"frames": "103"}) == [0.5]


def test_keyframed_colours_and_lengths_mix_their_kinds(cpu):
    layer = {
        "fill": "solid",
        "color": {"keys": [[0, "#f00"], [2, [0, 0, 3]]]},
        "size": [1, 1],
        "at": {"keys": [[0, [0, 0]], [2, ["50%", 0]]]},
    }
    assert cpu.frames(layer, size=[8, 1], frames="0-2")[1][0, 2].tolist() == [0.5, 0, 1.5, 1]


def test_a_lone_variable_keeps_its_type(cpu, monkeypatch):
    monkeypatch.setenv("STOPS", "1")
    layer = {
        "fill": "solid",
        "color": "{tint}",
        "ops": [{"op": "exposure", "stops": "{env.STOPS}"}],
    }
    found = cpu.pixels(layer, viewport={"size": "{size}"}, vars={"tint": [1, 2, 3], "size": [3, 1]})
    assert found.tolist() == [[[2, 4, 6]] * 3]


def test_includes_merge_and_keep_their_own_folder(cpu, tmp_path):
    write_image("show/plate.exr", one_pixel(1, 1, 1))
    (tmp_path / "show/base.toml").write_text(
        'vars = { stops = 1, name = "a" }\n'
        'presets = { lift = [{ op = "exposure", stops = "{stops}" }] }\n'
        '[layer]\nfill = "image"\npath = "plate.exr"\n[output]\npath = "{name}.npy"\n'
    )
    (tmp_path / "shot.toml").write_text(
        'include = ["show/base.toml"]\nvars = { stops = 2 }\n'
        '[[layer]]\nfill = "solid"\ncolor = [1, 0, 0]\nblend = "ADD"\nops = ["lift"]\n'
    )
    cpu.run("shot.toml")
    assert np.load("show/a.npy").ravel().tolist() == [5, 1, 1]


def test_an_include_cycle_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('include = "b.toml"')
    (tmp_path / "b.toml").write_text('include = "a.toml"')
    with pytest.raises(JobError, match="includes itself"):
        api.plan("a.toml")


def test_several_viewports(cpu):
    viewports = [{"name": "a", "size": [4, 2], "space": "p3"}, {"preset": "watch"}]
    outputs = [{"path": "{viewport}.png"}, {"path": "only.npy", "viewports": ["a"]}]
    cpu.run({"viewport": viewports, "layer": {"fill": "solid", "color": "#f00"}, "output": outputs})
    assert read_image("a.png")[0][0, 0].tolist() == [234, 51, 35]
    assert read_image("watch.png")[0].shape == (484, 396, 3)
    assert np.load("only.npy").shape == (1, 2, 4, 3)


def test_physical_size_is_the_files_resolution(cpu):
    viewport = {"size": [600, 300], "physical": ["2in", "1in"]}
    half = {"ops": [{"op": "resize", "scale": 0.5}]}
    assert Image.open(cpu.file("png", BASE["layer"], viewport=viewport)).info[
        "dpi"
    ] == pytest.approx((300, 300), abs=0.02)
    assert Image.open(cpu.file("png", BASE["layer"], viewport=viewport, output=half)).info[
        "dpi"
    ] == pytest.approx((150, 150), abs=0.02)


@pytest.mark.parametrize("extension", ["exr", "png"])
def test_panels_make_up_the_picture(cpu, extension):
    layer = cpu.image(random_picture(25, 14))
    output = {"path": f"p{{row}}{{col}}.{extension}", "split": [10, 8]}
    cpu.run({"layer": layer, "output": output}, tile=5)
    rows = [
        np.hstack([read_image(f"p{row}{col}.{extension}")[0] for col in range(3)])
        for row in range(2)
    ]
    assert np.array_equal(np.vstack(rows), read_image(cpu.file(extension, layer))[0])


@pytest.mark.parametrize("kind", ["viewport", "layer", "ops", "output"])
def test_every_preset_renders(cpu, kind):
    assert len(built_in(kind)) >= 5
    pictures = set()
    for name, preset in built_in(kind).items():
        extension = next((e for e in ("exr", "npy") if e in preset["description"].lower()), "png")
        job = {"viewport": {"size": [32, 32]}, "layer": {"preset": "fire"}}
        job["output"] = {"path": cpu.path(extension)}
        if kind == "viewport":
            assert api.plan(job | {kind: {"preset": name}}, backend="cpu")["formats"][0][
                "size"
            ] == tuple(preset["size"])
            continue
        job["output" if kind == "ops" else kind] |= (
            {"ops": [name]} if kind == "ops" else {"preset": name}
        )
        cpu.run(job)
        pictures.add(job["output"]["path"].read_bytes())
    assert len(pictures) == len(built_in(kind)) * (kind != "viewport")


def test_a_later_larger_frame_cannot_write_two_panels_to_one_file(cpu):
    for frame, width in ((1, 2), (2, 4)):
        write_image(f"in.{frame}.exr", random_picture(width, 1))
    job = {"layer": {"fill": "image", "path": "in.#.exr"}}
    with pytest.raises(api.RenderError, match=r"frame 2.*share a file"):
        cpu.run(job | {"output": {"path": "o#.exr", "split": [2, 2]}})
    report = cpu.run(job | {"output": {"path": "o#{col}.exr", "split": [2, 2]}})
    assert [output.path for output in report.outputs] == ["o10.exr", "o20.exr", "o21.exr"]


@pytest.mark.parametrize("keys", [{"viewports": []}, {"frames": 7}])
def test_an_output_that_would_write_nothing_is_refused(keys):
    with pytest.raises(JobError, match=next(iter(keys))):
        api.plan(BASE | {"output": {"path": "o.png"} | keys})


def test_keys_may_come_from_a_variable(cpu):
    job = {"frames": "0-2", "vars": {"fade": [[0, 0], [2, 1]]}}
    assert levels(cpu, {"keys": "{fade}"}, **job) == [0, 0.5, 1]


def test_the_timecode_in_a_path_follows_the_frame():
    assert paths("{timecode}.png", frames="24-25", fps=25) == ["00:00:00:24.png", "00:00:01:00.png"]


def test_dither_does_not_depend_on_how_the_path_is_spelled(cpu):
    def written(path):
        job = {"viewport": {"size": [64, 64]}, "layer": {"fill": "gradient"}}
        cpu.run(job | {"output": {"path": path, "dither": True}})
        return (cpu.folder / "d.png").read_bytes()

    assert written("d.png") == written("./d.png")
