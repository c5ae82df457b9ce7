"""Reading and writing: alpha, depths, windows, tags and metadata."""

import io
import struct
import zlib

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image, ImageCms, ImageOps
from tensor_render.pipeline.api import JobError, RenderError

from ..support import assert_close, one_pixel, random_picture, read_image
from .reference import through

AP0 = ("float[8]", (0.7347, 0.2653, 0, 1, 0.0001, -0.077, 0.32168, 0.33767))


def chunks_of(path):
    data, chunks, at = path.read_bytes(), {}, 8
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        assert zlib.crc32(data[at + 4 : at + 8 + size]).to_bytes(4) == data[at + 8 + size :][:4]
        chunks[kind] = chunks.get(kind, b"") + data[at + 8 : at + 8 + size]
        at += size + 12
    return chunks


def test_png_alpha_is_straight_and_exr_alpha_premultiplied(studio):
    white = studio.image(one_pixel(255, 255, 255, 128, dtype=np.uint8), "png")
    assert_close(
        read_image(studio.file("exr", white, output={"depth": "float"}))[0], 0.501961, 1e-6
    )
    grey = studio.image(one_pixel(0.25, 0.25, 0.25, 0.5))
    assert read_image(studio.file("png", grey))[0].ravel().tolist() == [188, 188, 188, 128]
    flat = studio.file("png", grey, output={"channels": "rgb"})
    assert read_image(flat)[0].ravel().tolist() == [137, 137, 137]


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("depth", [8, 16])
def test_a_png_comes_back_unchanged(studio, depth, channels):
    pixels = np.random.default_rng(0).integers(1, 2**depth, (301, 307, channels), f"uint{depth}")
    path = studio.file("png", studio.image(pixels, "png"), output={"depth": depth})
    assert np.array_equal(read_image(path)[0], pixels)
    # This checks the Adler-32 that is joined from the blocks'.
    assert len(zlib.decompress(chunks_of(path)[b"IDAT"])) == pixels.nbytes + 301


@pytest.mark.parametrize("compression", ["small", "none"])
def test_png_compressions(cpu, compression):
    pixels = np.random.default_rng(0).integers(0, 256, (400, 300, 3), np.uint8) // 32 * 32
    path = cpu.file("png", cpu.image(pixels, "png"), output={"compression": compression})
    assert np.array_equal(np.asarray(Image.open(path)), pixels)
    assert (path.stat().st_size > pixels.nbytes) == (compression == "none")


def test_integers_round_half_up_and_nan_is_zero(studio):
    pixels = np.array([[[0.5, np.nan, -1], [np.inf, 2, 0.498 / 255]]], np.float32)
    path = studio.file("png", studio.image(pixels), output={"space": "raw"})
    assert read_image(path)[0].tolist() == [[[128, 0, 0], [255, 255, 0]]]
    assert set(chunks_of(path)) == {b"IHDR", b"tEXt", b"IDAT", b"IEND"}
    assert b"colorInteropID" not in path.read_bytes()


def test_half_overflow_stops_at_the_largest_half(studio):
    layer = studio.image(one_pixel(100000, -65520, np.inf))
    found = read_image(studio.file("exr", layer, output={"depth": "half"}))[0]
    assert found.ravel().tolist() == [65504, -65504, np.inf]


def test_every_half_survives(studio):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(128, 128, 4)
    found, spec = read_image(studio.file("exr", studio.image(halves)))
    assert spec.format == "half"
    assert np.array_equal(found, halves, equal_nan=True)


def test_a_float_exr_stays_float(studio):
    pixels = random_picture(33, 17, 4)
    assert np.array_equal(read_image(studio.file("exr", studio.image(pixels)))[0], pixels)


def test_windows(studio):
    layer = studio.image(
        np.ones((2, 2, 3), np.float32), header={"origin": (1, 1), "display": (0, 0, 4, 4)}
    )
    assert np.array_equal(
        read_image(studio.file("png", layer))[0],
        np.pad(np.full((2, 2, 3), 255), [(1, 1), (1, 1), (0, 0)]),
    )
    _, spec = read_image(studio.file("exr", layer))
    assert (spec.x, spec.y, spec.width, spec.full_x, spec.full_width) == (1, 1, 2, 0, 4)


