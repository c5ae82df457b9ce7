import numpy as np
import OpenImageIO as oiio
import pytest

from ..support import assert_close, random_picture, read_image

FILTERS = ["box", "triangle", "catmull-rom", "mitchell", "lanczos3", "blackman-harris", "gaussian"]


def by_oiio(pixels, size, filter):
    """What `oiiotool --resize:filter=...` calls.

    It takes the filter's reach along y from its width along x, which cuts the filter short when y
    is enlarged more than x. So that case is put to it on its side.
    """
    if size[1] / pixels.shape[0] > max(1, size[0] / pixels.shape[1]):
        return by_oiio(pixels.swapaxes(0, 1).copy(), size[::-1], filter).swapaxes(0, 1)
    result = oiio.ImageBuf(oiio.ImageSpec(*size, pixels.shape[2], "float"))
    assert oiio.ImageBufAlgo.resize(result, oiio.ImageBuf(pixels), filtername=filter)
    return result.get_pixels()


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize(
    "size", [[48, 32], [41, 23], [193, 131], [7, 200], [96, 17], [96, 64], [1, 1]]
)
def test_named_filters_equal_oiiotools(studio, filter, size):
    pixels = random_picture(96, 64, 4)
    found = studio.after(pixels, {"op": "resize", "size": size, "filter": filter})
    assert_close(found, by_oiio(pixels, size, filter), 1e-4)


def test_nearest_picks_pixels(studio):
    pixels = random_picture(12, 9)
    larger = studio.after(pixels, {"op": "resize", "scale": 3, "filter": "nearest"})
    assert np.array_equal(larger, pixels.repeat(3, 0).repeat(3, 1))
    smaller = studio.after(pixels, {"op": "resize", "width": 4, "filter": "nearest"})
    assert np.array_equal(smaller, pixels[1::3, 1::3])


@pytest.mark.parametrize("scale", [0.5, 0.3, 2])
def test_the_default_filter_has_no_ring_round_a_highlight(studio, scale):
    pixels = np.full((40, 40, 3), 0.18, np.float32)
    pixels[20, 20] = 1000
    found = studio.after(pixels, {"op": "resize", "scale": scale})[..., 0]
    assert found.min() >= np.float32(0.18)
    ys, xs = np.nonzero(found > 0.181)
    assert max(np.ptp(xs), np.ptp(ys)) < 2 * max(1, scale)
    assert found.max() > 400 * min(scale, 1) ** 2


def test_the_default_filter_is_as_sharp_as_lanczos(studio):
    wave = np.tile(0.5 + 0.4 * np.sin(np.arange(200, dtype=np.float32) * 0.6)[:, None], (8, 1, 3))
    found = studio.after(wave, {"op": "resize", "scale": 0.5})
    assert found.std() > 0.97 * by_oiio(wave, (100, 4), "lanczos3").std()


@pytest.mark.parametrize(
    ("keys", "shape"),
    [
        ({"size": [10, 10], "fit": "contain"}, (5, 10)),
        ({"size": [10, 10], "fit": "cover"}, (10, 10)),
        ({"height": 5}, (5, 10)),
        ({"scale": 0.25}, (8, 15)),
        ({"scale": [1, 0.5]}, (15, 60)),
    ],
)
def test_sizes(cpu, keys, shape):
    assert cpu.after(random_picture(60, 30), {"op": "resize", **keys}).shape == (*shape, 3)


def test_cover_keeps_the_middle(cpu):
    pixels = random_picture(30, 10)
    found = cpu.after(pixels, {"op": "resize", "size": [10, 10], "fit": "cover"})
    assert np.array_equal(found, pixels[:, 10:20])


def test_overscan_scales_and_never_shows_in_the_bars(studio):
    header = {"origin": (-2, -2), "display": (0, 0, 4, 4)}
    layer = studio.image(np.ones((8, 8, 3), np.float32), header=header)
    _, spec = read_image(
        studio.file("exr", layer, output={"ops": [{"op": "resize", "scale": 0.5}]})
    )
    assert (spec.x, spec.y, spec.width, spec.height, spec.full_width) == (-1, -1, 4, 4, 2)
    box = {"op": "resize", "size": [8, 2], "fit": "letterbox", "background": [0.25, 0, 0]}
    found = studio.pixels(layer, output={"ops": [box]})
    assert found[0, :, 0].tolist() == [0.25] * 3 + [1] * 2 + [0.25] * 3


def test_a_small_data_window_is_resized_as_if_black_lay_round_it(studio):
    pixels = random_picture(10, 8)
    layer = studio.image(pixels, header={"origin": (20, 14), "display": (0, 0, 50, 40)})
    found = studio.pixels(
        layer, output={"ops": [{"op": "resize", "size": [31, 90], "filter": "lanczos3"}]}
    )
    assert_close(
        found, by_oiio(np.pad(pixels, [(14, 18), (20, 20), (0, 0)]), (31, 90), "lanczos3"), 1e-4
    )


def test_fitting_unsqueezes_an_anamorphic_plate(cpu):
    layer = cpu.image(random_picture(20, 20), header={"PixelAspectRatio": 2.0})
    op = {"op": "resize", "size": [40, 40], "fit": "contain"}
    _, spec = read_image(cpu.file("exr", layer, output={"ops": [op]}))
    assert (spec.width, spec.height, spec["PixelAspectRatio"]) == (40, 20, 1)
