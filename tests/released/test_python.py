"""Every function that the released docs/python.md describes, with every argument."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensor_render.pipeline.api import (
    JobError,
    Observer,
    OutOfMemory,
    RenderError,
    Report,
    Unavailable,
    check,
    plan,
    render,
)

from ..run.support import invoke
from .make import JOBS
from .test_commands import RECORDS

NOISE = {
    "viewport": {"size": [16, 8]},
    "layer": {"fill": "noise", "seed": 3},
    "output": {"path": "noise.npy"},
}
OPTIONS = {
    "backend": "cpu",
    "memory": "256MB",
    "tile": 8,
    "threads": 1,
    "frames": "1-2",
    "variables": {"level": 0.25},
    "cache_dir": "other",
    "offline": True,
    "shard": "1/1",
    "each": {"shot": ["a", "b"]},
    "overrides": {"output[1].depth": 16},
    "only": ["main"],
}
NAMES = [f"{shot}.{frame:04}.png" for shot in "ab" for frame in (1, 2)]


class Log(Observer):
    def __init__(self):
        self.frames, self.done, self.notices, self.failures = None, [], [], []

    def started(self, frames):
        self.frames = frames

    def advanced(self, frames):
        self.done.append(frames)

    def notice(self, text):
        self.notices.append(text)

    def failed(self, text):
        self.failures.append(text)


@pytest.fixture(autouse=True)
def among_the_jobs(data, monkeypatch):
    monkeypatch.chdir(shutil.copytree(JOBS, data / "jobs"))


def test_render_takes_every_option():
    log, given = Log(), Report()
    report = render("small.toml", observer=log, report=given, trace="trace.json", **OPTIONS)
    assert report is given and report.seconds["total"] > 0
    assert all(hasattr(report, field) for field in RECORDS["run"][0]["json"])
    assert sorted(Path(output.path).name for output in report.outputs) == NAMES
    assert log.frames == 4 and sum(log.done) == pytest.approx(4)
    assert json.loads(Path("trace.json").read_text())["traceEvents"]
    again = render("small.toml", resume=True, keep_going=True, cluster=None, **OPTIONS)
    assert {(output.frame, output.status) for output in again.outputs} == {
        (1, "skipped"),
        (2, "skipped"),
    }


def test_a_job_is_a_path_bytes_a_mapping_or_a_list():
    text = b"viewport.size = [4, 4]\nlayer.fill = 'solid'\noutput.path = 'solid.npy'"
    assert render(NOISE).frames == render(text).frames == 1
    assert render([Path("small.toml"), NOISE, text]).frames == 6
    assert np.load("noise.npy").shape[:3] == (1, 8, 16)


def test_frames_go_to_a_stream():
    render(NOISE, stdout="rgb24", stream=(stream := io.BytesIO()))
    assert len(stream.getvalue()) == 16 * 8 * 3


def test_plan_returns_what_the_command_prints():
    printed = json.loads(invoke("plan", "small.toml", "--memory", "64MB", "--json").stdout)
    assert json.loads(json.dumps(plan("small.toml", memory="64MB"))) == printed
    assert plan("small.toml", **OPTIONS)["stale"] == 4


def test_check_returns_verdicts():
    added = check("small.toml", "golden", update=True, observer=Log(), **OPTIONS)
    assert sorted((v.name, v.outcome, v.passed) for v in added) == [
        (name, "added", True) for name in NAMES
    ]
    changed = OPTIONS | {"variables": {"level": 0.3}}
    verdict = check("small.toml", "golden", diffs="diffs", **changed)[0]
    assert (verdict.outcome, verdict.passed) == ("different", False) and verdict.details
    assert Path("diffs", verdict.name).exists()
    for leeway in ({"tolerance": 0.1}, {"outliers": 192, "ignore": ["smpte:*"]}):
        assert all(v.passed for v in check("small.toml", "golden", **leeway, **changed))


def test_the_errors_stand_for_the_exit_codes():
    with pytest.raises(JobError) as refusal:
        render(NOISE | {"layer": {"fill": "noise", "sead": 1, "octaves": 99}})
    assert len(refusal.value.problems) == 2
    with pytest.raises(OutOfMemory):
        render("small.toml", memory="1KB")
    with pytest.raises(Unavailable):
        render("absent.toml", offline=True)
    log, report = Log(), Report()
    blocked = {"output[2].path": "small.toml/####.npy"}
    with pytest.raises(RenderError):
        render("small.toml", overrides=blocked, keep_going=True, observer=log, report=report)
    assert len(log.failures) == len(report.failures) == 4


def test_an_observer_gets_notices():
    render(NOISE, observer=(log := Log()), cache_dir="small.toml")
    assert any("cannot write to the cache" in notice for notice in log.notices)
