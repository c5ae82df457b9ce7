"""No command writes over a file that it reads, however it comes to read it."""

import sys
from pathlib import Path

import numpy as np
import pytest
from tensor_render import JobError, render

from ..support import command, write_image
from .support import contents, invoke

CONFIG = """ocio_profile_version: 2
search_path: luts
roles: {default: lin, scene_linear: lin, aces_interchange: lin}
displays: {monitor: [!<View> {name: film, colorspace: shown}]}
looks: [!<Look> {name: warm, process_space: lin, transform: !<FileTransform> {src: look.cube}}]
colorspaces:
  - !<ColorSpace> {name: lin}
  - !<ColorSpace> {name: log, to_scene_reference: !<FileTransform> {src: space.ctf}}
  - !<ColorSpace> {name: shown, from_scene_reference: !<FileTransform> {src: view.cube}}
"""
REFERENCE = """<?xml version="1.0" encoding="UTF-8"?><ProcessList id="a" version="2.0">
<Reference path="inner.cube" inBitDepth="32f" outBitDepth="32f"/></ProcessList>"""
JOB = """
color.config = "config.ocio"
layer = { fill = "image", path = "plates/p.#.exr", space = "log" }
output = { path = "out/p.#.exr", ops = [{ op = "look", name = "warm" }, { op = "view" }] }
"""


def write_colored_job():
    Path("luts").mkdir()
    for name in ("inner", "look", "view"):
        Path(f"luts/{name}.cube").write_text("LUT_1D_SIZE 2\n0 0 0\n0.5 0.5 0.5\n")
    Path("luts/space.ctf").write_text(REFERENCE)
    Path("config.ocio").write_text(CONFIG)
    Path("job.toml").write_text(JOB)
    for frame in (1, 2):
        write_image(f"plates/p.{frame}.exr", np.ones((2, 2, 3), np.float32))


@pytest.fixture(autouse=True)
def files(in_a_folder_of_its_own):
    write_colored_job()
    Path("shots.txt").write_text("a\n")


def assert_refused(line, message="is one of the job's inputs"):
    before = contents(".")
    assert message in invoke(*line.split(), code=2).stderr
    assert contents(".") == before


@pytest.mark.parametrize("name", ["space.ctf", "inner.cube", "look.cube", "view.cube"])
def test_the_luts_of_a_config(name):
    # The first run leaves its layers behind for the second.
    render("job.toml")
    assert_refused(f"run job.toml --report luts/{name}")


@pytest.mark.parametrize("line", ["run --report", "run --trace", "export -o"])
def test_a_list_of_values(line):
    assert_refused(f"{line} shots.txt job.toml --each shot=@shots.txt")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells which file that is")
@pytest.mark.parametrize(
    ("name", "line"), [("job.toml", "-"), ("shots.txt", "job.toml --each a=@-")]
)
def test_a_file_behind_standard_input(name, line):
    before = contents(".")
    with open(name) as file:
        done = command("run", *line.split(), "--report", name, stdin=file)
    assert done.returncode == 2 and contents(".") == before


def test_a_job_file_that_only_a_later_shot_reads():
    Path("b.png").write_text(JOB)
    Path("a.toml").write_text('viewport.size = [1, 1]\nlayer.fill = "solid"\noutput.path = "b.png"')
    assert_refused("run a.toml b.png")


@pytest.mark.parametrize("frames", ["1", "1-2"])
def test_differences_and_goldens(frames):
    invoke("check", "job.toml", "--golden", "golden", "--update")
    check = f"check job.toml --frames {frames} --set layer.opacity=0.5"
    assert_refused(f"{check} --golden golden --diffs plates")
    assert_refused(f"{check} --golden plates --update")
    assert_refused(f"{check} --golden golden --junit golden/p.1.exr", "is one of the goldens")


def test_a_golden_may_not_be_the_input_of_a_frame_that_is_left_out():
    write_image("plates/p.11.exr", np.ones((2, 2, 3), np.float32))
    moved = "--set frames=1,11 --frames 1 --set output.path=out/p.1#.exr"
    assert_refused(f"check job.toml {moved} --golden plates --update")


def test_a_removed_golden_is_not_kept_in_the_place_of_an_input():
    for path in ("golden/old.exr", "diffs/removed/old.exr"):
        write_image(path, np.ones((2, 2, 3), np.float32))
    plate = "--set layer.path=diffs/removed/old.exr"
    assert_refused(f"check job.toml {plate} --golden golden --diffs diffs --update")


@pytest.mark.parametrize("input", ["job.toml", "plates/p.1.exr"])
@pytest.mark.parametrize(
    "line", ["run --report", "run --trace", "export -o", "check --golden golden --junit"]
)
def test_a_hard_link_to_an_input_is_replaced(line, input):
    invoke("check", "job.toml", "--golden", "golden", "--update")
    before = Path(input).read_bytes()
    Path("side").hardlink_to(input)
    invoke(*line.split(), "side", "job.toml")
    assert Path(input).read_bytes() == before
    assert Path("side").read_bytes() not in (before, b"")


def test_a_chart():
    assert_refused("benchmark job.toml --backend cpu --chart plates/p.2.exr")
    Path("results.svg").write_text("{}")
    assert_refused("benchmark --load results.svg --chart ./results.svg", "files to load")


def test_a_report_and_a_trace_may_not_share_a_file():
    assert_refused("run job.toml --report a.json --trace a.json", "also written by --report")


def test_python_can_name_what_it_has_read():
    with pytest.raises(JobError, match="is one of the job's inputs"):
        render("job.toml", side_inputs=["shots.txt"], trace="shots.txt")
