"""Transformers, steering, LoRAs and weights of fewer bits on CUDA, against float32 on the CPU."""

import numpy as np
import pytest

from .reference import codes_apart
from .test_add_ons import lora_for
from .test_devices import cuda  # noqa: F401
from .test_guides import HOLE, RAMP, controlnet  # noqa: F401


@pytest.mark.parametrize("kind", ["sd", "sdxl", "sd3", "flux"])
def test_a_steered_fill_with_a_lora_equals_the_cpus(fills, cuda, controlnet, kind):  # noqa: F811
    control = {"model": controlnet(kind)[1], "picture": RAMP, "weight": 0.7}
    keys = {"init": RAMP, "inpaint": "@hole", "top": {"picture": {"hole": HOLE}}}
    keys |= {"control": [control], "lora": [lora_for(fills, kind)]}
    expected = fills.still(kind, **keys)
    assert codes_apart(fills.still(kind, **keys, dtype="float32", options=cuda), expected) < 0.5
    assert fills.report.diffusion_device.endswith("(torch, CUDA)")
    assert np.abs(fills.still(kind, **keys, options=cuda) - expected).mean() < 4


@pytest.mark.parametrize(
    ("kind", "keys", "mean_error"),
    [
        ("sd", {"weights": "fp8"}, 4),
        ("sd3", {"weights": "fp8"}, 4),
        ("flux", {"weights": "fp8"}, 4),
        ("sd3", {"weights": "nvfp4"}, 8),
        ("sd3", {"compile": True}, 4),
    ],
)
def test_fewer_bits_and_compiling_stay_near(fills, cuda, kind, keys, mean_error):  # noqa: F811
    """Even plain bfloat16 is allowed a mean error of 4 codes."""
    found = fills.still(kind, **keys, options=cuda)
    assert fills.report.diffusion_device.endswith("(torch, CUDA)")
    assert np.abs(found - fills.still(kind)).mean() < mean_error
