"""The Porter-Duff operators, `divide` and `add-color`."""

import numpy as np
import pytest

from ..support import assert_close, random_picture
from .reference import PORTER_DUFF, on_canvas, over, rgba

SIZE = [12, 9]
RGBA = {"channels": "rgba"}


def operated(mode, below, above):
    shares = PORTER_DUFF[mode](above[..., 3:], below[..., 3:])
    return above * shares[0] + below * shares[1]


@pytest.mark.parametrize("mode", PORTER_DUFF)
def test_an_operator_within_and_beyond_its_layer(studio, mode):
    below, above = random_picture(12, 9, 4, 1), random_picture(5, 4, 4, 2)
    layers = studio.image(below), studio.image(above, at=[3, 2], blend=mode)
    expected = operated(mode, rgba(below), on_canvas(above, (3, 2), SIZE))
    assert_close(studio.pixels(*layers, size=SIZE), expected, 1e-6)


@pytest.mark.parametrize("mode", PORTER_DUFF)
@pytest.mark.parametrize("size", [(12, 9), (5, 4)])
def test_opaque_layers_keep_the_alpha_that_an_operator_gives(cpu, mode, size):
    """A later layer and a grade both rely on knowing whether the result is opaque."""
    below, above, top = (random_picture(*size, 3, seed) for seed in range(3))
    layers = [cpu.image(below, at=[0, 0]), cpu.image(above, at=[2, 0], blend=mode)]
    layers.append(cpu.image(top, at=[0, 0], opacity=0.5, blend="destination-over"))
    result = operated(mode, on_canvas(below, (0, 0), SIZE), on_canvas(above, (2, 0), SIZE))
    expected = over(0.5 * on_canvas(top, (0, 0), SIZE), result) * (2, 2, 2, 1)
    found = cpu.pixels(*layers, size=SIZE, output={"ops": {"op": "exposure", "stops": 1}})
    assert_close(rgba(found), expected, 1e-6)


@pytest.mark.parametrize("mode", PORTER_DUFF)
def test_an_operator_over_nothing(cpu, mode):
    pixels = random_picture(12, 9, 4)
    found = cpu.pixels(cpu.image(pixels, blend=mode))
    assert_close(found, operated(mode, np.zeros((9, 12, 4)), pixels), 1e-6)


def test_a_moving_holdout(cpu):
    pixels = random_picture(12, 9)
    hole = {"fill": "solid", "size": [3, 3], "blend": "destination-in"}
    hole["at"] = {"keys": [[0, [-9, 0]], [2, [5, 2]]]}
    frames = cpu.frames(cpu.image(pixels), hole, size=SIZE, frames="0,2")
    assert not frames[0].any()
    assert_close(frames[2], on_canvas(pixels[2:5, 5:8], (5, 2), SIZE), 1e-6)


def test_a_light_pass_keeps_the_backdrops_alpha(studio):
    beauty, light = random_picture(12, 9, 4, 1), 5 * random_picture(12, 9, 3, 2)
    found = studio.pixels(studio.image(beauty), studio.image(light, blend="add-color"))
    assert_close(found, beauty + np.dstack([light, np.zeros((9, 12))]), 1e-6)


def test_divide_undoes_multiply_and_gives_black_for_zero(studio):
    below, above = 4 * random_picture(12, 9, 3, 1), random_picture(12, 9, 3, 2) + 0.1
    expected = below / above.astype(np.float64)
    above[0, 0], expected[0, 0] = 0, 0
    found = studio.pixels(studio.image(below), studio.image(above, blend="divide"))
    assert_close(found, expected, 1e-6)
