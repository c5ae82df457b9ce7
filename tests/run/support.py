import importlib.util
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import features
from tensor_render.cli.main import app
from typer.testing import CliRunner

from ..conftest import missing
from ..support import random_picture, write_image

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

GRADED = """
[[layer]]
fill = "image"
path = "plates/{shot}.{frame:04}.exr"
space = "ACEScg"
ops = [{ op = "cdl", path = "grades.ccc", id = "{shot}", space = "ACEScct" }]

[[output]]
name = "review"
path = "out/{shot}.{frame:04}.png"
"""
# Slow enough to be interrupted, and different in every frame.
NOISE = """
frames = "1-24"
viewport.size = [640, 400]
layer = { fill = "noise", evolve = 2.0, feature = 9 }
output = [{ path = "out/a.####.png" }, { path = "out/b.####.exr" }, { path = "out/c.####.npy" }]
"""


def needs_program(name):
    return shutil.which(name) or missing(name, f"{name} is not installed")


def needs_dask():
    return importlib.util.find_spec("distributed") or missing("dask", "Dask is not installed")


def needs_fribidi():
    """For figures and goldens that were made with it. Without, Pillow spaces letters otherwise."""
    return features.check("raqm") or missing("fribidi", "FriBiDi is not installed")


def write_grades(slopes):
    corrections = "".join(
        f'<ColorCorrection id="{shot}"><SOPNode><Slope>{slope} 1 1</Slope><Offset>0 0 0</Offset>'
        "<Power>1 1 1</Power></SOPNode></ColorCorrection>\n"
        for shot, slope in slopes.items()
    )
    Path("grades.ccc").write_text(
        f"<ColorCorrectionCollection>\n{corrections}</ColorCorrectionCollection>"
    )


def write_shots(count, frames=(1, 2), **header):
    """With their job, grades and list. Returns the slope of each."""
    slopes = {f"sh{i:03}": 1.01 + i / 100 for i in range(count)}
    for i, shot in enumerate(slopes):
        for frame in frames:
            pixels = random_picture(24, 16, seed=1000 * i + frame).astype(np.float16)
            write_image(f"plates/{shot}.{frame:04}.exr", pixels, **header)
    write_grades(slopes)
    Path("shots.txt").write_text("# The reel\n\n" + "\r\n".join(slopes))
    Path("job.toml").write_text(GRADED)
    return slopes


def invoke(*args, code=0, **settings):
    """In this process."""
    done = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False, **settings)
    assert done.exit_code == code, done.stderr
    return done


def report_of(*args, code=0):
    return json.loads(invoke("run", *args, "--report", "-", code=code).stdout)


def with_status(status, report):
    return [output["path"] for output in report["outputs"] if output["status"] == status]


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def wait_until(condition, process, pause=0.001):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(pause)
    return found
