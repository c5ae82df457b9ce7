"""A queue keeps the order of its work, however it groups it."""

import numpy as np
import pytest
from tensor_render.shaders.compiler.ir.values import FIRST_SOURCE

from ..shaders.harness import INTRINSICS, loaded, program_of

STEP = f"""
fn main(p: vec2i, n: i32) -> vec4f {{
    return vec4f(f32((i32(load({FIRST_SOURCE}, 0, 0)) * 3 + n) % 9973));
}}"""


@pytest.mark.parametrize("upload_at", [0, 5, 32, 45])
def test_each_launch_sees_its_parameters_and_what_came_before(device, upload_at):
    kernel, queue = loaded(device, program_of(STEP, INTRINSICS)), device.queue(1)
    tables, source, target, early = (queue.allocate(256) for _ in range(4))
    queue.upload(source, 0, np.full(4, 7, np.float32))
    value = 7
    for n in range(50):
        if n == upload_at:
            queue.launch(kernel, np.array([1, 1, 0], np.uint32), [tables, early, source])
            queue.upload(source, 0, np.ones(4, np.float32))
            before, value = value * 3 % 9973, 1
        queue.launch(kernel, np.array([1, 1, n], np.uint32), [tables, target, source])
        source, target, value = target, source, (value * 3 + n) % 9973
    assert queue.finish() == 0
    found = np.zeros((2, 4), np.float32)
    queue.download(early, found[0])
    queue.download(source, found[1])
    queue.close()
    assert found[:, 0].tolist() == [before, value]
