"""Alpha and colour in every format, against Pillow and ffmpeg."""

import shutil
import struct
import subprocess
import zlib

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.pipeline.api import JobError, OutOfMemory
from tensor_render.pipeline.images.conventions import CONVENTIONS

from ..color.profiles import by_little_cms
from ..conftest import missing
from ..support import assert_close, read_image, write_image

COLOR = [200, 100, 50, 128]
# Half of its light, as sRGB.
OVER_BLACK = [146, 72, 34]
LIBRARY = dict(entry.split(":") for entry in oiio.get_string_attribute("extension_list").split(";"))
EXTENSIONS = ",".join(LIBRARY.values()).split(",")
NO_ALPHA = ("jpeg", "dpx", "gif", "hdr", "pnm")
REFUSED = "sxr mxr cin dds iff z jph null nul psd pdd psb pic term zfile"
PILLOW_READS = ("tif", "jpg", "bmp", "gif", "ico", "jp2", "j2k", "png", "ppm", "sgi", "tga", "webp")
FFMPEG_READS = ("tif", "bmp", "dpx", "gif", "ico", "jp2", "png", "ppm", "sgi", "tga", "webp")


def flat(color, dtype=np.uint8):
    return np.tile(np.array(color, dtype), (16, 16, 1))


def shown(cpu, path, **keys):
    pixels = read_image(cpu.file("png", {"fill": "image", "path": path, **keys}))[0]
    assert (pixels == pixels[0, 0]).all()
    return pixels[0, 0].astype(int).tolist()


def by_ffmpeg(path):
    if not shutil.which("ffmpeg"):
        missing("ffmpeg", "ffmpeg is not installed")
    line = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgba", "-"]
    return list(subprocess.run(line, capture_output=True, check=True).stdout[:4])


def test_the_table_has_every_format_of_the_library():
    assert set(oiio.get_string_attribute("input_format_list").split(",")) - {"null"} <= {
        *CONVENTIONS
    }


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_half_transparent_colour_comes_back_or_is_refused_by_name(cpu, extension):
    layer = cpu.image(flat(COLOR), "png")
    if extension in REFUSED.split():
        with pytest.raises(JobError, match=rf"cannot write \.{extension} files"):
            cpu.file(extension, layer)
        return
    path = cpu.file(extension, layer)
    has_alpha = not any(extension in LIBRARY[name].split(",") for name in NO_ALPHA)
    expected = COLOR if has_alpha else [*OVER_BLACK, 255]
    assert np.abs(np.array([*shown(cpu, path), 255][:4]) - expected).max() <= 1
    if extension in PILLOW_READS:
        with Image.open(path) as image:
            assert np.abs(np.asarray(image.convert("RGBA"), int) - expected).max() <= 1
    if extension in FFMPEG_READS:
        assert np.abs(np.array(by_ffmpeg(path)) - expected).max() <= 1
    if not has_alpha:
        with pytest.raises(JobError, match=rf"\.{extension} cannot hold alpha"):
            cpu.file(extension, layer, output={"channels": "rgba"})


def test_the_hint_for_an_unknown_extension_lists_what_can_be_written(cpu):
    with pytest.raises(JobError, match=r"cannot write \.xcf files") as caught:
        cpu.file("xcf", {"fill": "solid"}, size=[2, 2])
    choices = str(caught.value).partition("one of .")[2].split(", .")
    assert {"exr", "png", "npy", "tif", "jpg", "webp", "dpx", "jp2", "tga"} <= set(choices)
    for extension in choices:
        assert cpu.file(extension, {"fill": "solid"}, size=[256, 128]).stat().st_size


@pytest.mark.parametrize("extension", ["dds", "bmp", "ico", "jp2", "sgi", "tga", "tif", "webp"])
def test_straight_alpha_as_pillow_writes_it(cpu, extension):
    Image.fromarray(flat(COLOR)).save(path := cpu.path(extension), lossless=True)
    assert shown(cpu, path) == COLOR


def test_a_pfm_holds_floats_from_the_bottom_up(cpu):
    pixels = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    kind, _, scale, data = cpu.file("pfm", cpu.image(pixels)).read_bytes().split(b"\n", 3)
    found = np.frombuffer(data, "<f4" if float(scale) < 0 else ">f4")
    assert kind == b"PF" and np.array_equal(found, pixels[::-1].ravel())


