"""A layer's anchor, scale, rotation, corners, border and wrapping."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render import JobError

from ..support import assert_close, random_picture
from .reference import on_canvas, over, rgba

SIZE = [16, 12]
CARD = random_picture(6, 4, 4, 2)
WHITE = {"fill": "solid", "color": [1, 1, 1]}


@pytest.mark.parametrize(
    ("keys", "corner"),
    [
        ({"anchor": "top-left"}, (0, 0)),
        ({"anchor": "top"}, (5, 0)),
        ({"anchor": "right"}, (10, 4)),
        ({"anchor": "bottom-right", "at": [-1, "-25%"]}, (9, 5)),
        ({"anchor": "center", "at": [2, 1]}, (7, 5)),
    ],
)
def test_anchor(cpu, keys, corner):
    expected, card = on_canvas(CARD, corner, SIZE), cpu.image(CARD, **keys)
    assert_close(cpu.pixels(card, size=SIZE), expected, 0)
    assert_close(cpu.pixels({"fill": "@p"}, size=SIZE, picture={"p": card}), expected, 0)


@pytest.mark.parametrize(
    ("keys", "pixels", "corner"),
    [
        ({"rotate": 90}, np.rot90(CARD, -1), (6, 3)),
        ({"rotate": 90, "pivot": [0, 0]}, np.rot90(CARD, -1), (1, 4)),
        ({"scale": [-1, 1], "pivot": ["100%", 0]}, CARD[:, ::-1], (11, 4)),
    ],
)
def test_a_layer_turns_clockwise_about_its_pivot_and_is_not_clipped(studio, keys, pixels, corner):
    expected, card = on_canvas(pixels, corner, SIZE), studio.image(CARD, **keys)
    assert_close(studio.pixels(card, size=SIZE), expected, 1e-5)
    assert_close(studio.pixels({"fill": "@p"}, size=SIZE, picture={"p": card}), expected, 1e-5)


def test_a_logo_zooms_from_nothing_with_no_more_kernels(cpu):
    logo = WHITE | {"size": [10, 10], "scale": {"keys": [[0, 0], [4, 2]]}, "rotate": 30}
    cpu.frames(logo, size=[40, 40], frames="1", options={"cache_dir": cpu.folder})
    assert cpu.report.kernels_compiled > 0
    frames = cpu.frames(logo, size=[40, 40], frames="0-4", options={"cache_dir": cpu.folder})
    assert cpu.report.kernels_compiled == 0
    for frame, pixels in frames.items():
        assert pixels[..., 3].sum() == pytest.approx(25 * frame**2, rel=0.02)
    assert ndimage.center_of_mass(frames[3][..., 3]) == pytest.approx((19.5, 19.5), abs=0.01)


def test_a_transform_and_the_layers_own_resample_once(cpu):
    there_and_back = {"ops": [{"op": "transform", "rotate": 20, "scale": 0.5}], "rotate": -20}
    found = cpu.pixels(cpu.image(CARD, scale=2, **there_and_back), size=SIZE)
    assert_close(found, on_canvas(CARD, (5, 4), SIZE), 1e-5)


def supersampled_box(size, radii, inset):
    """The share of each pixel within a box with those corners, clockwise from the top left."""
    y, x = (np.mgrid[: 16 * size[1], : 16 * size[0]] + 0.5) / 16
    sides = np.minimum(x, size[0] - x), np.minimum(y, size[1] - y)
    is_right, is_low = x > size[0] / 2, y > size[1] / 2
    radius = np.choose(np.where(is_low, 3 - is_right, is_right), radii)
    into = [np.maximum(radius - side, 0) for side in sides]
    is_cut = (into[0] > 0) & (into[1] > 0) & (np.hypot(*into) > radius - inset)
    inside = (np.minimum(*sides) > inset) & ~is_cut
    return inside.reshape(size[1], 16, size[0], 16).mean((1, 3))[..., None]


@pytest.mark.parametrize("radii", [[12, 0, 6, 9], [0, 0, 0, 0]])
def test_a_border_lies_inside_the_edge_and_follows_four_corners(studio, radii):
    border = {"width": 2.5, "color": [1, 0, 0, 0.5]}
    layer = {"fill": "solid", "color": [0, 0, 1], "radius": radii, "border": border}
    found = studio.pixels(layer, size=[40, 30])
    outer, inner = (supersampled_box((40, 30), radii, inset) for inset in (0, 2.5))
    expected = inner * (0, 0, 1, 1) + (outer - inner) * (0.5, 0, 0.5, 1)
    assert_close(rgba(found), expected, 0.06)
    assert_close(rgba(found)[15, :5], expected[15, :5], 1e-6)


def test_a_shadow_follows_the_corners_and_passes_the_box(studio):
    shadow = {"op": "shadow", "sigma": 2, "offset": [3, 4], "color": [0, 0, 0, 0.5]}
    card = WHITE | {"size": [20, 16], "radius": 8}
    bare = studio.pixels(card, size=[48, 40])
    alpha = ndimage.gaussian_filter(np.roll(bare[..., 3:], (4, 3), (0, 1)), (2, 2, 0))
    found = studio.pixels(card | {"ops": [shadow]}, size=[48, 40])
    assert_close(found, over(alpha * (0, 0, 0, 0.5), bare), 1e-3)


@pytest.mark.parametrize("at", [(13, 2), (-2, 10), (45, -25)])
def test_a_layer_that_leaves_one_edge_enters_at_the_other(studio, at):
    layer = studio.image(CARD, at=at, wrap=True)
    found = studio.pixels(layer, size=SIZE, viewport={"wrap": "xy"})
    assert_close(found, np.roll(on_canvas(CARD, (0, 0), SIZE), at, (1, 0)), 1e-6)


def test_only_a_wrapped_axis_wraps_and_only_if_asked(cpu):
    layer, job = cpu.image(CARD, at=[13, 10]), {"size": SIZE, "viewport": {"wrap": "x"}}
    assert_close(cpu.pixels(layer, **job), on_canvas(CARD, (13, 10), SIZE), 0)
    expected = np.roll(on_canvas(CARD, (0, 10), SIZE), 13, 1)
    assert_close(cpu.pixels(layer | {"wrap": True}, **job), expected, 1e-6)


@pytest.mark.parametrize("channels", [3, 4])
def test_a_scrolling_band_has_no_seam(cpu, channels):
    band = rgba(random_picture(16, 12, channels))
    layer = cpu.image(band[..., :channels], wrap=True, at={"keys": [[0, [0, 0]], [4, [21, 0]]]})
    frames = cpu.frames(layer, size=SIZE, viewport={"wrap": "x"}, frames="1-3")
    for frame, pixels in frames.items():
        whole, part = divmod(5.25 * frame, 1)
        there = np.roll(band, int(whole), 1)
        assert_close(pixels, (1 - part) * there + part * np.roll(there, 1, 1), 1e-6)


def test_an_ops_mask_reaches_the_part_that_has_wrapped(cpu):
    matte = random_picture(16, 12, 4, 7)
    op = {"op": "exposure", "stops": 1, "mask": "@m"}
    layer = cpu.image(CARD, at=[13, 2], wrap=True, ops=[op])
    found = cpu.pixels(layer, size=SIZE, viewport={"wrap": "x"}, picture={"m": cpu.image(matte)})
    expected = np.roll(on_canvas(CARD, (0, 2), SIZE), 13, 1)
    expected[..., :3] *= 1 + matte[..., 3:]
    assert_close(found, expected, 1e-6)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("scale = [1, 0]", "scale: 0 leaves nothing of the layer"),
        ("radius = [1, 2, -3, 4]", "radius: cannot be negative"),
        ("radius = [1, 2]", "radius: expected a list of 4"),
        ("border.width = -1", "border.width: cannot be negative"),
        ("scale = 40\nlayer.wrap = true", "wrap: a layer may go round the canvas at most 16"),
    ],
)
def test_a_mistake_is_named_with_its_line(cpu, keys, message):
    job = f"""viewport = {{ size = [4, 4], wrap = "x" }}
        output.path = "{cpu.folder.as_posix()}/a.png"
        layer.fill = "solid"
        layer.{keys}
    """
    with pytest.raises(JobError, match=rf"job:[45]: layer.{message}"):
        cpu.run(job.encode())
