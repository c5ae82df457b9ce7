"""The transform op."""

import numpy as np
import pytest

from ..support import assert_close, random_picture
from .warp_reference import interpolated, needs_oiiotool, oiiotool, sources

PIXELS = random_picture(45, 26, 4)
# None of these shrinks the picture in any direction.
MATRICES = {
    "upright": [[1.7, 0, -9.3], [0, 1.2, 2.6], [0, 0, 1]],
    "turned": [[1.1, -0.7, 9.1], [0.6, 1.3, -14.2], [0, 0, 1]],
    "perspective": [[1.9, 0.2, -6.4], [-0.1, 1.7, 3.3], [0.004, -0.003, 1]],
}


def transform(**keys):
    return {"op": "transform", **keys}


@pytest.mark.parametrize("name", MATRICES)
def test_a_triangle_filter_is_bilinear_interpolation(studio, name):
    found = studio.after(PIXELS, transform(matrix=MATRICES[name], filter="bilinear"))
    assert_close(found, interpolated(PIXELS, *sources(MATRICES[name], 45, 26)), 1e-5)


@needs_oiiotool
@pytest.mark.parametrize("name", MATRICES)
def test_it_equals_oiiotools_warp(studio, name):
    layer, numbers = studio.image(PIXELS), ",".join(map(str, np.transpose(MATRICES[name]).flat))
    expected = oiiotool(studio, layer["path"], "--warp:filter=lanczos3", numbers)
    op = transform(matrix=MATRICES[name], filter="lanczos3")
    assert_close(studio.pixels(layer, output={"ops": [op]}), expected, 1e-4)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, PIXELS),
        ({"translate": [3, -2]}, np.pad(PIXELS[2:, :-3], [(0, 2), (3, 0), (0, 0)])),
        ({"scale": [-1, 1]}, PIXELS[:, ::-1]),
        ({"rotate": 180}, PIXELS[::-1, ::-1]),
        ({"corners": [[0, 26], [45, 26], [0, 0], [45, 0]]}, PIXELS[::-1]),
        (
            {"rotate": 90, "pivot": [13, 13]},
            np.pad(np.rot90(PIXELS, -1)[:26], [(0, 0), (0, 19), (0, 0)]),
        ),
    ],
)
def test_whole_pixels_move_exactly(cpu, keys, expected):
    assert np.array_equal(cpu.after(PIXELS, transform(**keys)), expected)


def test_a_picture_zooms_from_nothing_with_one_set_of_kernels(studio):
    op = transform(scale={"keys": [[0, 0], [1, 0.1], [2, 1]]})
    frames = studio.frames(studio.image(PIXELS), size=[45, 26], frames="0-2", output={"ops": [op]})
    assert not frames[0].any()
    assert frames[1].sum() == pytest.approx(PIXELS.sum() / 100, rel=0.1)
    assert np.array_equal(frames[2], PIXELS)
