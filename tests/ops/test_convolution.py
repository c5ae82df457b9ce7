"""Large kernels, kernels that are pictures, and defocus, against SciPy in float64."""

import numpy as np
import pytest
from scipy import ndimage, signal
from tensor_render.pipeline import api
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.execute.spill import Spill
from tensor_render.pipeline.plan.tiles import Shortage

from ..support import assert_close, random_picture, write_image

PADS = {"clamp": "edge", "wrap": "wrap", "black": "constant"}
TOLERANCE = 2e-6


def random_kernel(width, height, seed=0):
    weights = np.random.default_rng(seed).random((height, width))
    return (weights / weights.sum()).astype(np.float32)


def padded(pixels, kernel, edge="clamp"):
    x, y = (edge, edge) if isinstance(edge, str) else edge
    rows, columns = (((side - 1) // 2, side // 2) for side in kernel.shape)
    pixels = np.pad(pixels.astype(np.float64), [(0, 0), columns, (0, 0)], PADS[x])
    return np.pad(pixels, [rows, (0, 0), (0, 0)], PADS[y])


def reference(pixels, kernel, edge="clamp"):
    weights = kernel.astype(np.float64)[..., None]
    return signal.fftconvolve(padded(pixels, kernel, edge), weights, "valid", axes=(0, 1))


def direct_sum(pixels, kernel):
    """Tap by tap, so that each infinity and NaN goes where arithmetic takes it."""
    wide, total = padded(pixels, kernel), np.zeros(pixels.shape)
    with np.errstate(invalid="ignore"):
        for (y, x), weight in np.ndenumerate(kernel[::-1, ::-1]):
            total += weight * wide[y : y + len(total), x : x + total.shape[1]]
    return total


def convolve(studio, kernel, **keys):
    return {"op": "convolve", "kernel": write_image(studio.path("exr"), kernel[..., None]), **keys}


def test_the_reference_is_centred_as_scipys_direct_sum_is():
    pixels, kernel = random_picture(20, 14), random_kernel(6, 5)
    direct = ndimage.convolve(pixels.astype(np.float64), kernel[..., None], mode="nearest")
    assert_close(reference(pixels, kernel), direct, 1e-12)
    assert_close(direct_sum(pixels, kernel), direct, 1e-12)


@pytest.mark.parametrize("edge", ["clamp", ["wrap", "black"], ["black", "wrap"]])
def test_small_blocks(studio, edge):
    pixels, kernel = random_picture(950, 470), random_kernel(31, 40)
    found = studio.after(pixels, convolve(studio, kernel, edge=edge))
    assert_close(found, reference(pixels, kernel, edge), TOLERANCE)


@pytest.mark.parametrize(("size", "sides"), [((1600, 40), (257, 90)), ((40, 800), (90, 257))])
def test_large_blocks(studio, size, sides):
    pixels, kernel = random_picture(*size), random_kernel(*sides)
    found = studio.after(pixels, convolve(studio, kernel))
    assert_close(found, reference(pixels, kernel), TOLERANCE)


def test_a_kernel_that_is_larger_than_the_picture_and_than_a_block_takes(cpu):
    pixels, kernel = random_picture(60, 50), random_kernel(600, 70)
    found = cpu.after(pixels, convolve(cpu, kernel, edge="wrap"))
    assert_close(found, reference(pixels, kernel, "wrap"), TOLERANCE)


def test_straight_alpha_is_multiplied_before_the_transform(cpu):
    codes = np.random.default_rng(0).integers(0, 256, (30, 800, 4), np.uint8)
    layer, kernel = cpu.image(codes, "png", space="working"), random_kernel(20, 20)
    found = cpu.pixels(layer, output={"ops": [convolve(cpu, kernel)]})
    assert_close(found, reference(cpu.pixels(layer), kernel), TOLERANCE)


def test_blocks_cover_a_window_that_starts_before_the_origin(cpu):
    pixels, kernel = random_picture(90, 70), random_kernel(20, 20)
    layer = cpu.image(pixels, header={"origin": (-37, -21)})
    found = cpu.pixels(layer, output={"ops": [convolve(cpu, kernel)]})
    assert_close(found, reference(pixels, kernel), TOLERANCE)


def test_alpha_takes_no_gain_and_no_rounding(studio):
    pixels = np.zeros((90, 120, 4), np.float32)
    pixels[30:50, 40:60] = random_picture(20, 20, 4)
    kernel = 2 * random_kernel(21, 21)
    found, expected = studio.after(pixels, convolve(studio, kernel)), reference(pixels, kernel)
    expected[..., 3] = np.clip(expected[..., 3] - pixels[..., 3], 0, 1)
    assert_close(found, expected, 2 * TOLERANCE)
    assert not found[:20].any() and not found[:, 70:].any()


def test_values_that_are_not_finite_reach_what_the_direct_sum_does(studio):
    pixels, kernel = random_picture(260, 100), random_kernel(17, 30)
    kernel[:5, :5], kernel[-4:] = 0, -kernel[-4:]
    pixels[47, 223, 0] = pixels[0, 0, 1] = np.nan
    pixels[60:99, 30:70] = np.nan
    pixels[24, 100, 2] = pixels[99, 150, 0] = np.inf
    pixels[30, 105, 2] = -np.inf
    pixels[70, 190, 1] = 3e38
    found, expected = studio.after(pixels, convolve(studio, kernel)), direct_sum(pixels, kernel)
    finite = np.isfinite(expected)
    assert np.array_equal(np.isfinite(found), finite)
    assert np.array_equal(found[~finite], expected[~finite], equal_nan=True)
    assert_close(found[finite], expected[finite], TOLERANCE)


@pytest.mark.parametrize("side", [15, 129])
def test_a_highlights_rounding_is_bounded_and_stays_in_its_channel(studio, side):
    pixels, kernel = random_picture(400, 200) * 0.01, random_kernel(side, side)
    pixels[100, 150, 0] = 65504
    expected = reference(pixels, kernel)
    error = np.abs(studio.after(pixels, convolve(studio, kernel)) - expected)
    assert (error.max((0, 1)) <= TOLERANCE * expected.max((0, 1))).all()


@pytest.mark.parametrize("side", [24, 70])
def test_tiles_change_no_bit(studio, side):
    pixels = random_picture(300, 250)
    pixels[130, 220, 1] = np.nan
    op = convolve(studio, random_kernel(side, side))
    whole = studio.after(pixels, op)
    assert np.array_equal(studio.after(pixels, op, options={"tile": 101}), whole, equal_nan=True)


@pytest.mark.parametrize(
    ("size", "side", "memory", "spills"),
    [((3000, 900), 257, "150MB", False), ((12000, 260), 31, "45MB", True)],
)
def test_a_wide_picture_takes_bounded_memory(cpu, monkeypatch, size, side, memory, spills):
    noise, spilled, write = {"fill": "noise", "feature": 20, "octaves": 1}, [], Spill.write
    monkeypatch.setattr(Spill, "write", lambda *args: spilled.append(write(*args)))
    output = {"ops": [convolve(cpu, random_kernel(side, side))]}
    capped = cpu.pixels(noise, size=size, output=output, options={"memory": memory})
    assert bool(spilled) == spills
    assert np.array_equal(capped, cpu.pixels(noise, size=size, output=output))


def least_memory(studio, *layers, **settings):
    with pytest.raises(Shortage) as refusal:
        studio.file(*layers, options={"memory": "1KB"}, **settings)
    return refusal.value.needed


# The bytes that the first release, which summed directly, needed for these jobs.
@pytest.mark.parametrize(
    ("size", "side", "released"),
    [
        ((1920, 1080), 17, 1_205_956),
        ((1920, 1080), 41, 1_054_564),
        ((1920, 1080), 201, 2_995_044),
        ((1920, 1080), 1025, 28_919_236),
        ((3840, 2160), 17, 1_614_916),
        ((3840, 2160), 41, 1_140_964),
        ((3840, 2160), 201, 3_081_444),
        ((3840, 2160), 1025, 45_507_556),
    ],
)
def test_a_kernel_needs_no_more_memory_than_in_the_first_release(cpu, size, side, released):
    noise = {"fill": "noise", "ops": [convolve(cpu, random_kernel(side, side))]}
    assert least_memory(cpu, "png", noise, size=size) <= released


@pytest.mark.parametrize(
    ("size", "sides", "edge"),
    [
        ((500, 230), (41, 41), "clamp"),
        ((460, 40), (17, 30), ["wrap", "black"]),
        ((70, 250), (30, 17), ["black", "wrap"]),
    ],
)
def test_the_least_memory_changes_no_bit(studio, size, sides, edge):
    pixels, kernel = random_picture(*size, 4), random_kernel(*sides)
    pixels[20, 30, 1] = np.nan
    layer, output = studio.image(pixels), {"ops": [convolve(studio, kernel, edge=edge)]}
    options = {"memory": least_memory(studio, "npy", layer, output=output)}
    found = studio.pixels(layer, output=output, options=options)
    assert np.array_equal(found, studio.pixels(layer, output=output), equal_nan=True)


def test_large_blocks_in_little_memory(cpu):
    pixels, kernel = random_picture(800, 300), random_kernel(201, 70)
    op = convolve(cpu, kernel)
    found = cpu.after(pixels, op, options={"memory": "2MB"})
    assert_close(found, reference(pixels, kernel), TOLERANCE)
    assert np.array_equal(found, cpu.after(pixels, op))


@pytest.mark.parametrize("sides", [(5, 4), (40, 31)])
def test_a_named_picture_is_a_kernel(studio, sides):
    pixels, kernel = random_picture(90, 60), 3 * random_kernel(*sides)
    named = {"k": studio.image(kernel[..., None], at=[7, 9])}
    op = {"op": "convolve", "kernel": "@k", "normalize": True}
    found = studio.after(pixels, op, picture=named)
    assert_close(found, reference(pixels, kernel / 3), TOLERANCE)


def test_a_pictures_gain_leaves_alpha_alone(cpu):
    pixels = np.dstack([random_picture(40, 30), np.ones((30, 40))])
    table = {"fill": "solid", "color": [0.5, 0.5, 0.5], "size": [3, 2]}
    found = cpu.after(pixels, {"op": "convolve", "kernel": table})
    assert_close(found[..., :3], reference(pixels, np.full((2, 3), 0.5))[..., :3], TOLERANCE)
    assert_close(found[..., 3], 1, TOLERANCE)


def test_a_table_is_read_raw_and_normalised_as_its_path_is(cpu):
    codes = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    pixels, table = random_picture(40, 30), cpu.image(codes, "png")
    kernel = codes @ [0.2126, 0.7152, 0.0722]
    for key in (table, table["path"]):
        found = cpu.after(pixels, {"op": "convolve", "kernel": key})
        assert_close(found, reference(pixels, kernel / kernel.sum()), TOLERANCE)


def test_a_file_wins_over_a_name(cpu, monkeypatch):
    monkeypatch.chdir(cpu.folder)
    pixels, kernel = random_picture(40, 30), random_kernel(3, 3)
    write_image("@k.exr", kernel[..., None])
    named = {"k.exr": {"fill": "solid", "color": "#ffffff", "size": [2, 2]}}
    found = cpu.after(pixels, {"op": "convolve", "kernel": "@k.exr"}, picture=named)
    assert_close(found, reference(pixels, kernel), TOLERANCE)


def aperture(radius, blades=0):
    """From the distance to the nearest side, with a ramp one pixel wide."""
    reach = int(radius) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    inside = radius - np.hypot(x, y)
    for turn in (np.arange(blades) + 0.5) * 2 * np.pi / max(blades, 1):
        along_normal = x * np.sin(turn) - y * np.cos(turn)
        inside = np.minimum(inside, radius * np.cos(np.pi / blades) - along_normal)
    cover = np.clip(inside + 0.5, 0, 1)
    return cover / cover.sum()


@pytest.mark.parametrize(("radius", "blades"), [(0.4, 0), (2.3, 0), (4, 3), (12.6, 0), (20, 5)])
def test_defocus(studio, radius, blades):
    pixels = random_picture(90, 60)
    pixels[30, 40] = 50
    found = studio.after(pixels, {"op": "defocus", "radius": radius, "blades": blades})
    assert_close(found, reference(pixels, aperture(radius, blades)), TOLERANCE)


def test_a_focus_pull_compiles_nothing_after_its_first_frame(cpu):
    pixels = random_picture(90, 60)
    op = {"op": "defocus", "radius": {"keys": [[0, 0], [1, 3.5], [2, 200]]}, "blades": 6}
    settings = {"size": (90, 60), "output": {"ops": [op]}}
    cpu.frames(cpu.image(pixels), frames=0, **settings)
    frames = cpu.frames(cpu.image(pixels), frames="0-2", **settings)
    assert cpu.report.kernels_compiled == 0
    for frame, radius in enumerate((0, 3.5, 200)):
        assert_close(frames[frame], reference(pixels, aperture(radius, 6)), TOLERANCE)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ({"op": "defocus", "radius": 513}, "radius: must be from 0 to 512"),
        ({"op": "defocus", "radius": -1}, "radius: must be from 0 to 512"),
        ({"op": "defocus", "radius": 3, "blades": 2}, "blades: must be 3 or more"),
        ({"op": "defocus", "radius": 3, "blades": 65}, "blades: must be at most 64"),
        ({"op": "convolve", "kernel": "@lens"}, "kernel: .*lens"),
        ({"op": "convolve", "kernel": {"fill": "none", "size": [1026, 1]}}, "kernel: .*1025"),
    ],
)
def test_mistakes_are_named(tmp_path, op, words):
    job = {"viewport": {"size": [8, 8]}, "layer": {"fill": "none", "ops": [op]}}
    with pytest.raises(JobError, match=words):
        api.render(job | {"output": {"path": tmp_path / "out.exr"}})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["name", "table"])
def test_a_viewports_scale_leaves_a_kernel_alone(cpu, form):
    pixels, kernel = random_picture(16, 12), random_kernel(3, 3)
    table = cpu.image(np.dstack([kernel] * 3))
    op = {"op": "convolve", "kernel": "@k" if form == "name" else table}
    # The same picture is first shown, hidden by the next layer, at the viewport's scale.
    layers = {"fill": "@k"}, cpu.image(pixels, size=[8, 6], ops=[op])
    found = cpu.pixels(*layers, size=[16, 12], viewport={"scale": 2}, picture={"k": table})
    assert_close(found[..., :3], reference(pixels, kernel), TOLERANCE)
