import numpy as np
import pytest

from ..support import assert_close, one_pixel, random_picture, read_image
from . import w3c

RED, GREEN, WHITE = ({"fill": "solid", "color": c} for c in ([1, 0, 0], [0, 1, 0], [1, 1, 1]))


def straight_colors(seed):
    random = np.random.default_rng(seed)
    pixels = random.random((600, 4))
    pixels[:100, :3] *= 3
    pixels[100:300] = random.choice([0, 0.25, 0.5, 1], (200, 4))
    pixels[300:400, :3] = random.choice([0, 1], (100, 3))
    pixels[400:450, :3] = pixels[400:450, :1]
    return pixels.astype(np.float32).astype(np.float64)


@pytest.mark.parametrize("mode", w3c.MODES)
def test_blend(studio, mode):
    below, above = straight_colors(1), straight_colors(2)
    layers = [
        studio.image(np.hstack([p[:, :3] * p[:, 3:], p[:, 3:]])[None]) for p in (below, above)
    ]
    found = studio.pixels(layers[0], layers[1] | {"blend": mode})
    assert_close(
        found[0], [w3c.composite(mode, *pair) for pair in zip(below, above, strict=True)], 1e-4
    )


def test_blend_space(studio):
    half_white = WHITE | {"opacity": 0.5, "size": [1, 1], "at": [0, 0]}
    for space, code in (("working", 188), ("srgb", 128)):
        layers = ({"fill": "solid"}, half_white | {"blend_space": space, "opacity": 0.501})
        assert read_image(studio.file("png", *layers, size=[2, 1]))[0][0, :, 0].tolist() == [
            code,
            0,
        ]


def box_of(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]


@pytest.mark.parametrize(
    ("keys", "viewport", "box"),
    [
        ({"size": [5, 4]}, {}, [17, 8, 5, 4]),
        ({"size": ["50%", "25%"], "at": ["10%", 3]}, {}, [4, 3, 20, 5]),
        ({"size": [5, 3], "at": [1, 2]}, {"scale": 1.5}, [2, 3, 8, 5]),
        ({"size": ["1m", "50cm"], "at": ["100mm", 0]}, {"physical": ["4m", "2m"]}, [1, 0, 10, 5]),
        ({"size": [10, 10], "at": [-6, 15]}, {}, [0, 15, 4, 5]),
    ],
)
def test_placement(studio, keys, viewport, box):
    alpha = studio.pixels(RED | keys, size=[40, 20], viewport=viewport)[..., 3]
    assert box_of(alpha) == box
    assert set(alpha.ravel()) == {0, 1}


def test_a_fraction_of_a_pixel_is_honoured(studio):
    alpha = studio.pixels(RED | {"size": [2, 1], "at": [1.25, 0]}, size=[5, 1])[0, :, 3]
    assert alpha.tolist() == [0, 0.75, 1, 0.25, 0]


def test_a_layer_off_the_canvas_changes_nothing(studio):
    far = studio.image(random_picture(8, 8), at=[100, -50], ops=[{"op": "blur", "sigma": 1}])
    assert_close(studio.pixels(GREEN, far, size=[9, 9]), [0, 1, 0], 0)


def test_radius_is_anti_aliased(studio):
    alpha = studio.pixels(WHITE | {"radius": 12}, size=[60, 40])[..., 3]
    fine = (np.arange(12 * 16) + 0.5) / 16
    exact = (np.hypot(12 - fine[:, None], 12 - fine) < 12).reshape(12, 16, 12, 16).mean((1, 3))
    assert_close(alpha[:12, :12], exact, 0.06)
    assert np.array_equal(alpha, alpha[::-1, ::-1])
    assert (alpha[:, 12:48] == 1).all()
    assert (1 - alpha).sum() == pytest.approx((4 - np.pi) * 144, rel=0.01)


def test_priority_then_file_order(cpu):
    assert_close(cpu.pixels(RED | {"priority": 1}, GREEN, size=[1, 1]), [1, 0, 0], 0)
    assert_close(cpu.pixels(RED, GREEN, size=[1, 1]), [0, 1, 0], 0)


def test_a_mask_is_read_raw(studio):
    ramp = {"fill": "gradient", "angle": 90, "stops": ["#000", "#fff"]}
    alpha = studio.pixels(WHITE | {"mask": ramp, "size": [4, 1], "at": [2, 0]}, size=[6, 1])[
        0, :, 3
    ]
    assert_close(alpha, [0, 0, 0.125, 0.375, 0.625, 0.875], 1e-6)
    for pixel, level in (((128,), 128), ((255, 255, 255, 51), 51)):
        mask = studio.image(one_pixel(*pixel, dtype=np.uint8), "png")
        assert_close(studio.pixels(WHITE | {"mask": mask}, size=[3, 3]), level / 255, 1e-6)


