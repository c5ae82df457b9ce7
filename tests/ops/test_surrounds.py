"""Bloom, shadow and outline, against SciPy in float64."""

import numpy as np
import pytest
from scipy import ndimage

from ..support import assert_close, random_picture, read_image

SIZE = [120, 90]
AT = (40, 30)
WRAPPED = {"wrap": "xy"}


def gaussian(pixels, sigma, mode="constant"):
    x, y = sigma if isinstance(sigma, list) else (sigma, sigma)
    return ndimage.gaussian_filter(pixels.astype(np.float64), (y, x, 0), mode=mode, truncate=6)


def sprite():
    """A solid part that touches the box, a soft part, and a hole."""
    pixels = np.dstack([3 * random_picture(31, 22) - 0.5, np.ones((22, 31))])
    pixels[:, 20:] *= random_picture(11, 22, 1)
    pixels[6:17, 4:14] = 0
    return pixels.astype(np.float32)


def on_canvas(pixels):
    canvas = np.zeros((SIZE[1], SIZE[0], 4))
    canvas[AT[1] : AT[1] + pixels.shape[0], AT[0] : AT[0] + pixels.shape[1]] = pixels
    return canvas


def bloomed(pixels, threshold, sigma, amount, mode="constant"):
    result, color = pixels.astype(np.float64), pixels[..., :3]
    bright = np.where(np.isfinite(color), color - threshold, 0).clip(0)
    result[..., :3] += amount * gaussian(bright, sigma, mode)
    return result


def shadowed(pixels, offset, sigma, color, mode="constant"):
    alpha = pixels[..., 3:]
    edge = {"constant": "grid-constant", "wrap": "grid-wrap"}[mode]
    cast = ndimage.shift(gaussian(alpha, sigma, mode), (*offset[::-1], 0), order=1, mode=edge)
    return pixels + cast * (1 - alpha) * color[3] * np.array([*color[:3], 1])


def outlined(pixels, width, color, mode="constant"):
    alpha, reach = pixels[..., 3:].astype(np.float64), int(width) + 1
    beyond = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) - width
    wider = ndimage.grey_dilation(alpha, structure=-beyond.clip(0)[..., None], mode=mode)
    return pixels + (wider - alpha) * color[3] * np.array([*color[:3], 1])


REFERENCES = {"bloom": bloomed, "shadow": shadowed, "outline": outlined}
OPS = [
    ("bloom", {"threshold": 1, "sigma": 3, "amount": 0.7}),
    ("bloom", {"threshold": 0, "sigma": [20, 0], "amount": 1}),
    ("shadow", {"offset": [7, -9], "sigma": 2.5, "color": [0.1, 0, 0.4, 0.8]}),
    ("shadow", {"offset": [-2.25, 4.5], "sigma": 0, "color": [0, 0, 0, 1]}),
    ("shadow", {"offset": [0, 3], "sigma": 9, "color": [1, 1, 0, 1]}),
    ("outline", {"width": 2, "color": [1, 0, 0, 1]}),
    ("outline", {"width": 6.4, "color": [0, 2, 0, 0.5]}),
]
TOLERANCES = {"bloom": 1e-3, "shadow": 1e-3, "outline": 1e-6}


@pytest.mark.parametrize(("op", "keys"), OPS)
def test_it_passes_the_layers_box(studio, op, keys):
    layer = studio.image(sprite(), at=AT, ops=[{"op": op, **keys}])
    found = studio.pixels(layer, size=SIZE)
    assert_close(found, REFERENCES[op](on_canvas(sprite()), **keys), TOLERANCES[op])
    assert studio.pixels(layer, size=SIZE, options={"tile": 19}).tobytes() == found.tobytes()


@pytest.mark.parametrize(("op", "keys"), [OPS[1], OPS[2], OPS[6]])
def test_a_wrapped_canvas_has_no_seam(studio, op, keys):
    pixels = np.roll(on_canvas(sprite()), (-40, -55), (0, 1)).astype(np.float32)
    layer = studio.image(pixels, ops=[{"op": op, **keys}])
    found = studio.pixels(layer, size=SIZE, viewport=WRAPPED)
    assert_close(found, REFERENCES[op](pixels, **keys, mode="wrap"), TOLERANCES[op])
    tiled = studio.pixels(layer, size=SIZE, viewport=WRAPPED, options={"tile": 19})
    assert tiled.tobytes() == found.tobytes()


