"""Draft precision, against OpenColorIO's own CPU processor."""

import json

import numpy as np
import PyOpenColorIO as ocio
import pytest
from tensor_render.pipeline import api
from tensor_render.pipeline.base.report import Observer, Recorder, Report
from tensor_render.pipeline.color import baking
from tensor_render.pipeline.graph.nodes import Baked
from tensor_render.pipeline.graph.terms import walk
from tensor_render.pipeline.run.options import Options
from tensor_render.pipeline.run.run import Run
from tensor_render.pipeline.run.shared import Shared
from tensor_render.pipeline.run.shots import load_shots
from tensor_render.pipeline.scene import draft

from ..run.support import invoke
from ..support import read_image, write_image
from .reference import CONFIG, through

DISPLAY = "sRGB - Display"
VIEW = ocio.DisplayViewTransform("ACEScg", DISPLAY, CONFIG.getDefaultView(DISPLAY))
ACESCG = {"color": {"working": "ACEScg"}}
DRAFT = {"precision": "draft"}


def colours():
    """From 12 stops under white to 8 over: near grey, of any hue, and outside the gamut."""
    random = np.random.default_rng(3)
    hues = random.random((3, 64, 256, 3))
    hues = np.concatenate([0.5 + hues[0] / 2, hues[1], hues[2] * 1.2 - 0.2])
    return (hues * 2 ** random.uniform(-12, 8, (192, 256, 1))).astype(np.float32)


def shown(studio, pixels, *ops, extension="png", options=DRAFT, **output):
    output |= {"ops": ops or [{"op": "view"}], "dither": False}
    path = studio.file(extension, studio.image(pixels), output=output, options=options, **ACESCG)
    return read_image(path)[0].astype(float)


def job_in(folder, **output):
    plate = write_image(folder / "plate.exr", colours()[:8, :8])
    output = {"path": folder / "out.png", "ops": [{"op": "view"}], "dither": False} | output
    layer = {"fill": "image", "path": plate}
    return {"layer": layer, "output": output, "render": {"backend": "cpu"}, **ACESCG}


def test_eight_bits_are_within_the_reported_error(studio):
    found = shown(studio, colours())
    expected = through(colours(), VIEW).clip(0, 1) * 255
    assert 0.1 < studio.report.draft_error <= 1
    assert np.abs(found - expected).max() <= 0.5 + studio.report.draft_error
    # Some codes differ, or the table was not used.
    assert 0.005 < (found != np.rint(expected)).mean() < 0.1


def test_ten_bits_are_within_the_reported_error(cpu):
    found = shown(cpu, colours(), extension="dpx", depth=10) / 65535 * 1023
    expected = through(colours(), VIEW).clip(0, 1) * 1023
    assert 0.1 < cpu.report.draft_error <= 1
    assert np.abs(np.rint(found) - expected).max() <= 0.5 + cpu.report.draft_error


def test_a_resize_after_the_view_leaves_the_error_within_one_code(cpu):
    ops = {"op": "view"}, {"op": "resize", "size": [200, 200], "fit": "letterbox"}
    found = shown(cpu, colours(), *ops)
    error = cpu.report.draft_error
    exact = cpu.after(colours(), *ops, **ACESCG)[..., :3].clip(0, 1) * 255
    assert 0.1 < error <= 1 and np.abs(found - exact).max() <= 0.5 + error
    assert (found != np.rint(exact)).any()


def test_what_the_table_does_not_hold_is_as_in_an_exact_render(cpu):
    odd = [np.nan, np.inf, -np.inf, -1.0, 1e30, 300.0]
    pixels = np.array([[(x, 0.2, 0.2), (0.2, x, 0.2), (x, x, x)] for x in odd], np.float32)
    pixels = np.concatenate([pixels, np.eye(3, dtype=np.float32)[np.newaxis]])
    assert np.array_equal(shown(cpu, pixels), shown(cpu, pixels, options={}))
    assert cpu.report.draft_error is None


def test_tiles_and_threads_change_no_code(cpu):
    tiled = shown(cpu, colours(), options=DRAFT | {"tile": 37, "threads": 3})
    assert np.array_equal(tiled, shown(cpu, colours()))


