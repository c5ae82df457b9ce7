"""Erode, dilate and median, against SciPy. They only choose values, so they must be exact."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render.pipeline.api import Renderer

from ..support import random_picture

MODES = {"clamp": "edge", "wrap": "wrap", "black": "constant"}
FILTERS = {
    "erode": ndimage.minimum_filter,
    "dilate": ndimage.maximum_filter,
    "median": ndimage.median_filter,
}


def footprint(radius, shape):
    across, down = radius if isinstance(radius, list) else (radius, radius)
    y, x = np.ogrid[-int(down) : int(down) + 1, -int(across) : int(across) + 1]
    return ((x * down) ** 2 + (y * across) ** 2 <= (across * down) ** 2) | (shape == "square")


def expected(pixels, op, radius, shape="square", edge="clamp"):
    inside = footprint(radius, shape)
    down, across = (side // 2 for side in inside.shape)
    padded = np.pad(pixels.astype(np.float64), [(down,) * 2, (across,) * 2, (0, 0)], MODES[edge])
    height, width, _ = pixels.shape
    return FILTERS[op](padded, footprint=inside[..., None])[down:, across:][:height, :width]


def signed(width, height, channels=3):
    """On a slope, so that a run of the wrong length finds another value."""
    y, x = np.mgrid[:height, :width]
    slopes = np.dstack([x + y, y - x, x - y, -x - y])[..., :channels] / 8
    return (random_picture(width, height, channels) * 4 - 2 + slopes).astype(np.float32)


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize(("op", "radius"), [("erode", 2.9), ("dilate", [31, 0]), ("erode", 47)])
def test_a_square(studio, op, radius, edge):
    pixels = signed(131, 103)
    found = studio.after(pixels, {"op": op, "radius": radius, "edge": edge})
    assert np.array_equal(found, expected(pixels, op, radius, edge=edge))


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("radius", [3, 31])
def test_a_square_of_interleaved_pixels(channels, radius):
    pixels = signed(131, 103, channels)
    pixels[50, 60, 1] = np.nan
    job = {"layer": {"fill": "array", "name": "pixels"}}
    job["output"] = {"ops": [{"op": "erode", "radius": radius}]}
    with Renderer(backend="cpu") as renderer:
        found = renderer.prepare(job).array(inputs={"pixels": pixels})
    assert np.array_equal(found, expected(np.nan_to_num(pixels, nan=np.inf), "erode", radius))


def test_a_square_of_any_radius(cpu):
    pixels = signed(451, 40)
    for radius in [*range(4), *range(27, 34), 116, 117, 118, 119, 280, 281, 450, 451, 700]:
        found = cpu.after(pixels, {"op": "erode", "radius": radius})
        wanted = ndimage.minimum_filter(pixels, (2 * radius + 1,) * 2 + (1,), mode="nearest")
        assert np.array_equal(found, wanted), radius


@pytest.mark.parametrize(
    ("op", "radius", "edge"),
    [
        ("erode", 1, "clamp"),
        ("erode", 5, "clamp"),
        ("dilate", 7.6, "black"),
        ("dilate", [13, 4], "wrap"),
        ("erode", 25, "clamp"),
        ("erode", [60, 9], "clamp"),
    ],
)
def test_a_disc(studio, op, radius, edge):
    pixels = signed(67, 55, 4)
    found = studio.after(pixels, {"op": op, "radius": radius, "shape": "disc", "edge": edge})
    assert np.array_equal(found, expected(pixels, op, radius, "disc", edge))


def test_a_point_dilates_to_exactly_the_disc(cpu):
    point = np.zeros((401, 401, 3), np.float32)
    point[200, 200] = 1
    y, x = np.ogrid[-200:201, -200:201]
    for radius in (*np.arange(0.5, 12, 0.5).tolist(), 65, 199.9, 200):
        found = cpu.after(point, {"op": "dilate", "radius": radius, "shape": "disc"})
        assert np.array_equal(found[..., 0], x * x + y * y <= radius**2), radius


@pytest.mark.parametrize(
    ("radius", "shape", "edge"),
    [(1, "square", "clamp"), (1, "disc", "black"), (2, "square", "wrap"), (5, "disc", "clamp")],
)
def test_median(studio, radius, shape, edge):
    pixels = signed(45, 31, 4)
    # Ties, and a range that takes many rounds.
    pixels[..., 1], pixels[..., 2] = pixels[..., 1].round(), pixels[..., 2] ** 31
    found = studio.after(pixels, {"op": "median", "radius": radius, "shape": shape, "edge": edge})
    assert np.array_equal(found, expected(pixels, "median", radius, shape, edge))


@pytest.mark.parametrize(
    ("op", "radius", "as_if"),
    [("erode", 29, np.inf), ("dilate", 1, -np.inf), *(("median", r, np.inf) for r in (1, 2, 3))],
)
def test_nan_does_not_spread(studio, op, radius, as_if):
    pixels = signed(40, 30)
    pixels[5::9, 4::7], pixels[20, 20], pixels[11, 30] = np.nan, np.inf, -np.inf
    found = studio.after(pixels, {"op": op, "radius": radius})
    assert np.array_equal(found, expected(np.where(np.isnan(pixels), as_if, pixels), op, radius))


@pytest.mark.parametrize(
    ("op", "shape", "step"), [("erode", "square", 11), ("dilate", "disc", 3), ("median", "disc", 1)]
)
def test_a_keyframed_radius_compiles_nothing_after_the_first_frame(studio, op, shape, step):
    pixels = signed(90, 50)
    keyed = {"op": op, "shape": shape, "radius": {"keys": [[0, 0], [4, 4 * step]]}}
    layer = studio.image(pixels, ops=[keyed])
    studio.frames(layer, size=[90, 50], frames="0")
    frames = studio.frames(layer, size=[90, 50], frames="0-4")
    assert studio.report.kernels_compiled == 0
    for frame, found in frames.items():
        assert np.array_equal(found, expected(pixels, op, step * frame, shape))


@pytest.mark.parametrize("options", [{"tile": 19}, {"memory": "2MB"}])
@pytest.mark.parametrize(
    "op",
    [
        {"op": "erode", "radius": 47, "edge": "wrap"},
        {"op": "dilate", "radius": [13, 4], "shape": "disc", "edge": "wrap"},
        {"op": "median", "radius": 2, "edge": "wrap"},
    ],
)
def test_tiles_change_no_bit(studio, op, options):
    pixels = signed(151, 113)
    assert studio.after(pixels, op, options=options).tobytes() == studio.after(pixels, op).tobytes()


def test_a_tall_run_over_a_picture_that_spills(cpu):
    pixels, op = signed(300, 1500), {"op": "dilate", "radius": [0, 600]}
    found = cpu.after(pixels, op, options={"memory": "2MB"})
    assert np.array_equal(found, ndimage.maximum_filter1d(pixels, 1201, 0, mode="nearest"))
