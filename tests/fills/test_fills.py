"""Gradients and noise."""

import numpy as np
import pytest

from ..support import Studio, assert_close, read_image

TYPES = ["perlin", "simplex", "value", "worley"]
Y, X = np.mgrid[:30, :50] + 0.5
RAMP = [[0, [0, 0, 0]], [1, [1, 1, 1]]]


def gradient(studio, **keys):
    return studio.pixels({"fill": "gradient", "stops": RAMP} | keys, size=[50, 30])[..., 0]


@pytest.mark.parametrize("angle", [0, 90, 135, 180, -20])
def test_linear_gradient_is_as_in_css(studio, angle):
    sin, cos = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    expected = ((X - 25) * sin - (Y - 15) * cos) / (abs(50 * sin) + abs(30 * cos)) + 0.5
    assert_close(gradient(studio, angle=angle), expected, 1e-6)


def test_radial_and_conic_gradients(studio):
    found = gradient(studio, type="radial", center=[10, "50%"])
    assert_close(found, np.hypot(X - 10, Y - 15) / np.hypot(40, 15), 1e-6)
    found = gradient(studio, type="conic", angle=90)
    assert_close(found, np.arctan2(Y - 15, X - 25) / (2 * np.pi) % 1, 1e-6)


def test_mesh_gradient(studio):
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1]]
    found = studio.pixels({"fill": "gradient", "type": "mesh", "corners": corners}, size=[50, 30])
    assert_close(found, np.dstack([X / 50, Y / 30, X * Y / 1500]), 1e-6)


def test_stops_hold_at_the_ends_and_may_be_hard(studio):
    places, levels = [0.2, 0.5, 0.5, 0.9], [1, 0.5, 0.1, 0.3]
    stops = [[place, [level] * 3] for place, level in zip(places, levels, strict=True)]
    assert_close(gradient(studio, stops=stops), np.interp(Y / 30, places, levels), 1e-6)


@pytest.mark.parametrize(
    # CSS gives color-mix(in oklab, red, blue) as rgb(140 83 162).
    ("mix", "middle"),
    [("linear", [188, 0, 188]), ("srgb", [127, 0, 127]), ("oklab", [140, 83, 162])],
)
def test_mix(studio, mix, middle):
    stops = ["#fe0000", "#0000fe"] if mix == "srgb" else ["#f00", "#00f"]
    path = studio.file("png", {"fill": "gradient", "stops": stops, "mix": mix}, size=[1, 1])
    assert read_image(path)[0].ravel().tolist() == middle


def test_a_fade_to_transparent_keeps_its_colour(studio):
    path = studio.file("png", {"fill": "gradient", "stops": ["#f80", "#0000"]}, size=[1, 2])
    assert read_image(path)[0][:, 0].tolist() == [[255, 136, 0, 191], [255, 136, 0, 64]]


def noise(studio, canvas=(160, 120), viewport=None, **keys):
    layer = {"fill": "noise", "feature": 20} | keys
    return studio.pixels(layer, size=list(canvas), viewport=viewport or {})[..., 0]


@pytest.mark.parametrize("type", TYPES)
def test_noise_is_smooth_varied_and_seeded(studio, type):
    found = noise(studio, (400, 400), type=type, octaves=1)
    assert 0 <= found.min() < 0.15 and 0.8 < found.max() <= 1
    assert found.mean() == pytest.approx(0.5, abs=0.08)
    assert max(np.abs(np.diff(found, axis=axis)).max() for axis in (0, 1)) < 0.16
    for other in (noise(studio, (400, 400), type=type, octaves=1, seed=1), np.roll(found, 60, 1)):
        assert abs(np.corrcoef(found.ravel(), other.ravel())[0, 1]) < 0.15


@pytest.mark.parametrize("type", TYPES)
def test_fractals_follow_from_one_octave(studio, type):
    signed = 2 * noise(studio, type=type, octaves=1) - 1
    assert_close(noise(studio, type=type, octaves=1, fractal="turbulence"), np.abs(signed), 1e-6)
    assert_close(
        noise(studio, type=type, octaves=1, fractal="ridged"), (1 - np.abs(signed)) ** 2, 1e-6
    )