def test_alpha_is_written_only_if_the_picture_can_be_transparent(cpu):
    def channels(*layers):
        return cpu.pixels(*layers, size=[4, 4]).shape[2]

    assert channels(RED) == channels(RED, GREEN | {"opacity": 0.5, "radius": 1}) == 3
    assert channels(RED | {"size": [3, 4]}) == channels({"fill": "none"}) == 4
    assert channels(RED | {"opacity": {"keys": [[0, 1], [9, 0]]}}) == 4


def test_the_first_image_sets_the_canvas_after_its_ops(cpu):
    plate = cpu.image(np.zeros((8, 12, 4), np.float32), ops=[{"op": "resize", "scale": 0.5}])
    assert_close(cpu.pixels(GREEN, plate), np.tile([0, 1, 0], (4, 6, 1)), 0)


def test_an_image_repeats_or_fits(studio):
    pixels = random_picture(5, 3)
    found = studio.pixels(studio.image(pixels, repeat=True), size=[47, 7])
    assert np.array_equal(found, np.tile(pixels, (3, 10, 1))[:7, :47])
    alpha = studio.pixels(studio.image(pixels, fit="contain"), size=[10, 10])[..., 3]
    assert box_of(alpha) == [0, 2, 10, 6]


def test_many_layers_are_composited_in_order_by_few_kernels(studio):
    random, expected, layers = np.random.default_rng(0), np.zeros((90, 120, 4)), []
    for i in range(200):
        x, y, color = int(random.integers(110)), int(random.integers(82)), random.random(4)
        fill = (
            studio.image(np.tile([*color[:3] * color[3], color[3]], (8, 10, 1)))
            if i % 9 == 0
            else {"fill": "solid", "color": color.tolist()}
        )
        layers.append(fill | {"at": [x, y], "size": [10, 8]})
        box = expected[y : y + 8, x : x + 10]
        box[:] = box * (1 - color[3]) + [*color[:3] * color[3], color[3]]
    found = studio.pixels(*layers, size=[120, 90], options={"tile": 50, "cache_dir": studio.folder})
    assert_close(found, expected, 1e-6)
    assert studio.report.kernels_compiled <= 4


@pytest.mark.parametrize(
    ("pixel", "fit", "expected"),
    [
        ((0, 0, 0), "contain", [0, 0, 0, 0]),
        ((0.1, 0.1, 0.1, 0.25), "letterbox", [0, 0.25, 0.25, 0]),
    ],
)
def test_the_bars_of_a_fitted_mask_hide_the_layer(cpu, pixel, fit, expected):
    mask = cpu.image(np.tile(one_pixel(*pixel), (2, 2, 1)), fit=fit)
    assert cpu.pixels(WHITE | {"mask": mask}, size=[4, 2])[0, :, 3].tolist() == expected


def test_a_hidden_infinity_stays_hidden(studio):
    layer = studio.image(one_pixel(np.inf, 1, 1), opacity=0)
    assert_close(studio.pixels(GREEN, layer, size=[1, 1]), [0, 1, 0], 0)


def test_dropped_alpha_goes_before_an_op_encodes(cpu):
    output = {"channels": "rgb", "ops": [{"op": "convert", "to": "srgb"}]}
    path = cpu.file("png", cpu.image(one_pixel(0.25, 0.25, 0.25, 0.5)), output=output)
    assert read_image(path)[0].ravel().tolist() == [137] * 3


@pytest.mark.parametrize("keys", [{"size": [64, 8]}, {"ops": [{"op": "resize", "scale": 8}]}])
def test_an_enlarged_tile_wraps(cpu, keys):
    wave = np.tile(np.sin(np.arange(8) * np.pi / 4)[:, None], (1, 1, 3))
    row = cpu.pixels(cpu.image(wave, **keys), size=[64, 8], viewport={"wrap": "x"})[0, :, 0]
    assert abs(row[0] - row[-1]) <= np.abs(np.diff(row)).max()


@pytest.mark.parametrize(
    ("op", "angle"), [({"op": "rotate", "degrees": 90}, 180), ({"op": "crop", "size": [6, 8]}, 90)]
)
def test_an_edge_that_a_turn_or_a_crop_makes_does_not_wrap(cpu, op, angle):
    layer = {"fill": "gradient", "angle": angle}
    job = {"size": [8, 8], "output": {"ops": [op, {"op": "blur", "sigma": 1}]}}
    assert_close(cpu.pixels(layer, viewport={"wrap": "x"}, **job), cpu.pixels(layer, **job), 1e-6)