def test_a_bmps_rows_and_columns(cpu):
    pixels = np.random.default_rng(0).integers(1, 256, (37, 21, 4), np.uint8)
    path = cpu.file("bmp", cpu.image(pixels, "png"), options={"tile": 8})
    assert np.array_equal(np.asarray(Image.open(path)), pixels)


@pytest.mark.parametrize(("mode", "expected"), [(1, [100, 50, 25, 128]), (2, [199, 100, 50, 128])])
def test_a_dds_that_says_how_it_keeps_alpha(cpu, mode, expected):
    head = struct.pack(
        "<4s7I44x2I4s20xI16x", b"DDS ", 124, 0x100F, 1, 1, 4, 0, 0, 32, 4, b"DX10", 4096
    )
    rgba8 = struct.pack("<5I", 28, 3, 0, 1, mode)
    (path := cpu.path("dds")).write_bytes(head + rgba8 + bytes([100, 50, 25, 128]))
    assert shown(cpu, path) == expected


def bmp(path, pixel, masks=()):
    extra = struct.pack(f"<{len(masks)}I", *masks).ljust(68 if masks else 0, b"\0")
    info = struct.pack("<I2i2HI20x", 40 + len(extra), 2, 2, 1, 32, 3 if masks else 0) + extra
    start = 14 + len(info)
    path.write_bytes(struct.pack("<2sI4xI", b"BM", start + 16, start) + info + bytes(pixel) * 4)
    return path


@pytest.mark.parametrize(
    ("pixel", "masks", "expected"),
    [
        ([50, 100, 200, 0], (), COLOR[:3]),
        ([50, 100, 200, 7], (0xFF0000, 0xFF00, 0xFF, 0), COLOR[:3]),
        ([0, 50, 100, 200], (0xFF000000, 0xFF0000, 0xFF00, 0), COLOR[:3]),
        (COLOR, (0xFF, 0xFF00, 0xFF0000, 0xFF000000), COLOR),
    ],
)
def test_a_bmps_fourth_byte_is_what_its_header_says(cpu, pixel, masks, expected):
    assert shown(cpu, bmp(cpu.path("bmp"), pixel, masks)) == expected


@pytest.mark.parametrize(("fourth", "expected"), [(0, COLOR[:3]), (128, COLOR)])
def test_a_targa_with_no_alpha_bits(cpu, fourth, expected):
    head = struct.pack("<2xB9x2H2B", 2, 4, 4, 32, 0)
    (path := cpu.path("tga")).write_bytes(head + bytes([50, 100, 200, fourth]) * 16)
    assert shown(cpu, path) == expected


def ultra_hdr(cpu, light, space):
    header = {"jpeg:ultrahdr": 1, "oiio:ColorSpace": space}
    path = write_image(cpu.path("jpg"), np.tile(np.float16(light), (64, 64, 1)), **header)
    if read_image(path)[1].format != "half":
        pytest.skip("this OpenImageIO does not write Ultra HDR")
    return path


def test_an_ultra_hdr_jpeg_is_not_decoded_twice(cpu):
    path = ultra_hdr(cpu, [0.2159] * 3, "lin_rec709_scene")
    assert np.abs(np.array(shown(cpu, path)) - 128).max() <= 1


def test_an_ultra_hdr_jpegs_ordinary_picture(cpu):
    path = ultra_hdr(cpu, [3, 1, 0.5], "lin_rec709_scene")
    assert np.abs(shown(cpu, path, part="sdr") - by_little_cms(path)).max() <= 1
    assert not cpu.report.notices
    shown(cpu, path)
    assert 'part = "sdr"' in cpu.report.notices[0]


@pytest.mark.parametrize("space", ["lin_rec709_scene", "lin_p3d65_scene", "lin_rec2020_scene"])
def test_an_ultra_hdr_jpeg_keeps_its_highlights_and_primaries(cpu, space):
    layer = {"fill": "image", "path": ultra_hdr(cpu, [3, 1, 0.5], space)}
    assert_close(cpu.pixels(layer, output={"space": space}), [3, 1, 0.5], 0.03)


