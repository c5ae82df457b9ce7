"""Multi-part EXR, in and out, against OpenImageIO and oiiotool."""

import subprocess
import tracemalloc

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.images.read.library import FileNodes

from ..support import assert_close, command, read_image
from .plain_exr import read_exr, same_bits
from .planes import cryptomatte, description, manifest, planes, read_parts, stacked, write_parts
from .test_channels import assert_same, render_pass

DISPLAY = {"display": (0, 0, 17, 12)}
ACESCG = {"colorInteropID": "lin_ap1_scene"}


def render(studio, **headers):
    """The picture is not in the first part, and the parts' windows and types differ."""
    parts = {
        "depth": planes("Z", (30, 20), 1),
        "beauty": planes("R G B A", seed=2, type="f2"),
        "diffuse": planes("R G B", (5, 6), 3, "f2"),
        "vectors": planes("N.R N.G N.B", seed=4),
    }
    headers = {"depth": {}, "diffuse": {}} | headers
    headers["depth"] |= DISPLAY | {"origin": (-2, -9)}
    headers["diffuse"] |= DISPLAY | {"origin": (4, 3), "lightGroup": "key"}
    path = write_parts(studio.path("exr"), parts, **headers)
    return {"fill": "image", "path": path, "part": "*"}, parts


def channels_by_part(path):
    return {name: channels for name, (channels, _) in read_parts(path).items()}


def assert_same_parts(path, expected):
    found = channels_by_part(path)
    assert [*found] == [*expected]
    for name in expected:
        assert_same(found[name], expected[name])


@pytest.mark.parametrize("compression", ["zip", "none", "piz"])
def test_all_parts_pass_on_with_their_names_windows_and_bits(studio, compression):
    layer, parts = render(studio)
    path = studio.file("exr", layer, output={"compression": compression})
    assert_same_parts(path, parts)
    assert read_parts(path)["diffuse"][1]["lightGroup"] == "key"
    assert not any("lacks" in notice for notice in studio.report.notices)
    subprocess.run(["oiiotool", "-a", layer["path"], path, "--fail", "0", "--diff"], check=True)
    for name, (_, spec) in read_parts(layer["path"]).items():
        assert read_parts(path)[name][1].roi == spec.roi


def test_parts_move_with_the_picture_and_only_it_is_graded(studio):
    layer, parts = render(studio)
    ops = [{"op": "flip", "axis": "y"}, {"op": "exposure", "stops": 1}]
    found = channels_by_part(studio.file("exr", layer | {"ops": ops}))
    assert same_bits(found["depth"]["Z"], parts["depth"]["Z"][::-1])
    assert same_bits(found["diffuse"]["G"], parts["diffuse"]["G"][::-1])
    assert_close(found["beauty"]["G"], 2 * parts["beauty"]["G"][::-1], 1e-6)


def test_each_part_is_converted_from_its_own_space_and_tagged_with_what_it_holds(cpu):
    rec709 = {"colorInteropID": "lin_rec709_scene"}
    layer, parts = render(cpu, depth=dict(ACESCG), diffuse=dict(rec709))
    path = cpu.file("exr", layer, output={"space": "linear", "depth": "float"})
    found = read_parts(path)
    assert_close(stacked(found["diffuse"][0], "RGB"), stacked(parts["diffuse"], "RGB"), 1e-6)
    alone = cpu.pixels(layer | {"part": "beauty"}, output={"space": "linear"})
    assert same_bits(stacked(found["beauty"][0], "RGBA"), alone)
    assert_same(found["vectors"][0], parts["vectors"])
    tags = [spec["colorInteropID"] for _, spec in found.values()]
    assert tags == ["lin_ap1_scene", "lin_rec709_scene", "lin_rec709_scene", "lin_ap1_scene"]


@pytest.mark.parametrize("keys", [{"part": "*"}, {"part": "beauty"}, {"part": None}])
def test_a_channel_of_any_part_can_be_named(cpu, keys):
    layer, parts = render(cpu)
    layer = {key: value for key, value in (layer | keys).items() if value}
    found = cpu.pixels(layer, output={"channels": ["Z", "depth.Z", "diffuse.G", "N.B"]})
    depth, diffuse = (
        parts["depth"]["Z"][9:21, 2:19],
        np.pad(parts["diffuse"]["G"], [(3, 4), (4, 7)]),
    )
    assert same_bits(found, np.stack([depth, depth, diffuse, parts["vectors"]["N.B"]], 2))
    assert_same(read_exr(cpu.file("exr", layer, output={"channels": ["Z"]})), parts["depth"])