def test_persistence_and_lacunarity(cpu):
    first = noise(cpu, octaves=1)
    second = 2 * noise(cpu, octaves=2, persistence=1, lacunarity=3) - first
    assert_close(
        noise(cpu, octaves=2, persistence=0.25, lacunarity=3), 0.8 * first + 0.2 * second, 1e-6
    )
    assert np.diff(second).std() / np.diff(first).std() == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize("type", TYPES)
def test_a_seed_means_the_same_on_every_backend_and_far_from_the_origin(studio, type):
    far = {
        "type": type,
        "feature": 3.7,
        "size": [1_000_000, 40],
        "at": [-999_900, 0],
        "seed": 2**40,
    }
    found = noise(studio, (100, 40), **far)
    assert_close(found, noise(Studio(studio.folder, "cpu"), (100, 40), **far), 1e-5)
    assert len(np.unique(found)) > 3500


@pytest.mark.parametrize("type", TYPES)
def test_three_times_the_scale_is_the_same_picture(studio, type):
    small = noise(studio, (50, 40), type=type, warp=0.5)
    assert_close(
        noise(studio, (150, 120), {"scale": 3}, type=type, warp=0.5)[1::3, 1::3], small, 1e-4
    )


@pytest.mark.parametrize("type", TYPES)
def test_wrapped_noise_has_no_seam_even_after_a_blur(studio, type):
    keys = {"type": type, "lacunarity": 2.17, "warp": 0.4, "feature": 37}
    for ops in ([], [{"op": "blur", "sigma": 3}], [{"op": "blur", "sigma": 11}]):
        found = noise(studio, (163, 121), {"wrap": "xy"}, ops=ops, **keys)
        for axis in (0, 1):
            # A seam would show as a jump in the slope.
            bends = np.abs(np.roll(found, 1, axis) - 2 * found + np.roll(found, -1, axis)).mean(
                1 - axis
            )
            assert max(bends[0], bends[-1]) < 1.3 * bends[1:-1].max()


@pytest.mark.parametrize("type", TYPES)
def test_a_loop_closes_without_a_repeat_or_a_loss_of_contrast(studio, type):
    layer = {"fill": "noise", "type": type, "feature": 10, "octaves": 1, "evolve": 1.5}
    frames = studio.frames(layer, size=[240, 240], duration="2s", fps=12, loop=True)
    assert list(frames) == list(range(24))
    steps = [np.abs(frames[i] - frames[(i + 1) % 24]).mean() for i in frames]
    contrasts = [frame.std() for frame in frames.values()]
    assert min(steps) > 0.8 * max(steps) > 0.005
    assert min(contrasts) > 0.9 * max(contrasts)
    assert np.abs(frames[0] - frames[12]).mean() > 3 * steps[0]
    assert_close(frames[0][..., 0], noise(studio, (240, 240), **layer | {"evolve": 0}), 1e-6)


@pytest.mark.parametrize("dither", [True, "ordered"])
def test_dither_keeps_the_mean_the_greys_and_the_ends(studio, dither):
    levels = np.repeat([0, 100.3, 200, 255], 64) / 255
    layer = studio.image(np.tile(levels[:, None], (64, 1, 3)))
    found = read_image(studio.file("png", layer, output={"dither": dither, "space": "raw"}))[0]
    assert (found == found[..., :1]).all()
    blocks = found[..., 0].reshape(64, 4, 64).swapaxes(0, 1)
    assert [sorted(set(block.ravel())) for block in blocks] == [[0], [100, 101], [200], [255]]
    assert blocks[1].mean() == pytest.approx(100.3, abs=0.01)
    # Both kinds keep their error out of the low frequencies, which the eye sees.
    power = np.abs(np.fft.fft2(blocks[1] - blocks[1].mean())) ** 2
    assert power[:6, :6].mean() < 0.05 * power.mean()


def test_noise_that_slows_to_a_stop_does_not_run_back(cpu):
    job = {"size": [32, 32], "frames": "0,24,30"}
    slowing = cpu.frames({"fill": "noise", "evolve": {"keys": [[0, 1], [24, 0]]}}, **job)
    steady = cpu.frames({"fill": "noise", "evolve": 0.5}, **job)
    assert_close(slowing[24], steady[24], 1e-5)
    assert_close(slowing[30], steady[24], 1e-5)
