"""The recipe that takes camera files and a shot list to plates and movies, checked from outside."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
import PyOpenColorIO as ocio
import pytest
from tensor_render.pipeline import api

from .support import contents, invoke, needs_program, posix, report_of, with_status
from .test_recipes import blocks, shell

SAMPLE = Path(__file__).parents[2] / "samples/turnover"
HEADING = "From camera files to plates and movies"
WIDTH, HEIGHT = 480, 270
# The reel, the first handle's camera frame, and how many plates there are.
SHOTS = {"sh010": ("A001", 86402, 16), "sh020": ("B002", 820800, 13)}
pytestmark = posix


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """The recipe's commands, on smaller pictures."""
    needs_program("ffmpeg")
    folder = tmp_path_factory.mktemp("samples") / "turnover"
    shutil.copytree(SAMPLE, folder, ignore=shutil.ignore_patterns("out"))
    shutil.copy(SAMPLE.parent / "ridges.wgsl", folder.parent)
    for name, size, smaller in (
        ("camera.toml", "[1440, 810]", [128, 72]),
        ("turnover.toml", "[1920, 1080]", [WIDTH, HEIGHT]),
    ):
        text = (folder / name).read_text("utf-8")
        (folder / name).write_text(text.replace(size, str(smaller)), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        assert shell(*blocks(HEADING, "sh"), TENSOR_RENDER_BACKEND="cpu") == 0
    return folder


@pytest.fixture
def turnover(rendered, monkeypatch):
    shutil.copytree(rendered.parent, "samples")
    monkeypatch.chdir("samples/turnover")


def timecode(frame):
    seconds, frames = divmod(frame, 24)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{frames:02}"


def converted(pixels, *transforms):
    config = ocio.Config.CreateFromFile("ocio://studio-config-latest")
    processor = config.getProcessor(ocio.GroupTransform(list(transforms)))
    pixels = np.array(pixels, np.float32)
    processor.getDefaultCPUProcessor().applyRGB(pixels)
    return pixels


def decoded(movie):
    scale = "scale=in_color_matrix=bt709:flags=accurate_rnd+full_chroma_int"
    line = ["ffmpeg", "-v", "error", "-i", movie, "-vf", scale, "-pix_fmt", "rgb48le"]
    data = subprocess.check_output([*line, "-f", "rawvideo", "-"])
    return np.frombuffer(data, "<u2").reshape(-1, HEIGHT, WIDTH, 3) / 257


def test_the_recipe_prints_the_sample():
    assert (SAMPLE / "turnover.toml").read_text("utf-8").endswith(*blocks(HEADING, "toml"))
    assert [(SAMPLE / "shots.csv").read_text("utf-8")] == blocks(HEADING, "csv")


@pytest.mark.parametrize("clip", SHOTS)
def test_the_plates(turnover, clip):
    reel, first, count = SHOTS[clip]
    paths = sorted(Path("out/plates", clip).iterdir())
    assert [path.name for path in paths] == [f"{clip}.{1001 + i}.exr" for i in range(count)]
    to_acescg = ocio.ColorSpaceTransform("ARRI LogC3 (EI800)", "ACEScg")
    for frame, path in enumerate(paths, first):
        plate, camera = oiio.ImageBuf(str(path)), oiio.ImageBuf(f"out/camera/{reel}.{frame:06}.dpx")
        expected = converted(camera.get_pixels(oiio.FLOAT), to_acescg)
        np.testing.assert_allclose(plate.get_pixels(oiio.FLOAT), expected, rtol=1e-3, atol=1e-4)
        spec = plate.spec()
        assert f"{spec.getattribute('smpte:TimeCode')[0]:08x}" == timecode(frame).replace(":", "")
        found = [spec.getattribute(name) for name in ("reelName", "shotName", "cutIn", "cutOut")]
        assert found == [reel, clip, 1005, 1000 + count - 4]


@pytest.mark.parametrize("clip", SHOTS)
def test_what_ffprobe_reads(turnover, clip):
    reel, first, count = SHOTS[clip]
    line = ["ffprobe", "-v", "error", "-count_frames", "-show_streams", "-of", "json"]
    video, track = json.loads(subprocess.check_output([*line, f"out/review/{clip}.mov"]))["streams"]
    keys = "codec_name", "nb_read_frames", "r_frame_rate", "color_primaries", "color_space"
    assert [video[key] for key in keys] == ["prores", str(count + 1), "24/1", "bt709", "bt709"]
    assert (track["tags"]["timecode"], track["tags"]["reel_name"]) == (timecode(first - 1), reel)


def test_what_the_movie_shows(turnover):
    frames = decoded("out/review/sh020.mov")
    slate, middle = frames[0], slice(40, HEIGHT - 40)
    assert np.ptp(slate[middle, :60]) < 2 and slate[middle].max() > 240

    grade = ocio.CDLTransform(slope=[0.96, 1, 1.06], power=[1.05] * 3, sat=0.9)
    view = "ACEScct", "Rec.1886 Rec.709 - Display", "ACES 2.0 - SDR 100 nits (Rec.709)"
    steps = ocio.ColorSpaceTransform("ACEScg", "ACEScct"), grade, ocio.DisplayViewTransform(*view)
    for number in (1001, 1013):
        plate = oiio.ImageBuf(f"out/plates/sh020/sh020.{number}.exr").get_pixels(oiio.FLOAT)
        shown = oiio.ImageBuf(converted(plate, *steps))
        whole = oiio.ROI(0, WIDTH, 0, HEIGHT, 0, 1, 0, 3)
        expected = 255 * oiio.ImageBufAlgo.resize(shown, roi=whole).get_pixels(oiio.FLOAT)
        frame = frames[number - 1000]
        assert np.abs(frame - expected)[middle].mean() < 1.5
        assert frame[:30, 200:300].mean() < 0.6 * expected[:30, 200:300].mean()

    for frame in (slate, frames[1]):
        red, _, blue = frame[9, WIDTH - 18]
        assert red > 200 and blue < 100


def test_the_burn_ins_are_each_frames_own(turnover):
    """Text that is set on black is most like the corner of the frame that it belongs to."""
    bars = decoded("out/review/sh010.mov")[:, -30:, :, 1]
    font = {"op": "text", "font": "mono", "size": "4%", "margin": "3.5%"}

    def likest(text, anchor):
        layer = {"fill": "solid", "ops": [font | {"text": text, "anchor": anchor}]}
        job = {"viewport": {"size": [WIDTH, HEIGHT]}, "layer": layer, "output": {"path": "a.npy"}}
        api.render(job)
        ink = np.load("a.npy")[0, -30:, :, 1]
        columns = ink.any(0)
        return np.argmax(
            [np.corrcoef(bar[:, columns].flat, ink[:, columns].flat)[0, 1] for bar in bars]
        )

    for index in (0, 1, 9):
        assert likest(str(1000 + index), "bottom-left") == index
        assert likest(timecode(86401 + index), "bottom-right") == index


def test_the_edl_gives_the_same_and_a_changed_row_redoes_its_shot_alone(turnover):
    def redone(name):
        report = report_of("turnover.toml", "--each", f"@{name}", "--resume")
        return {Path(path).name for path in with_status("rendered", report)}

    assert redone("cut.edl") == set()
    others, text = contents("out/plates/sh010"), Path("shots.csv").read_text()
    Path("shots.csv").write_text(text.replace("820804", "820805"))
    assert redone("shots.csv") == {"sh020.mov", *(f"sh020.{1001 + i}.exr" for i in range(13))}
    assert contents("out/plates/sh010") == others
    Path("shots.csv").write_text(text.replace("820804", "820805").replace("wires", "cables"))
    assert redone("shots.csv") == {"sh010.mov"}

    Path("shots.csv").write_text(text.replace("820804", "820803"))
    said = invoke("run", "turnover.toml", "--each", "@shots.csv", code=2).stderr
    assert "820799" in said and "shots.csv:3" in said