def test_a_name_that_two_parts_have_must_be_told_apart(cpu):
    parts = {"rgb": planes("R G B"), "left": planes("Z", seed=1), "right": planes("Z", seed=2)}
    layer = {"fill": "image", "path": write_parts(cpu.path("exr"), parts)}
    with pytest.raises(JobError, match=r"choose from left\.Z, right\.Z"):
        cpu.pixels(layer, output={"channels": ["Z"]})


def test_parts_that_are_not_passed_on_are_told_of(cpu):
    layer, _ = render(cpu)
    cpu.file("png", layer)
    assert any("depth.Z, diffuse.R" in text for text in cpu.report.notices)
    assert len(read_parts(cpu.file("exr", layer | {"part": "beauty"}))) == 1


def test_parts_pass_on_from_over_a_plate_and_under_a_viewport(cpu):
    parts = {"beauty": planes("R G B A"), "crypto": cryptomatte()[0]}
    header = description(manifest=manifest())
    layer = {"fill": "image", "path": write_parts(cpu.path("exr"), parts, beauty=header)}
    plate = cpu.image(np.ones((12, 17, 3), "f4"))
    for size in (None, [17, 12]):
        found = read_parts(cpu.file("exr", plate, layer | {"part": "*"}, size=size))
        assert_same(found["crypto"][0], parts["crypto"])
        assert all(found["beauty"][1][name] == value for name, value in header.items())


def test_a_black_frame_has_all_parts_and_none_of_its_stand_ins_attributes(cpu):
    layer, parts = render(cpu)
    layer["path"].rename(cpu.folder / "cg.1.exr")
    layer |= {"path": cpu.folder / "cg.#.exr", "missing": "black"}
    found = read_parts(cpu.file("exr", layer, frames="2"))
    assert [*found] == [*parts] and found["diffuse"][1].getattribute("lightGroup") is None
    assert not any(
        plane.any() for name in ("depth", "vectors") for plane in found[name][0].values()
    )


def test_a_job_that_names_no_channel_reads_no_other_parts_header(cpu, monkeypatch):
    monkeypatch.setattr(FileNodes, "parts", None)
    assert cpu.pixels(render(cpu)[0] | {"part": "beauty"}).shape == (12, 17, 4)


def test_each_picture_is_a_part(studio):
    layer, channels = render_pass(studio)
    parts = {
        "Beauty": "@cg",
        "flat": {"fill": "solid", "color": [0.5, 0.25, 1]},
        "depth": {"picture": "@cg", "channels": ["Z", "id"]},
        "half.size": {"picture": "@cg", "channels": "rgb", "depth": "float"},
    }
    path = studio.file("exr", {"fill": "@cg"}, picture={"cg": layer}, output={"parts": parts})
    flat = {name: np.full((38, 50), v, "f2") for name, v in zip("RGB", (0.5, 0.25, 1), strict=True)}
    expected = [channels, flat, {name: channels[name] for name in ("Z", "id")}]
    expected.append({name: channels[name].astype("f4") for name in "RGB"})
    assert_same_parts(path, dict(zip(parts, expected, strict=True)))
    assert not any("lacks" in notice for notice in studio.report.notices)


def test_a_named_part_takes_the_place_of_one_that_is_passed_on(cpu):
    layer, parts = render(cpu)
    given = {"comp": "@cg", "again": "@cg", "diffuse": {"picture": "@cg", "channels": ["A"]}}
    path = cpu.file("exr", layer | {"name": "cg"}, output={"parts": given})
    expected = dict.fromkeys(["comp", "again"], parts["beauty"])
    expected |= {"diffuse": {"A": parts["beauty"]["A"]}}
    assert_same_parts(path, expected | {name: parts[name] for name in ("depth", "vectors")})
    assert any("diffuse.R, diffuse.G, diffuse.B;" in text for text in cpu.report.notices)


@pytest.mark.parametrize("core", [0, 1])
def test_both_of_openexrs_readers_take_parts_whose_shared_attributes_differed(cpu, core):
    pixels, timecode = np.zeros((2, 2, 3), "f2"), oiio.TypeTimeCode
    parts = {
        name: cpu.image(pixels, header=ACESCG | {"smpte:TimeCode": (timecode, (code, 0))})
        for name, code in (("a", 0x01000000), ("b", 0x02000000))
    }
    parts["alpha"] = {"picture": parts["a"], "channels": ["A"]}
    path = cpu.file("exr", parts["a"], output={"parts": parts})
    line = ["oiiotool", "--oiioattrib", "openexr:core", str(core), "-a", "--stats", path]
    subprocess.run(line, check=True)
    assert read_parts(path)["alpha"][1]["colorInteropID"] == "data"
    assert any("part b" in text and "timecode" in text for text in cpu.report.notices)


