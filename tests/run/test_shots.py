"""Many jobs and shots in one run, and the flags that choose among them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensor_render.pipeline import api

from ..images.decodes import count_decodes
from ..support import read_image
from .support import contents, invoke, posix, report_of, with_status, write_grades, write_shots

EACH = ("job.toml", "--each", "shot=@shots.txt")
SOLID = """
viewport.size = [4, 2]
[[layer]]
name = "card"
fill = "solid"
color = [0.25, 0.5, 1]
ops = [{ op = "exposure", stops = 0 }, { op = "clamp", max = 100 }]
[[output]]
name = "a"
path = "a.npy"
[[output]]
name = "b"
path = "b.npy"
"""


def test_each_gives_what_separate_runs_do_and_compiles_once(tmp_path):
    shots = write_shots(3)
    report = report_of(*EACH, "--cache-dir", tmp_path / "fresh")
    assert (report["frames"], report["kernels_compiled"]) == (6, 1)
    together = contents("out")
    assert len(set(together.values())) == 6
    for shot in shots:
        invoke(
            "run", "job.toml", "--var", f"shot={shot}", "--set", "output.path=one/{shot}.####.png"
        )
    assert contents("one") == together


def test_several_each_flags_give_every_combination():
    Path("job.toml").write_text(SOLID)
    settings = ["--set", "output.a.path={x}-{y}.npy", "--set", "layer.ops.exposure.stops={y}"]
    invoke("run", "job.toml", "--only", "a", "--each", "x=p,010", "--each", "y=1,2", *settings)
    found = {path.name: np.load(path)[0, 0, 0, 2] for path in Path().glob("*.npy")}
    assert found == {"p-1.npy": 2, "p-2.npy": 4, "010-1.npy": 2, "010-2.npy": 4}


@pytest.mark.parametrize(
    ("setting", "a", "b"),
    [
        ("layer.color=[1, 1, 3]", 3, 3),
        ("layer[1].ops[1].stops=1", 2, 2),
        ("layer.1.ops.2.max=0.75", 0.75, 0.75),
        ("Layer.card.ops.exposure.stops=-1", 0.5, 0.5),
        ('output.b.ops=[{ op = "exposure", stops = 3 }]', 1, 8),
        ("layer.color=#000", 0, 0),
    ],
)
def test_set(setting, a, b):
    Path("job.toml").write_text(SOLID)
    invoke("run", "job.toml", "--set", setting)
    assert [np.load(name)[0, 0, 0, 2] for name in ("a.npy", "b.npy")] == [a, b]


def test_a_path_that_is_set_starts_from_the_current_folder():
    Path("jobs").mkdir()
    Path("jobs/job.toml").write_text(SOLID)
    invoke("run", "jobs/job.toml", "--set", "output.a.path=here.##.npy", "--set", "frames=7")
    assert {path.as_posix() for path in Path().rglob("*.npy")} == {"here.07.npy", "jobs/b.npy"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "layer.colr=1"], "--set: layer.colr: did you mean color?"),
        (["--set", "layer.0.opacity=1"], "count from 1"),
        (["--set", "layer.ops.exposur.stops=1"], "did you mean exposure?"),
        (["--set", "layer.name.x=1"], "has no key x"),
        (["--set", "layer=3"], "expected a table"),
        (["--set", "layer..x=3"], "expected keys joined by points"),
        (["--only", "c"], "no output is called c"),
        (["--shard", "0/2"], "I from 1 to N"),
        (["--shard", "3/2"], "I from 1 to N"),
        (["--each", "x=1,2"], "a.npy is also written by x=1; put the variable in the path"),
        (["--each", "x="], "x has no values"),
        (["--each", "x=@absent.txt"], "cannot read absent.txt"),
        (["--each", "x=1", "--var", "x=2"], "also set with --var"),
        (["job.toml"], "a.npy is also written by job.toml"),
        (["--set", "frames=1-2", "--shard", "1/2"], "would be written more than once"),
    ],
)
def test_a_mistake_in_the_flags_writes_nothing(flags, message):
    Path("job.toml").write_text(SOLID)
    assert message in invoke("run", "job.toml", *flags, code=2).stderr
    assert os.listdir() == ["job.toml"]


@pytest.mark.parametrize("count", [1, 2, 4, 20])
def test_shards_write_each_file_once_and_the_same(count):
    write_shots(3, frames=(1, 2, 3))
    invoke("run", *EACH)
    whole = contents("out")
    for path in Path("out").iterdir():
        path.unlink()
    shares = [report_of(*EACH, "--shard", f"{i + 1}/{count}")["outputs"] for i in range(count)]
    assert sum(map(len, shares)) == 9 and contents("out") == whole
    assert max(map(len, shares)) <= 9 / count + 3


def test_stills_are_spread_over_the_shards():
    write_shots(4, frames=(1,))
    assert [report_of(*EACH, "--shard", f"{i}/2")["frames"] for i in (1, 2)] == [2, 2]


def test_a_gap_in_the_last_shot_is_found_before_the_first_is_rendered():
    write_shots(3, frames=(1, 2, 3))
    os.remove("plates/sh002.0002.exr")
    assert "has no frame 2" in invoke("run", *EACH, code=2).stderr
    assert not Path("out").exists()
    report = report_of(*EACH, "--set", "layer.missing=skip")
    assert with_status("skipped", report) == ["out/sh002.0002.png"] and report["frames"] == 8


@pytest.mark.parametrize("frame", [1, 2])
@pytest.mark.parametrize("size", [10, 900])
def test_keep_going_past_a_damaged_frame(frame, size):
    write_shots(2, frames=(1, 2, 3))
    os.truncate(f"plates/sh000.{frame:04}.exr", size)
    report = report_of(*EACH, "--keep-going", code=1)
    assert with_status("failed", report) == [f"out/sh000.{frame:04}.png"]
    assert len(contents("out")) == report["frames"] == 5
    (failure,) = report["failures"]
    assert failure.startswith(f"shot=sh000 frame {frame}: cannot read plates/sh000.")


def test_keep_going_past_a_shot_that_has_no_grade():
    slopes = write_shots(3)
    write_grades({shot: slope for shot, slope in slopes.items() if shot != "sh001"})
    assert "(with shot=sh001)" in invoke("run", *EACH, code=2).stderr
    assert "has no correction 'sh001'" in invoke("run", *EACH, "--keep-going", code=1).stderr
    assert {name[:5] for name in contents("out")} == {"sh000", "sh002"}


def test_keep_going_past_one_output_of_a_frame():
    Path("job.toml").write_text(SOLID)
    Path("blocked").touch()
    report = report_of("job.toml", "--set", "output.a.path=blocked/a.npy", "--keep-going", code=1)
    assert [output["status"] for output in report["outputs"]] == ["failed", "rendered"]


def test_outputs_share_one_read_and_only_changes_no_byte(monkeypatch):
    write_shots(1, compression="piz")
    with open("job.toml", "a") as job:
        job.write('[[output]]\npath = "out/small.#.exr"\nops = [{ op = "resize", scale = 0.5 }]')
    rows = count_decodes(monkeypatch)
    invoke("run", *EACH)
    assert rows.total() == 2 * 16
    both = contents("out")
    assert len(with_status("rendered", report_of(*EACH, "--only", "2"))) == 2
    assert contents("out") == both


def test_a_job_that_reads_what_an_earlier_one_writes_waits_for_it():
    first = {"layer": {"fill": "solid", "color": [1, 1, 1]}, "output": {"path": "a.exr"}}
    second = {"layer": {"fill": "image", "path": "a.exr"}, "output": {"path": "b.exr"}}
    api.render(first | {"viewport": {"size": [2, 2]}})
    jobs = [first | {"viewport": {"size": [900, 700]}}, second]
    api.render(jobs, threads=4)
    assert read_image("b.exr")[0].shape == (700, 900, 3)
    with pytest.raises(api.JobError, match="must run in order"):
        api.render(jobs, shard="1/2")


def test_the_trace_nests_each_phase_in_its_frame():
    write_shots(2)
    invoke("run", *EACH, "--trace", "trace.json")
    events = [e for e in json.loads(Path("trace.json").read_text())["traceEvents"] if "ts" in e]
    frames = [event for event in events if " frame " in event["name"]]
    assert {"total", "read", "compute", "write"} < {event["name"] for event in events}
    assert len(frames) == 4 and all(e["ph"] == "X" and e["dur"] >= 0 for e in events)
    for event in (event for event in events if event["name"] == "compute"):
        around = [f for f in frames if f["ts"] <= event["ts"] <= f["ts"] + f["dur"]]
        assert event["tid"] in [frame["tid"] for frame in around]


_WATCHED_RUN = """
import psutil
from tensor_render.pipeline import api

class Watch(api.Observer):
    done = 0
    def advanced(self, frames):
        before, self.done = self.done, self.done + frames
        if self.done // 100 > before // 100:
            print(psutil.Process().memory_info().rss)

api.render("job.toml", observer=Watch(), variables={"shot": "sh000"}, threads=2)
"""


@posix
def test_memory_is_flat_over_2000_frames():
    write_shots(1, frames=(1,))
    for frame in range(2, 2001):
        os.link("plates/sh000.0001.exr", f"plates/sh000.{frame:04}.exr")
    with open("job.toml", "a") as job:
        job.write('ops = [{ op = "resize", scale = 8 }, { op = "text", text = "{frame}" }]')
    sizes = list(map(int, subprocess.check_output([sys.executable, "-c", _WATCHED_RUN]).split()))
    # The report's record of each file is all that may stay.
    assert len(os.listdir("out")) == 2000 and max(sizes[3:]) - sizes[3] < 4 << 20, sizes
