"""`{NAME.width}` and the other fields of a named image."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError, RenderError
from tensor_render.pipeline.base.files import Files
from tensor_render.pipeline.base.memo import Memo
from tensor_render.pipeline.job.job import Job
from tensor_render.pipeline.language.source import load_table

from ..images.movies import ffmpeg
from ..support import write_image

PLATE = {"fill": "image", "path": "cam/in.####.exr"}


def write_frame(frame, **attributes):
    attributes = {
        "reelName": "A001 {frame}",
        "level": frame / 100,
        "Camera Make": "ARRI",
        "cam:iso": 800,
        "FramesPerSecond": (oiio.TypeRational, (24000, 1001)),
        "smpte:TimeCode": (oiio.TypeTimeCode, (0x01000000 + frame - 10, 0)),
    } | attributes
    write_image(f"cam/in.{frame:04}.exr", np.zeros((3, 5, 3), np.float32), **attributes)


@pytest.fixture(autouse=True)
def footage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for frame in (10, 11, 12):
        write_frame(frame)


def texts(layer, frames=(11,), folder=Path(), **tables):
    """The text of the last op of the job's one layer."""
    table = {"picture": {"plate": PLATE}, "layer": layer, "output": {"path": "o.#.exr"}} | tables
    job = Job(load_table(table, "job", folder), {}, Files(), Memo())
    return [job.renders(frame)[0].layers[0].ops[-1].text for frame in frames]


def writing(text, **keys):
    return {"fill": "solid", "ops": [{"op": "text", "text": text}]} | keys


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{plate.width}x{plate.height:03}", "5x003"),
        ("{plate.first}-{plate.last} {plate.last-plate.first + 1}", "10-12 3"),
        ("{plate.path}", "cam/in.0011.exr"),
        ("{plate.timecode} {plate.meta.smpte:TimeCode}", "01:00:00:01 01:00:00:01"),
        ("{plate.meta.reelName} {plate.meta.REELNAME}", "A001 {frame} A001 {frame}"),
        ("{plate.meta.level} {plate.meta.level:.3f} {plate.meta.level * 100}", "0.11 0.110 11"),
        ("{plate.meta.Camera Make}", "ARRI"),
        ("{plate.meta.cam:iso} {plate.meta.cam:iso:05} {plate.meta.cam:iso / 2}", "800 00800 400"),
        ("{plate.meta.FramesPerSecond} {plate.meta.compression}", "24000/1001 zip"),
    ],
)
def test_fields(text, expected, tmp_path):
    assert texts(writing(text)) == texts(writing(text), folder=tmp_path) == [expected]


def test_the_size_is_that_of_the_upright_picture():
    write_image("turned.tif", np.zeros((3, 5, 3), np.uint8), Orientation=6)
    pictures = {"a": {"fill": "image", "path": "turned.tif"}}
    found = texts(writing("{a.width}x{a.height} {a.first}-{a.last}"), picture=pictures)
    assert found == ["3x5 0-0"]


def test_fields_follow_names_groups_and_frame():
    text, expected = "{a.path}", ["cam/in.0010.exr", "cam/in.0011.exr"]
    slip, inner = {"frame": "{frame + 10}"}, PLATE | {"name": "inner", "visible": False}
    group = {"fill": "group", "layers": [{"fill": "solid"}, inner, {"fill": "@inner"} | slip]}
    for pictures in ({"a": PLATE | slip}, {"a": {"fill": "@b"} | slip, "b": PLATE}, {"a": group}):
        assert texts(writing(text), (0, 1), picture=pictures) == expected
    assert texts(writing(text, **slip), (0, 1), picture={"a": PLATE}) == expected
    assert texts(writing(text, name="a", **PLATE, **slip), (0, 1)) == expected


def test_beyond_its_files_the_nearest_one_answers():
    found = texts(writing("{plate.meta.level} {plate.timecode}"), (9, 14))
    assert found == ["0.1 00:59:59:23", "0.12 01:00:00:04"]


def test_a_movie_gives_its_fields_also_before_and_after_its_pictures():
    source = "-f", "lavfi", "-i", "color=size=32x16:rate=30000/1001", "-frames", "3"
    ffmpeg(*source, "-timecode", "01:01:00;02", "-c:v", "prores", "in.mov")
    pictures = {"a": {"fill": "image", "path": "in.mov", "frame": "{frame - 1001}"}}
    layer = writing("{a.first}-{a.last} {a.width} {a.timecode}")
    assert texts(layer, (1000, 1002, 1004), picture=pictures) == [
        f"0-2 32 {timecode}" for timecode in ("01:00:59;29", "01:01:00;03", "01:01:00;05")
    ]


