"""How a CPU kernel goes through its pixels changes no bit, whatever tuning chooses."""

import json
from pathlib import Path

import numpy as np
import pytest
from tensor_render import Renderer
from tensor_render.backends.cpu import emit, shapes
from tensor_render.backends.cpu.shapes import WHOLE_ROW, Shape
from tensor_render.pipeline.benchmark import tuning
from tensor_render.pipeline.benchmark.results import Timing

from ..run.support import invoke

OPS = [
    {"op": "blur", "sigma": 1},
    {"op": "resize", "size": [1071, 13]},
    {"op": "transform", "rotate": 0.3, "filter": "catmull-rom"},
    {"op": "resize", "size": [357, 13]},
    {"op": "rotate", "degrees": 0.4},
]


@pytest.mark.parametrize("element, channels", [("float32", 3), ("uint8", 3), ("float16", 4)])
def test_no_shape_changes_a_bit(tmp_path, monkeypatch, element, channels):
    levels = np.random.default_rng(0).random((11, 1133, channels))
    pixels = (levels * 255 if element == "uint8" else levels).astype(element)
    ops = {"float32": OPS, "uint8": OPS[:1], "float16": OPS[1:2]}[element]
    layer = {"fill": "array", "name": "pixels", "space": "working"}
    found = []
    for shape in (Shape(8, WHOLE_ROW, 1), Shape(64, 64, 4)):
        monkeypatch.setattr(shapes, "usual_shape", lambda *_, shape=shape: shape)
        with Renderer(backend="cpu", cache_dir=tmp_path / str(shape.lanes)) as renderer:
            job = renderer.prepare({"layer": layer, "output": {"ops": ops}})
            found.append(job.array(inputs={"pixels": pixels}).tobytes())
    assert found[0] == found[1]


def test_the_fastest_shape_is_kept_and_later_runs_compile_it(tmp_path, monkeypatch):
    def last_is_fastest(works, runs):
        for work in works:
            work()
        return [Timing(*[1.0 + len(works) - i] * 3, 1) for i in range(len(works))]

    compiled = []
    real = emit.emit
    monkeypatch.setattr(emit, "emit", lambda k, shape: compiled.append(shape) or real(k, shape))
    monkeypatch.setattr(tuning, "timed", last_is_fastest)
    monkeypatch.chdir(tmp_path)
    Path("job.toml").write_text(
        'viewport.size = [90, 9]\nlayer.fill = "gradient"\noutput.path = "a.npy"'
    )
    cache = ("--backend", "cpu", "--cache-dir", "cache")
    invoke("run", "job.toml", *cache)
    before = np.load("a.npy")

    (row,) = json.loads(invoke("benchmark", "job.toml", "--tune", "--json", *cache).stdout)["rows"]
    assert row["peers"][0]["ratio"] > 1 and len(list(Path("cache").rglob("*.tuning"))) == 1
    compiled.clear()
    invoke("run", "job.toml", *cache)
    ((lanes, width, height),) = compiled
    assert row["title"].endswith(f"{lanes} lanes, {width}x{height} blocks")
    assert np.array_equal(np.load("a.npy"), before)


@pytest.mark.parametrize(
    "record", [b"", b'{"version": 2, "shape": [8, 32, 4]}', b'{"version": 1, "shape": [7, 1, 0]}']
)
def test_a_record_that_is_not_understood_is_ignored(record):
    assert shapes.shape_in(record, 8) is None


def test_tuning_needs_the_cpu_and_work_that_it_can_tune():
    assert "can be tuned" in invoke("benchmark", "--tune", "--only", "aces", code=2).stderr
    assert "only the cpu" in invoke("benchmark", "--tune", "--backend", "wgpu", code=2).stderr