def test_bytes_do_not_depend_on_tiles_threads_or_memory(cpu):
    layer, _ = render(cpu)
    layer["ops"] = [{"op": "resize", "scale": 9}, {"op": "flip", "axis": "y"}]
    settings = ({}, {"tile": 23, "threads": 1}, {"memory": "1MB", "threads": 3})
    assert len({cpu.file("exr", layer, options=o).read_bytes() for o in settings}) == 1


def test_parts_stay_within_the_memory_that_is_planned(cpu):
    parts = {f"light{i}": planes("R G B", (1200, 500), i) for i in range(4)}
    layer = {"fill": "image", "path": write_parts(cpu.path("exr"), parts), "part": "*"}
    cpu.file("exr", layer, output={"compression": "none"})
    tracemalloc.start()
    try:
        cpu.file(
            "exr", layer, output={"compression": "none"}, options={"memory": "8MB", "threads": 1}
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20 < layer["path"].stat().st_size / 3


def test_resume_sees_a_change_or_damage_in_any_part(cpu):
    layer, path = render(cpu)[0], cpu.path("exr")

    def status(name="flat", color="#123"):
        parts = {"beauty": "@cg", name: {"fill": "solid", "color": color}}
        job = {"layer": layer | {"name": "cg"}, "output": {"path": path, "parts": parts}}
        return cpu.run(job, resume=True).outputs[0].status

    assert [status(), status()] == ["rendered", "skipped"]
    path.write_bytes(path.read_bytes()[:-1])
    assert [status(), status(color="#124"), status("other", "#124")] == ["rendered"] * 3
    assert not list(cpu.folder.glob(".*"))


JOB = """\
[[layer]]
name = "cg"
fill = "image"
path = '{path}'
part = "*"
[[output]]
path = "out/all.exr"
[output.parts]
beauty = "@cg"
Flat = {{ fill = "solid", color = "#123" }}
"""


def test_check_names_the_part_that_differs_and_a_pipe_gets_the_same_file(cpu):
    (job := cpu.path("toml")).write_text(JOB.format(path=render(cpu)[0]["path"]))
    line = "check", job, "--golden", cpu.folder / "golden", "--backend", "cpu"
    assert command(*line, "--update").returncode == 0
    changed = command(*line, "--set", "output.parts.Flat.color=#133")
    assert changed.returncode == 1 and "part Flat: " in changed.stdout + changed.stderr
    piped = command("run", job, "--backend", "cpu", "--stdout", "exr", text=False)
    assert piped.stdout == (cpu.folder / "golden/all.exr").read_bytes()


def test_a_disk_that_fills_as_the_parts_are_joined_leaves_nothing(cpu):
    resource = pytest.importorskip("resource")
    (job := cpu.path("toml")).write_text(JOB.format(path=render(cpu)[0]["path"]))
    cpu.run(job)
    most = (path := cpu.folder / "out/all.exr").stat().st_size - 1
    path.unlink()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))

    result = command("run", job, "--backend", "cpu", preexec_fn=limit)
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("extension", "output", "message"),
    [
        ("png", {"parts": {"a": "@cg"}}, "parts: only an EXR"),
        ("exr", {"parts": {}}, "expected 1 to 256 parts"),
        ("exr", {"parts": {"": "@cg"}}, "1 to 255 bytes"),
        ("exr", {"parts": {"a": "@gc"}}, r"parts\.a: no picture"),
        ("exr", {"parts": {"a": "@cg"}, "picture": "@cg"}, "either picture or parts"),
        ("exr", {"parts": {"a": "@cg"}, "split": [4, 4]}, "cannot be split"),
        (
            "exr",
            {"parts": {"a": {"picture": "@cg", "channels": ["Q"]}}},
            r"a\.channels\[1\]: ",
        ),
        ("exr", {"parts": {"a": "@cg", "b": {"fill": "solid", "size": [3, 3]}}}, r"b: .* is 3x3"),
    ],
)
def test_parts_that_cannot_be_written_are_refused(cpu, extension, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, render(cpu)[0] | {"name": "cg"}, output=output)


def test_a_file_of_one_part_passes_on_as_one(cpu):
    depth = planes("Z")
    layer = cpu.image(stacked(depth, "Z"), header={"names": ["Z"]}, part="*")
    path = cpu.file("exr", layer)
    assert_same(read_exr(path), dict.fromkeys("RGBZ", depth["Z"]))
    assert not read_image(path)[1].get_string_attribute("name")
