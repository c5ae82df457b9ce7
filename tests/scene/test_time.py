"""A layer's `frames` and `frame`. Each input's red channel holds its frame number."""

from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError
from tensor_render.pipeline.base.report import Observer, Recorder, Report
from tensor_render.pipeline.job import names
from tensor_render.pipeline.run.options import Options
from tensor_render.pipeline.run.run import Run
from tensor_render.pipeline.run.shared import Shared
from tensor_render.pipeline.run.shots import load_shots

from ..images.movies import probe
from ..support import read_image, write_image

SLIP = "{frame + 10}"
PLATE = {"fill": "image", "path": "in.####.exr"}
GREEN = {"fill": "solid", "color": [0, 1, 0]}


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_frames(frames, name="in", size=(2, 2), **header):
    for frame in frames:
        pixels = np.full((size[1], size[0], 3), (frame, 0, 0), np.float32)
        write_image(f"{name}.{frame:04}.exr", pixels, **header)


def shown(studio, *layers, **job):
    """For each frame, the number of the one that it shows; None where it is transparent."""
    found = studio.frames(*layers, size=[2, 2], output={"channels": "rgba"}, **job)
    return {frame: p[0, 0, 0] if p[0, 0, 3] else None for frame, p in sorted(found.items())}


def numbers(studio, *layers, frames="0-3", **job):
    return list(shown(studio, *layers, frames=frames, **job).values())


def refusal(*layers, output=None, options=None, **job):
    job |= {"layer": layers, "output": {"path": "out.####.exr"} | (output or {})}
    with pytest.raises(JobError) as error:
        api.render(job, backend="cpu", **options or {})
    assert not list(Path().glob("out.*"))
    return str(error.value)


def test_a_slip_and_frames_on_each_backend(studio):
    write_frames([11, 12])
    assert numbers(studio, PLATE | {"frame": SLIP, "frames": "1-2"}) == [None, 11, 12, None]


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (12, [12, 12, 12, 12]),
        ("{13 - frame}", [13, 12, 11, 10]),
        ("{10 + frame / 2}", [10, 11, 11, 12]),
        ("{10 + frame % 2}", [10, 11, 10, 11]),
        ({"keys": [[1, 10], [3, 13]]}, [10, 10, 12, 13]),
    ],
)
def test_frame_reads_only_the_files_that_it_shows(cpu, frame, expected):
    write_frames(set(expected))
    assert numbers(cpu, PLATE | {"frame": frame}) == expected


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (2, [2]),
        ("2-", [2, 3]),
        ("-1", [0, 1]),
        ("0,3-", [0, 3]),
        ("3-1x2", [1, 3]),
        ([1, "{1 + 2}-"], [1, 3]),
    ],
)
def test_frames_read_only_the_files_that_they_show(cpu, frames, expected):
    write_frames(expected)
    found = numbers(cpu, PLATE | {"frames": frames})
    assert found == [frame if frame in expected else None for frame in range(4)]


def test_a_minus_is_a_sign_in_a_job_with_frames_below_zero(cpu):
    assert numbers(cpu, GREEN | {"frames": "-1"}, frames="-2-1") == [None, 0, None, None]
    assert numbers(cpu, GREEN | {"frames": "--1"}, frames="-2-1") == [0, 0, None, None]


def group(*layers, **keys):
    return {"fill": "group", "layers": layers, **keys}


