"""AOVs, depth, IDs and cryptomattes."""

import json
import tracemalloc

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.pipeline.api import JobError

from ..support import assert_close, one_pixel, read_image
from .decodes import count_decodes
from .plain_exr import read_exr, same_bits, write_exr

CRYPTO = [f"CryptoObject00.{c}" for c in "RGBA"]
DATA = {"Z": "f4", "id": "u4", "N.R": "f2", "N.G": "f2", "N.B": "f2"} | dict.fromkeys(CRYPTO, "f4")
MANIFEST = {"cryptomatte/f834d0a/manifest": json.dumps({"bunny": "13851a76"})}


def any_bits(shape, type, seed):
    """With NaN payloads, denormals and IDs that no float holds."""
    count = int(np.prod(shape)) * np.dtype(type).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(count), type).reshape(shape)


def render_pass(studio, shape=(38, 50), data=DATA):
    """A layer, and its channels. The diffuse AOV equals the picture."""
    channels = {name: any_bits(shape, type, i) for i, (name, type) in enumerate(data.items())}
    for i, name in enumerate("RGB"):
        color = np.random.default_rng(i).random(shape).astype("f2")
        channels |= {name: color, f"diffuse.{name}": color}
    return {"fill": "image", "path": write_exr(studio.path("exr"), channels, **MANIFEST)}, channels


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    assert [name for name in expected if not same_bits(found[name], expected[name])] == []


@pytest.mark.parametrize("type", ["f2", "f4"])
@pytest.mark.parametrize("names", ["RGB", "RGBA"])
def test_exr_to_exr_keeps_every_bit(studio, type, names):
    channels = {name: any_bits((130, 131), type, i) for i, name in enumerate(names)}
    layer = {"fill": "image", "path": write_exr(studio.path("exr"), channels)}
    assert_same(read_exr(studio.file("exr", layer)), channels)


@pytest.mark.parametrize("compression", ["zip", "zips", "none", "zip:9"])
def test_channels_keep_their_names_types_and_bits(studio, compression):
    layer, channels = render_pass(studio)
    path = studio.file("exr", layer, output={"compression": compression})
    assert_same(read_exr(path), channels)
    assert read_image(path)[1]["cryptomatte/f834d0a/manifest"] in MANIFEST.values()


@pytest.mark.parametrize(
    ("op", "moved"),
    [
        ({"op": "flip", "axis": "xy"}, lambda a: a[::-1, ::-1]),
        ({"op": "rotate", "degrees": 90}, lambda a: np.rot90(a, -1)),
        ({"op": "crop", "at": [3, -2], "size": [9, 7]},
         lambda a: np.pad(a[:5, 3:12], [(2, 0), (0, 0)])),
        ({"op": "resize", "scale": 0.5}, lambda a: a[1::2, 1::2]),
        ({"op": "resize", "scale": 2}, lambda a: a.repeat(2, 0).repeat(2, 1)),
        ({"op": "resize", "size": [50, 42], "fit": "letterbox"},
         lambda a: np.pad(a, [(2, 2), (0, 0)])),
        ({"op": "blur", "sigma": 2}, lambda a: a),
        ({"op": "sharpen"}, lambda a: a),
    ],
)  # fmt: skip
def test_data_moves_unmixed_and_colour_goes_as_the_picture_does(studio, op, moved):
    layer, channels = render_pass(studio)
    found = read_exr(studio.file("exr", layer | {"ops": [op]}))
    assert_same({n: found[n] for n in DATA}, {n: moved(channels[n]) for n in DATA})
    assert all(same_bits(found[f"diffuse.{name}"], found[name]) for name in "RGB")


