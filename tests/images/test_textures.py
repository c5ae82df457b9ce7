"""Tiles, mip-maps and `.tx`, against oiiotool and OpenImageIO's texture system."""

import subprocess
import tracemalloc

import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image
from tensor_render.pipeline.base.errors import JobError
from tensor_render.pipeline.check.comparison import Leeway, compare_files

from ..support import assert_close, random_picture, read_image, write_image
from .plain_exr import write_exr

NOISE = {"fill": "noise"}


def levels(path, part=0):
    """Each level's header and pixels, premultiplied and from 0 to 1, as a renderer gets them."""
    file, found = oiio.ImageInput.open(str(path)), []
    while file.seek_subimage(part, len(found)):
        found.append((oiio.ImageSpec(file.spec()), file.read_image("float")))
    file.close()
    return found


def oiiotool_texture(source, extension):
    path = source.with_suffix(f".theirs.{extension}")
    subprocess.run(["oiiotool", source, "-otex", path], check=True)
    return path


def picture(size, channels, dtype):
    pixels = np.random.default_rng(1).random((*size[::-1], channels))
    return (pixels * np.iinfo(dtype).max if dtype[0] == "u" else pixels).astype(dtype)


def assert_same_texture(ours, theirs, tolerance):
    found, expected = levels(ours), levels(theirs)
    assert len(found) == len(expected)
    for (spec, pixels), (their_spec, their_pixels) in zip(found, expected, strict=True):
        for name in ("width", "height", "tile_width", "tile_height", "nchannels", "format"):
            assert getattr(spec, name) == getattr(their_spec, name), name
        assert_close(pixels, their_pixels, tolerance)
    for name in ("textureformat", "wrapmodes", "compression"):
        assert found[0][0][name] == expected[0][0][name]


@pytest.mark.parametrize(
    ("size", "channels", "dtype", "source", "extension", "tolerance"),
    [
        ((256, 128), 3, "f4", "exr", "tx", 1e-6),
        ((203, 77), 4, "f4", "exr", "tx", 3e-5),
        ((1, 131), 3, "f2", "exr", "tx", 3e-5),
        ((1, 1), 3, "f4", "exr", "tx", 0),
        ((130, 67), 4, "f2", "exr", "exr", 2**-11),
        ((203, 77), 3, "u1", "png", "tx", 1.01 / 255),
        ((203, 77), 4, "u1", "png", "tx", 1.01 / 255),
        ((128, 70), 3, "u2", "png", "tx", 1.01 / 65535),
    ],
)
def test_a_texture_is_as_oiiotools(cpu, size, channels, dtype, source, extension, tolerance):
    layer = cpu.image(picture(size, channels, dtype), source)
    ours = cpu.file(extension, layer, output={} if extension == "tx" else {"mipmap": True})
    assert_same_texture(ours, oiiotool_texture(layer["path"], extension), tolerance)
    assert not [notice for notice in cpu.report.notices if ours.name in notice]


def test_each_backend_makes_the_same_texture(studio):
    layer = studio.image(picture((70, 33), 4, "f4"))
    assert_same_texture(studio.file("tx", layer), oiiotool_texture(layer["path"], "tx"), 3e-5)


@pytest.mark.parametrize("extension", ["tx", "exr"])
def test_a_renderer_finds_the_levels_and_the_wrap(cpu, extension):
    pixels = np.zeros((64, 64, 3), "f4")
    pixels[:, ::2] = 1
    viewport, output = {"wrap": "x"}, {"mipmap": True, "depth": "half", "metadata": {"take": 1}}
    path = cpu.file(extension, cpu.image(pixels), size=[64, 64], viewport=viewport, output=output)
    textures, options = oiio.TextureSystem(False), oiio.TextureOpt()
    textures.attribute("accept_untiled", 0)
    textures.attribute("accept_unmipped", 0)
    options.swrap = options.twrap = oiio.Wrap.Default

    def looked_up(s, t):
        return textures.texture(str(path), options, s, t, 1 / 8, 0, 0, 1 / 8, 3)

    assert_close(looked_up(1.5, 0.5), 0.5, 1e-6)
    assert_close(looked_up(0.5, 1.5), 0, 0)
    assert levels(path)[0][0].format == "half"


