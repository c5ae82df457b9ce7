"""Compressions, colour tags and per-frame metadata."""

import io
import struct

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image, ImageCms
from tensor_render.pipeline.api import JobError

from ..support import assert_close, one_pixel, random_picture, read_image, write_image

LOSSLESS = ["none", "rle", "zips", "zip", "piz", "pxr24", "htj2k32", "htj2k256", "zstd"]
LOSSY = ["b44", "b44a", "dwaa", "dwab", "lj2k"]


@pytest.mark.parametrize("compression", LOSSLESS + LOSSY)
def test_every_exr_compression_is_written_and_read(cpu, compression):
    pixels = np.linspace(0.2, 1, 300 * 40 * 3).reshape(300, 40, 3).astype("f2")
    path = cpu.file("exr", cpu.image(pixels), output={"compression": compression})
    stored, spec = read_image(path)
    assert spec["compression"] == compression
    assert_close(stored, pixels, 0.02 * (compression in LOSSY))
    assert np.array_equal(cpu.pixels({"fill": "image", "path": path}, options={"tile": 23}), stored)


@pytest.mark.parametrize("extension", ["tif", "jpg", "webp"])
@pytest.mark.parametrize("space", ["srgb", "p3", "adobe-rgb", "rec2020"])
def test_a_profile_means_to_littlecms_what_was_written(cpu, extension, space):
    color = {"fill": "solid", "color": "#c86432"}
    path = cpu.file(extension, color, size=[8, 8], output={"space": space})
    assert not cpu.report.notices
    with Image.open(path) as image:
        profile = io.BytesIO(image.info["icc_profile"])
        shown = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))
    again = read_image(cpu.file("png", {"fill": "image", "path": path}))[0]
    assert np.abs(np.array([shown, again], int) - [200, 100, 50]).max() <= 2


def test_a_float_tiff_comes_back_in_its_space(cpu):
    colors = 5 * random_picture(8, 8) - 1
    path = cpu.file("tif", cpu.image(colors), output={"space": "ACEScg", "depth": "float"})
    found = cpu.pixels({"fill": "image", "path": path}, color={"working": "linear"})
    assert_close(found, colors, 1e-5)


def test_a_wide_profile_with_srgb_in_its_name_is_not_srgb(cpu):
    path = cpu.file(
        "tif", {"fill": "solid", "color": "#c86432"}, size=[2, 2], output={"space": "p3"}
    )
    names = (name.encode("utf-16-be") for name in ("srgb_p3d65_scene", "P3 with sRGB TRC"))
    path.write_bytes(path.read_bytes().replace(*names))
    found = read_image(cpu.file("png", {"fill": "image", "path": path}))[0]
    assert np.abs(found.astype(int) - [200, 100, 50]).max() <= 1


@pytest.mark.parametrize(("extension", "space"), [("tif", "pq"), ("dpx", "p3")])
def test_a_space_that_cannot_be_tagged_gets_a_notice(cpu, extension, space):
    cpu.file(extension, {"fill": "solid"}, size=[2, 2], output={"space": space})
    assert "cannot tell other programs" in cpu.report.notices[0]


@pytest.mark.parametrize(
    ("extension", "side"),
    [
        ("jpg", 65500),
        ("webp", 16383),
        ("tga", 65535),
        ("sgi", 65535),
        ("gif", 32768),
        ("rla", 32767),
        ("ico", 256),
    ],
)
def test_a_format_is_written_at_its_widest_and_refused_beyond(cpu, extension, side):
    assert read_image(cpu.file(extension, {"fill": "solid"}, size=[side, 1]))[1].width == side
    with pytest.raises(JobError, match=f"at most {side}"):
        cpu.file(extension, {"fill": "solid"}, size=[side + 1, 1])


def test_metadata_comes_from_each_frames_own_input(cpu):
    for frame in (4, 5):
        header = {"smpte:TimeCode": (oiio.TypeTimeCode, (0x01020300 + frame, 0))}
        write_image(cpu.folder / f"in.{frame}.exr", one_pixel(1, 1, 1), **header)
    layer = {"fill": "image", "path": cpu.folder / "in.#.exr"}
    report = cpu.run({"layer": layer, "output": {"path": cpu.folder / "out.#.exr"}})
    found = [read_image(output.path)[1]["smpte:TimeCode"][0] for output in report.outputs]
    assert found == [0x01020304, 0x01020305]


def test_a_glow_is_encoded_as_if_opaque(cpu):
    path = cpu.file("exr", cpu.image(one_pixel(0.5, 0.25, 0.125, 0)), output={"space": "srgb"})
    assert_close(read_image(path)[0], [0.73536, 0.53710, 0.38857, 0], 1e-5)


def test_chromaticities_that_describe_no_space_get_a_notice(cpu):
    layer = cpu.image(one_pixel(1, 2, 3), header={"chromaticities": ("float[8]", (0,) * 8)})
    assert cpu.pixels(layer).ravel().tolist() == [1, 2, 3]
    assert "a colour tag that is not known (chromaticities" in cpu.report.notices[0]


def test_a_greyscale_profile_gives_its_gamma(cpu):
    curve = struct.pack(">4s2IH2x", b"curv", 0, 1, 2 * 256)
    header = struct.pack(">I4xI12s12x4s", 160, 0x02100000, b"mntrGRAYXYZ ", b"acsp")
    profile = header.ljust(128, b"\0") + struct.pack(">I4s2I", 1, b"kTRC", 144, 16) + curve
    Image.new("L", (1, 1), 51).save(path := cpu.path("tif"), icc_profile=profile)
    assert_close(cpu.pixels({"fill": "image", "path": path}), 0.2**2, 1e-6)


def test_latin_1_in_a_header_is_kept_as_text(cpu):
    layer = cpu.image(one_pixel(1, 2, 3), header={"owner": "Andre"})
    layer["path"].write_bytes(layer["path"].read_bytes().replace(b"Andre", b"Andr\xe9"))
    assert read_image(cpu.file("exr", layer))[1]["Copyright"] == "André"