@pytest.mark.skipif("jpegxl" not in LIBRARY, reason="this OpenImageIO has no JPEG XL")
@pytest.mark.parametrize("depth", [16, "float"])
@pytest.mark.parametrize("space", ["srgb", "p3", "pq", "linear", "adobe-rgb", "rec709"])
def test_jpeg_xl_says_its_space(cpu, space, depth):
    layer = cpu.image(flat([0.3, 0.2, 0.1], np.float32))
    path = cpu.file("jxl", layer, output={"space": space, "depth": depth})
    found = cpu.pixels({"fill": "image", "path": path}, color={"working": "linear"})
    assert_close(found, [0.3, 0.2, 0.1], 3e-4)


@pytest.mark.skipif("jpegxl" not in LIBRARY, reason="this OpenImageIO has no JPEG XL")
def test_a_jpeg_xl_of_a_few_bytes(cpu):
    path = write_image(cpu.path("jxl"), flat(COLOR))
    assert path.stat().st_size < 128 and shown(cpu, path) == COLOR


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "dpx", "tga", "exr", "rla"])
@pytest.mark.parametrize("aspect", [2.0, 0.9])
def test_pixel_aspect_comes_back(cpu, extension, aspect):
    layer = cpu.image(flat([0.5] * 3, np.float32), header={"PixelAspectRatio": aspect})
    again = cpu.file("exr", {"fill": "image", "path": cpu.file(extension, layer)})
    assert_close(read_image(again)[1]["PixelAspectRatio"], aspect, 1e-3)


@pytest.mark.parametrize("source", ["dpx", "exr"])
@pytest.mark.parametrize("to", ["dpx", "exr"])
def test_timecode_is_kept_with_its_flags(cpu, source, to):
    words = (0x01010002 | 1 << 6, 0x1234)
    header = {"smpte:TimeCode": (oiio.TypeTimeCode, words)}
    layer = cpu.image(flat([9] * 3, np.uint16), source, header)
    cpu.run({"layer": layer, "output": {"path": cpu.folder / f"out.{to}", "name": "a"}})
    assert read_image(cpu.folder / f"out.{to}")[1]["smpte:TimeCode"] == words


@pytest.mark.parametrize(("flag", "text"), [(1 << 6, "01:01:00;02"), (0, "01:01:00:02")])
def test_burnt_in_timecode_shows_the_drop_frame_flag(cpu, flag, text):
    header = {"smpte:TimeCode": (oiio.TypeTimeCode, (0x01010002 | flag, 0))}
    layer = cpu.image(np.zeros((40, 200, 3), np.float32), header=header)
    burnt, typed = (
        cpu.pixels(layer, output={"ops": [{"op": "text", "text": words, "size": 20}]})
        for words in ("{timecode}", text)
    )
    assert burnt.any() and np.array_equal(burnt, typed)


@pytest.mark.parametrize(("shape", "dtype"), [((1 << 20, 1, 3), "u1"), ((1, 1 << 20, 4), "u2")])
def test_a_png_at_the_limit_of_size_is_written_and_read(cpu, shape, dtype):
    top = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(1, top, shape, dtype)
    source = write_image(cpu.path("tif"), pixels, compression="none")
    output = {"depth": 8 * pixels.itemsize}
    path = cpu.file("png", {"fill": "image", "path": source}, output=output)
    found = cpu.pixels({"fill": "image", "path": path}, output={"space": "srgb"})
    alpha = pixels[..., 3:] / top if shape[2] == 4 else 1
    assert_close(found[..., :3], pixels[..., :3] / top * alpha, 2e-6)


@pytest.mark.parametrize("kind", ["interlaced", "tga", "webp", "progressive", "one strip", "png"])
def test_a_reader_that_holds_the_whole_picture_is_counted(cpu, kind):
    image = Image.new("RGB", (2000, 2000))
    extension = {"interlaced": "png", "progressive": "jpg", "one strip": "tif"}.get(kind, kind)
    settings = {"progressive": True, "compression": "tiff_lzw", "strip_size": 1 << 30, "method": 0}
    image.save(path := cpu.path(extension), **settings)
    if kind == "interlaced":
        # Only the header is read before the job is refused.
        head = bytearray(path.read_bytes())
        head[28] = 1
        head[29:33] = zlib.crc32(head[12:29]).to_bytes(4)
        path.write_bytes(head)
    layer, options = {"fill": "image", "path": path}, {"memory": "8MB"}
    if kind == "png":
        assert cpu.file("png", layer, options=options).exists()
        return
    with pytest.raises(OutOfMemory):
        cpu.file("png", layer, options=options)
