"""Adjoints by their definition, and `deconvolve` against Richardson-Lucy in float64."""

import os

import numpy as np
import pytest
from scipy import ndimage
from tensor_render import JobError, Renderer, render

from ..support import assert_close, random_picture, read_image, write_image
from ..test_docs import blocks

EDGES = ("clamp", "wrap", "black")
FILTERS = ("nearest", "box", "triangle", "catmull-rom", "mitchell", "lanczos3", "gaussian")
CHAINS = 150 if os.environ.get("TENSOR_RENDER_SLOW") else 1


def linear_job(ops, plate=None, **output):
    picture = {"fill": "array", "space": "ACEScg", **(plate or {})}
    return {"picture": {"x": picture}, "layer": {"fill": "@x"}, "output": {"ops": ops, **output}}


def mismatch(job, x, **settings):
    """Between <Ax, y> and <x, A*y>, for a y that makes them sums of terms of both signs."""
    forward = job.array(inputs={"x": x}).astype(np.float64)
    y = np.random.default_rng(1).standard_normal(forward.shape, np.float32)
    back = job.adjoint(y, **settings)
    assert back.shape == np.atleast_3d(x).shape and back.dtype == np.float32
    # An alpha that the job has made up does not depend on x.
    if back.shape[2] % 2:
        forward[..., 3:] = 0
    # A sum of that many random terms is about this large.
    return abs((forward * y).sum() - np.vdot(x.astype(np.float64), back)) / np.linalg.norm(forward)


def random_op(name, rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    edge = [pick(EDGES), pick(EDGES)]
    kernel = rng.random((pick((1, 3, 4, 20)), pick((2, 5, 21))))
    keys = {
        "blur": {"sigma": [pick((0.7, 3, 11, 40)), pick((0, 1.5, 20))], "edge": edge},
        "convolve": {"kernel": kernel / kernel.sum() * 0.9, "edge": edge},
        "resize": {
            "size": rng.integers(9, 70, 2),
            "filter": pick(FILTERS),
            "fit": pick(("stretch", "contain", "cover")),
        },
        "crop": {"size": rng.integers(15, 50, 2), "at": rng.integers(-6, 6, 2)},
        "flip": {"axis": pick(("x", "y", "xy"))},
        "matrix": {"rows": rng.normal(size=(3, 3))},
        "exposure": {"stops": rng.normal()},
    }
    return {"op": name, **keys[name]}


@pytest.mark.parametrize("seed", range(CHAINS))
def test_a_random_chain_has_its_adjoint(backend, seed):
    rng = np.random.default_rng(seed)
    names = ["blur", "convolve", "resize", "crop", "flip", "matrix", "exposure"]
    ops = [random_op(name, rng) for name in rng.permutation(names)]
    with Renderer(backend=backend) as renderer:
        job = renderer.prepare(linear_job(ops))
        assert mismatch(job, random_picture(37, 29, (3, 1)[seed % 2])) < 1e-5


def test_alpha_a_picture_as_kernel_and_a_conversion(tmp_path):
    kernel = {"fill": "image", "path": write_image(tmp_path / "k.exr", random_picture(4, 3) / 9)}
    ops = [{"op": "convolve", "kernel": kernel}, {"op": "blur", "sigma": 17, "edge": "wrap"}]
    with Renderer(backend="cpu") as renderer:
        job = renderer.prepare(linear_job(ops, space="ACES2065-1"))
        assert mismatch(job, random_picture(30, 21, 4)) < 1e-5


def test_the_shape_of_the_input():
    y = random_picture(6, 4)
    with Renderer(backend="cpu") as renderer:
        flip = renderer.prepare(linear_job([{"op": "flip", "axis": "x"}], layout="nchw"))
        assert np.array_equal(flip.adjoint(y.transpose(2, 0, 1)), y[:, ::-1])
        crop = renderer.prepare(linear_job([{"op": "crop", "size": [6, 4], "at": [1, 2]}]))
        with pytest.raises(JobError, match="shape: the result does not tell"):
            crop.adjoint(y)
        padded = np.pad(y, ((2, 3), (1, 1), (0, 0)))
        assert np.array_equal(crop.adjoint(y, shape=(9, 8, 3)), padded)
        with pytest.raises(JobError, match=r"\(4, 6, 3\), not \(3, 6, 3\)"):
            crop.adjoint(y[1:], shape=(9, 8, 3))
        with pytest.raises(JobError, match="shape: expected"):
            crop.adjoint(y, shape=9)


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ({"op": "contrast", "amount": 2}, r"ops\[1\].op: this op has no adjoint"),
        ({"op": "sharpen"}, r"ops\[1\]: sharpen has no adjoint"),
        ({"op": "resize", "scale": 2}, r"ops\[1\]: .*lanczos3"),
        ({"op": "matrix", "rows": np.ones((3, 4))}, "rows: with an offset"),
        ({"op": "blur", "sigma": 1, "space": "ACEScct"}, "is not linear"),
        ({"op": "blur", "sigma": 1, "mix": 0.5}, "mix has no adjoint"),
    ],
)
def test_what_is_not_linear_is_refused(op, message):
    size = 8 if op["op"] == "resize" else 4
    with Renderer(backend="cpu") as renderer, pytest.raises(JobError, match=message):
        renderer.prepare(linear_job([op])).adjoint(random_picture(size, size), shape=(4, 4, 3))