def test_linear_grey_is_118_and_tagged_srgb(cpu):
    path = cpu.file("png", cpu.image(one_pixel(0.18, 0.18, 0.18)))
    assert read_image(path)[0].ravel().tolist() == [118] * 3
    assert b"sRGB" in chunks_of(path)


@pytest.mark.parametrize("extension", ["png", "exr"])
@pytest.mark.parametrize(
    "space",
    [
        "srgb",
        "p3",
        "adobe-rgb",
        "rec709",
        "rec2020",
        "pq",
        "hlg",
        "linear",
        "ACEScg",
        "ACES2065-1",
        "ACEScct",
    ],
)
def test_a_files_space_is_read_back_from_its_tags(cpu, extension, space):
    colors = 0.05 + 0.9 * random_picture(8, 8)
    depth = 16 if extension == "png" else "float"
    path = cpu.file(extension, cpu.image(colors), output={"space": space, "depth": depth})
    assert_close(
        cpu.pixels({"fill": "image", "path": path}, color={"working": "linear"}), colors, 2e-3
    )
    assert not cpu.report.notices


@pytest.mark.parametrize(("space", "codes"), [("pq", [9, 16]), ("hlg", [9, 18]), ("p3", [12, 13])])
def test_cicp(cpu, space, codes):
    chunks = chunks_of(cpu.file("png", {"fill": "solid"}, size=[1, 1], output={"space": space}))
    assert list(chunks[b"cICP"]) == [*codes, 0, 1]
    assert b"sRGB" not in chunks


def test_chromaticities_set_the_working_space_and_never_go_stale(cpu):
    colors = random_picture(8, 8)
    layer = cpu.image(colors, header={"chromaticities": AP0})
    same, spec = read_image(cpu.file("exr", layer))
    assert np.array_equal(same, colors)
    assert spec["colorInteropID"] == "lin_ap0_scene"
    found, spec = read_image(cpu.file("exr", layer, output={"space": "linear"}))
    assert_close(found, through(colors, "ACES2065-1", "Linear Rec.709 (sRGB)"), 1e-6)
    assert spec["colorInteropID"] == "lin_rec709_scene"
    assert_close(spec["chromaticities"][:2], [0.64, 0.33], 1e-7)


