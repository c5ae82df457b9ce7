"""Loops that never end, or run longer than a driver allows."""

import numpy as np
import pytest
from tensor_render.backends.device import LOOPS_CUT_SHORT
from tensor_render.shaders.compiler.lower.modules import MAX_ITERATIONS

from .harness import FAULT, attempt, launch_on, loaded, program_of, render

ENDLESS = {
    "empty": "loop { }",
    "unused": "var i = 0; while n == 0 { i++; }",
    "nested": "loop { for (var i = 0; i < 9 + n; i++) { loop { x += 1; if x < 0 { break; } } } }",
    "continue": "for (var i = 0u; i >= 0; i--) { if p.x % 2 == 0 { continue; } x += 1; }",
}


def shader(statements):
    return f"fn main(p: vec2i, n: i32) -> vec4f {{ var x = 0.0; {statements} return vec4f(x); }}"


def cuts_loops_short(device):
    return "llvmpipe" in device.info.device


def endless_fault(device):
    return LOOPS_CUT_SHORT if cuts_loops_short(device) else FAULT


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_loop_stops_a_4k_launch(device, name):
    """This would take days if every pixel ran to the limit."""
    kernel, queue = loaded(device, program_of(shader(ENDLESS[name]))), device.queue(2)
    buffers = [queue.allocate(size) for size in (16, 3840 * 2160 * 16, 16)]
    launch_on(queue, kernel, np.array([3840, 2160, 0], np.uint32), buffers)
    assert queue.finish() == endless_fault(device)
    assert queue.finish() == 0
    queue.close()


def test_endless_loop_in_one_pixel_is_noticed(device):
    text = shader("while all(p == vec2(36, 2)) { x += 1; }")
    assert attempt(device, text, 37, 3)[0] == endless_fault(device)


def test_lanes_beyond_the_picture_do_not_fault(device):
    assert not render(device, shader("while p.x > 36 || p.y > 2 { x += 1; }"), 37, 3).any()


@pytest.mark.parametrize("count", [60_000, 65_534, 65_535, 65_536, 70_000, MAX_ITERATIONS - 1])
def test_long_loop_is_right_or_reported(device, count):
    text = shader("for (var i = 0; i < n; i++) { x += f32((i + p.x) & 1); }")
    fault, picture = attempt(device, text, 3, 1, count)
    if fault:
        assert fault == LOOPS_CUT_SHORT and cuts_loops_short(device) and count > 65_000
    else:
        assert picture[0, :, 0].tolist() == [count // 2, (count + 1) // 2, count // 2]


def test_short_loops_add_up(device):
    inner = "for (var j = 0; j < n; j++) { x += f32(j & 1); }"
    text = shader(f"for (var i = 0; i < n; i++) {{ {inner} }}")
    fault, picture = attempt(device, text, 3, 1, 300)
    assert (picture == 45_000).all() if fault == 0 else fault == LOOPS_CUT_SHORT
    assert attempt(device, text, 3, 1, 1100)[0] == endless_fault(device)


def test_pixels_do_not_share_a_limit(device):
    text = shader("for (var i = 0; i < n; i++) { x += f32(i & 1); }")
    assert (render(device, text, 130, 9, 20_000) == 10_000).all()
