"""The manual's code is the code that runs."""

import re
from pathlib import Path

import numpy as np

from .support import read_image

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert read_image("noise.png")[0].shape == (512, 512, 3)
    # ACES 2.0 shows middle grey at a tenth of the display's white.
    assert np.allclose(names["pixels"], 1.055 * 0.1 ** (1 / 2.4) - 0.055, atol=1e-3)


def test_the_op_that_is_walked_through_is_the_real_one():
    files = (
        "shaders/color.wgsl",
        "pipeline/ops/contrast.py",
        "pipeline/ops/registry.py",
        "tests/color/test_ops.py",
    )
    for block, file in zip(blocks("architecture.md", "[a-z]+"), files, strict=True):
        assert " ".join(block.split()) in " ".join((ROOT / file).read_text("utf-8").split())
