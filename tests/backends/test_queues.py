"""A queue keeps the order of its work, however it groups it."""

import numpy as np
import pytest
from tensor_render.backends.device import Command
from tensor_render.shaders.compiler.ir.values import FIRST_SOURCE

from ..shaders.harness import INTRINSICS, launch_on, loaded, program_of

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
            launch_on(queue, kernel, np.array([1, 1, 0], np.uint32), [tables, early, source])
            queue.upload(source, 0, np.ones(4, np.float32))
            before, value = value * 3 % 9973, 1
        launch_on(queue, kernel, np.array([1, 1, n], np.uint32), [tables, target, source])
        source, target, value = target, source, (value * 3 + n) % 9973
    assert queue.finish() == 0
    found = np.zeros((2, 4), np.float32)
    queue.download(early, found[0])
    queue.download(source, found[1])
    queue.close()
    assert found[:, 0].tolist() == [before, value]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_recording_is_replayed_with_the_commands_that_were_replaced(device, threads):
    kernel, queue = loaded(device, program_of(STEP, INTRINSICS)), device.queue(threads)
    tables, *buffers = (queue.allocate(16 << 16) for _ in range(3))
    queue.upload(buffers[0], 0, np.full(4, 7, np.float32))

    def command(index, number, side):
        target, source = buffers[(index + 1) % 2], buffers[index % 2]
        return Command(kernel, np.array([side, side, number], np.uint32), [tables, target, source])

    steps, value = [(number, 1) for number in range(20)], 7
    recording = queue.record([command(index, *step) for index, step in enumerate(steps)])
    # A pair that does nothing, a launch that is shared among threads, and each of them undone.
    changes = [
        {},
        {3: (100, 1)},
        {4: (1, 0), 5: (1, 0)},
        {9: (5, 256)},
        {4: (6, 1), 5: (2, 1), 9: (8, 1)},
    ]
    for change in changes:
        for index, step in change.items():
            steps[index] = step
            recording.replace(index, command(index, *step))
        queue.replay(recording)
        for number, side in steps:
            value = (value * 3 + number) % 9973 if side else value
    assert queue.finish() == 0
    found = np.zeros(4, np.float32)
    queue.download(buffers[0], found)
    queue.close()
    assert found[0] == value