def test_any_angle_takes_the_nearest_id(studio):
    ids = np.arange(1, 21 * 21 + 1, dtype="u4").reshape(21, 21) + 2**31
    path = write_exr(
        studio.path("exr"), dict.fromkeys("RGB", np.ones((21, 21), "f2")) | {"id": ids}
    )
    layer = {"fill": "image", "path": path, "ops": [{"op": "rotate", "degrees": 20}]}
    sin, cos = np.sin(np.radians(20)), np.cos(np.radians(20))
    y, x = np.mgrid[-10:11, -10:11]
    rows, columns = (np.rint(p).astype(int) + 20 for p in (cos * y - sin * x, cos * x + sin * y))
    assert same_bits(read_exr(studio.file("exr", layer))["id"], np.pad(ids, 10)[rows, columns])


def test_a_layers_size_and_place_move_its_channels(cpu):
    layer, channels = render_pass(cpu)
    found = read_exr(cpu.file("exr", layer | {"size": [25, 19], "at": [2, 0]}))
    assert same_bits(found["id"], np.pad(channels["id"][1::2, 1:-4:2], [(0, 0), (2, 0)]))


def test_depth_is_not_converted_with_the_colour(cpu):
    layer = cpu.image(one_pixel(0.18, 0.18, 0.18, 10), header={"names": [*"RGBZ"]})
    found = read_exr(cpu.file("exr", layer, output={"space": "srgb"}))
    assert_close([found[name] for name in "RGB"], 0.461356, 1e-6)
    assert found["Z"] == 10


def test_depth_in_a_proxy(cpu):
    depth = np.random.default_rng(0).choice(np.float32([2, 100000]), (16, 16))
    channels = dict.fromkeys("RGB", np.ones((16, 16), "f2")) | {"Z": depth}
    layer = {"fill": "image", "path": write_exr(cpu.path("exr"), channels)}
    output = {"ops": [{"op": "resize", "scale": 0.5}], "depth": "half"}
    found = read_exr(cpu.file("exr", layer, output=output))
    assert (found["R"].dtype, found["Z"].dtype) == ("f2", "f4")
    assert set(found["Z"].ravel()) == {2, 100000}


@pytest.mark.parametrize(
    ("keys", "output", "diffuse", "normal"),
    [
        ({}, {"space": "srgb"}, 0.461356, 0.18),
        ({}, {"ops": [{"op": "convert", "to": "srgb"}]}, 0.461356, 0.18),
        ({}, {"ops": [{"op": "exposure", "stops": 1, "space": "ACEScct"}]}, 0.18, 0.18),
        ({}, {"ops": [{"op": "view", "view": "Un-tone-mapped"}]}, 0.18, 0.18),
        ({"space": "srgb"}, {}, 0.0272118, 0.18),
        ({"color_channels": "N"}, {"space": "srgb"}, 0.18, 0.461356),
        ({"color_channels": []}, {"space": "srgb"}, 0.18, 0.18),
    ],
)
def test_colour_aovs_follow_conversions_but_not_grades_or_views(cpu, keys, output, diffuse, normal):
    names = [layer + name for layer in ("", "diffuse.", "N.") for name in "RGB"]
    layer = cpu.image(one_pixel(*[0.18] * 9), header={"names": names}, **keys)
    found = read_exr(cpu.file("exr", layer, output=output))
    assert_close([found[name].item() for name in names[3:]], [diffuse] * 3 + [normal] * 3, 1e-6)


def test_a_grey_view_keeps_its_alpha(cpu):
    names = ["Y", "right.Y", "right.A"]
    layer = cpu.image(one_pixel(0.5, 0.09, 0.5), header={"names": names})
    found = read_exr(cpu.file("exr", layer, output={"space": "srgb"}))
    assert_close([found[name].item() for name in names[1:]], [0.461356 / 2, 0.5], 1e-6)


def test_a_pattern_that_matches_nothing_is_refused(cpu):
    with pytest.raises(JobError, match=r"color_channels: .* did you mean diffuse"):
        cpu.file("exr", render_pass(cpu)[0] | {"color_channels": ["difuse"]})