@pytest.mark.parametrize("channels", [3, 4])
def test_bloom_wraps_along_one_axis_only(cpu, channels):
    pixels = 2 * random_picture(*SIZE, channels)
    pixels[..., 3:] /= 2
    layer = cpu.image(pixels, ops=[{"op": "bloom", "sigma": 12}])
    found = cpu.pixels(layer, size=SIZE, viewport={"wrap": "x"})
    modes = ["nearest" if channels == 3 else "constant", "wrap", "wrap"]
    assert_close(found, bloomed(pixels, 1, 12, 1, modes), 1e-3)


def test_a_plate_keeps_its_windows_and_blooms_evenly_to_its_edges(cpu):
    plate = cpu.image(np.full((20, 30, 3), 3, np.float32), ops=[{"op": "bloom", "amount": 0.5}])
    pixels, _ = read_image(cpu.file("exr", plate))
    assert pixels.shape == (20, 30, 3)
    assert_close(pixels, 4, 1e-6)


def test_an_outputs_data_window_grows_to_hold_the_shadow(cpu):
    op = {"op": "shadow", "sigma": 2, "offset": [10, 0]}
    _, spec = read_image(cpu.file("exr", cpu.image(sprite()), output={"ops": [op]}))
    assert (spec.x, spec.y, spec.width, spec.height) == (0, -8, 31 + 18, 22 + 16)
    assert (spec.full_x, spec.full_y, spec.full_width, spec.full_height) == (0, 0, 31, 22)


def test_bloom_spreads_a_great_highlight_but_nothing_negative_or_not_finite(studio):
    pixels = random_picture(60, 40)
    pixels[5, 5], pixels[9, 50], pixels[30, 9], pixels[30, 50] = np.nan, np.inf, -np.inf, -1e4
    pixels[20, 30, 0] = 6e4
    found = studio.after(pixels, {"op": "bloom", "sigma": 2})
    wanted, is_finite = bloomed(pixels, 1, 2, 1, "nearest"), np.isfinite(pixels)
    assert np.array_equal(np.isfinite(found), is_finite)
    assert np.array_equal(found[..., 1:], pixels[..., 1:], equal_nan=True)
    peak = 6e4 / (2 * np.pi * 2**2)
    assert np.abs(found[is_finite] - wanted[is_finite]).max() < 2e-3 * peak


@pytest.mark.parametrize(("op", "keys"), [OPS[2], OPS[5]])
def test_it_follows_the_layers_radius(cpu, op, keys):
    button = {"fill": "solid", "color": [0.2, 0.4, 1], "size": [40, 24], "radius": 10, "at": AT}
    found = cpu.pixels(button | {"ops": [{"op": op, **keys}]}, size=SIZE)
    assert_close(found, REFERENCES[op](cpu.pixels(button, size=SIZE), **keys), TOLERANCES[op])


def test_an_outline_has_the_area_of_a_true_one(cpu):
    disc = {"fill": "solid", "color": [1, 0, 0], "size": [40, 40], "radius": 20}
    for width in (1, 2.5, 7.3, 15):
        op = {"op": "outline", "width": width, "color": [0, 1, 0]}
        area = cpu.pixels(disc | {"ops": [op]}, size=SIZE)[..., 3].sum()
        assert np.sqrt(area / np.pi) == pytest.approx(20 + width, abs=0.25)


@pytest.mark.parametrize(
    ("op", "keys_at"),
    [
        ("bloom", lambda t: {"threshold": 1 - t / 4, "sigma": 6 * t, "amount": t}),
        ("shadow", lambda t: {"offset": [1.5 * t, -t], "sigma": 3 * t, "color": [t, 0, 0, 1]}),
        ("outline", lambda t: {"width": 2.5 * t, "color": [0, t, 0, 1]}),
    ],
)
def test_keyframes_compile_nothing_after_the_first_frame(studio, op, keys_at):
    keyed = {key: {"keys": [[0, first], [3, keys_at(3)[key]]]} for key, first in keys_at(0).items()}
    layer = studio.image(sprite(), at=AT, ops=[{"op": op, **keyed}])
    studio.frames(layer, size=SIZE, frames="0")
    frames = studio.frames(layer, size=SIZE, frames="0-3")
    assert studio.report.kernels_compiled == 0
    for frame, found in frames.items():
        assert_close(found, REFERENCES[op](on_canvas(sprite()), **keys_at(frame)), TOLERANCES[op])
