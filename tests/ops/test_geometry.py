"""Crop, flip, rotate and text."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render.pipeline.api import JobError

from ..support import assert_close, random_picture, read_image

PIXELS = random_picture(45, 26, 4)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ({"op": "flip", "axis": "x"}, PIXELS[:, ::-1]),
        ({"op": "flip", "axis": "y"}, PIXELS[::-1]),
        ({"op": "rotate", "degrees": 90}, np.rot90(PIXELS, -1)),
        ({"op": "rotate", "degrees": 180}, np.rot90(PIXELS, 2)),
        ({"op": "rotate", "degrees": -90}, np.rot90(PIXELS)),
        ({"op": "rotate", "degrees": 720}, PIXELS),
        ({"op": "crop", "at": [3, 5], "size": [20, 10]}, PIXELS[5:15, 3:23]),
        ({"op": "crop", "size": [5, "50%"]}, PIXELS[6:19, 20:25]),
        (
            {"op": "crop", "at": [-2, 20], "size": [5, 9]},
            np.pad(PIXELS[20:, :3], [(0, 3), (2, 0), (0, 0)]),
        ),
    ],
)
def test_pixels_move_exactly(studio, op, expected):
    assert np.array_equal(studio.after(PIXELS, op), expected)


@pytest.mark.parametrize("op", [{"op": "flip", "axis": "x"}, {"op": "rotate", "degrees": 90}])
def test_a_data_window_turns_with_its_picture(cpu, op):
    layer = cpu.image(PIXELS, header={"origin": (3, 1), "display": (-2, -4, 60, 40)})
    whole = cpu.pixels(layer)
    expected = whole[:, ::-1] if op["op"] == "flip" else np.rot90(whole, -1)
    assert np.array_equal(cpu.pixels(layer, output={"ops": [op]}), expected)


@pytest.mark.parametrize("degrees", [30, -100.5, 181])
def test_any_angle(studio, degrees):
    smooth = ndimage.gaussian_filter(random_picture(90, 70), (4, 4, 0))
    found = studio.after(smooth, {"op": "rotate", "degrees": degrees})
    expected = ndimage.rotate(smooth.astype(np.float64), -degrees, reshape=False, mode="nearest")
    inside = ndimage.binary_erosion(found[..., 3] == 1, iterations=3)
    assert inside.mean() > 0.5
    assert_close(found[inside][:, :3], expected[inside], 1e-3)
    assert abs(degrees) > 180 or found[0, 0].tolist() == [0, 0, 0, 0]


def ink(studio, size=(200, 100), **keys):
    op = {"op": "text", "text": "Hg", "size": 20} | keys
    return studio.pixels({"fill": "solid"}, size=list(size), output={"ops": [op]})[..., 0]


@pytest.mark.parametrize(
    ("anchor", "x", "y"),
    [("top-left", 0, 0), ("center", 1, 1), ("bottom_right", 2, 2), ("bottom", 1, 2)],
)
def test_text_sits_at_its_anchor(studio, anchor, x, y):
    found = ink(studio, anchor=anchor)
    row, column = ndimage.center_of_mass(found)
    assert (int(3 * column / 200), int(3 * row / 100)) == (x, y)
    assert found.max() == 1
    assert ((found > 0) & (found < 1)).any()


def test_text_is_unicode_and_says_what_the_font_lacks(cpu):
    drawings = {ink(cpu, text=text).tobytes() for text in ("é", "e", "Ж", "Ω", "→", "א", "#3")}
    assert len(drawings) == 7
    assert not cpu.report.notices
    ink(cpu, text="a日")
    assert "日" in cpu.report.notices[0]


def test_text_follows_the_viewports_scale(cpu):
    op = {"op": "text", "text": "Hg", "size": 20}
    sums = [
        cpu.pixels(
            {"fill": "solid", "ops": [op]}, size=[100 * s, 50 * s], viewport={"scale": s}
        ).sum()
        for s in (1, 3)
    ]
    assert sums[1] / sums[0] == pytest.approx(9, rel=0.1)


def test_a_burn_in_after_a_view_has_the_colours_it_names(cpu):
    text = {"op": "text", "text": "H", "size": 60, "color": "#ff8000", "background": "#102030"}
    path = cpu.file("png", {"fill": "solid"}, size=[100, 100], output={"ops": ["aces", text]})
    colors = {tuple(pixel) for pixel in read_image(path)[0].reshape(-1, 3).tolist()}
    assert {(255, 128, 0), (16, 32, 48), (0, 0, 0)} <= colors


def test_a_file_that_is_no_font_is_refused(cpu):
    with pytest.raises(JobError, match="cannot use the font"):
        ink(cpu, font=cpu.shader("not a font"))


def test_text_may_shrink_to_nothing(cpu):
    text = {"op": "text", "text": "H", "size": {"keys": [[0, 9], [1, 0]]}}
    frames = cpu.frames({"fill": "solid", "ops": [text]}, size=[20, 20], frames="0-1")
    assert frames[0].max() > frames[1].max() == 0
