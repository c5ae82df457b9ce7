import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensor_render.cli.main import app
from typer.testing import CliRunner

from ..images.movies import ffmpeg
from ..support import random_picture, read_image, write_image


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a command in a folder that has frames 1, 2 and 5 of a sequence."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    for frame in (1, 2, 5):
        write_image(f"a.{frame:04}.exr", np.full((6, 8, 4), frame / 8, np.float32))

    def run(*words, code=0):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in words else result

    return run


def test_convert_is_the_job_that_it_prints(shell):
    words = ["convert", "a.####.exr", "out/b.%04d.exr", "--op", '{op = "exposure", stops = 1}']
    words += ["--set", "layer.missing=skip", "--set", "layer.opacity=.5"]
    words += ["--set", "output.metadata.take=1.10"]
    Path("job.toml").write_text(shell(*words, "--print-job").stdout)
    assert not Path("out").exists()
    report = shell(*words, "--json")
    assert [o["frame"] for o in report["outputs"] if o["status"] == "rendered"] == [1, 2, 5]
    assert np.allclose(read_image("out/b.0002.exr")[0], [0.25, 0.25, 0.25, 0.125])
    Path("out").rename("first")
    shell("run", "job.toml")
    shell("diff", "first/b.####.exr", "out/b.####.exr", "--tolerance", "0")


def test_ops_keep_their_order(shell):
    words = "convert", "a.exr", "b.png", "--op", "aces", "--op", "{op='invert'}", "--print-job"
    assert tomllib.loads(shell(*words).stdout)["output"][0]["ops"] == ["aces", {"op": "invert"}]


@pytest.mark.parametrize("name", ["take#", "{frame}", "a{b", "@2x", "100%d", "d{1}/x#"])
def test_a_name_that_exists_is_no_pattern(shell, name):
    write_image("take1.exr", random_picture(3, 3))
    write_image("plain.exr", np.full((6, 8, 4), 0.5, np.float32)).rename(made(f"{name}.exr"))
    shell("convert", f"{name}.exr", f"{name}.npy")
    assert np.load(f"{name}.npy").shape == (1, 6, 8, 4)
    (info,) = shell("info", f"{name}.exr", "--json")
    assert (info["width"], info["frames"]) == (8, None)
    shell("diff", f"{name}.exr", f"{name}.exr")


def made(name):
    Path(name).parent.mkdir(exist_ok=True)
    return name


def test_info_has_the_header_and_the_gaps(shell):
    header = {"colorInteropID": "lin_ap1_scene", "note": "a\x1b[2Jb", "compression": "piz"}
    pixels = np.zeros((4, 5, 4), np.float16)
    write_image("b.exr", pixels, (2, -1), (0, 0, 16, 9), ("R", "G", "B", "Z"), **header)
    sequence, still = shell("info", "a.####.exr", "b.exr", "--json")
    assert sequence["frames"] == {"first": 1, "last": 5, "count": 3, "gaps": [[3, 4]]}
    (part,) = still["parts"]
    assert (still["width"], still["height"], part["space"]) == (16, 9, "ACEScg")
    assert part["data_window"] == {"x": 2, "y": -1, "width": 5, "height": 4}
    assert part["channels"] == dict.fromkeys("RGBZ", "half")
    assert (part["storage"], part["metadata"]["note"]) == ({"compression": "piz"}, header["note"])
    text = shell("info", "a.####.exr", "b.exr").stdout
    assert "1-5, without 3-4" in text and r"a\x1b[2Jb" in text


def test_stats_lists_frames_until_one_is_damaged(shell):
    found = shell("stats", "a.####.exr", "--frames", "2-5", "--json")
    assert [(each["path"], each["frame"]) for each in found] == [
        ("a.0002.exr", 2),
        ("a.0005.exr", 5),
    ]
    flat = {"min": 0.25, "max": 0.25, "mean": 0.25, "nan": 0, "infinite": 0}
    assert found[0]["channels"] == dict.fromkeys("RGBA", flat)
    assert "0.625" in shell("stats", "a.0005.exr").stdout
    Path("a.0002.exr").write_bytes(Path("a.0002.exr").read_bytes()[:-9])
    assert [each["frame"] for each in shell("stats", "a.####.exr", "--json", code=1)] == [1]


