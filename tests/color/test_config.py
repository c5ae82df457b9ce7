"""A config's context, its file rules and its own idea of sRGB; and LUTs in video range."""

import numpy as np
import pytest
from PIL import Image

from ..support import assert_close, one_pixel, read_image, write_image

CONFIG = """\
ocio_profile_version: 2
environment: {SHOT: a}
search_path: .
roles: {default: lin, scene_linear: lin}
file_rules:
  - !<Rule> {name: plates, colorspace: doubled, pattern: "*_plate*", extension: "*"}
  - !<Rule> {name: Default, colorspace: lin}
colorspaces:
  - !<ColorSpace> {name: lin, encoding: scene-linear}
  - !<ColorSpace>
    name: sRGB
    to_scene_reference: !<ExponentTransform> {value: [2.2, 2.2, 2.2, 1]}
  - !<ColorSpace>
    name: doubled
    to_scene_reference: !<MatrixTransform> {matrix: [2,0,0,0, 0,2,0,0, 0,0,2,0, 0,0,0,1]}
  - !<ColorSpace>
    name: graded
    from_scene_reference: !<FileTransform> {src: $SHOT.spimtx}
"""


@pytest.fixture
def config(cpu):
    for shot, gain in (("a", 2), ("b", 3), ("7", 4)):
        (cpu.folder / f"{shot}.spimtx").write_text(f"{gain} 0 0 0\n0 {gain} 0 0\n0 0 {gain} 0\n")
    (path := cpu.folder / "show.ocio").write_text(CONFIG)
    return path


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_srgb_has_one_meaning_whatever_the_config_calls_so(cpu, config, extension):
    layer = cpu.image(one_pixel(5, 10, 20, dtype=np.uint8), "tif")
    path = cpu.file(extension, layer, color={"config": config})
    assert read_image(path)[0].ravel().tolist() == [5, 10, 20]
    path = cpu.file(
        "png", {"fill": "solid", "color": "#050a14"}, size=[1, 1], color={"config": config}
    )
    assert read_image(path)[0].ravel().tolist() == [5, 10, 20]


def test_the_context_is_set_for_each_shot(cpu, config, monkeypatch):
    monkeypatch.setenv("SHOT", "a")
    job = {
        "color": {"config": config, "context": {"SHOT": "{shot}"}},
        "layer": cpu.image(one_pixel(1, 1, 1)),
        "output": {"path": f"{cpu.folder}/{{shot}}.npy", "space": "graded"},
    }
    cpu.run(job, each={"shot": ["b", 7, "a"]})
    gains = [np.load(cpu.folder / f"{shot}.npy").max() for shot in "ab7"]
    assert gains == [2, 3, 4]


def plate(cpu, name, **header):
    return {"fill": "image", "path": write_image(cpu.folder / name, one_pixel(1, 1, 1), **header)}


def test_file_rules_are_followed_if_the_job_asks(cpu, config):
    color = {"config": config, "file_rules": True, "working": "lin"}
    assert cpu.pixels(plate(cpu, "a_plate.exr"), color=color).max() == 2
    assert not cpu.report.notices
    assert cpu.pixels(plate(cpu, "other.exr"), color=color).max() == 1
    assert cpu.pixels(plate(cpu, "a_plate.exr") | {"space": "lin"}, color=color).max() == 1
    assert not cpu.report.notices


def test_a_file_rule_that_is_not_followed_is_told_of(cpu, config):
    assert cpu.pixels(plate(cpu, "a_plate.exr"), color={"config": config}).max() == 1
    assert "says doubled; set color.file_rules = true" in cpu.report.notices[0]
    cpu.pixels(plate(cpu, "other.exr"), color={"config": config})
    assert "rule" not in "".join(cpu.report.notices).replace(str(cpu.folder), "")


@pytest.mark.parametrize("name", ["curve", "lost", "data", None])
def test_a_rule_that_is_not_asked_for_stops_nothing(cpu, name):
    """The default rule names a role that the config lacks."""
    rule = f'  - !<Rule> {{name: a, colorspace: {name}, pattern: "*", extension: png}}'
    (config := cpu.path("ocio")).write_text(f"""\
ocio_profile_version: 2
roles: {{scene_linear: lin, aces_interchange: lin}}
file_rules:
{rule if name else ""}
  - !<Rule> {{name: Default, colorspace: default}}
colorspaces:
  - !<ColorSpace> {{name: lin}}
  - !<ColorSpace> {{name: data, isdata: true}}
  - !<ColorSpace> {{name: lost, to_scene_reference: !<FileTransform> {{src: lost.spi1d}}}}
named_transforms:
  - !<NamedTransform> {{name: curve, transform: !<ExponentTransform> {{value: 2}}}}
""")
    Image.new("RGB", (1, 1), (5, 10, 20)).save(untagged := cpu.path("png"))
    layer = {"fill": "image", "path": untagged}
    found = read_image(cpu.file("png", layer, color={"config": config}))[0]
    assert found.ravel().tolist() == [5, 10, 20]
    assert any("a file rule" in notice for notice in cpu.report.notices) == bool(name)


@pytest.mark.parametrize(("names", "count"), [(["SHTO"], 1), (["SHOT", "SEQUENCE"], 0)])
def test_a_misspelt_context_variable_is_told_of(cpu, config, names, count):
    color = {"config": config, "context": dict.fromkeys(names, "b")}
    cpu.pixels(plate(cpu, "a.exr"), color=color)
    assert sum("leaves out its SHOT" in notice for notice in cpu.report.notices) == count


def test_a_tag_comes_before_a_file_rule(cpu, config):
    layer = plate(cpu, "a_plate.exr", colorInteropID="lin")
    assert cpu.pixels(layer, color={"config": config, "file_rules": True}).max() == 1
    assert "says doubled; set space" in cpu.report.notices[0]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("LUT_IN_VIDEO_RANGE\r\nLUT_OUT_VIDEO_RANGE", [0, 0.5, 1]),
        ("lut_in_video_range", [64 / 1023, 502 / 1023, 940 / 1023]),
        ("# LUT_IN_VIDEO_RANGE\nLUT_OUT_VIDEO_RANGE", [-64 / 876, 447.5 / 876, 959 / 876]),
    ],
)
def test_an_identity_cube_in_video_range(cpu, flags, expected):
    rows = "".join(f"{r} {g} {b}\n" for b in (0, 1) for g in (0, 1) for r in (0, 1))
    (path := cpu.path("cube")).write_text(f'TITLE "x"\nLUT_3D_SIZE 2\n{flags}\n{rows}')
    assert_close(
        cpu.after(one_pixel(0, 0.5, 1), {"op": "lut", "path": path, "space": "working"}),
        expected,
        1e-6,
    )