def test_an_icc_profile_is_honoured(cpu):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # With red and green swapped, and no longer called sRGB.
    profile = profile.replace(b"rXYZ", b"____").replace(b"gXYZ", b"rXYZ").replace(b"____", b"gXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    image = Image.fromarray((255 * random_picture(8, 8)).astype(np.uint8))
    image.save(path := cpu.path("png"), icc_profile=profile)
    expected = ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    found = read_image(cpu.file("png", {"fill": "image", "path": path}))[0]
    assert np.abs(found.astype(int) - np.asarray(expected)).max() <= 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(cpu, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray((255 * random_picture(7, 5)).astype(np.uint8)).save(
        path := cpu.path("png"), exif=exif
    )
    found = read_image(cpu.file("png", {"fill": "image", "path": path}))[0]
    assert np.array_equal(found, np.asarray(ImageOps.exif_transpose(Image.open(path))))


def test_metadata_is_kept_with_its_types(cpu):
    header = {
        "smpte:TimeCode": (oiio.TypeTimeCode, (0x01020304, 0)),
        "FramesPerSecond": (oiio.TypeRational, (24000, 1001)),
        "studio:take": 3,
        "PixelAspectRatio": 2.0,
    }
    _, spec = read_image(cpu.file("exr", cpu.image(random_picture(4, 4), header=header)))
    for name, value in header.items():
        assert spec[name] == (value[1] if isinstance(value, tuple) else value)


@pytest.mark.parametrize("extension", ["exr", "tif", "dpx"])
def test_no_time_of_writing_is_stamped_in(cpu, extension):
    _, spec = read_image(cpu.file(extension, {"fill": "solid"}, size=[4, 4]))
    assert not spec.getattribute("DateTime")


@pytest.mark.parametrize(
    ("names", "keys", "expected"),
    [
        (["Y", "A"], {}, [0.1, 0.1, 0.1, 0.2]),
        (["Y", "right.Y"], {}, [0.1, 0.1, 0.1]),
        (["R", "G", "B", "Z"], {}, [0.1, 0.2, 0.3]),
        (["R", "G", "B", "Z"], {"channels": ["Z", "R", "R"]}, [0.4, 0.1, 0.1]),
        (["R", "G", "B", "a.R", "a.G", "a.B"], {"channels": "a"}, [0.4, 0.5, 0.6]),
    ],
)
def test_channels_go_by_name(cpu, names, keys, expected):
    pixel = one_pixel(*np.arange(1, len(names) + 1) / 10)
    found = cpu.pixels(
        cpu.image(pixel, header={"names": names}, **keys), output={"channels": "rgba"}
    )
    assert_close(found, [*expected, 1][:4], 1e-7)


def test_nonfinite(studio):
    layer = studio.image(one_pixel(np.nan, -np.inf, 2))
    assert studio.pixels(layer | {"nonfinite": "zero"}).ravel().tolist() == [0, 0, 2]
    with pytest.raises(RenderError, match=r"at \(0, 0\)"):
        studio.pixels(layer | {"nonfinite": "error"})


@pytest.mark.parametrize("extension", ["exr", "png", "jpg"])
def test_a_truncated_input_fails_and_leaves_nothing(cpu, extension):
    layer = cpu.image((255 * random_picture(200, 200)).astype(np.uint8), extension)
    layer["path"].write_bytes(layer["path"].read_bytes()[:-9000])
    with pytest.raises(RenderError, match=f"cannot read .*{layer['path'].name}"):
        cpu.file("png", layer, options={"tile": 16})
    assert list(cpu.folder.iterdir()) == [layer["path"]]


@pytest.mark.parametrize(
    ("extension", "depth", "step"), [("tif", 16, 2**-16), ("dpx", 10, 2**-10), ("JPG", 8, 0.03)]
)
def test_other_formats(cpu, extension, depth, step):
    layer = {"fill": "gradient", "stops": ["#204080", "#c0a060"], "mix": "srgb"}
    expected = cpu.pixels(layer, size=[33, 90], output={"space": "srgb"})
    found = read_image(cpu.file(extension, layer, size=[33, 90], output={"depth": depth}))[0]
    assert_close(found / np.iinfo(found.dtype).max, expected, step)


def test_npy_layouts(studio):
    pixels = random_picture(35, 21, 4)
    layer, tiles = studio.image(pixels), {"tile": 8}
    assert np.array_equal(np.load(studio.file("npy", layer, options=tiles)), pixels[None])
    found = np.load(studio.file("npy", layer, output={"layout": "nchw"}, options=tiles))
    assert np.array_equal(found, pixels.transpose(2, 0, 1)[None])


def test_an_unknown_compression_is_refused(cpu):
    with pytest.raises(JobError, match="did you mean dwaa"):
        cpu.file("exr", {"fill": "solid"}, size=[1, 1], output={"compression": "dwa-aa"})


def test_corpus_photographs_in_three_encodings_agree(cpu, corpus):
    plain, *others = (
        cpu.pixels(
            {"fill": "image", "path": corpus / "exr" / name},
            color={"working": "linear"},
            output={"channels": "rgb"},
        )
        for name in ("Rec709.exr", "XYZ.exr", "Rec709_YC.exr")
    )
    for other, tolerance in zip(others, (0.001, 0.02), strict=True):
        assert np.abs(other - plain).mean() < tolerance


def test_corpus_images_render(cpu, corpus):
    paths = [path for folder in ("exr", "png", "other") for path in (corpus / folder).iterdir()]
    assert len(paths) > 80
    for path in paths:
        found = cpu.pixels({"fill": "image", "path": path})
        twin = path.with_name(path.name.replace("basi", "basn"))
        if twin != path:
            assert np.array_equal(found, cpu.pixels({"fill": "image", "path": twin}))