def test_stamps_tell_a_draft_from_an_exact_render(tmp_path):
    job = job_in(tmp_path)

    def resumed(precision):
        return api.render(job, resume=True, precision=precision).outputs[0].status

    order = ["draft", "draft", None, "exact", "draft"]
    assert list(map(resumed, order)) == ["rendered", "skipped", "rendered", "skipped", "rendered"]


def test_the_flag_beats_the_job_and_the_report_has_the_error(tmp_path):
    job_in(tmp_path)
    (job := tmp_path / "job.toml").write_text(
        "color.working = 'ACEScg'\nrender = { backend = 'cpu', precision = 'draft' }\n"
        "layer = { fill = 'image', path = 'plate.exr' }\n"
        "output = { path = 'out.png', ops = [{ op = 'view' }], dither = false }"
    )
    done = invoke("run", job, "--report", "-")
    error = json.loads(done.stdout)["draft_error"]
    assert f"Draft: the largest error measured is {error:.2f} of a code" in done.stderr
    exact = invoke("run", job, "--report", "-", "--precision", "exact")
    assert json.loads(exact.stdout)["draft_error"] is None
    assert "baked view" in invoke("plan", job).stdout
    assert "draft" in invoke("run", job, "--precision", "drafty", code=2).stderr


def outline(job):
    """What a draft of the job would say of itself. It stops short of compiling."""
    options, report = Options(**DRAFT), Report()
    run = Run(load_shots(job, options), options, Shared(Recorder(report, Observer())))
    (delivery,) = run.checked[0].first_deliveries
    return any(isinstance(term, Baked) for term in walk(delivery.packed)), " ".join(report.notices)


@pytest.mark.parametrize(
    ("after", "is_baked"),
    [
        ({"op": "flip", "axis": "x"}, True),
        ({"op": "crop", "size": [4, 4]}, True),
        ({"op": "text", "text": "1001"}, True),
        ({"op": "contrast", "amount": 4}, False),
        ({"op": "sharpen"}, False),
    ],
)
def test_nothing_that_could_enlarge_the_error_follows_a_bake(tmp_path, after, is_baked):
    found, notices = outline(job_in(tmp_path, ops=[{"op": "view"}, after]))
    assert found == is_baked
    assert ("is exact, since it does not end in a view" in notices) != is_baked


@pytest.mark.parametrize("output", [{"depth": 16}, {"path": "out.exr"}])
def test_deep_outputs_stay_exact(tmp_path, output):
    found, notices = outline(job_in(tmp_path, **output))
    assert not found and "a draft has at most 10 bits" in notices


def test_ten_bits_leave_no_room_for_a_resize(tmp_path):
    ops = [{"op": "view"}, {"op": "resize", "scale": 0.5}]
    found, notices = outline(job_in(tmp_path, path="out.dpx", depth=10, ops=ops))
    assert not found and "it is resized after its view" in notices


@pytest.mark.parametrize(
    ("view", "is_baked"), [("ACES 1.0 - SDR Video", True), ("Un-tone-mapped", False)]
)
def test_only_a_costly_view_is_baked(tmp_path, monkeypatch, view, is_baked):
    monkeypatch.setattr(draft, "GRIDS", [baking.Grid(8, 1, 8, 1)])
    monkeypatch.setattr(baking, "_TRIALS", 256)
    job = job_in(tmp_path, ops=[{"op": "view", "view": view}])
    job["color"] = {"config": "ocio://cg-config-v2.2.0_aces-v1.3_ocio-v2.4"}
    assert outline(job)[0] == is_baked


def test_a_bake_that_strays_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(draft, "GRIDS", [baking.Grid(8, 1, 8, 1)])
    monkeypatch.setattr(baking, "_TRIALS", 256)
    monkeypatch.setattr(baking, "_TRUSTED_ERROR", 255)
    monkeypatch.setattr(baking, "_STEEP_ERROR", 255)
    found, notices = outline(job_in(tmp_path))
    assert not found and "was off by" in notices


def test_a_bake_is_kept_in_the_store(tmp_path, monkeypatch):
    assert outline(job_in(tmp_path))[0]
    monkeypatch.setattr(draft, "bake", None)
    assert outline(job_in(tmp_path))[0]
