import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from tensor_render.pipeline import api

from ..run.support import contents, invoke, write_shots
from ..support import random_picture, read_image, write_image

JOB = 'layer = { fill = "image", path = "plate.exr" }\noutput.path = "out/deep/a.exr"'
TIMECODE = {"smpte:TimeCode": ("timecode", (0x01020304, 0))}
NAMES = ("R", "G", "B", "Z", "id")
PIXELS = np.dstack([random_picture(40, 20), np.full((20, 40, 2), 1e6, np.float32)])


def check(*flags, code=0):
    return invoke("check", "job.toml", "--golden", "golden", *flags, code=code).stderr


def plate(pixels=PIXELS, **header):
    write_image("plate.exr", pixels, **{"names": NAMES[: pixels.shape[2]], **header})


def changed(channel, by):
    pixels = PIXELS.copy()
    pixels[5, 7, channel] += by
    return pixels


@pytest.fixture(autouse=True)
def golden(in_a_folder_of_its_own):
    Path("job.toml").write_text(JOB)
    plate(**TIMECODE)
    assert "added: golden/a.exr" in check("--update")


def test_a_check_writes_nothing_when_all_is_well():
    plate(changed(0, 1e-5), **TIMECODE)
    assert "1 same" in check() and sorted(os.listdir()) == ["golden", "job.toml", "plate.exr"]


@pytest.mark.parametrize(
    ("pixels", "header", "message"),
    [
        (PIXELS, {}, "smpte:TimeCode is lost; it was '01:02:03:04'"),
        (PIXELS, {"smpte:TimeCode": ("timecode", (0x01020305, 0))}, "and is '01:02:03:05'"),
        (PIXELS, TIMECODE | {"origin": (3, 0)}, "the data window was 40x20+0+0 and is 40x20+3+0"),
        (PIXELS, TIMECODE | {"display": (0, 0, 50, 20)}, "the display window was"),
        (PIXELS, TIMECODE | {"PixelAspectRatio": 2.0}, "PixelAspectRatio was 1.0 and is 2.0"),
        (PIXELS[..., :4], TIMECODE, "channel lost: id"),
        (changed(1, 0.01), TIMECODE, "1 of 800 pixels differ, in G; G at (7, 5) was"),
        (changed(2, np.nan), TIMECODE, "and is nan"),
        (changed(4, 1), TIMECODE, "id at (7, 5)"),
    ],
)
def test_what_fails(pixels, header, message):
    plate(pixels, **header)
    assert message in check(code=1)
    assert "updated: golden/a.exr" in check("--update") and "1 same" in check()


def test_leeway():
    plate(changed(1, 0.01))
    ignoring = ("--ignore", "smpte:*")
    check(*ignoring, "--tolerance", 0.009, code=1)
    check(*ignoring, "--tolerance", 0.011)
    check(*ignoring, "--outliers", 1)


def test_the_difference_picture_marks_the_pixel_and_junit_names_the_file():
    plate(changed(1, 0.5), **TIMECODE)
    check("--junit", "reports/junit.xml", code=1)
    picture = read_image("golden-diff/a.exr.diff.png")[0].astype(int)
    assert np.argwhere(np.ptp(picture, axis=2)).tolist() == [[5, 7]]
    assert read_image("golden-diff/a.exr")[0][5, 7, 1] == changed(1, 0.5)[5, 7, 1]
    (suite,) = ElementTree.parse("reports/junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures"), suite[0].get("name")) == ("1", "1", "a.exr")
    assert "pixels differ" in suite[0].find("failure").get("message")


def test_junit_tells_of_a_render_that_failed():
    os.truncate("plate.exr", 2000)
    check("--junit", "junit.xml", code=1)
    assert "cannot read plate.exr" in ElementTree.parse("junit.xml").find(".//error").text


def test_missing_and_extra_files():
    os.rename("golden/a.exr", "golden/old.exr")
    Path("golden/README.md").touch()
    assert "missing: golden/a.exr" in (log := check(code=1)) and "extra: golden/old.exr" in log
    old = Path("golden/old.exr").read_bytes()
    check("--update")
    assert sorted(os.listdir("golden")) == ["README.md", "a.exr"]
    assert Path("golden-diff/removed/old.exr").read_bytes() == old


@pytest.mark.parametrize(("folder", "use"), [(".", "the current folder"), ("plates", "input")])
def test_an_update_takes_no_pictures_from_a_folder_that_has_other_uses(folder, use):
    os.mkdir("plates")
    shutil.copy("plate.exr", "plates/mine.exr")
    shutil.copy("plate.exr", "plates/other.exr")
    before = contents(".")
    flags = ["--set", "layer.path=plates/mine.exr", "--golden", folder, "--update"]
    assert use in invoke("check", "job.toml", *flags, code=2).stderr
    assert contents(".") == before


def test_a_damaged_golden_fails():
    os.truncate("golden/a.exr", 2000)
    assert "cannot read golden/a.exr" in check(code=1)


def test_there_must_be_goldens():
    shutil.rmtree("golden")
    assert "make it with --update" in check(code=2)


@pytest.mark.parametrize("extension", ["png", "exr", "npy", "tif", "jpg", "dpx"])
def test_the_fingerprint_is_ignored_and_never_a_reason_to_update(extension):
    flags = ["--set", f"output.path=a.{extension}"]
    check(*flags, "--update")
    before = contents("golden")
    plate(**TIMECODE, compression="piz")
    check(*flags, "--tolerance", 0)
    assert "1 same" in check(*flags, "--update") and contents("golden") == before
    check(*flags, "--set", 'layer.ops=[{ op = "exposure", stops = 0.2 }]', code=1)


def test_a_png_in_another_space_fails_even_if_its_numbers_are_the_same():
    job = {"viewport": {"size": [4, 4]}, "layer": {"fill": "solid", "color": "#000"}}
    api.check(job | {"output": {"path": "a.png"}}, "g", update=True)
    (verdict,) = api.check(job | {"output": {"path": "a.png", "space": "p3"}}, "g")
    assert verdict.outcome == "different" and "pixels differ" not in str(verdict.details)


def test_a_copy_of_the_output_folder_serves_for_all_shots_or_some(backend):
    write_shots(2)
    flags = ["--set", "output.path=out/{shot}/####.png", "--each", "shot=sh000,sh001"]
    invoke("run", "job.toml", *flags)
    shutil.rmtree("golden")
    os.rename("out", "golden")
    assert "4 same" in check(*flags, "--backend", backend)
    assert "2 same" in check(*flags, "--frames", 2)