@pytest.mark.parametrize(
    ("layers", "pictures"),
    [
        ([{"fill": "@a"}], {"a": PLATE | {"frame": SLIP}}),
        ([{"fill": "@a", "frame": SLIP}], {"a": PLATE}),
        ([{"fill": "@a", "frame": "{frame + 4}"}], {"a": PLATE | {"frame": "{frame + 6}"}}),
        ([{"fill": "@a", "frame": SLIP}], {"a": {"fill": "@b"}, "b": PLATE}),
        ([PLATE | {"name": "a", "visible": False}, {"fill": "@a", "frame": SLIP}], {}),
        ([group(PLATE | {"frame": SLIP})], {}),
        ([group(PLATE | {"frames": "10-"}, frame=SLIP)], {}),
        ([group({"fill": "@a"}, frame=SLIP)], {"a": PLATE}),
        ([group(PLATE | {"name": "a", "visible": False}, {"fill": "@a", "frame": SLIP})], {}),
        ([GREEN | {"ops": [{"op": "draw", "picture": PLATE | {"frame": SLIP}}]}], {}),
        ([GREEN | {"ops": [{"op": "draw", "picture": "@a"}], "frame": SLIP}], {"a": PLATE}),
    ],
)
def test_a_slip_wherever_a_layer_may_stand(cpu, layers, pictures):
    write_frames(range(10, 14))
    assert numbers(cpu, *layers, picture=pictures) == [10, 11, 12, 13]
    Path("in.0012.exr").unlink()
    assert "has no frame 12 (in.0012.exr)" in refusal(
        *layers, picture=pictures, frames="0-3", viewport={"size": [2, 2]}
    )


def test_one_picture_at_several_frames_at_once(cpu):
    write_frames(range(6))
    echoes = [{"fill": "@a", "blend": "add", "frame": frame} for frame in ("{frame + 2}", 1)]
    assert numbers(cpu, {"fill": "@a"}, *echoes, picture={"a": PLATE}) == [3, 5, 7, 9]


def test_below_is_frozen_and_adjusted_in_some_frames(cpu):
    write_frames(range(6))
    brighter = {"fill": "@below", "frames": "1-2", "ops": [{"op": "exposure", "stops": 3}]}
    frozen = {"fill": "@below", "frames": "4-", "frame": 2}
    assert numbers(cpu, PLATE, brighter, frozen, frames="0-5") == [0, 8, 16, 3, 16, 16]


def test_content_follows_frame_and_placing_does_not(cpu):
    for frame in (10, 11):
        write_image(f"matte.{frame:04}.exr", np.full((2, 2, 3), 0.5 ** (frame - 9), np.float32))
    layer = {
        "fill": "solid",
        "color": ["{frame}", 0, 0],
        "ops": [{"op": "exposure", "stops": {"keys": [[10, 0], [11, 1]]}}],
        "mask": "matte.####.exr",
        "opacity": {"keys": [[0, 1], [1, 0.5]]},
        "frame": SLIP,
    }
    assert numbers(cpu, layer, frames="0-1") == pytest.approx([10 / 2, 11 * 2 / 4 / 2], 1e-6)


def test_noise_shaders_and_animations_follow_frame(cpu):
    first, *others = (Image.new("RGB", (2, 2), (50 * index, 0, 0)) for index in range(5))
    first.save("moving.png", save_all=True, append_images=others)
    code = "fn main(frame: i32, time: f32) -> vec4f { return vec4f(f32(frame) + time, 0, 0, 1); }"
    for fill in (
        {"fill": "noise", "evolve": 5},
        {"fill": "shader", "code": code},
        {"fill": "image", "path": "moving.png"},
    ):
        plain = numbers(cpu, fill, frames="0-4")
        assert len(set(plain)) == 5
        assert numbers(cpu, fill | {"frame": 3}) == [plain[3]] * 4
        named = [{"fill": "@a"}, {"fill": "@a", "frame": "{frame + 1}", "blend": "add"}]
        expected = np.add(plain[:4], plain[1:])
        assert numbers(cpu, *named, picture={"a": fill}) == pytest.approx(expected, 1e-6)


def test_keys_need_make_sense_only_within_frames(cpu):
    fading = GREEN | {"color": [8, 0, 0], "frames": "2-3", "opacity": "{(frame - 1) / 2}"}
    assert numbers(cpu, fading, frames="0-4") == [None, None, 4, 8, None]