def test_a_variable_wins_and_a_plain_one_of_the_same_name_does_no_harm():
    assert texts(writing("{plate.width}"), vars={"plate": {"width": 9}}) == ["9"]
    assert texts(writing("{plate} {plate.width}"), vars={"plate": "x"}) == ["x 5"]


def test_fields_set_frames_sizes_and_paths(cpu):
    job = {
        "frames": "1-{1 + plate.last - plate.first}",
        "fps": "{plate.meta.FramesPerSecond}",
        "viewport": {"size": ["{plate.width * 2}", "{plate.height}"]},
        "picture": {"plate": PLATE | {"frame": "{frame - 1 + plate.first}"}},
        "layer": {
            "fill": "solid",
            "color": ["{plate.meta.level}", 0, 0],
            "size": ["{plate.width}", "{plate.height}"],
            "at": [0, 0],
        },
        "output": {"path": "{plate.meta.Camera Make}.#.npy"},
    }
    cpu.run(job)
    for frame in (1, 2, 3):
        expected = [np.float32((frame + 9) / 100)] * 5 + [0] * 5
        assert np.array_equal(np.load(f"ARRI.{frame}.npy")[0, :, :, 0], [expected] * 3)


def test_a_changed_header_reaches_resume_and_prepared_jobs(cpu):
    job = {
        "frames": "10-12",
        "viewport": {"size": [1, 1]},
        "picture": {"plate": PLATE, "still": PLATE | {"path": "cam/in.0010.exr"}},
        "layer": {"fill": "solid", "color": ["{plate.meta.level}", "{still.meta.cam:iso}", 0]},
        "output": {"path": "out.#.exr", "depth": "float"},
    }
    cpu.run(job)
    with api.Renderer(backend="cpu") as renderer:
        prepared = renderer.prepare(job)
        assert prepared.array(11)[0, 0, 0] == np.float32(0.11)
        write_frame(11, level=0.5)
        assert prepared.array(11)[0, 0, 0] == 0.5
        report = cpu.run(job, resume=True)
        assert [output.frame for output in report.outputs if output.status == "rendered"] == [11]
        write_frame(10, **{"cam:iso": 400})
        assert prepared.array(11)[0, 0, 1] == 400


def test_a_file_that_only_a_field_reads_is_protected(cpu):
    job = {"picture": {"plate": PLATE}, "layer": writing("{plate.path}"), "frames": "10-12"}
    job |= {"viewport": {"size": [1, 1]}, "output": {"path": "cam/in.0012.exr", "frames": 10}}
    with pytest.raises(JobError, match="one of the job's inputs"):
        cpu.run(job)


def test_an_output_path_may_not_change_with_the_header(cpu):
    job = {"layer": PLATE | {"name": "plate"}, "output": {"path": "{plate.meta.level}.#.exr"}}
    with pytest.raises(RenderError, match="its fields must hold for all frames"):
        cpu.run(job)
    assert not Path("0.11.11.exr").exists()


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("cam/in.####.exr", "{a.meta.reelNmae}", "6: .*has no attribute reelNmae: did you mean"),
        ("cam/in.####.exr", "{a.meta.cam:isp + 1}", "6: .*no attribute cam:isp: did you mean"),
        ("cam/in.####.exr", "{a.widht}", "6: .*a has no field widht: did you mean width"),
        ("cam/in.####.exr", "{c.width}", r"6: .*picture.c holds no image"),
        ("cam/in.####.exr", "{d.width}", r"6: .*\{d.width\} is not defined"),
        ("{b.path}", "", r"[23]: .*in a circle: [ab].path > [ab].path > [ab].path"),
        ("absent.####.exr", "{a.first}", "2: picture.a.path: no file matches absent"),
        ("absent.exr", "{a.width}", "2: picture.a.path: absent.exr does not exist"),
    ],
)
def test_mistakes_have_their_lines(path, text, message):
    job = f"""frames = 10
        picture.a = {{ fill = "image", path = "{path}" }}
        picture.b = {{ fill = "image", path = "{{a.path}}" }}
        picture.c = {{ fill = "solid" }}
        viewport = {{ size = [2, 2] }}
        layer = {{ fill = "solid", ops = [{{ op = "text", text = "{text}" }}] }}
        output = {{ path = "out.exr" }}"""
    with pytest.raises(JobError, match=f"job:{message}"):
        api.plan(job.encode(), backend="cpu")
