"""That the benchmark does its work and compares fairly. Nothing here depends on a time."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from tensor_render.pipeline.base.errors import RenderError
from tensor_render.pipeline.benchmark import arrays, plates, suite

from ..run.support import invoke, needs_program
from ..support import read_image

QUICK = ("benchmark", "--quick", "--runs", 1, "--backend", "cpu")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_peer_does_the_same_work_and_the_results_can_be_shown_again():
    needs_program("ffmpeg")
    Path("results.json").write_text(invoke(*QUICK, "--json", "--folder", ".").stdout)
    rows = json.loads(Path("results.json").read_text())["rows"]
    assert {row["name"] for row in rows} == set(suite.STANDARD)
    for row in rows:
        assert bool(row["cold_seconds"]) == (row["kind"] == "command")
        assert row["peers"] and all(peer["ratio"] for peer in row["peers"]), row
    for chart in ("chart.svg", "chart.png"):
        assert "oiiotool" in invoke("benchmark", "--load", "results.json", "--chart", chart).stdout
    assert sorted(os.listdir()) == ["chart.png", "chart.svg", "results.json"]
    bars = [e for e in ElementTree.parse("chart.svg").iter() if e.get("height") == "24"]
    assert len(bars) == sum(row["name"] != "grade" for row in rows)
    assert (read_image("chart.png")[0] == (0x35, 0x68, 0xD4)).all(2).any()


def test_the_work_for_gpus_runs_on_the_cpu_when_it_is_named():
    """The rest of it differs from the standard work only in its outputs."""
    rows = json.loads(invoke(*QUICK, "--json", "--only", "aovs,auto").stdout)["rows"]
    assert [row["name"] for row in rows] == ["aovs", "auto", "auto"]
    assert all(row["peers"][0]["ratio"] for row in rows), rows


def test_a_peer_that_does_less_gets_no_ratio(monkeypatch):
    import cv2

    monkeypatch.setattr(cv2, "GaussianBlur", lambda pixels, *_, **__: pixels)
    assert "differs" in invoke(*QUICK, "--only", "blur").stdout


def test_what_was_timed_before_a_failure_is_shown(monkeypatch):
    def fail(bench):
        raise RenderError("the disk is full")

    monkeypatch.setitem(suite.STANDARD, "noise", fail)
    done = invoke(*QUICK, "--only", "blur,noise", "--json", code=1)
    assert [row["name"] for row in json.loads(done.stdout)["rows"]] == ["blur", "blur"]


def test_a_missing_octave_would_show(cpu):
    def field(octaves):
        return cpu.pixels({"fill": "noise", "octaves": octaves, "feature": 200}, size=[900, 500])

    assert not arrays._same_roughness(2 * field(6)[..., 0], field(5))[0]


def test_a_job_is_timed_without_touching_its_outputs(backend):
    outputs = '[{ path = "a.#.png" }, { path = "{col}.#.exr", split = [8, 16] }]'
    Path("job.toml").write_text(
        f'frames = "1-3"\nviewport.size = [16, 16]\nlayer.fill = "noise"\noutput = {outputs}'
    )
    done = invoke("benchmark", "job.toml", "--runs", 1, "--backend", backend, "--json")
    rows = json.loads(done.stdout)["rows"]
    assert [(row["kind"], row["frames"]) for row in rows] == [("command", 3), ("kernel", 1)]
    assert os.listdir() == ["job.toml"]


def test_plates_compress_as_footage_does(tmp_path):
    plates.PLATES.write(tmp_path, (1024, 512), 1)
    pixels = read_image(path := plates.PLATES.path(tmp_path, 1))[0]
    assert pixels.dtype == np.float16 and 1.8 < pixels.nbytes / path.stat().st_size < 2.4