def richardson_lucy(seen, kernel, mode, iterations):
    """With the blur as a matrix, whose transpose needs no thought about edges."""
    height, width, channels = seen.shape
    units = np.eye(height * width).reshape(-1, height, width)
    blur = ndimage.convolve(units, kernel[np.newaxis], mode=mode).reshape(len(units), -1).T
    estimate = y = seen.reshape(-1, channels).astype(np.float64)
    for _ in range(iterations):
        estimate = estimate * (blur.T @ (y / (blur @ estimate))) / blur.sum(0)[:, np.newaxis]
    return estimate.reshape(seen.shape)


def test_deconvolve_with_a_kernel(studio):
    seen, kernel = random_picture(24, 17) + 0.05, np.random.default_rng(2).random((4, 5)) / 8
    found = studio.after(seen, {"op": "deconvolve", "kernel": kernel, "iterations": 20})
    assert_close(found, richardson_lucy(seen, kernel, "nearest", 20), 1e-4)


def test_deconvolve_with_a_sigma_and_alpha(cpu):
    seen = random_picture(24, 17, 4) * 0.9 + 0.05
    line = np.exp(-0.5 * (np.arange(-6, 7) / 1.5) ** 2)
    expected = richardson_lucy(seen, np.outer(line, line) / line.sum() ** 2, "constant", 10)
    expected[..., 3] = expected[..., 3].clip(0, 1)
    op = {"op": "deconvolve", "sigma": 1.5, "edge": "black"}
    found = cpu.after(seen, op)
    assert_close(found, expected, 1e-4)
    assert np.array_equal(found, cpu.after(seen, op, options={"tile": 7}))


def test_deconvolve_takes_a_kernels_gain_from_light_and_not_from_alpha(cpu):
    seen = np.full((17, 24, 4), (0.8, 0.4, 0.2, 0.9), np.float32)
    found = cpu.after(seen, {"op": "deconvolve", "kernel": np.ones((4, 5)), "iterations": 2})
    assert_close(found, seen / (20, 20, 20, 1), 1e-5)


def test_deconvolve_passes_on_what_is_not_light(cpu):
    seen = np.zeros((17, 24, 3), np.float32)
    seen[3, 3], seen[8, 8], seen[12, 20] = np.nan, -0.25, np.inf
    found = cpu.after(seen, {"op": "deconvolve", "kernel": np.ones((4, 5)), "iterations": 2})
    assert np.array_equal(found, seen, equal_nan=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "one of kernel or sigma"),
        ({"kernel": [[1, -1, 1]]}, "no weight may be negative"),
        ({"sigma": 1, "iterations": 501}, "at most 500"),
    ],
)
def test_deconvolve_refuses(cpu, keys, message):
    with pytest.raises(JobError, match=message):
        cpu.after(random_picture(4, 4), {"op": "deconvolve", **keys})


def test_the_manuals_deconvolution_sharpens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sharp = np.full((32, 40, 3), 0.1)
    sharp[10:20, 12:30] = 0.8
    soft = ndimage.gaussian_filter(sharp, (1.5, 1.5, 0), mode="nearest")
    write_image("soft.exr", soft.astype(np.float32))
    (recipe,) = (block for block in blocks("fitting.md", "toml") if "deconvolve" in block)
    render(recipe.encode(), backend="cpu")
    assert np.std(read_image("sharp.exr")[0] - sharp) < 0.75 * np.std(soft - sharp)


def test_the_manuals_solver_converges(monkeypatch):
    monkeypatch.setenv("TENSOR_RENDER_BACKEND", "cpu")
    names = {}
    exec(*blocks("fitting.md", "python"), names)
    assert np.abs(names["residual"]).max() < 0.05
