"""Channels, layers and colour tags, as renderers and the Color Interop Forum name them."""

import numpy as np
import OpenImageIO as oiio
import pytest
from tensor_render.pipeline.api import JobError

from ..support import assert_close, one_pixel, read_image

CONFIG = """\
ocio_profile_version: 2
name: {name}
roles: {{default: Show Linear, scene_linear: Show Linear, aces_interchange: AP0}}
file_rules:
  - !<Rule> {{name: Default, colorspace: Show Linear}}
colorspaces:
  - !<ColorSpace> {{name: AP0, encoding: scene-linear}}
  - !<ColorSpace>
    name: Show Linear
    encoding: scene-linear
    to_scene_reference: !<MatrixTransform> {{matrix: [2,0,0,0, 0,2,0,0, 0,0,2,0, 0,0,0,1]}}
"""
# ACEScg's (0.5, 0.2, 0.1) in linear Rec.709.
CONVERTED = [0.720, 0.162, 0.077]


def named(cpu, names, **keys):
    """The channels hold 0.1, 0.2 and so on."""
    pixel = one_pixel(*np.arange(1, len(names) + 1) / 10)
    return cpu.image(pixel, header={"names": names}, **keys)


def layer_of(name, letters="RGB"):
    return [f"{name}.{letter}" for letter in letters]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["R", "G", "B", "L", "a", "b"], [0.1, 0.2, 0.3, 1]),
        (["r", "g", "b", "a", "R", "G", "B", "A"], [0.5, 0.6, 0.7, 0.8]),
        (["r", "g", "b", "a"], [0.1, 0.2, 0.3, 0.4]),
        ([*layer_of("ViewLayer.Combined", "RGBA"), "ViewLayer.Depth.Z"], [0.1, 0.2, 0.3, 0.4]),
        ([*layer_of("View.AO"), *layer_of("View.Combined")], [0.4, 0.5, 0.6, 1]),
        (layer_of("", "RGBA"), [0.1, 0.2, 0.3, 0.4]),
        ([*layer_of("albedo"), *layer_of("beauty"), "Z"], [0.4, 0.5, 0.6, 1]),
    ],
)
def test_the_picture_is_found(cpu, names, expected):
    assert_close(cpu.pixels(named(cpu, names), output={"channels": "rgba"}), expected, 1e-7)


def test_several_beauties_are_listed(cpu):
    layer = named(cpu, [*layer_of("Back.Combined"), *layer_of("Front.Combined"), "Front.Depth.Z"])
    with pytest.raises(JobError, match=r"channels to one of Back\.Combined, Front\.Combined$"):
        cpu.pixels(layer)
    assert_close(cpu.pixels(layer | {"channels": "Front.Combined"}), [0.4, 0.5, 0.6], 1e-7)


def test_light_passes_are_converted_like_the_beauty(cpu):
    passes = ["GI", "Caustics", "ViewLayer.Env", "ViewLayer.TransInd", "VRaySelfIllumination"]
    names = [*"RGB", *(name for layer in [*passes, "magic"] for name in layer_of(layer))]
    pixel = one_pixel(*[1, 0, 0] * (len(names) // 3))
    layer = cpu.image(pixel, header={"names": names}, space="ACEScg")
    pixels, spec = read_image(cpu.file("exr", layer, output={"space": "linear"}))
    reds = {n: v for n, v in zip(spec.channelnames, pixels.ravel(), strict=True) if n[-1] == "R"}
    assert reds.pop("magic.R") == 1
    assert len(reds) == 6
    assert_close(list(reds.values()), 1.705, 1e-3)


@pytest.mark.parametrize(("own", "expected"), [("", CONVERTED), ("data", [0.5, 0.2, 0.1])])
def test_the_first_header_speaks_for_all_parts(cpu, own, expected):
    specs = [oiio.ImageSpec(1, 1, 3, "float") for _ in range(2)]
    specs[0]["colorInteropID"] = "lin_ap1_scene"
    if own:
        specs[1]["colorInteropID"] = own
    file = oiio.ImageOutput.create(path := str(cpu.path("exr")))
    assert file.open(path, specs) and file.write_image(one_pixel(0, 0, 0))
    assert file.open(path, specs[1], "AppendSubimage")
    assert file.write_image(one_pixel(0.5, 0.2, 0.1)) and file.close()
    found = cpu.pixels({"fill": "image", "path": path, "part": 1}, output={"space": "linear"})
    assert_close(found, expected, 1e-3)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({"colorInteropID": "studio:lin_ap1_scene"}, CONVERTED),
        ({"colorInteropID": "show:studio:lin_ap1_scene"}, [0.5, 0.2, 0.1]),
        ({"colorInteropID": "other:local:acescg"}, [0.5, 0.2, 0.1]),
    ],
)
def test_an_id_may_lose_one_namespace(cpu, header, expected):
    layer = cpu.image(one_pixel(0.5, 0.2, 0.1), header=header)
    assert_close(cpu.pixels(layer, output={"space": "linear"}), expected, 1e-3)
    assert ("not known" in "".join(cpu.report.notices)) == (expected != CONVERTED)


def test_an_id_with_two_namespaces_falls_back_on_the_inner(cpu):
    layer = cpu.image(one_pixel(0.4135884, 0.4135884, 0.4135884))
    tagged = cpu.image(
        read_image(layer["path"])[0], header={"colorInteropID": "a:ocio:acescct_ap1_scene"}
    )
    assert_close(cpu.pixels(tagged), 0.18, 1e-5)


@pytest.mark.parametrize("extension", ["exr", "png"])
@pytest.mark.parametrize(("name", "id"), [("My Show: 2", "my_show|_2"), ("", "unnamed")])
def test_a_configs_own_space_gets_a_local_id_and_is_read_back(cpu, extension, name, id):
    (config := cpu.path("ocio")).write_text(CONFIG.format(name=repr(name)))
    color = {"config": config, "working": "AP0"}
    output = {"space": "Show Linear"} | ({"depth": 16} if extension == "png" else {})
    layer = cpu.image(one_pixel(0.5, 0.5, 0.5), space="AP0")
    path = cpu.file(extension, layer, color=color, output=output)
    assert read_image(path)[1]["colorInteropID"] == f"{id}:local:show_linear"
    assert_close(cpu.pixels({"fill": "image", "path": path}, color=color), 0.5, 1e-4)


def test_a_space_that_an_earlier_file_names_in_full_is_read(cpu):
    (config := cpu.path("ocio")).write_text(CONFIG.format(name="show"))
    layer = cpu.image(one_pixel(1, 1, 1), header={"colorInteropID": "Show Linear"})
    assert_close(cpu.pixels(layer, color={"config": config, "working": "AP0"}), 2, 1e-6)


@pytest.mark.parametrize(
    ("space", "id"),
    [("rec2020", "tensor-render:g24_rec2020_display"), ("rec709", "g24_rec709_display")],
)
def test_only_the_forums_ids_go_without_a_namespace(cpu, space, id):
    path = cpu.file("exr", {"fill": "solid"}, size=[1, 1], output={"space": space})
    assert read_image(path)[1]["colorInteropID"] == id
