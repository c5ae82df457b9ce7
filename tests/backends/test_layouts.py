"""Loads and stores of every layout."""

import numpy as np
import pytest
from tensor_render.backends.device import ROW_ALIGNMENT
from tensor_render.shaders.compiler.ir.program import Call, Program
from tensor_render.shaders.compiler.ir.values import FIRST_PARAM, FIRST_SOURCE, Layout

from ..shaders.harness import INTRINSICS, RGBA, launch, loaded, shader_call

ELEMENTS = ("uint8", "uint16", "uint32", "float16", "float32")
LAYOUTS = [Layout(element, channels) for element in ELEMENTS for channels in (1, 2, 3, 4)]
# Round the ends of a word, a SIMD vector and a block of threads.
SIZES = [(1, 1), (2, 3), (3, 5), (31, 2), (32, 4), (33, 5), (64, 1), (67, 9), (130, 3)]
WORDS = Layout("uint32", 4)

every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda x: f"{x[0]}x{x[1]}")


def wide(layout):
    return RGBA if layout.element.startswith("float") else WORDS


def kernel_of(device, statements, target, source):
    """`n` is the pitch. `at` loads a pixel of this row, and `here` the one at `p`."""

    def loads(index):
        channels = (
            f"load({FIRST_SOURCE}, {index}, {min(c, source.channels - 1)})" for c in range(4)
        )
        return f"vec4({', '.join(channels)})"

    type = f"vec4<{source.type.value}>"
    text = f"""
    fn at(index: i32) -> {type} {{ return {loads("index")}; }}
    fn here(p: vec2i, n: i32) -> {type} {{
        if consecutive(p.x, 0, n) {{ return at(p.y * n + p.x); }}
        return at(p.y * n + min(p.x, n - 1));
    }}
    fn main(p: vec2i, n: i32, width: i32) -> vec4f {{ {statements} return vec4f(); }}"""
    calls = (Call("launch_pixel"), shader_call(text, INTRINSICS))
    layouts = (Layout("uint32"), Layout("uint32"), target, source)
    return loaded(device, Program(calls, layouts, FIRST_PARAM + 1))


def noise(layout, width, height, seed=0):
    r = np.random.default_rng(seed)
    shape = (height, -(-width // ROW_ALIGNMENT) * ROW_ALIGNMENT, layout.channels)
    if layout.element.startswith("float"):
        return (r.uniform(1, 2, shape) * r.choice((-500, -0.01, 1), shape)).astype(layout.element)
    return r.integers(0, np.iinfo(layout.element).max, shape, layout.element, endpoint=True)


@every_layout
def test_loads(device, layout):
    """Side by side, scattered, and the same in all lanes, into three rows for each row."""
    statements = """
        store(p.y * 3 * n + p.x, here(p, n));
        store((p.y * 3 + 1) * n + p.x, at(p.y * n + max(width - 1 - p.x, 0)));
        store((p.y * 3 + 2) * n + p.x, at(p.y * n + width - 1));"""
    kernel = kernel_of(device, statements, wide(layout), layout)
    for width, height in SIZES:
        source, target = noise(layout, width, height), noise(wide(layout), width, 3 * height)
        launch(device, kernel, (width, height, source.shape[1]), target, source)
        found, pixels = target[:, :width, : layout.channels], source[:, :width]
        np.testing.assert_array_equal(found[0::3], pixels)
        np.testing.assert_array_equal(found[1::3], pixels[:, ::-1])
        np.testing.assert_array_equal(found[2::3], pixels[:, [-1] * width])


@every_layout
def test_stores_round_to_nearest_and_leave_other_rows_alone(device, layout):
    statements = """
        store((p.y * 3 + 1) * n + p.x, here(p, n));
        store((p.y * 3 + 2) * n + p.x, here(p, n).wzyx);"""
    kernel = kernel_of(device, statements, layout, wide(layout))
    for width, height in SIZES:
        source, before = noise(wide(layout), width, height), noise(layout, width, 3 * height + 1, 1)
        target = before.copy()
        launch(device, kernel, (width, height, source.shape[1]), target, source)
        # An integer keeps its low bits.
        pixels = source[:, :width].astype(layout.element)
        np.testing.assert_array_equal(target[1::3, :width], pixels[..., : layout.channels])
        np.testing.assert_array_equal(
            target[2::3, :width], pixels[..., ::-1][..., : layout.channels]
        )
        np.testing.assert_array_equal(target[0::3], before[0::3])


@pytest.mark.parametrize("layout", [x for x in LAYOUTS if x.channels > 2], ids=str)
def test_a_thread_with_several_rows_stops_at_the_last(device, layout):
    kernel = kernel_of(device, "store(p.y * n + p.x, here(p, n));", layout, layout)
    for width, height in [*SIZES, (97, 18)]:
        source, before = noise(layout, width, height + 4), noise(layout, width, height + 4, 1)
        target = before.copy()
        launch(device, kernel, (width, height, source.shape[1]), target, source)
        np.testing.assert_array_equal(target[:height, :width], source[:height, :width])
        np.testing.assert_array_equal(target[height:], before[height:])


def copied(device, source, target, threads=1):
    layouts = [Layout(array.dtype.name, array.shape[2]) for array in (target, source)]
    kernel = kernel_of(device, "store(p.y * n + p.x, here(p, n));", *layouts)
    height, width, _ = source.shape
    launch(device, kernel, (width, height, width), target, source, threads)
    return target


def test_every_half_is_loaded_exactly(device):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).reshape(64, 256, 4)
    found = copied(device, halves, np.zeros(halves.shape, np.float32))
    np.testing.assert_array_equal(found, halves)


def test_every_tie_between_halves_goes_to_the_even_one(device):
    steps = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (steps + np.append(steps[1:], np.float32(65536))) / 2
    floats = np.stack([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)], axis=1)
    floats[0] = np.inf, -np.inf, np.nan, -1e30
    with np.errstate(over="ignore"):
        expected = floats[None].astype(np.float16)
    np.testing.assert_array_equal(copied(device, floats[None], np.zeros_like(expected)), expected)


def test_threads_share_the_rows(device):
    source = noise(Layout("uint8", 3), 1000, 203)
    np.testing.assert_array_equal(copied(device, source, np.zeros_like(source), threads=3), source)
