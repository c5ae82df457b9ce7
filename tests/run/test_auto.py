"""What `auto` takes for a job, on a machine with a GPU that is made up."""

import copy
import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from tensor_render.backends import selection
from tensor_render.backends.device import DeviceInfo
from tensor_render.pipeline import api
from tensor_render.pipeline.base.report import Observer, Recorder, Report
from tensor_render.pipeline.run import read_ahead
from tensor_render.pipeline.run.options import Options
from tensor_render.pipeline.run.run import Run
from tensor_render.pipeline.run.shared import Shared
from tensor_render.pipeline.run.shots import load_shots

from ..support import write_image
from .support import invoke

UHD = [3840, 2160]
SOLID = {"fill": "solid"}


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    """Adds a card that is the CPU in disguise, and lists the GPU drivers that are asked."""
    monkeypatch.delenv("TENSOR_RENDER_BACKEND", raising=False)
    monkeypatch.chdir(tmp_path)
    card, describe, asked = copy.copy(selection._open("cpu")), selection.describe, []
    card.info = replace(card.info, backend="cuda", device="RTX", priority=150)
    devices = {"cpu": selection._open("cpu"), "cuda": card}

    def described(backend):
        if backend == "cpu":
            return describe(backend)
        asked.append(backend)
        return [card.info]

    monkeypatch.setattr(selection, "may_have_gpu", lambda: True)
    monkeypatch.setattr(selection, "describe", described)
    monkeypatch.setattr(selection, "_open", devices.get)
    return asked


def job_of(*layers, frames=1, size=UHD, ops=()):
    output = {"path": "{name}.####.png", "ops": list(ops)}
    job = {"frames": f"1-{frames}", "viewport": {"size": size}, "vars": {"name": "out"}}
    return job | {"layer": list(layers), "output": output}


def choice_for(job, **options):
    """With no device opened, and nothing compiled."""
    chosen, report = Options(**options), Report()
    run = Run(load_shots(job, chosen), chosen, Shared(Recorder(report, Observer())))
    before = list(report.notices)
    choice = run.auto_choice
    assert report.notices == before
    return choice


def test_a_small_job_asks_no_driver_and_plan_says_why(asked, tmp_path):
    assert api.render(job_of(SOLID, size=[8, 8])).backend == "cpu"
    (tmp_path / "job.toml").write_text(
        "viewport.size = [8, 8]\nlayer.fill = 'solid'\noutput.path = 'a.png'"
    )
    said = " ".join(invoke("plan", "job.toml").stdout.split())
    assert "because the whole job is under 1% of the work that repays opening a GPU" in said
    assert not asked


def test_one_frame_of_a_long_job_takes_the_gpu():
    job = job_of(SOLID, size=[256, 256], frames=200_000)
    assert api.render(job, frames="7").device == "RTX"
    assert "large enough" in api.plan(job, frames="7")["backend_reason"]


def test_a_named_backend_and_a_prepared_job_are_left_alone():
    job = job_of(SOLID, size=[8, 8])
    plan = api.plan(job, backend="cuda")
    assert (plan["backend"], plan["backend_reason"]) == ("cuda", None)
    with api.Renderer() as renderer:
        assert renderer.prepare(job).report.backend == "cuda"


@pytest.mark.parametrize(
    ("frames", "backend"), [(1, "cpu"), (10, "cpu"), (24, "auto"), (48, "auto")]
)
def test_plates_through_a_view(frames, backend):
    write_image("plate.exr", np.zeros((2160, 3840, 3), np.float16), compression="none")
    job = job_of({"fill": "image", "path": "plate.exr"}, frames=frames, ops=[{"op": "view"}])
    assert choice_for(job).backend == backend


def test_costly_work_repays_a_gpu_sooner():
    shader = {"fill": "shader", "code": "fn main(uv: vec2f) -> vec4f { return uv.xyxy; }"}
    blurred = {"fill": "gradient", "ops": [{"op": "blur", "sigma": 7}]}
    assert choice_for(job_of({"fill": "gradient"}, frames=24)).backend == "cpu"
    assert choice_for(job_of(shader, frames=24)).backend == "auto"
    assert choice_for(job_of(blurred, frames=24)).backend == "auto"


def test_every_part_of_a_job_gets_the_answer_of_the_whole():
    """Frame 1 is a slate, and only the last frames have the blur."""
    body = {"fill": "gradient", "frames": "2-", "ops": [{"op": "view"}]}
    ending = {"fill": "gradient", "frames": "5-", "ops": [{"op": "blur", "sigma": 7}]}
    job = job_of(SOLID, body, ending, frames=6)
    whole = choice_for(job)
    assert whole.backend == "cpu" and 30 < int(whole.reason.split()[4].rstrip("%")) < 60
    parts = [{"frames": "1"}, {"frames": "6"}, {"shard": "6/6"}, {"shard": "20/20"}]
    for options in (*parts, {"threads": 64}, {"resume": True}):
        assert choice_for(job, **options) == whole


def test_shots_add_up():
    job = job_of({"fill": "gradient"}, frames=4, ops=[{"op": "view"}])
    assert choice_for(job, each={"name": ["a", "b"]}).backend == "cpu"
    for shard in (None, "3/40"):
        assert choice_for(job, each={"name": list("abcd")}, shard=shard).backend == "auto"


def test_a_frame_that_is_only_estimated_may_be_missing():
    for frame in (1, 2, 4):
        write_image(f"plate.{frame}.exr", np.zeros((8, 8, 3), np.float16))
    job = job_of({"fill": "image", "path": "plate.#.exr"}, frames=4, size=[8, 8])
    assert choice_for(job, frames="2").backend == "cpu"


def test_a_model_takes_the_gpu_even_in_frames_without_it():
    painted = {"fill": "diffusion", "prompt": "a fox", "frames": "4"}
    job = job_of(SOLID, {"fill": "group", "layers": [painted]}, frames=4, size=[64, 64])
    assert "runs a model" in choice_for(job, frames="1", offline=True).reason


def test_a_cpu_that_cannot_be_used_leaves_a_small_job_to_the_gpu(monkeypatch):
    monkeypatch.setattr(selection, "describe", lambda backend: [DeviceInfo(backend, "", False, 10)])
    assert choice_for(job_of(SOLID, size=[8, 8])).backend == "auto"


def test_inputs_are_read_while_a_gpu_opens(monkeypatch):
    plate = write_image("plate.exr", np.zeros((8, 8, 3), np.float16))
    was_read, pieces, open_device, names = threading.Event(), read_ahead.pieces, selection._open, []

    def noted(file, count):
        names.append(file.name)
        was_read.set()
        return pieces(file, count)

    monkeypatch.setattr(read_ahead, "pieces", noted)
    job = job_of({"fill": "image", "path": plate}, size=[8, 8])
    api.plan(job, backend="cpu")
    assert not names
    monkeypatch.setattr(selection, "_open", lambda name: was_read.wait(60) and open_device(name))
    assert api.render(job, backend="cuda").frames == 1
    assert names == [os.path.realpath(plate)]
