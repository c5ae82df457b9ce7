"""The stmap and displace ops."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render import Renderer
from tensor_render.pipeline import api

from ..support import assert_close, random_picture, read_image, write_image
from .warp_reference import (
    assert_no_aliasing,
    centres,
    grey,
    interpolated,
    needs_oiiotool,
    oiiotool,
    zone_plate,
)

PIXELS = random_picture(48, 30, 4)
MODES = {"clamp": "nearest", "wrap": "grid-wrap", "black": "grid-constant"}


def st_map(studio, x, y, size=(48, 30), **header):
    """The path of a map that reads at x and y, in a picture of `size`."""
    levels = np.dstack([x / size[0], 1 - y / size[1], np.zeros_like(x)])
    return write_image(studio.path("exr"), levels.astype(np.float32), **header)


def stmap(map, **keys):
    return {"op": "stmap", "map": map, **keys}


def lens(width, height):
    """Positions that pass every edge of `PIXELS`, and never shrink it."""
    x, y = centres(width, height)
    return 0.7 * x - 6 + 1.5 * np.sin(y / 9), 0.7 * y - 5 + 1.2 * np.cos(x / 8)


@pytest.mark.parametrize("edge", MODES)
def test_an_st_map_with_a_triangle_filter_is_bilinear_interpolation(studio, edge):
    x, y = lens(85, 60)
    found = studio.after(PIXELS, stmap(st_map(studio, x, y), filter="triangle", edge=edge))
    assert_close(found, interpolated(PIXELS, x, y, MODES[edge]), 2e-5)


def test_a_map_of_two_channels_is_never_taken_for_grey_and_alpha(cpu):
    x, y = centres(48, 30)
    levels = np.dstack([x / 48, y / 30]).astype(np.float32)
    map = cpu.image(levels, header={"names": ["u", "v"]})
    with pytest.raises(api.JobError, match=r'ops\[1\].map: .* channels = \["u", "v", "v"\]'):
        cpu.after(PIXELS, stmap(map | {"channels": ["u", "v"]}))
    assert_close(cpu.after(PIXELS, stmap(map | {"channels": ["u", "v", "v"]})), PIXELS[::-1], 5e-5)


@needs_oiiotool
def test_it_equals_oiiotools_st_warp(studio):
    x, y = centres(48, 30)
    x, y = 0.6 * x + 9 + np.sin(y / 5), 0.5 * y + 7 + np.cos(x / 7)
    layer, map = studio.image(PIXELS), st_map(studio, x, y)
    expected = oiiotool(studio, layer["path"], map, "--st_warp:filter=lanczos3:flip_t=1")
    found = studio.pixels(layer, output={"ops": [stmap(map, filter="lanczos3")]})
    assert_close(found, expected, 1e-4)


def test_the_map_spans_the_display_window_and_gives_the_result_its_windows(cpu):
    layer = cpu.image(PIXELS, header={"origin": (3, 1), "display": (-2, -4, 60, 40)})
    x, y = centres(20, 10)
    map = st_map(cpu, x + 9, y + 7, (60, 40), origin=(5, 6), display=(0, 0, 33, 22))
    output = {"ops": [stmap(map, filter="nearest")], "depth": "float"}
    found, spec = read_image(cpu.file("exr", layer, output=output))
    assert (spec.x, spec.y, spec.full_width, spec.full_height) == (5, 6, 33, 22)
    assert np.array_equal(found, PIXELS[2:12, 4:24])


def test_a_picture_may_be_its_own_map(cpu):
    x, y = centres(48, 30)
    flipped = {"fill": "image", "path": st_map(cpu, 48 - x, y)}
    layer = {"fill": "@map", "ops": [stmap("@map", filter="nearest")]}
    found = cpu.pixels(layer, picture={"map": flipped})
    assert_close(found[..., 0], x / 48, 1e-6)


def test_shrinking_does_not_alias(studio):
    """The ellipses grow from under a pixel to 14, and so pass from one level to the next."""
    across, down = centres(120, 90)
    x, y = 8 * np.exp(across / 30) + 0.3 * down, 20 + 5 * down + 0.2 * across
    plate = grey(zone_plate(*centres(512, 512), 512))
    found = studio.after(plate, stmap(st_map(studio, x, y, (512, 512))))
    assert_no_aliasing(found, x, y, 512)


@pytest.mark.parametrize("step", [3, 4.5, 7, 18, 70])
def test_every_level_keeps_what_is_coarse_in_its_place(cpu, step):
    x, y = centres(900, 700)
    ramps = np.dstack([x, y, x * 0]).astype(np.float32)
    x, y = (450 + step * (side - 2) for side in centres(4, 4))
    found = cpu.after(ramps, stmap(st_map(cpu, x, y - 100, (900, 700))))
    assert np.abs(found[..., :2] - np.dstack([x, y - 100])).max() < 0.1 * step


def test_a_checkerboard_that_repeats_far_too_often_is_grey(cpu):
    x, y = centres(50, 34)
    board = grey((x // 25 + y // 17) % 2)
    x, y = (side * 137.3 for side in centres(16, 16))
    found = cpu.after(board, stmap(st_map(cpu, x, y, (50, 34)), edge="wrap"))
    assert_close(found[..., :3], 0.5, 0.02)


def test_a_cut_in_the_map_blurs_neither_side(cpu):
    x, y = centres(48, 30)
    found = cpu.after(PIXELS, stmap(st_map(cpu, (x + 20) % 48, (y + 11) % 30)))
    assert_close(found, np.roll(PIXELS, (-11, -20), (0, 1)), 5e-5)


@pytest.mark.parametrize("edge", ["clamp", "wrap"])
def test_wild_values_in_a_map_touch_only_their_own_pixels(studio, edge):
    x, y = centres(48, 30)
    wild = {(3, 4): np.nan, (9, 20): np.inf, (10, 21): -np.inf, (20, 7): 1e38, (25, 40): -1e12}
    for at, value in wild.items():
        x[at] = value
    found, expected = studio.after(PIXELS, stmap(st_map(studio, x, y), edge=edge)), PIXELS.copy()
    assert np.isfinite(found).all()
    for at, value in wild.items():
        expected[at] = found[at] if np.isfinite(value) else 0
    assert_close(found, expected, 5e-5)


def scattered(width, height):
    """A turn, with a cut, a hole, noise and far values: tiles read all over the picture."""
    x, y = centres(width, height)
    x, y = (7 * x + 3 * y) % 900, 650 - 2.5 * x + 1.3 * y
    x[:, :30], y[:, :30] = x[:, :30] / 8, y[:, :30] / 3
    x[40:50], y[40:50] = np.random.default_rng(1).uniform(-100, 1000, (2, 10, width))
    x[5, 5], x[60, 70], y[70, 9] = np.nan, 1e30, -1e30
    return x, y


@pytest.mark.parametrize(("edge", "filter"), [("wrap", "auto"), ("clamp", "nearest")])
def test_an_input_larger_than_the_memory_gives_the_same_bits(studio, edge, filter):
    layer = studio.image(random_picture(1000, 800, 4), header={"compression": "none"})
    map = st_map(studio, *scattered(130, 80), (1000, 800))
    output = {"ops": [stmap(map, edge=edge, filter=filter)]}
    expected = studio.pixels(layer, output=output)
    assert np.array_equal(studio.pixels(layer, output=output, options={"tile": 37}), expected)
    assert np.array_equal(studio.pixels(layer, output=output, options={"memory": "8MB"}), expected)
    assert studio.report.peak_memory <= 8 << 20
    job = {"layer": layer, "output": {"path": studio.path("npy"), **output}}
    assert "disk" in api.plan(job, backend=studio.backend, memory="8MB")["spills"]


@pytest.mark.parametrize("before", [[], [{"op": "blur", "sigma": 1}]])
def test_the_cpu_makes_a_pyramid_only_once_a_pixel_needs_it(before):
    pixels, (x, y) = random_picture(400, 300, 3), centres(64, 48)
    steep = np.maximum(y - 30, 0) ** 2
    gentle, shrinking = (
        np.dstack([across / 400, 1 - down / 300, 0 * x]).astype(np.float32)
        for across, down in ((x, y), (x + steep, y + 0.7 * steep))
    )
    ops = [*before, stmap({"fill": "array", "name": "st"})]
    table = {"layer": {"fill": "array", "name": "pixels"}, "output": {"ops": ops}}

    def kernel_count(job, map):
        with job.commands(inputs={"pixels": pixels, "st": map}) as (_, commands):
            return len({command.kernel for command in commands})

    with Renderer(backend="cpu") as whole, Renderer(backend="cpu", tile=16) as tiled:
        job = tiled.prepare(table)
        assert kernel_count(job, gentle) == 3 + 2 * len(before) < kernel_count(job, shrinking)
        # Each call has another picture, so that a pyramid of the last would show.
        for gain, map in enumerate((gentle, shrinking, gentle, shrinking), 1):
            inputs = {"pixels": gain * pixels, "st": map}
            expected = whole.prepare(table).array(inputs=inputs)
            assert np.array_equal(job.array(inputs=inputs), expected)


def test_data_channels_follow_the_map_unmixed(cpu):
    depth = np.arange(48 * 30, dtype=np.float32).reshape(30, 48, 1)
    layer = cpu.image(np.dstack([PIXELS, depth]), header={"names": [*"RGBA", "Z"]})
    x, y = lens(85, 60)
    output = {"ops": [stmap(st_map(cpu, x, y))], "depth": "float", "channels": "all"}
    found, spec = read_image(cpu.file("exr", layer, output=output))
    expected = interpolated(depth, x, y, "nearest", order=0)[..., 0]
    assert np.array_equal(found[..., spec.channelnames.index("Z")], expected)


def bumps():
    levels = ndimage.gaussian_filter(random_picture(48, 30), (5, 5, 0))
    return (levels - levels.mean()) * 4 + 0.9


@pytest.mark.parametrize(
    ("keys", "center", "amount"),
    [({"amount": 5}, 0.5, 5), ({"amount": [-2, "10%"], "center": [0, 1]}, (0, 1), (-2, 3))],
)
def test_displace_reads_as_far_away_as_the_map_says(studio, keys, center, amount):
    smooth = ndimage.gaussian_filter(PIXELS, (4, 4, 0))
    map = write_image(studio.path("exr"), bumps())
    found = studio.after(smooth, {"op": "displace", "map": map, **keys})
    x, y = np.array(centres(48, 30)) + np.moveaxis((bumps()[..., :2] - center) * amount, 2, 0)
    assert_close(found, interpolated(smooth, x, y, "nearest", order=3), 1e-3)


def test_displace_by_whole_pixels_is_exact_however_far(cpu):
    keys = {"map": {"fill": "solid", "color": [1, 0, 0]}, "amount": [9606, 10], "edge": "wrap"}
    found = cpu.after(PIXELS, {"op": "displace", **keys})
    assert np.array_equal(found, np.roll(PIXELS, (5, -3), (0, 1)))


def test_a_map_of_another_size_is_stretched_and_a_transparent_one_moves_nothing(cpu):
    map = np.zeros((3, 12, 4), np.float32)
    map[:, 6:] = 1, 0.5, 0, 1
    op = {"op": "displace", "map": write_image(cpu.path("exr"), map), "amount": -4}
    found = cpu.after(PIXELS, op)
    assert np.array_equal(found[:, :20], PIXELS[:, :20])
    assert np.array_equal(found[:, 28:], PIXELS[:, 26:-2])


def test_a_keyframed_amount_compiles_nothing_more(cpu):
    def frames(span):
        amount = {"keys": [[0, 0], [2, 300]]}
        op = {"op": "displace", "map": {"fill": "noise"}, "amount": amount}
        return cpu.frames(cpu.image(PIXELS, ops=[op]), size=[48, 30], frames=span)

    assert np.array_equal(frames("0")[0], PIXELS)
    assert not np.array_equal(frames("1-2")[2], PIXELS)
    assert cpu.report.kernels_compiled == 0


def test_a_gentle_map_gives_the_same_bits_however_pixels_share_a_vector(cpu):
    """On the CPU, neighbours whose places lie side by side take their taps together."""
    op = {"op": "displace", "map": {"fill": "noise", "feature": 60}, "amount": 14}
    pixels = random_picture(200, 90, 4)
    assert np.array_equal(cpu.after(pixels, op, options={"tile": 7}), cpu.after(pixels, op))


@pytest.mark.parametrize("name", ["@flow", "@alias"])
def test_an_array_of_two_channels_is_refused_as_a_map(cpu, name):
    x, y = centres(48, 30)
    flow = np.dstack([x / 48, y / 30, 0 * x]).astype(np.float32)
    pictures = {"flow": {"fill": "array"}, "alias": {"fill": "@flow"}}
    with Renderer(backend="cpu") as renderer:
        job = renderer.prepare({"picture": pictures, "layer": cpu.image(PIXELS, ops=[stmap(name)])})
        assert_close(job.array(0, {"flow": flow}), PIXELS[::-1], 5e-5)
        with pytest.raises(api.JobError, match=r"ops\[1\].map: .* give the array a third"):
            job.array(0, {"flow": flow[..., :2]})
