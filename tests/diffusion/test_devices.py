"""The network on each backend, against the CPU."""

import numpy as np
import pytest
from tensor_render.pipeline.diffusion import packages, sessions

from ..conftest import device_for, missing, need_nvrtc
from .reference import codes_apart

WRAPPED = {"size": (32, 16), "latent": [16, 8], "window": [8, 8], "viewport": {"wrap": "xy"}}


@pytest.fixture
def webgpu(model):
    from tensor_render.pipeline.diffusion.sessions import obstacle

    device_for("wgpu")
    if reason := obstacle():
        missing("diffusion-webgpu", reason)
    return {"backend": "wgpu"}


@pytest.fixture
def cuda(model):
    device_for("cuda")
    return {"backend": "cuda", "fresh": True}


@pytest.mark.parametrize(("kind", "keys"), [("sd", {}), ("sdxl", WRAPPED)])
def test_webgpu_equals_torch_and_exports_once(fills, webgpu, monkeypatch, kind, keys):
    import torch
    from tensor_render.pipeline.diffusion.network import engine

    expected = [fills.still(kind, **keys, seed=seed, options={"fresh": True}) for seed in (1, 2)]
    assert codes_apart(fills.still(kind, **keys, seed=1, options=webgpu), expected[0]) < 0.5
    assert fills.report.diffusion_device.endswith("(ONNX Runtime, WebGPU)")
    engine.release()
    monkeypatch.delattr(torch.onnx, "export")
    assert codes_apart(fills.still(kind, **keys, seed=2, options=webgpu), expected[1]) < 0.5


def test_without_its_extra_wgpu_says_that_the_cpu_ran_the_network(fills, monkeypatch):
    device_for("wgpu")
    monkeypatch.setattr(packages, "WEBGPU", ("not_installed",))
    monkeypatch.setattr(sessions, "obstacle", sessions.obstacle.__wrapped__)
    fills.still(options={"backend": "wgpu"})
    assert fills.report.diffusion_device == "cpu (torch)"
    assert fills.noticed("pip install '.[diffusion-webgpu]'")


@pytest.mark.parametrize("is_bfloat16", [False, True])
def test_the_fused_kernels_compile(model, is_bfloat16):
    from tensor_render.backends.cuda.nvrtc import compile_cuda
    from tensor_render.pipeline.diffusion.network.fused import source

    need_nvrtc()
    assert b"normalize" in compile_cuda(source(is_bfloat16), 90)


@pytest.mark.parametrize("keys", [{}, WRAPPED])
@pytest.mark.parametrize("kind", ["sd", "sdxl", "lcm"])
def test_cuda_equals_the_cpu(fills, cuda, kind, keys):
    expected = fills.still(kind, **keys)
    assert codes_apart(fills.still(kind, **keys, dtype="float32", options=cuda), expected) < 0.5
    assert fills.report.diffusion_device.endswith("(torch, CUDA)")
    for dtype, mean_error in (("float16", 0.5), ("bfloat16", 4)):
        found = fills.still(kind, **keys, dtype=dtype, options=cuda)
        assert np.abs(found - expected).mean() < mean_error


def test_on_cuda_a_frame_at_rest_equals_the_still(fills, cuda):
    keys = {"states": {"hover": "+vivid"}, "options": cuda | {"threads": 8}}
    frames = fills.frames(**keys, events=[[5, "hover"]], top={"frames": "0-19"})
    assert fills.report.diffusion_runs == 2
    assert np.array_equal(frames[0], fills.still(**keys))
    assert np.array_equal(frames[-1], fills.still(**keys, state="hover"))
