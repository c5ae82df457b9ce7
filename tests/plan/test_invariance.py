"""Random jobs give the same bytes whatever the tiles, the threads and the memory."""

import os
import random

import numpy as np
import pytest
from tensor_render.pipeline import api

from ..support import Studio, random_picture
from .random_jobs import random_graph, random_stack

SEEDS = range(int(os.environ.get("TENSOR_RENDER_JOB_SEEDS", "18")))


def least_memory(job, backend):
    """The smallest cap, in steps of a fifth, that the planner accepts."""
    cap = api.plan(job, backend=backend)["memory"]
    while True:
        try:
            api.plan(job, backend=backend, memory=cap * 4 // 5)
        except api.OutOfMemory:
            return cap
        cap = cap * 4 // 5


@pytest.mark.parametrize("seed", SEEDS)
def test_same_bytes_for_a_stack(studio, seed):
    assert_same_bytes(studio, random_stack(seed, studio), seed)


# A graph has several times as many kernels to compile.
@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_same_bytes_for_a_graph(studio, seed):
    assert_same_bytes(studio, random_graph(seed, studio), seed)


def assert_same_bytes(studio, job, seed):
    r = random.Random(seed)

    def files(**options):
        report = studio.run(job, **options)
        assert report.peak_memory <= options.get("memory", np.inf)
        return [output["path"].read_bytes() for output in job["output"]]

    whole, least = files(threads=1), least_memory(job, studio.backend)
    assert files(tile=r.randint(17, 70), threads=3) == whole
    assert files(memory=least * 2, threads=2) == whole
    assert files(memory=least) == whole
    pixels = np.load(job["output"][0]["path"])
    assert np.isfinite(pixels).all()
    # Backends differ in rounding, which the blends with a jump or a pole can magnify.
    Studio(studio.folder, "cpu").run(job)
    assert np.quantile(np.abs(pixels - np.load(job["output"][0]["path"])), 0.999) < 1e-3


@pytest.mark.parametrize(
    "op",
    [
        {"op": "flip", "axis": "y"},
        {"op": "rotate", "degrees": 90},
        {"op": "rotate", "degrees": 33},
        {"op": "blur", "sigma": 2, "edge": "wrap"},
    ],
)
def test_what_needs_late_rows_first_spills_to_disk(studio, op):
    job = {
        "layer": studio.image(random_picture(601, 500)),
        "output": {"path": studio.path("npy"), "ops": [op]},
    }
    studio.run(job)
    whole = job["output"]["path"].read_bytes()
    assert "disk" in api.plan(job, backend=studio.backend, memory="2MB")["spills"]
    studio.run(job, memory="2MB")
    assert job["output"]["path"].read_bytes() == whole


def test_a_tile_of_one_pixel(studio):
    pixels, blur = random_picture(9, 7), {"op": "blur", "sigma": 1}
    assert np.array_equal(
        studio.after(pixels, blur, options={"tile": 1}), studio.after(pixels, blur)
    )


def test_an_impulse_beside_a_tiles_edge(studio):
    pixels, blur = np.zeros((40, 40, 3), np.float32), {"op": "blur", "sigma": 2}
    pixels[15, 16] = 1
    tiled = studio.after(pixels, blur, options={"tile": 16})
    assert np.array_equal(tiled, studio.after(pixels, blur))
    assert tiled[..., 0].sum() == pytest.approx(1)
