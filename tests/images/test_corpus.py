"""The values of every public test image, against Pillow or a plain read of the whole file."""

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image, ImageOps

from ..support import assert_close, read_image
from .plain_exr import read_exr, same_bits


def image(path, **keys):
    return {"fill": "image", "path": path, **keys}


def files(corpus, pattern, count):
    paths = sorted(corpus.glob(pattern))
    assert len(paths) == count
    return paths


def srgb_to_linear(codes):
    return np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)


def png_codes(path):
    """RGBA from 0 to 1, and the file's gamma."""
    with Image.open(path) as file:
        gamma, key, depth = (
            file.info.get("gamma"),
            file.info.get("transparency"),
            int(path.stem[-2:]),
        )
        if depth < 16 and not (file.mode == "L" and key is not None):
            return np.asarray(file.convert("RGBA")) / 255, gamma
    # Pillow keeps only 8 of 16 bits, and does not scale the transparent grey of a 4-bit file.
    codes = read_image(path)[0]
    codes = codes / np.iinfo(codes.dtype).max
    count = codes.shape[2]
    alpha = codes[..., -1] if count % 2 == 0 else np.ones(codes.shape[:2])
    assert key is None or not alpha.all()
    return np.dstack([codes[..., [0, 1, 2] if count > 2 else [0, 0, 0]], alpha]), gamma


def windows(spec):
    return [(r.xbegin, r.xend, r.ybegin, r.yend) for r in (spec.roi, spec.roi_full)]


def test_pngs(cpu, corpus):
    for path in files(corpus, "png/*.png", 52):
        if path.stem in ("ccwn2c08", "exif2c08"):
            continue
        codes, gamma = png_codes(path)
        color = codes[..., :3] ** (1 / gamma) if gamma else srgb_to_linear(codes[..., :3])
        found = cpu.pixels(image(path), color={"working": "linear"}, output={"channels": "rgba"})
        assert_close(found, np.dstack([color * codes[..., 3:], codes[..., 3]]), 1e-5)


def test_a_png_with_chromaticities(cpu, corpus):
    with Image.open(path := corpus / "png/ccwn2c08.png") as file:
        # They are Rec.709's own, and its gamma is 1.
        assert_close(
            file.info["chromaticity"], [0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06], 0
        )
        assert_close(cpu.pixels(image(path)), np.asarray(file) / 255, 1e-6)


def test_exrs_come_back_bit_for_bit_with_their_windows(cpu, corpus):
    for path in files(corpus, "exr/*.exr", 25):
        if path.name == "Rec709_YC.exr":
            continue
        written = cpu.file("exr", image(path), output={"compression": "none"})
        found, expected = read_exr(written), read_exr(path)
        if "R" not in expected:
            expected |= dict.fromkeys("RGB", expected.pop("Y" if "Y" in expected else "G"))
        assert found.keys() == expected.keys(), path
        assert all(same_bits(found[name], expected[name]) for name in found), path
        before, after = read_image(path)[1], read_image(written)[1]
        assert windows(before) == windows(after)
        assert before["PixelAspectRatio"] == after["PixelAspectRatio"]


def test_display_windows(cpu, corpus):
    for path in files(corpus, "exr/t*.exr", 8):
        whole = oiio.ImageBuf(str(path))
        assert np.array_equal(cpu.pixels(image(path)), whole.get_pixels("float", whole.roi_full))


def test_every_part_of_a_multi_part_file(cpu, corpus):
    path = corpus / "exr/multipart.0007.exr"
    for part in range(10):
        whole = oiio.ImageBuf(str(path), part, 0)
        name = whole.spec().channelnames[0]
        layer = image(path, part=whole.spec()["name"], channels=[name])
        found = read_exr(cpu.file("exr", layer, output={"compression": "none"}))["R"]
        assert np.array_equal(found, whole.get_pixels("float")[..., 0])
    cpu.file("exr", image(path), output={"compression": "none"})
    assert any("several parts" in notice for notice in cpu.report.notices)


@pytest.mark.parametrize(
    ("name", "nan", "infinite"), [("AllHalfValues", 6138, 6), ("BrightRingsNanInf", 6, 12)]
)
def test_nan_counts(cpu, corpus, name, nan, infinite):
    cpu.pixels(image(corpus / f"exr/{name}.exr"))
    assert list(cpu.report.nonfinite.values()) == [{"nan": nan, "infinite": infinite}]


def test_rotated_photographs_come_out_upright(cpu, corpus):
    for path in (*files(corpus, "other/*.jpg", 4), corpus / "png/exif2c08.png"):
        found, spec = read_image(cpu.file("png", image(path)))
        with Image.open(path) as file:
            expected = np.asarray(ImageOps.exif_transpose(file))
        assert found.shape == expected.shape and spec.get_int_attribute("Orientation", 1) == 1
        assert np.abs(found.astype(np.int16) - expected).max() <= 1
        assert path.suffix == ".png" or found.shape == (1800, 1200, 3)


def test_tiffs(cpu, corpus):
    with Image.open(corpus / "other/flower-rgb-contig-08.tif") as file:
        flower = np.asarray(file)
    for path in files(corpus, "other/*.tif", 9):
        found = cpu.pixels(image(path, space="raw"), output={"channels": "rgb"})
        if "-rgb-" in path.name:
            stored = read_image(path)[0]
            assert_close(found, stored / np.iinfo(stored.dtype).max, 1e-6)
            assert np.abs(np.rint(255 * found) - flower).max() <= 1
            continue
        with Image.open(path) as file:
            if file.mode == "P":
                # Its palette has 16 bits, which OpenImageIO cuts to 8.
                palette = np.reshape(file.tag_v2[320], (3, -1)).T
                assert_close(found, (palette // 257 / 255)[np.asarray(file)], 1e-6)
                continue
            deep = file.mode.startswith("I")
            codes = (
                np.asarray(file)[..., None] / 65535
                if deep
                else np.asarray(file.convert("RGB")) / 255
            )
        assert_close(found, codes, 1.01 / 255 if "separated" in path.name else 1e-6)


def test_dpx(cpu, corpus):
    data = (path := corpus / "other/dpx_nuke_10bits_rgb.dpx").read_bytes()
    found = cpu.pixels(image(path, space="raw"))
    order = ">u4" if data.startswith(b"SDPX") else "<u4"
    words = np.frombuffer(data, order, found.size // 3, int(np.frombuffer(data, order, 2)[1]))
    codes = words.reshape(*found.shape[:2], 1) >> np.uint32([22, 12, 2]) & 1023
    assert_close(found, codes / 1023, 1 / 65535)