def test_straight_colour_counts_by_its_alpha(cpu):
    layer = cpu.image(np.array([[[255, 0, 0, 255], [0, 255, 0, 0]]], "u1"), "png", space="raw")
    path = cpu.file("tif", layer, output={"mipmap": True, "space": "raw"})
    with Image.open(path) as image:
        assert image.getpixel((1, 0)) == (0, 255, 0, 0)
        image.seek(1)
        assert image.getpixel((0, 0)) == (255, 0, 0, 128)
    packed = cpu.file("tx", layer | {"alpha": "data"}, output={"space": "raw"})
    assert np.rint(levels(packed)[1][1] * 255).tolist() == [[[128, 128, 0, 128]]]


@pytest.mark.parametrize(("extension", "tile"), [("exr", [24, 10]), ("tif", 32), ("exr", True)])
def test_tiles_alone_change_no_pixel_and_no_window(cpu, extension, tile):
    header = {"origin": (-3, 5), "display": (0, 0, 80, 70)}
    layer = cpu.image(random_picture(90, 50, 4), header=header)
    plain, plain_spec = read_image(cpu.file(extension, layer))
    ((spec, _),) = levels(path := cpu.file(extension, layer, output={"tile": tile}))
    assert np.array_equal(read_image(path)[0], plain)
    assert (spec.roi, spec.roi_full) == (plain_spec.roi, plain_spec.roi_full)
    expected = [64, 64] if tile is True else np.broadcast_to(tile, 2).tolist()
    assert [spec.tile_width, spec.tile_height] == expected
    assert "textureformat" not in spec


def test_a_mipmap_is_of_the_display_window(cpu):
    header = {"origin": (12, 20), "display": (10, 20, 4, 2)}
    layer = cpu.image(np.ones((3, 8, 3), "f4"), header=header)
    found = levels(cpu.file("exr", layer, output={"mipmap": True}))
    assert [pixels[0, :, 0].tolist() for _, pixels in found] == [[0, 0, 1, 1], [0, 1], [0.5]]


def test_parts_and_channels_of_mixed_types(cpu):
    pixels = random_picture(40, 24)
    channels = {name: pixels[..., i].astype("f2") for i, name in enumerate("RGB")}
    layer = {"fill": "image", "path": write_exr(cpu.path("exr"), channels | {"Z": pixels[..., 0]})}
    parts = {"all": "@a", "depth": {"picture": "@a", "channels": ["Z"], "depth": "float"}}
    path = cpu.file(
        "exr", layer | {"name": "a"}, output={"parts": parts, "mipmap": True, "tile": 16}
    )
    halved = pixels[..., 0].reshape(12, 2, 20, 2).mean((1, 3), dtype="f8")
    for part in (0, 1):
        found = levels(path, part)
        assert len(found) == 6
        assert_close(found[1][1][..., -1], halved, 1e-6)