@pytest.mark.parametrize(
    ("compression", "data", "used"),
    [
        ("dwaa", {"Z": "f4"}, "dwaa"),
        ("piz", {"Z": "f4"}, "piz"),
        ("b44", {"Z": "f4"}, "b44"),
        ("b44", {"Z": "f2"}, "zip"),
        ("pxr24", {"Z": "f4"}, "zip"),
        ("dwab", {"N.R": "f2"}, "zip"),
        ("lj2k", {"Z": "f2"}, "zip"),
        ("piz", {"id": "u4"}, "zip"),
    ],
)
def test_data_is_never_stored_lossily(cpu, compression, data, used):
    layer, channels = render_pass(cpu, data=data)
    path = cpu.file("exr", layer, output={"compression": compression})
    assert all(same_bits(read_exr(path)[name], channels[name]) for name in data)
    assert read_image(path)[1]["compression"] == used
    assert any("written with zip" in n for n in cpu.report.notices) == (used == "zip")


def test_dropped_channels_take_their_metadata_along_or_get_a_notice(cpu):
    layer, _ = render_pass(cpu)
    spec = read_image(cpu.file("exr", layer, output={"channels": "rgb"}))[1]
    assert spec.channelnames == (*"RGB",)
    assert not any("crypto" in attribute.name for attribute in spec.extra_attribs)
    cpu.file("exr", layer, size=[8, 8])
    assert any("lacks these channels" in notice for notice in cpu.report.notices)


def test_bytes_do_not_depend_on_tiles_threads_or_memory(cpu):
    layer, _ = render_pass(cpu, (300, 200))
    ops = [{"op": "blur", "sigma": 2}, {"op": "flip", "axis": "y"}, {"op": "resize", "scale": 0.7}]
    settings = ({}, {"tile": 23, "threads": 1}, {"memory": "2MB", "threads": 3})
    files = {cpu.file("exr", layer | {"ops": ops}, options=o).read_bytes() for o in settings}
    assert len(files) == 1


@pytest.mark.parametrize("compression", ["zip", "piz", "rle"])
def test_each_row_is_decoded_once(cpu, monkeypatch, compression):
    layer, _ = render_pass(cpu, (200, 40), {"Z": "f4"} | dict.fromkeys(CRYPTO, "f4"))
    layer["path"] = cpu.file("exr", layer, output={"compression": compression})
    rows = count_decodes(monkeypatch)
    ops = [{"op": "blur", "sigma": 5}, {"op": "resize", "scale": 0.25}]
    cpu.file("exr", layer | {"ops": ops}, options={"tile": 7})
    assert rows == {(layer["path"].name, y): 1 for y in range(200)}


def test_many_channels_stay_within_the_memory_that_is_planned(cpu):
    layer, _ = render_pass(cpu, (1200, 500))
    cpu.file("exr", render_pass(cpu)[0])
    tracemalloc.start()
    try:
        cpu.file("exr", layer, options={"memory": "8MB", "threads": 1})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2**20 < layer["path"].stat().st_size / 3


@pytest.mark.parametrize("extension", ["exr", "png"])
@pytest.mark.parametrize("tile", [3, 64])
def test_nan_and_infinity_are_counted(cpu, extension, tile):
    pixels = np.zeros((40, 9, 4), np.float32)
    pixels[1, 1, :2], pixels[20, 2, :3], pixels[39, 8, 0] = np.nan, np.inf, -np.inf
    # An infinite depth is no fault.
    pixels[..., 3] = np.inf
    layer = cpu.image(pixels, header={"names": [*"RGBZ"]})
    cpu.file(extension, layer, options={"tile": tile})
    assert cpu.report.nonfinite == {str(layer["path"]): {"nan": 2, "infinite": 4}}


def test_a_deep_file_is_refused_by_name(cpu):
    spec = oiio.ImageSpec(1, 1, 4, "half")
    spec.deep = True
    deep = oiio.ImageBuf(spec)
    deep.set_deep_samples(0, 0, 0, 1)
    path = cpu.path("exr")
    assert deep.write(str(path))
    with pytest.raises(JobError, match=f"{path.name}: deep images are not supported"):
        cpu.pixels({"fill": "image", "path": path})
