"""Blur, sharpen, convolve and normal, against SciPy in float64."""

import numpy as np
import pytest
from scipy import ndimage

from ..support import assert_close, random_picture, read_image, write_image

MODES = {"clamp": "nearest", "wrap": "wrap", "black": "constant"}


def gaussian(pixels, sigma, edge="clamp"):
    x, y = sigma if isinstance(sigma, list) else (sigma, sigma)
    return ndimage.gaussian_filter(
        pixels.astype(np.float64), (y, x, 0), mode=MODES[edge], truncate=6
    )


def chart():
    """Noise, hard edges, and a bright line on the border, which an edge rule stretches."""
    pixels = random_picture(331, 203) * 0.2
    pixels[40:150, 100:260, 0] = pixels[:, 170:, 1] = pixels[0, :, 2] = pixels[:, -1, 2] = 1
    return pixels


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize("sigma", [0.3, 2, 8, 8.01, 15.9, 16, 50, 200, [3, 40], [25, 0]])
def test_blur(studio, sigma, edge):
    found = studio.after(chart(), {"op": "blur", "sigma": sigma, "edge": edge})
    assert_close(found, gaussian(chart(), sigma, edge), 1e-3)


@pytest.mark.parametrize("sigma", [9, 40])
def test_a_wide_blur_of_a_highlight_keeps_its_shape(studio, sigma):
    pixels = np.zeros((400, 400, 3), np.float32)
    pixels[201, 198] = 2 * np.pi * sigma**2
    assert_close(
        studio.after(pixels, {"op": "blur", "sigma": sigma}), gaussian(pixels, sigma), 2e-3
    )


def test_a_keyframed_blur_equals_the_fixed_one(studio):
    blur = {"op": "blur", "sigma": {"keys": [[0, 0], [3, 18]]}}
    frames = studio.frames(studio.image(chart(), ops=[blur]), size=[331, 203], frames="0-3")
    for frame, found in frames.items():
        assert_close(found, gaussian(chart(), 6 * frame), 1e-3)


def test_blur_is_premultiplied(studio):
    pixels = random_picture(40, 30, 4)
    assert_close(studio.after(pixels, {"op": "blur", "sigma": 2}), gaussian(pixels, 2), 1e-4)


def test_sharpen(studio):
    found = studio.after(chart(), {"op": "sharpen", "sigma": 1.5, "amount": 0.8})
    assert_close(found, chart() + 0.8 * (chart() - gaussian(chart(), 1.5)), 1e-4)


def low_rank(rank, height, width):
    random = np.random.default_rng(rank)
    return random.normal(0, 0.3, (height, rank)) @ random.normal(0, 0.3, (rank, width))


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize(
    ("kernel", "launches"),
    [
        (low_rank(3, 3, 3), 1),
        (low_rank(4, 4, 6), 1),
        (low_rank(1, 9, 7), 2),
        (low_rank(1, 8, 6), 2),
        (low_rank(2, 15, 13), 3),
        (low_rank(11, 11, 11), 1),
    ],
)
def test_convolve_is_factored_when_that_pays(studio, kernel, launches, edge):
    pixels = random_picture(70, 40)
    found = studio.after(pixels, {"op": "convolve", "kernel": kernel.tolist(), "edge": edge})
    expected = ndimage.convolve(pixels.astype(np.float64), kernel[..., None], mode=MODES[edge])
    assert_close(found, expected, 1e-5)
    assert studio.report.kernels == launches


def test_a_kernel_from_an_integer_image_is_normalised(cpu):
    disc = (np.hypot(*np.ogrid[-4:5, -4:5]) < 4.2)[..., None]
    path = write_image(cpu.path("png"), (255 * disc).astype(np.uint8))
    found = cpu.after(chart(), {"op": "convolve", "kernel": path})
    assert_close(found, ndimage.convolve(chart(), disc / disc.sum(), mode="nearest"), 1e-5)


def test_a_kernels_gain_leaves_alpha_alone(studio):
    op = {"op": "convolve", "kernel": [[1, 0, -1]]}
    found = studio.after(np.dstack([chart(), np.ones((203, 331))]), op)
    assert_close(found[..., :3], studio.after(chart(), op), 1e-6)
    assert_close(found[..., 3], 1, 1e-6)


def test_sharpening_a_shape_gives_no_halo(studio):
    shape = np.pad(np.ones((4, 4, 4), np.float32), [(4, 4), (4, 4), (0, 0)])
    assert_close(studio.after(shape, {"op": "sharpen"}), shape, 1e-6)


@pytest.mark.parametrize(("edge", "green"), [("clamp", "up"), ("wrap", "down")])
def test_normal(studio, edge, green):
    found = studio.after(chart(), {"op": "normal", "strength": 3, "edge": edge, "green": green})
    height = 3 * chart().astype(np.float64) @ [0.2126, 0.7152, 0.0722]
    down, across = (
        ndimage.correlate1d(height, [-0.5, 0, 0.5], a, mode=MODES[edge]) for a in (0, 1)
    )
    normal = np.dstack([-across, down if green == "up" else -down, np.ones_like(down)])
    assert_close(found, 0.5 + 0.5 * normal / np.linalg.norm(normal, axis=2, keepdims=True), 3e-6)


def test_a_normal_map_is_written_as_data(cpu):
    output = {"ops": [{"op": "normal"}]}
    pixels, _ = read_image(cpu.file("png", {"fill": "solid"}, size=[8, 8], output=output))
    assert_close(pixels.astype(int) - [127.5, 127.5, 255], 0, 0.5)


@pytest.mark.parametrize(("output", "is_told"), [({}, True), ({"space": "raw"}, False)])
def test_a_layers_normal_map_is_not_converted_quietly(cpu, output, is_told):
    cpu.file("png", {"fill": "solid", "ops": [{"op": "normal"}]}, size=[8, 8], output=output)
    assert any("normal map of layer[1].ops[1]" in text for text in cpu.report.notices) == is_told