def test_a_name_is_transparent_outside_its_frames(cpu):
    write_image("matte.0001.exr", np.full((2, 2, 3), 0.25, np.float32))
    matte = {"fill": "image", "path": "matte.####.exr", "frames": 1}
    red = {"fill": "solid", "color": [8, 0, 0]}
    for mask in ("@a", "@b", matte):
        found = numbers(cpu, red | {"mask": mask}, picture={"a": matte, "b": {"fill": "@a"}})
        assert found == [None, pytest.approx(2, 1e-6), None, None]


def test_an_operator_does_nothing_outside_its_frames(cpu):
    holdout = GREEN | {"blend": "destination-in", "opacity": 0, "frames": 1}
    assert numbers(cpu, GREEN, holdout) == [0, None, 0, 0]


def test_a_layer_that_is_never_drawn_needs_no_files(cpu):
    write_frames(range(4))
    later = {"fill": "image", "path": "absent.####.exr", "frames": "100-"}
    drawing = {"ops": [{"op": "draw", "picture": later}]}
    assert numbers(cpu, PLATE | drawing, later, later | {"path": "absent.png"}) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("layers", "channels"),
    [
        ([PLATE | {"frames": "1-"}], 4),
        ([{"fill": "@a"}], 4),
        ([GREEN, PLATE | {"frames": "1-"}], 3),
        ([GREEN, PLATE | {"frames": 1, "blend": "destination-out"}], 4),
    ],
)
def test_all_frames_have_the_same_channels(cpu, layers, channels):
    write_frames([1, 2])
    job = {"frames": "0-2", "picture": {"a": PLATE | {"frames": "1-"}}}
    assert {p.shape[2] for p in cpu.frames(*layers, size=[2, 2], **job).values()} == {channels}


def test_the_nearest_frame_sets_the_canvas(cpu):
    write_frames([11], size=(5, 3))
    write_frames([12], size=(7, 4))
    layers = [{"fill": "@a", "frames": "1-2"}, GREEN | {"frames": 0}]
    job = {"picture": {"a": PLATE | {"frame": SLIP}}, "layer": layers, "frames": "0-3"}
    cpu.run(job | {"output": {"path": "out.#.exr"}})
    found = [read_image(f"out.{frame}.exr")[0] for frame in range(4)]
    assert [pixels.shape[:2] for pixels in found] == [(3, 5), (3, 5), (4, 7), (4, 7)]
    assert [list(pixels[0, 0]) for pixels in found] == [
        [0, 1, 0, 1],
        [11, 0, 0, 1],
        [12, 0, 0, 1],
        [0, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([PLATE | {"frame": "{frame - 991}"}], {1001: 10, 1002: 11, 1003: 12}),
        ([PLATE | {"name": "a", "frame": "{frame - 1 + a.first}"}], {1: 10, 2: 11, 3: 12}),
        ([group(PLATE | {"frame": "{frame * 2}"}, frame="{frame + 5}")], {0: 10, 1: 12}),
        ([PLATE | {"frame": "{12 - frame}"}], {0: 12, 1: 11, 2: 10}),
        ([PLATE | {"frame": {"keys": [[4, 12], [5, 10]]}}], {4: 12, 5: 10}),
        ([PLATE | {"frame": 11}], {0: 11}),
        ([PLATE | {"frame": 11}, PLATE | {"frames": "12-"}], {10: 11, 11: 11, 12: 12}),
    ],
)
def test_frames_follow_from_the_files(cpu, layers, expected):
    write_frames(range(10, 13))
    assert shown(cpu, *layers) == expected


def test_missing_frames_are_those_of_the_source(cpu):
    write_frames([10, 11, 13])
    assert numbers(cpu, PLATE | {"frame": SLIP, "missing": "hold"}) == [10, 11, 11, 13]
    layer = PLATE | {"frame": SLIP, "missing": "skip"}
    report = cpu.run({"layer": layer, "output": {"path": "out.#.exr"}})
    assert [output.frame for output in report.outputs if output.status == "skipped"] == [2]


