"""A run's work follows the frames that it renders. It is counted in calls, not timed."""

import cProfile
import gc
import os
import pstats
from pathlib import Path

import numpy as np
import pytest
from tensor_render import Renderer
from tensor_render.pipeline.run.batch import Batch

from ..support import one_pixel, write_image

SOLID = {"viewport": {"size": [2, 2]}, "layer": {"fill": "solid"}}


@pytest.fixture
def calls(monkeypatch):
    """Renders twice, and counts the second run's calls on its own thread and on its frames' one."""
    profiles, real = [], Batch._attempt

    def profiled(function, *args, **named):
        profiles.append(cProfile.Profile())
        return profiles[-1].runcall(function, *args, **named)

    def count(job, **options):
        # Trimming other tests' cache, or finalising their garbage, would be counted too.
        with Renderer(threads=1, cache_dir="cache") as renderer:
            renderer.render(job, **options)
            gc.collect()
            with monkeypatch.context() as patch:
                patch.setattr(Batch, "run", lambda batch: None)
                profiled(renderer.render, job, **options)
            with monkeypatch.context() as patch:
                patch.setattr(Batch, "_attempt", lambda *args: profiled(real, *args))
                renderer.render(job, **options)
        total = pstats.Stats(*profiles).total_calls
        profiles.clear()
        return total

    return count


@pytest.mark.parametrize("frames", ["1-{}", "1-5,7-{}", "{}-1"])
def test_one_shard_of_many_frames(calls, frames):
    def job(count):
        return SOLID | {"frames": frames.format(count), "output": {"path": f"{count}/#.npy"}}

    few, many = calls(job(10), shard="1/2"), calls(job(1_000_000), shard="1/200000")
    assert len(os.listdir("1000000")) == 5 and many < 1.2 * few


@pytest.mark.parametrize("path", ["{shot}/#.npy", "all/#_{shot}.npy"])
def test_one_shard_of_many_shots(calls, path):
    job = SOLID | {"frames": "1-2", "output": {"path": path}}
    few, many = (calls(job, each={"shot": range(count)}, shard="1/2") for count in (5, 50))
    assert many < 10 * few


def test_an_outputs_own_frames(calls):
    def job(count):
        outputs = [
            {"path": "a/#.npy", "frames": f"1-{count}x2"},
            {"path": "b/#.npy", "frames": "3"},
        ]
        return SOLID | {"frames": f"1-{count}", "output": outputs}

    assert calls(job(20_000), frames="1-10") < 1.2 * calls(job(10), frames="1-10")


@pytest.mark.parametrize("missing", ["hold", "black"])
def test_missing_frames_among_many_files(calls, missing):
    def job(count):
        write_image(f"{count}/p.0.exr", one_pixel(1, 1, 1))
        for frame in range(2, count, 2):
            os.link(f"{count}/p.0.exr", f"{count}/p.{frame}.exr")
        layer = {"fill": "image", "path": f"{count}/p.#.exr", "missing": missing}
        return {"frames": f"0-{count - 1}", "layer": layer, "output": {"path": "out/#.npy"}}

    assert calls(job(200)) < 10 * calls(job(20))
    assert np.load(Path("out/199.npy")).max() == (1 if missing == "hold" else 0)
