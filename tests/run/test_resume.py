"""`--resume`, what `plan` calls stale, and what killed runs leave."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensor_render.pipeline.scene import fingerprint

from ..support import command_line, random_picture, read_image, write_image
from .support import (
    NOISE,
    contents,
    invoke,
    posix,
    report_of,
    wait_until,
    with_status,
    write_grades,
    write_shots,
)

EACH = ("job.toml", "--each", "shot=@shots.txt")
EVERYTHING = """
color.config = "config.ocio"
[[layer]]
fill = "image"
path = "plate.exr"
space = "odd"
ops = [{ op = "lut", path = "look.cube", space = "working" }, { op = "shader", path = "f.wgsl" }]
[[output]]
path = "out/a.exr"
ops = [{ op = "blur", sigma = 1.5 }, { op = "text", text = "one", size = 9 }]
"""
CONFIG = """ocio_profile_version: 2
roles: {scene_linear: plain, default: plain}
displays: {screen: [!<View> {name: raw, colorspace: plain}]}
colorspaces:
  - !<ColorSpace> {name: plain}
  - !<ColorSpace> {name: odd, to_scene_reference: !<ExponentTransform> {value: [1.5, 1, 1, 1]}}
  - !<ColorSpace> {name: idle, to_scene_reference: !<ExponentTransform> {value: [3.5, 1, 1, 1]}}