def test_the_files_that_are_read_are_protected_and_no_others(cpu):
    write_frames(range(10, 14))
    layer, one = PLATE | {"frame": SLIP}, {"frames": "0"}
    for options in (one, {}):
        output = {"path": "in.{frame + 13:04}.exr"}
        assert "in.0013.exr is one of the job's inputs" in refusal(
            layer, frames="0-3", output=output, options=options
        )
    cpu.run({"layer": layer, "frames": "0-3", "output": {"path": "in.####.exr"}}, **one)
    assert read_image("in.0000.exr")[0][0, 0, 0] == 10


def test_shots_that_agree_in_their_first_frame_check_their_own_files():
    write_frames([10, 11])
    pictures = {"a": {"fill": "@b", "frame": {"keys": [[0, 10], [1, "{end}"]]}}, "b": PLATE}
    settings = {"output": {"path": "out.{end}.#.exr"}, "options": {"each": {"end": [11, 12]}}}
    assert "has no frame 12" in refusal({"fill": "@a"}, picture=pictures, frames="0-1", **settings)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"frames": "1-x"}, "layer[1].frames: '1-x' is not a frame range"),
        ({"frames": "{frame}-"}, "layer[1].frames: this cannot change from frame to frame"),
        ({"frame": "soon"}, "layer[1].frame: expected a finite number"),
        ({"frame": 1e9}, "layer[1].frame: must be at most 999999999"),
        ({"frame": "{10 + 0 / (3 - frame)}"}, "layer[1].frame: {10 + 0 / (3 - frame)} divides by"),
        ({"mask": "@a", "name": "a", "frame": SLIP}, "in a circle: a > a"),
    ],
)
def test_mistakes(keys, message):
    write_frames([10])
    assert message in refusal(PLATE | keys, frames="0-3")


def test_pictures_from_ever_more_frames_are_refused(monkeypatch):
    monkeypatch.setattr(names, "MAX_RETIMED", 100)
    pictures = {"0": GREEN}
    for depth in range(8):
        halves = ({"fill": f"@{depth}", "frame": f"{{2 * frame + {odd}}}"} for odd in (0, 1))
        pictures[str(depth + 1)] = group(*halves)
    assert "at most 100000 pictures from other frames" in refusal({"fill": "@8"}, picture=pictures)


def test_a_frame_that_cannot_be_reversed_needs_frames():
    write_frames([10])
    assert "set frames" in refusal(PLATE | {"frame": "{10 + frame % 2}"})


def packed(text):
    return oiio.TypeTimeCode, (
        int(text.replace(":", "").replace(";", ""), 16) | 64 * (";" in text),
        0,
    )


def timecodes(*layers, frames, **job):
    """What a burn-in of `{timecode}` says in each frame."""
    output = {"path": "out.#.exr", "ops": [{"op": "text", "text": "{timecode}"}]}
    job |= {"layer": layers, "frames": frames, "output": output}
    options = Options(backend="cpu")
    run = Run(load_shots(job, options), options, Shared(Recorder(Report(), Observer())))
    (shot,) = run.check_shaders().checked.values()
    built = (shot.scene.build(frame, lambda render: render.output) for frame in shot.job.frames)
    return [each.deliveries[0].output.ops[0].text for each in built]


@pytest.mark.parametrize(
    ("fps", "before", "own", "after"),
    [
        (24, "00:59:59:23", "01:00:00:00", "01:00:00:01"),
        (25, "23:59:59:24", "00:00:00:00", "00:00:00:01"),
        ("30000/1001", "01:00:59;29", "01:01:00;02", "01:01:00;03"),
        ("30000/1001", "01:09:59;29", "01:10:00;00", "01:10:00;01"),
        (24, "01:00:59;28", "01:00:59;29", "01:01:00;02"),
    ],
)
def test_timecode_counts_on_outside_frames(cpu, fps, before, own, after):
    write_frames([11], **{"smpte:TimeCode": packed(own)})
    layers = {"fill": "@a", "frames": 1}, GREEN | {"frames": 0}
    job = {"picture": {"a": PLATE | {"frame": SLIP}}, "frames": "0-2", "fps": fps}
    assert timecodes(*layers, **job) == [before, own, after]
    cpu.run(job | {"layer": layers, "output": {"path": "out.#.exr"}})
    written = [read_image(f"out.{frame}.exr")[1]["smpte:TimeCode"] for frame in range(3)]
    assert written == [packed(text)[1] for text in (before, own, after)]


