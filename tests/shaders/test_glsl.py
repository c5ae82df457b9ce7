"""OpenColorIO's GLSL against its own CPU processor, for transforms that need no texture."""

import numpy as np
import PyOpenColorIO as ocio
import pytest
from tensor_render.shaders.compiler.ir.program import Call, Program, Result, ShaderText
from tensor_render.shaders.compiler.ir.values import FIRST_PARAM, FIRST_SOURCE, Layout

from .harness import INTRINSICS, RGBA, launch, loaded, shader_call, write_call

READER = f"""fn main(p: vec2i, width: i32) -> vec4f {{
    let i = min(p.x, width - 1);
    return vec4({", ".join(f"load({FIRST_SOURCE}, i, {channel})" for channel in range(4))});
}}"""


def tone():
    values = ocio.GradingTone(ocio.GRADING_LOG)
    values.midtones = ocio.GradingRGBMSW(1.2, 0.9, 1.1, 1.1, 0.4, 0.6)
    values.scontrast = 1.2
    return ocio.GradingToneTransform(values, ocio.GRADING_LOG)


def primary():
    values = ocio.GradingPrimary(ocio.GRADING_LOG)
    values.gamma = ocio.GradingRGBM(1.1, 1.0, 1.0, 1.0)
    return ocio.GradingPrimaryTransform(values, ocio.GRADING_LOG)


TRANSFORMS = {
    # Its splines have loops, early returns and constant arrays.
    "ACES 1": lambda: ocio.BuiltinTransform(
        "ACES-OUTPUT - ACES2065-1_to_CIE-XYZ-D65 - SDR-VIDEO_1.0"
    ),
    "gamut compression": lambda: ocio.BuiltinTransform(
        "ACES-LMT - ACES 1.3 Reference Gamut Compression"
    ),
    "camera log": lambda: ocio.BuiltinTransform("ACEScct_to_ACES2065-1"),
    "tone": tone,
    # It compares whole vectors.
    "primary": primary,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_matches_the_cpu_processor(device, name):
    processor = ocio.Config.CreateRaw().getProcessor(TRANSFORMS[name]())
    shader = ocio.GpuShaderDesc.CreateShaderDesc(language=ocio.GPU_LANGUAGE_GLSL_4_0)
    processor.getDefaultGPUProcessor().extractGpuShaderInfo(shader)
    transform = Call("OCIOMain", (Result(1),), ShaderText("glsl", name, shader.getShaderText()))
    calls = (
        Call("launch_pixel"),
        shader_call(READER, INTRINSICS),
        transform,
        write_call(Result(2)),
    )
    program = Program(calls, (Layout("uint32"), Layout("uint32"), RGBA, RGBA), FIRST_PARAM + 1)
    colors = np.random.default_rng(1).uniform(0, 0.6, (999, 4)).astype(np.float32)
    found = np.zeros_like(colors)
    launch(device, loaded(device, program), (len(colors), 1, 0), found, colors)
    processor.getOptimizedCPUProcessor(ocio.OPTIMIZATION_NONE).applyRGBA(colors)
    np.testing.assert_allclose(found, colors, rtol=1e-5, atol=1e-5)
