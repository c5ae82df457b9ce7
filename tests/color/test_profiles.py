"""Embedded ICC profiles, against Little CMS."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from tensor_render.pipeline.api import JobError

from ..support import assert_close, read_image
from .profiles import by_little_cms, gamma, lookup, profile, rgb_profile, table

RAMP = np.linspace(0, 1, 33)
INKS = lookup(4, lambda inks: ((1 - 0.9 * inks[:, :3]) * (1 - inks[:, 3:])) ** 2)
SWAPPED = lookup(3, lambda codes: codes[:, ::-1] ** 2)
PROFILES = {
    "dot gain": ("L", profile("Dot gain", b"GRAY", b"prtr", kTRC=table(RAMP**1.6))),
    "lightness": ("L", profile("Grey L*", b"GRAY", b"prtr", b"Lab ", kTRC=gamma(1))),
    "inks": ("CMYK", profile("Press", b"CMYK", b"prtr", A2B0=INKS)),
    "tables alone": ("RGB", profile("sRGB scanner", b"RGB ", b"scnr", A2B0=SWAPPED)),
    "tables beside a matrix": ("RGB", rgb_profile("Monitor", gamma(2.2), A2B0=SWAPPED)),
    "unlike curves": ("RGB", rgb_profile("Mixed", gamma(2), table(RAMP**2.4), table(RAMP))),
    "sRGB by name alone": ("RGB", rgb_profile("sRGB IEC61966-2.1", table(RAMP**1.5))),
}


def saved(cpu, extension, mode, icc, **settings):
    data = np.random.default_rng(0).bytes(16 * 24 * Image.getmodebands(mode))
    path = cpu.path(extension)
    Image.frombytes(mode, (24, 16), data).save(path, icc_profile=icc, **settings)
    return path


def shown(cpu, path, **keys):
    return read_image(cpu.file("png", {"fill": "image", "path": path, **keys}))[0].astype(int)


def test_a_profile_is_its_curve_and_not_its_name(cpu):
    path = cpu.path("png")
    Image.new("RGB", (1, 1), (128,) * 3).save(path, icc_profile=rgb_profile("sRGB g18", gamma(1.8)))
    assert shown(cpu, path).ravel().tolist() == [146] * 3


def test_a_rounded_srgb_profile_is_srgb_exactly(cpu):
    codes = np.linspace(0, 1, 1024)
    light = np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)
    path = saved(cpu, "png", "RGB", rgb_profile("sRGB IEC61966-2.1", table(light)))
    found = cpu.pixels({"fill": "image", "path": path}, output={"space": "srgb"})
    assert_close(found, np.asarray(Image.open(path)) / 255, 1e-6)


@pytest.mark.parametrize("extension", ["tif", "jpg"])
@pytest.mark.parametrize("name", PROFILES)
def test_any_profile_means_what_it_does_to_little_cms(cpu, name, extension):
    path = saved(cpu, extension, *PROFILES[name])
    assert np.abs(shown(cpu, path) - by_little_cms(path)).max() <= 1


def test_little_cms_leaves_alpha_and_orientation_right(cpu):
    exif = Image.Exif()
    exif[0x0112] = 6
    for extension in ("png", "tif"):
        flat = by_little_cms(saved(cpu, "png", *PROFILES["tables alone"]))
        with Image.open(saved(cpu, "png", *PROFILES["tables alone"])) as image:
            image.putalpha(128)
            image.save(path := cpu.path(extension), exif=exif, **image.info)
        expected = np.dstack([flat, np.full((16, 24), 128)])
        assert np.abs(shown(cpu, path) - np.rot90(expected, -1)).max() <= 1


def test_a_16_bit_grey_table_keeps_its_depth(cpu):
    codes = np.arange(30000, 30016, dtype=np.uint16)[None]
    Image.fromarray(codes).save(path := cpu.path("png"), icc_profile=PROFILES["dot gain"][1])
    found = cpu.pixels({"fill": "image", "path": path})[0, :, 1]
    assert_close(found, np.interp(codes[0] / 65535, RAMP, RAMP**1.6), 5e-5)
    assert (np.diff(found) > 0).all()


def test_a_cmyk_photoshop_file(cpu):
    icc = PROFILES["inks"][1]
    resources = struct.pack(">4sH2xI", b"8BIM", 1039, len(icc)) + icc
    head = struct.pack(">4sH6xH2I2H2I", b"8BPS", 1, 4, 1, 1, 8, 4, 0, len(resources))
    (path := cpu.path("psd")).write_bytes(head + resources + bytes([0] * 6 + [55, 155, 205, 230]))
    assert np.abs(shown(cpu, path) - by_little_cms(path)).max() <= 1


def test_a_lab_tiff(cpu):
    srgb, lab = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    color = Image.new("RGB", (4, 4), (200, 100, 50))
    ImageCms.profileToProfile(color, srgb, lab, outputMode="LAB").save(path := cpu.path("tif"))
    assert np.abs(shown(cpu, path) - [200, 100, 50]).max() <= 1


def test_a_profile_for_other_pixels_is_told_of(cpu):
    path = saved(cpu, "tif", "RGB", PROFILES["inks"][1])
    assert np.array_equal(shown(cpu, path), np.asarray(Image.open(path)))
    assert "for CMYK, unlike its pixels" in cpu.report.notices[0]


def test_a_damaged_profile_is_refused(cpu):
    with pytest.raises(JobError, match="ICC profile cannot be used"):
        shown(cpu, saved(cpu, "tif", "RGB", profile("Empty", b"RGB ")))
