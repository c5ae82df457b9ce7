"""Upscaling in tiles, against torch in one piece."""

import itertools

import numpy as np
import pytest
from tensor_render.pipeline import api

from .reference import codes_apart
from .test_devices import webgpu  # noqa: F401

LAYERS, SCALE = 4, 2
PICTURE = {"kind": "pixel", "latent": [72, 40], "window": [72, 40], "steps": 1}


class Network:
    """Convolutions and a pixel shuffle, as in ESPCN. It reaches `LAYERS` pixels."""

    def __init__(self, seed=0):
        widths = [3, *[8] * (LAYERS - 1), 3 * SCALE**2]
        random = np.random.default_rng(seed)
        self.kernels = [
            random.normal(0, (9 * inputs) ** -0.5, (outputs, inputs, 3, 3)).astype(np.float32)
            for inputs, outputs in itertools.pairwise(widths)
        ]

    def save(self, path, shape=(1, 3, "height", "width"), **options):
        import onnx
        from onnx import helper, numpy_helper

        nodes, name = [], "x"
        for i in range(LAYERS):
            nodes.append(helper.make_node("Conv", [name, f"k{i}"], [f"c{i}"], pads=[1] * 4))
            nodes.append(helper.make_node("Abs", [f"c{i}"], [name := f"a{i}"]))
        nodes.append(helper.make_node("DepthToSpace", [name], ["y"], blocksize=SCALE, mode="CRD"))
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        tensors = [numpy_helper.from_array(k, f"k{i}") for i, k in enumerate(self.kernels)]
        graph, opset = helper.make_graph(nodes, "g", [x], [y], tensors), helper.make_opsetid("", 18)
        onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[opset]), path, **options)
        return path

    def __call__(self, codes):
        import torch

        x = torch.tensor(codes / 255).permute(2, 0, 1)
        for kernel in self.kernels:
            x = torch.conv2d(x, torch.tensor(kernel), padding=1).abs()
        return torch.pixel_shuffle(x, SCALE).permute(1, 2, 0).clamp(0, 1).numpy() * 255


@pytest.mark.parametrize(
    ("shape", "keys"),
    [
        ((1, 3, "height", "width"), {}),
        ((1, 3, "height", "width"), {"tile": 24, "margin": LAYERS}),
        ((1, 3, 32, 24), {}),
    ],
)
def test_tiles_equal_one_piece(fills, shape, keys):
    network, decoded = Network(), fills.still(size=(72, 40), **PICTURE)
    upscaler = {"path": network.save(fills.folder / "x2.onnx", shape)} | keys
    found = fills.still(size=(144, 80), upscaler=upscaler, **PICTURE)
    assert codes_apart(found, network(decoded)) < 0.01
    assert (fills.report.diffusion_runs, fills.report.diffusion_device) == (0, "cpu (ONNX Runtime)")
    assert codes_apart(found, fills.still(size=(144, 80), **PICTURE)) > 20


def test_a_picture_that_wraps_is_upscaled_as_if_it_were_repeated(fills):
    network, keys = Network(), PICTURE | {"viewport": {"wrap": "xy"}}
    repeated = network(np.tile(fills.still(size=(72, 40), **keys), (3, 3, 1)))
    for tiles in ({}, {"tile": 24, "margin": LAYERS}):
        upscaler = {"path": network.save(fills.folder / "x2.onnx")} | tiles
        found = fills.still(size=(144, 80), upscaler=upscaler, **keys)
        assert codes_apart(found, repeated[80:160, 144:288]) < 0.01


def test_one_latent_serves_a_watch_and_a_wall_and_the_weights_are_in_the_key(fills):
    apart = {"save_as_external_data": True, "location": "x2.data", "size_threshold": 0}
    path = Network().save(fills.folder / "x2.onnx", **apart)
    viewports = [{"name": "wall", "size": [32, 32]}, {"name": "watch", "size": [16, 16]}]
    keys = {"upscaler": path, "top": {"viewport": viewports}}
    wall, watch = fills.frames(**keys)
    assert fills.report.diffusion_runs == 1 and np.array_equal(watch, fills.still())
    assert codes_apart(wall, Network()(watch)) < 0.01
    (fills.folder / "x2.data").unlink()
    Network(seed=1).save(path, **apart)
    wall, _ = fills.frames(**keys)
    assert fills.report.diffusion_runs == 0 and codes_apart(wall, Network(seed=1)(watch)) < 0.01
    path.unlink()
    assert np.array_equal(fills.frames(**keys, options={"offline": True})[0], wall)


def test_webgpu_equals_the_cpu(fills, webgpu):  # noqa: F811
    expected = Network()(fills.still("pixel"))
    path = Network().save(fills.folder / "x2.onnx")
    found = fills.still("pixel", (32, 32), upscaler=path, options=webgpu)
    assert codes_apart(found, expected) < 0.01 and "WebGPU" in fills.report.diffusion_device


def test_a_model_that_gives_another_range_gets_a_notice_also_from_the_cache(fills):
    network = Network()
    fills.still("pixel", (32, 32), upscaler=network.save(fills.folder / "unit.onnx"))
    assert not fills.noticed("which are cut")
    network.kernels[-1] *= 255
    path = network.save(fills.folder / "codes.onnx")
    for _ in range(2):
        fills.still("pixel", (32, 32), upscaler=path)
        assert fills.noticed("which are cut")


def test_mistakes_are_refused(fills):
    (damaged := fills.folder / "damaged.onnx").write_bytes(b"not a model")
    for upscaler, message in [
        (fills.folder / "x4.pth", "export the model to ONNX"),
        (fills.folder / "absent.onnx", "does not exist"),
        (damaged, "cannot load"),
        (Network().save(fills.folder / "batch.onnx", (2, 3, 8, 8)), "one RGB picture"),
        ({"path": damaged, "tile": 64}, "at least 4 times margin"),
    ]:
        with pytest.raises(api.JobError, match=message):
            fills.still("pixel", upscaler=upscaler)