def test_timecode_is_counted_from_the_source_frame_if_the_file_has_none():
    write_frames([48])
    layer = PLATE | {"frame": "{frame + 47}", "frames": "1-"}
    assert timecodes(layer, frames="0-1") == ["00:00:01:23", "00:00:02:00"]


def test_timecode_follows_the_sequence_whose_turn_it_is():
    write_image("slate.png", np.zeros((2, 2, 3), np.uint8))
    write_frames([1], "a", **{"smpte:TimeCode": packed("01:00:00:05")})
    write_frames([2], "b", **{"smpte:TimeCode": packed("07:00:00:00")})
    paths = "slate.png", "a.####.exr", "b.####.exr"
    layers = [{"fill": "image", "path": path, "frames": i} for i, path in enumerate(paths)]
    assert timecodes(*layers, frames="0-2") == ["01:00:00:04", "01:00:00:05", "07:00:00:00"]


def test_timecode_within_a_retimed_layer_is_its_own(cpu):
    write_frames([0], "a", size=(96, 16), **{"smpte:TimeCode": packed("01:00:00:05")})
    write_frames([10], size=(96, 16), **{"smpte:TimeCode": packed("07:00:00:00")})

    def burnt(text, fill, through_name):
        layer = fill | {"ops": [{"op": "text", "text": text, "size": 12}]}
        top = ({"fill": "@a"} if through_name else layer) | {"frame": SLIP}
        return cpu.pixels(PLATE | {"path": "a.####.exr"}, top, picture={"a": layer}, frames=0)

    for fill, expected in ((PLATE, "07:00:00:00"), (GREEN, "00:00:00:10")):
        for through_name in (False, True):
            assert np.array_equal(*(burnt(t, fill, through_name) for t in ("{timecode}", expected)))


@pytest.mark.parametrize(
    ("header", "expected"),
    [({}, "00:00:01:23"), ({"smpte:TimeCode": packed("01:00:00:00")}, "00:59:59:23")],
)
def test_a_movie_starts_at_the_timecode_of_its_slate(cpu, header, expected):
    write_frames([48], **header)
    layer = PLATE | {"frame": "{frame + 47}", "frames": "1-"}
    path = cpu.file("mov", layer, size=[32, 32], frames="0-1")
    assert probe(path)["video"]["tags"]["timecode"] == expected


def test_an_output_of_a_picture_needs_its_files_only_in_its_own_frames(cpu):
    write_frames([11, 12])
    plates = {"path": "plate.#.exr", "picture": "@a", "frames": "1-"}
    job = {"picture": {"a": PLATE | {"frame": SLIP}}, "layer": {"fill": "@a", "frames": "1-"}}
    report = cpu.run(job | {"frames": "0-2", "output": [plates, {"path": "review.#.exr"}]})
    assert len(report.outputs) == 5
    assert [read_image(f"plate.{frame}.exr")[0][0, 0, 0] for frame in (1, 2)] == [11, 12]


def test_a_timecode_of_another_rate_is_refused():
    write_frames([1], **{"smpte:TimeCode": packed("01:00:00:24")})
    assert "not one of 24 frames a second; set fps" in refusal(PLATE | {"frames": 1}, frames="0-1")


def test_a_prepared_job_follows_both_keys():
    write_frames([11, 12])
    with api.Renderer(backend="cpu") as renderer:
        job = renderer.prepare({"layer": PLATE | {"frame": SLIP, "frames": "1-2"}, "frames": "0-3"})
        assert [job.array(frame)[0, 0, 0] for frame in (2, 0, 1, 3, 2)] == [12, 0, 11, 0, 12]
