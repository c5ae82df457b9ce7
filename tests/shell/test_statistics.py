import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.pipeline.run.options import Options
from tensor_render.pipeline.shell.statistics import measure_paths

from ..support import write_image


def measured(path, backend="cpu", **options):
    return list(measure_paths([str(path)], Options(backend=backend, **options)))


def assert_like_numpy(found, values, rounding=0):
    values = np.asarray(values, np.float64)
    finite = values[np.isfinite(values)]
    assert (found.nan, found.infinite) == (np.isnan(values).sum(), np.isinf(values).sum())
    assert abs(found.min - finite.min()) <= rounding and abs(found.max - finite.max()) <= rounding
    assert abs(found.mean - finite.mean()) <= 1e-6 * np.abs(finite).mean()


def test_statistics_are_those_of_numpy_for_any_tiles(tmp_path, backend):
    pixels = np.random.default_rng(0).normal(size=(37, 4300, 4)).astype(np.float32)
    # All above 0; all below it; and so large that a sum would overflow.
    pixels[..., 0] = np.exp(pixels[..., 0])
    pixels[..., 1] = -np.exp(pixels[..., 1])
    pixels[..., 2] = np.abs(pixels[..., 2]) * 5e37
    pixels[0, 0, 0], pixels[-1, -1, 0], pixels[5, 7:90, 1] = np.nan, np.inf, -np.inf
    pixels[..., 3] = np.nan
    path = write_image(tmp_path / "a.exr", pixels, origin=(-23, -5))
    (found,) = measured(path, backend)
    for index, name in enumerate("RGB"):
        assert_like_numpy(found.channels[name], pixels[..., index])
    empty = found.channels["A"]
    assert (empty.min, empty.max, empty.mean, empty.nan) == (None, None, None, 37 * 4300)
    assert measured(path, backend, tile=203, threads=1) == [found]


def test_a_picture_larger_than_the_memory_is_streamed(tmp_path):
    pixels = np.random.default_rng(1).random((2000, 600, 4), np.float32)
    path = write_image(tmp_path / "a.exr", pixels, compression="none")
    (found,) = measured(path, memory="4MB")
    assert_like_numpy(found.channels["G"], pixels[..., 1])
    assert measured(path) == [found]


def test_codes_are_measured_as_stored_under_straight_alpha(tmp_path):
    codes = np.random.default_rng(2).integers(3, 250, (20, 30, 2), np.uint8)
    Image.fromarray(codes).save(tmp_path / "a.png")
    (found,) = measured(tmp_path / "a.png")
    assert list(found.channels) == ["Y", "A"] and found.frame is None
    for index, channel in enumerate(found.channels.values()):
        assert_like_numpy(channel, codes[..., index] / 255, 1e-7)


def test_every_channel_of_every_part_is_measured(tmp_path):
    random, path = np.random.default_rng(3), str(tmp_path / "a.exr")
    parts = {
        "left": (("R", "G", "B", "Z"), "float", random.random((9, 20, 4), np.float32)),
        "right": (("R", "G", "B"), "float", random.random((9, 20, 3), np.float32)),
        "ids": (("id",), "uint", random.integers(70000, 1 << 24, (9, 20, 1), np.uint32)),
    }
    specs = []
    for name, (channels, type, _) in parts.items():
        specs.append(spec := oiio.ImageSpec(20, 9, len(channels), type))
        spec.channelnames, spec["oiio:subimagename"] = channels, name
    file = oiio.ImageOutput.create(path)
    for index, (_, _, pixels) in enumerate(parts.values()):
        assert file.open(path, specs[index], "AppendSubimage") if index else file.open(path, specs)
        assert file.write_image(pixels)
    file.close()
    (found,) = measured(path)
    assert list(found.channels) == ["R", "G", "B", "Z", "right.R", "right.G", "right.B", "id"]
    planes = np.concatenate([pixels for _, _, pixels in parts.values()], 2)
    for index, channel in enumerate(found.channels.values()):
        assert_like_numpy(channel, planes[..., index])


def test_each_picture_of_an_animation_is_a_frame(tmp_path):
    first, *rest = (Image.new("RGBA", (8, 8), (red, 0, 0, 255)) for red in (0, 51, 255))
    first.save(tmp_path / "a.png", save_all=True, append_images=rest)
    found = measured(tmp_path / "a.png", frames="1-9")
    assert {each.frame: each.channels["R"].mean for each in found} == pytest.approx({1: 0.2, 2: 1})