@pytest.mark.parametrize(("extension", "depth"), [("tx", 16), ("tx", "float"), ("exr", "half")])
def test_the_bytes_do_not_depend_on_tiles_or_threads(cpu, extension, depth):
    layer, output = cpu.image(picture((333, 301), 4, "f4")), {"mipmap": True, "depth": depth}
    files = set()
    for options in ({"threads": 1}, {"threads": 4}, {"threads": 2, "tile": 50}):
        files.add(cpu.file(extension, layer, output=output, options=options).read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize("extension", ["tx", "tif"])
def test_no_draft_of_a_directory_stays_in_a_tiff(cpu, extension):
    """A draft holds whatever had been written by the time that it was saved."""
    path = cpu.file(extension, NOISE, size=[99, 70], output={"metadata": {"take": 1}})
    assert path.read_bytes().count(b"tensor-render 1 ") == 1
    assert not read_image(path)[1]["Software"].endswith("0" * 16)


def test_memory_does_not_grow_with_the_height(cpu):
    def peak(height):
        tracemalloc.start()
        cpu.file("tx", NOISE, size=[256, height], options={"tile": 128})
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    cpu.file("tx", NOISE, size=[256, 128], options={"tile": 128})
    # The second level alone would take 3 MB more.
    assert peak(4352) < peak(256) + (1 << 20)


def test_resume_keeps_a_whole_texture_and_mends_a_damaged_one(cpu):
    path = cpu.folder / "a.tx"

    def statuses(**keys):
        job = {"viewport": {"size": [99, 70]}, "layer": NOISE, "output": {"path": path, **keys}}
        return [output.status for output in cpu.run(job, resume=True).outputs]

    written, kept = statuses(), statuses()
    assert written != kept
    whole = path.read_bytes()
    path.write_bytes(whole[:-40] + bytes([whole[-40] ^ 1]) + whole[-39:])
    assert statuses() == written and path.read_bytes() == whole
    assert statuses(tile=32) == written
    assert list(cpu.folder.glob(".*")) == []


def test_check_compares_tiles_and_levels(cpu):
    layer = cpu.image(picture((32, 32), 3, "f4"))
    golden = cpu.file("tx", layer)

    def differences(path, ignore=()):
        return " ".join(compare_files(golden, path, Leeway(ignore=ignore)).differences)

    assert "tiles was '64x64' and is '32x32'" in differences(
        cpu.file("tx", layer, output={"tile": 32})
    )
    assert "6 mip levels and has 1" in differences(cpu.file("tx", layer, output={"mipmap": False}))
    other = cpu.path("tx")
    subprocess.run(["oiiotool", layer["path"], "-otex:filter=lanczos3", other], check=True)
    assert "in mip level 1" in differences(other, ["*"])


@pytest.mark.parametrize(
    ("extension", "output", "message"),
    [
        ("png", {"tile": 64}, "tile: .png has no tiles"),
        ("jpg", {"mipmap": True}, "mipmap: .jpg has no tiles"),
        ("tx", {"tile": 24}, "multiples of 16"),
        ("tx", {"tile": False}, "always tiled"),
        ("exr", {"tile": 0}, "at least 4"),
        ("exr", {"tile": [64, 8192]}, "at most 4096"),
        ("exr", {"tile": 64, "preset": "aces-container"}, "has no tiles"),
        ("exr", {"metadata": {"wrapmodes": "clamp"}}, "only a texture"),
        ("tx", {"metadata": {"wrapmodes": "round"}}, "periodic"),
    ],
)
def test_bad_keys_are_refused(cpu, extension, output, message):
    with pytest.raises(JobError, match=message):
        cpu.file(extension, NOISE, size=[8, 8], output=output)


def test_ids_are_not_rounded_into_tiles(cpu):
    channels = dict.fromkeys("RGB", np.ones((2, 2), "f2")) | {"id": np.ones((2, 2), "u4")}
    with pytest.raises(JobError, match="without id"):
        layer = {"fill": "image", "path": write_exr(cpu.path("exr"), channels)}
        cpu.file("exr", layer, output={"tile": 16})


def test_a_udim_set_keeps_its_gaps_and_its_sizes(cpu):
    sizes = {1001: (32, 32), 1002: (16, 16), 1011: (20, 10)}
    for tile, size in (sizes | {1: (4, 4)}).items():
        write_image(cpu.folder / f"in.{tile:04}.exr", picture(size, 3, "f4"))
    layer = {"fill": "image", "path": cpu.folder / "in.<UDIM>.exr"}
    cpu.run({"layer": layer, "output": {"path": cpu.folder / "out/a_<udim>.tx"}})
    assert sorted(path.name for path in cpu.folder.glob("out/*")) == [f"a_{t}.tx" for t in sizes]
    for tile in sizes:
        theirs = oiiotool_texture(cpu.folder / f"in.{tile}.exr", "tx")
        assert_same_texture(cpu.folder / f"out/a_{tile}.tx", theirs, 3e-5)
    whole_set = str(cpu.folder / "out/a_<UDIM>.tx")
    textures, options = oiio.TextureSystem(False), oiio.TextureOpt()
    options.interpmode = oiio.InterpMode.Closest
    found = textures.texture(whole_set, options, 0.525, 1.55, 0, 0, 0, 0, 3)
    assert_close(found, picture(sizes[1011], 3, "f4")[5, 10], 1e-6)


@pytest.mark.parametrize(
    ("layer", "path", "message"),
    [
        (NOISE, "<UDIM>.tx", "frame 0 has no tile"),
        (NOISE, "<UDIM>.####.tx", "cannot have both"),
        ({"fill": "image", "path": "none.<UDIM>.exr"}, "<UDIM>.tx", "matches none.<UDIM>.exr"),
    ],
)
def test_bad_udim_paths_are_refused(cpu, layer, path, message):
    with pytest.raises(JobError, match=message):
        cpu.file(path, layer, size=[8, 8])