"""


def rendered(*args):
    return with_status("rendered", report_of(*args, "--resume"))


def stale(*args):
    outputs = json.loads(invoke("plan", *args, "--json").stdout)["outputs"]
    return {output["path"]: output["reason"] for output in outputs if output["stale"]}


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.fixture
def everything():
    write_image("plate.exr", random_picture(40, 20))
    Path("job.toml").write_text(EVERYTHING)
    Path("config.ocio").write_text(CONFIG)
    Path("look.cube").write_text("# first\nLUT_1D_SIZE 3\n0 0 0\n0.3 0.3 0.3\n1 1 1\n")
    Path("f.wgsl").write_text("fn main(color: vec4f) -> vec4f { return color * 0.5; }")
    assert rendered("job.toml") == ["out/a.exr"]


def test_of_40_shots_only_the_one_with_a_new_grade_is_rendered():
    slopes = write_shots(40)
    assert set(stale(*EACH).values()) == {"missing"}
    assert len(rendered(*EACH)) == 80 and rendered(*EACH) == []
    before = contents("out")
    write_grades(slopes | {"sh017": 0.9})
    changed = ["out/sh017.0001.png", "out/sh017.0002.png"]
    assert stale(*EACH) == dict.fromkeys(changed, "changed")
    assert "2 of 80" in (table := invoke("plan", *EACH).stdout) and ", ".join(changed) in table
    assert rendered(*EACH) == changed
    assert sorted(f"out/{n}" for n, data in contents("out").items() if data != before[n]) == changed


@pytest.mark.parametrize(
    ("file", "old", "new", "matters"),
    [
        ("look.cube", "0.3 0.3 0.3", "0.3 0.3001 0.3", True),
        ("f.wgsl", "0.5", "0.6", True),
        ("config.ocio", "1.5", "1.6", True),
        ("job.toml", "1.5", "1.50001", True),
        ("job.toml", '"one"', '"two"', True),
        ("job.toml", "[[output]]", '[[output]]\ncompression = "piz"', True),
        ("job.toml", "[[output]]", '[[output]]\ndepth = "half"', True),
        ("job.toml", "[[output]]", '[[output]]\nspace = "idle"', True),
        ("job.toml", "[[layer]]", '[[layer]]\nnonfinite = "error"', True),
        ("job.toml", "[[layer]]", '[[layer]]\nchannels = ["B", "G", "R"]', True),
        ("look.cube", "first", "second", False),
        ("config.ocio", "3.5", "3.6", False),
        ("job.toml", "[[layer]]", '# A remark.\nrender.tile = 7\n[[layer]]\nname = "x"', False),
    ],
)
def test_what_makes_an_output_stale(everything, file, old, new, matters):
    edit(file, old, new)
    assert bool(rendered("job.toml")) == matters


def test_inputs_count_by_their_bytes_and_not_their_times(everything):
    os.utime("plate.exr", (1, 1))
    assert not rendered("job.toml")
    write_image("plate.exr", random_picture(40, 20, seed=1))
    os.utime("plate.exr", (1, 1))
    assert rendered("job.toml")


def test_another_engine_renders_again(everything, monkeypatch):
    monkeypatch.setattr(fingerprint, "source_digest", lambda folder: "later")
    assert rendered("job.toml")


def test_a_copy_on_another_machine_is_up_to_date(everything, tmp_path_factory, backend):
    there = shutil.copytree(".", tmp_path_factory.mktemp("there") / "show")
    (there / "plate.exr").rename(there / "renamed.exr")
    edit(there / "job.toml", "plate.exr", "renamed.exr")
    settings = ["--backend", backend, "--threads", 3, "--cache-dir", there / "cache"]
    assert not rendered(there / "job.toml", *settings)


@pytest.mark.parametrize("extension", ["png", "exr", "tif", "jpg", "dpx", "npy", "webp", "tga"])
def test_only_a_whole_file_is_skipped(extension):
    Path("job.toml").write_text(NOISE)
    path = Path(f"out/a.{extension}")
    flags = ["job.toml", "--set", f'output={{ path = "{path}" }}', "--frames", 1]
    assert rendered(*flags) and not rendered(*flags) and os.listdir("out") == [path.name]
    in_header = not rendered(*flags, "--cache-dir", "elsewhere")
    assert in_header == (extension not in ("npy", "webp", "tga"))
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (whole[:-1], whole[:middle], b"", flipped, whole + b"\0"):
        path.write_bytes(damaged)
        assert stale(*flags) and rendered(*flags) and path.read_bytes() == whole
    if extension == "png":
        Image.open(path).verify()


def test_a_picture_that_was_retouched_under_its_old_header_is_not_skipped(everything):
    pixels, spec = read_image("out/a.exr")
    key = "tensor-render:fingerprint"
    write_image("out/a.exr", pixels * 2, **{key: spec[key]})
    assert stale("job.toml") == {"out/a.exr": "damaged"}


def test_only_the_missing_panel_is_written():
    Path("job.toml").write_text(NOISE)
    output = 'output={ path = "out/{col}-{row}.png", split = [320, 200] }'
    flags = ["job.toml", "--set", output, "--frames", 1]
    assert len(rendered(*flags)) == 4
    whole = contents("out")
    shutil.copy("out/0-0.png", "out/1-1.png")
    assert rendered(*flags) == ["out/1-1.png"] and contents("out") == whole


def test_a_very_deep_graph_has_a_fingerprint():
    layers = ",".join(f'{{ fill = "solid", size = [2, 2], at = [{i}, 0] }}' for i in range(1200))
    Path("job.toml").write_text(
        f'viewport.size = [8, 8]\nlayer = [{layers}]\noutput.path = "a.png"'
    )
    assert rendered("job.toml") and not rendered("job.toml")


@posix
def test_after_kills_every_file_is_whole_and_resuming_gives_the_same_bytes():
    Path("job.toml").write_text(NOISE)
    invoke("run", "job.toml")
    Path("out").rename("undisturbed")
    expected, chance, leftovers = contents("undisturbed"), random.Random(6), 0
    for _ in range(6):
        count = len(list(Path("out").glob("[!.]*")))
        process = subprocess.Popen(command_line("run", "job.toml", "--resume", "-q"))
        wait_until(lambda count=count: len(list(Path("out").glob("[!.]*"))) > count, process)
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.wait()
        found = contents("out")
        leftovers += any(name.startswith(".") for name in found)
        assert all(data == expected[name] for name, data in found.items() if name[0] != ".")
    assert leftovers and 0 < len(rendered("job.toml")) < len(expected)
    assert contents("out") == expected


@posix
def test_the_temporary_files_of_a_living_run_are_left_alone():
    Path("job.toml").write_text(NOISE)
    process = subprocess.Popen(command_line("run", "job.toml", "-q", "--frames", "2-24"))
    try:
        wait_until(lambda: len(list(Path("out").glob(".*"))) > 1, process)
        process.send_signal(signal.SIGSTOP)
        Path("out/.mine.tmp").touch()
        invoke("run", "job.toml", "--frames", 1)
    finally:
        process.send_signal(signal.SIGCONT)
    assert process.wait() == 0 and len(os.listdir("out")) == 3 * 24 + 1
    assert np.load("out/c.0024.npy").shape == (1, 400, 640, 3)