def test_a_movie_is_a_sequence_in_one_file(shell):
    pytest.importorskip("av")
    for frame in range(3):
        write_image(f"grey.{frame}.png", np.full((32, 48, 3), 50 + 60 * frame, np.uint8))
    shell("convert", "grey.#.png", "a.mov", "--set", "output.space=srgb")
    (info,) = shell("info", "a.mov", "--json")
    assert (info["width"], info["frames"]["count"]) == (48, 3)
    means = {
        each["frame"]: each["channels"]["G"]["mean"] for each in shell("stats", "a.mov", "--json")
    }
    assert means == pytest.approx({0: 50 / 255, 1: 110 / 255, 2: 170 / 255}, abs=2 / 255)
    shell("convert", "a.mov", "back.#.png")
    shell("diff", "grey.#.png", "back.#.png", "--ignore", "*", "--tolerance", "0.01")
    assert "only one of them is a movie" in shell("diff", "grey.0.png", "a.mov", code=1).stdout
    # In a container that is read but never written, and differing in the last frame alone.
    write_image("grey.2.png", np.zeros((32, 48, 3), np.uint8))
    shell("convert", "grey.#.png", "b.mov", "--set", "output.space=srgb")
    Path("a.mov").rename("a.m4v")
    Path("b.mov").rename("b.m4v")
    assert "1 of 3 frames differ" in shell("diff", "a.m4v", "b.m4v", code=1).stdout


def test_convert_takes_all_of_an_animation(shell):
    first, *rest = (Image.new("RGB", (8, 8), (red, 0, 0)) for red in (10, 100, 200))
    first.save("a.gif", save_all=True, append_images=rest)
    shell("convert", "a.gif", "b.#.png")
    assert [read_image(f"b.{frame}.png")[0][0, 0, 0] for frame in range(3)] == [10, 100, 200]
    shell("convert", "a.gif", "b.avif")
    assert Image.open("b.avif").n_frames == 3
    assert "AVIF is written, but not read" in shell("info", "b.avif", code=1).stderr
    assert "has 3 pictures" in shell("convert", "a.gif", "b.png").stderr


def test_diff_reads_files_that_no_job_writes(shell):
    for name, red in (("a", 100), ("b", 200)):
        first, last = (Image.new("RGB", (8, 8), (value, 0, 0)) for value in (0, red))
        first.save(f"{name}.png", save_all=True, append_images=[last])
        np.save(f"{name}.npy", np.full((5, 7), red, np.uint8))
    assert "1 of 2 frames differ" in shell("diff", "a.png", "b.png", code=1).stdout
    assert "35 of 35 pixels differ" in shell("diff", "a.npy", "b.npy", code=1).stdout


def test_diff_pairs_a_movies_pictures_with_a_sequence(shell):
    for frame in (7, 8, 9):
        write_image(f"s.{frame}.png", np.full((6, 8, 3), (20 * frame, 50, 9), np.uint8))
    ffmpeg("-start_number", 7, "-i", "s.%d.png", "-c:v", "png", "s.mov")
    assert [pair["frame"] for pair in shell("diff", "s.mov", "s.#.png", "--json")] == [7, 8, 9]
    Path("s.8.png").rename("s.10.png")
    write_image("s.9.png", np.full((6, 8, 3), (180, 60, 9), np.uint8))
    pairs = shell("diff", "s.#.png", "s.mov", "--json", code=1)
    assert [pair["differences"] for pair in pairs] == [
        [],
        ["s.8.png does not exist"],
        ["48 of 48 pixels differ, in G; G at (0, 0) was 60 and is 50"],
        ["s.mov has no picture 3"],
    ]


def test_diff_pairs_frames_by_number(shell):
    for frame, value in ((1, 1 / 8), (2, 0.26), (3, 0)):
        write_image(f"b.{frame}.exr", np.full((6, 8, 4), value, np.float32))
    words = "diff", "a.####.exr", "b.#.exr"
    pairs = shell(*words, "--json", code=1)
    assert {pair["frame"]: pair["same"] for pair in pairs} == {
        1: True,
        2: False,
        3: False,
        5: False,
    }
    assert pairs[2]["differences"] == ["a.0003.exr does not exist"]
    assert "48 of 48 pixels differ" in shell(*words, code=1).stdout
    assert not shell(*words, "--frames", "1-2", "--tolerance", "0.02").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert a.0001.exr b.png --op {op=blur}", "--op: '{op=blur}' is not a TOML table"),
        ("convert a.0001.exr b.png --op acez", "there is no preset acez"),
        ("convert a.0001.exr a.0001.exr", "input"),
        ("info a.0001.exr b.exr", "b.exr does not exist"),
        ("info .", "is not a file"),
        ("stats a.0001.exr b.####.exr", "no file matches b.####.exr"),
        ("stats a.####.exr --frames 3-4", "has none of 3-4"),
        ("diff a.####.exr a.0001.exr", "is a sequence"),
        ("diff a.####.exr a.####.exr --frames 9", "neither sequence"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_printed(shell, line, message):
    result = shell(*line.split(), code=2)
    assert message in result.stderr and not result.stdout
