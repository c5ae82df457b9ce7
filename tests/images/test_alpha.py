"""The `alpha` key of images and outputs, and raw values."""

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.pipeline.api import JobError, Renderer

from ..support import assert_close, one_pixel, read_image

PACKED = np.array([[[50, 100, 128, 0], [200, 100, 50, 128], [1, 2, 3, 255]]], np.uint8)


def stored(path):
    return read_image(path)[0]


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        ("straight", [0.2, 0.1, 0.05, 0.5]),
        ("premultiplied", [0.4, 0.2, 0.1, 0.5]),
        ("none", [0.4, 0.2, 0.1]),
        ("data", [0.4, 0.2, 0.1, 0.5]),
    ],
)
@pytest.mark.parametrize("extension", ["exr", "tif"])
def test_an_images_alpha_overrules_its_file(cpu, extension, alpha, expected):
    found = cpu.pixels(cpu.image(one_pixel(0.4, 0.2, 0.1, 0.5), extension, alpha=alpha))
    assert_close(found.ravel(), expected, 1e-7)


@pytest.mark.parametrize("alpha", ["none", "premultiplied"])
def test_an_exrs_depth_is_not_taken_for_its_alpha(cpu, alpha):
    image = oiio.ImageBuf(one_pixel(1, 2, 3, 50))
    image.specmod().channelnames = ["R", "G", "B", "Z"]
    path = cpu.path("exr")
    assert image.write(str(path))
    pixels, spec = read_image(cpu.file("exr", {"fill": "image", "path": path, "alpha": alpha}))
    assert spec.channelnames == ("R", "G", "B", "Z") and pixels.ravel().tolist() == [1, 2, 3, 50]


def test_a_premultiplied_png(cpu):
    layer = cpu.image(one_pixel(100, 50, 25, 128, dtype=np.uint8), "png", alpha="premultiplied")
    assert stored(cpu.file("png", layer)).ravel().tolist() == [199, 100, 50, 128]


@pytest.mark.parametrize("ops", [[], [{"op": "flip", "axis": "y"}]])
@pytest.mark.parametrize("extension", ["png", "tif", "webp"])
def test_raw_to_raw_keeps_what_lies_under_no_alpha(cpu, extension, ops):
    layer = cpu.image(PACKED, "png", space="raw", ops=ops)
    assert np.array_equal(stored(cpu.file(extension, layer, output={"space": "raw"})), PACKED)
    assert not cpu.report.notices


def test_a_raw_layer_still_hides_behind_its_alpha(cpu):
    black = {"fill": "solid", "color": "#000000"}
    found = cpu.pixels(black, cpu.image(PACKED, "png", space="raw"))
    assert_close(found, PACKED[..., :3] / 255 * (PACKED[..., 3:] / 255), 1e-6)


@pytest.mark.parametrize("size", [None, [3, 1]])
def test_a_data_channel_multiplies_nothing(studio, size):
    path = studio.file("png", studio.image(PACKED, "png", alpha="data"), size=size)
    assert np.array_equal(stored(path), PACKED)


def test_an_arrays_data_channel():
    layer = {"fill": "array", "name": "packed", "alpha": "data"}
    job = {"layer": layer, "output": {"space": "srgb", "depth": 8}}
    with Renderer(backend="cpu") as renderer:
        assert np.array_equal(renderer.prepare(job).array(inputs={"packed": PACKED}), PACKED)


def test_a_data_channel_is_filtered_on_its_own_and_never_graded(cpu):
    pixels = np.array([[[1, 1, 1, 0], [0, 0, 0, 1]]], np.float32)
    ops = [{"op": "resize", "size": [1, 1], "filter": "box"}, {"op": "exposure", "stops": -1}]
    layer = cpu.image(pixels, alpha="data", space="linear", ops=ops)
    assert_close(
        stored(cpu.file("exr", layer, output={"space": "srgb"})), [0.5371] * 3 + [0.5], 1e-4
    )


@pytest.mark.parametrize(
    ("extension", "alpha", "expected"),
    [
        ("png", "straight", [188, 188, 188, 128]),
        ("png", "premultiplied", [94, 94, 94, 128]),
        ("tga", "premultiplied", [94, 94, 94, 128]),
        ("png", "data", [137, 137, 137, 128]),
        ("png", "none", [137, 137, 137]),
        ("exr", "straight", [0.5, 0.5, 0.5, 0.5]),
        ("exr", "data", [0.25, 0.25, 0.25, 0.5]),
    ],
)
def test_an_outputs_alpha(cpu, extension, alpha, expected):
    path = cpu.file(extension, cpu.image(one_pixel(0.25, 0.25, 0.25, 0.5)), output={"alpha": alpha})
    assert stored(path).ravel().tolist() == expected


@pytest.mark.parametrize("alpha", ["straight", "premultiplied"])
@pytest.mark.parametrize("depth", [16, "float"])
def test_a_tiff_says_which_alpha_it_has(cpu, alpha, depth):
    layer = cpu.image(one_pixel(0.25, 0.2, 0.1, 0.5))
    path = cpu.file("tif", layer, output={"alpha": alpha, "depth": depth})
    assert_close(cpu.pixels({"fill": "image", "path": path}), [0.25, 0.2, 0.1, 0.5], 1e-4)


@pytest.mark.parametrize(
    ("extension", "output", "message"),
    [
        ("jpg", {"alpha": "data"}, r"alpha: \.jpg cannot hold alpha"),
        ("png", {"alpha": "none", "channels": "rgba"}, "contradicts channels"),
    ],
)
def test_an_alpha_that_cannot_be_written_is_refused(cpu, extension, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, {"fill": "solid"}, size=[1, 1], output=output)
