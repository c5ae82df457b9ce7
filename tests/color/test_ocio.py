"""Every space, view and LUT against OpenColorIO's own CPU processor."""

import numpy as np
import PyOpenColorIO as ocio
import pytest
from tensor_render.pipeline.color import processors

from ..support import assert_close
from .reference import CONFIG, TOLERANCE, scene, spaces, through, unit_cube, views

ACESCG = {"color": {"working": "ACEScg"}}
INPUT = np.concatenate([scene(), unit_cube()])


def assert_matches(studio, found, expected, to_linear=None):
    """The two exceptions are those in docs/accuracy.md: both are float32's rounding of a far
    brighter channel, which a matrix leaves in a dark one, in OpenColorIO as much as here."""
    assert not [notice for notice in studio.report.notices if "falls back" in notice]
    beyond = ~(np.abs(found - expected) <= TOLERANCE * np.maximum(1, np.abs(expected)))
    if beyond.any():
        assert to_linear, f"off by {np.abs(found - expected)[beyond].max()}"
        found, expected = to_linear(found), to_linear(expected)
        brightest = np.abs(expected).max(2, keepdims=True)
        assert (np.abs(found - expected) / brightest.clip(1e-9))[beyond].max() < 2e-6


@pytest.mark.parametrize("space", spaces())
def test_space(studio, space):
    found = studio.after(INPUT, {"op": "convert", "to": space}, **ACESCG)
    assert_matches(studio, found, through(INPUT, "ACEScg", space))
    found = studio.pixels(studio.image(unit_cube(), space=space), **ACESCG)
    excuse = (lambda linear: linear) if space == "ADX16" else None
    assert_matches(studio, found, through(unit_cube(), space, "ACEScg"), excuse)


def decoding(display):
    """For a display whose curve is vertical at black."""
    if "ST2084" in display or "PQ" in display:
        return lambda codes: through(codes, ocio.BuiltinTransform("CURVE - ST-2084_to_LINEAR"))
    gamma = {"Gamma 2.2 Rec.709": 2.2, "Rec.1886 Rec.709": 2.4, "P3-D65": 2.6}
    if power := gamma.get(display.removesuffix(" - Display")):
        return lambda codes: np.sign(codes) * np.abs(codes) ** power
    return None


@pytest.mark.parametrize(("display", "view"), views())
def test_view(studio, display, view):
    found = studio.after(INPUT, {"op": "view", "display": display, "view": view}, **ACESCG)
    expected = through(INPUT, ocio.DisplayViewTransform("ACEScg", display, view))
    assert_matches(studio, found, expected, decoding(display))


def test_default_view_and_its_inverse(studio):
    colors = 0.02 + 0.3 * unit_cube() * [1, 0.5, 0.5] + 0.1
    shown = studio.after(colors, {"op": "view"}, **ACESCG)
    view = ocio.DisplayViewTransform(
        "ACEScg", "sRGB - Display", CONFIG.getDefaultView("sRGB - Display")
    )
    assert_close(shown, through(colors, view), TOLERANCE)
    layer = studio.image(shown, space="sRGB - Display", ops=[{"op": "view", "inverse": True}])
    assert_close(studio.pixels(layer, **ACESCG), colors, 1e-3)


def test_look(studio):
    name = "ACES 1.3 Reference Gamut Compression"
    found = studio.after(INPUT, {"op": "look", "name": name}, **ACESCG)
    assert_matches(studio, found, through(INPUT, ocio.LookTransform("ACEScg", "ACEScg", name)))


@pytest.mark.parametrize("interpolation", ["tetrahedral", "linear"])
@pytest.mark.parametrize("kind", ["*.clf", "*.ctf", "*.c*[!f]", "*.[!c]*"])
def test_corpus_luts(studio, corpus, kind, interpolation):
    paths = sorted((corpus / "lut").glob(kind))
    assert paths
    for path in paths:
        id = "cc0002" if path.suffix in (".ccc", ".cdl") else ""
        op = {"op": "lut", "path": path, "space": "working", "interpolation": interpolation}
        found = studio.after(unit_cube(), op | ({"id": id} if id else {}))
        method = ocio.INTERP_BEST if interpolation == "tetrahedral" else ocio.INTERP_LINEAR
        expected = through(unit_cube(), ocio.FileTransform(str(path), id, interpolation=method))
        assert_matches(studio, found, expected)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("linear", "Linear Rec.709 (sRGB)"),
        ("srgb", "sRGB Encoded Rec.709 (sRGB)"),
        ("p3", "sRGB Encoded P3-D65"),
        ("adobe-rgb", "Gamma 2.2 Encoded AdobeRGB"),
        ("rec709", "Rec.1886 Rec.709 - Display"),
        ("pq", "Rec.2100-PQ - Display"),
        ("hlg", "Rec.2100-HLG - Display"),
    ],
)
def test_short_names_equal_the_configs_spaces(cpu, ours, theirs):
    colors = through(0.01 + unit_cube(), "Linear Rec.709 (sRGB)", "ACEScg")
    codes = through(colors, "ACEScg", theirs)
    assert_close(cpu.after(colors, {"op": "convert", "to": ours}, **ACESCG), codes, TOLERANCE)
    assert_close(cpu.pixels(cpu.image(codes, space=ours), **ACESCG), colors, TOLERANCE)


def test_rec2020_is_gamma_24(cpu):
    colors = 0.01 + unit_cube()
    linear = through(colors, "Linear Rec.709 (sRGB)", "Linear Rec.2020")
    assert_close(cpu.after(colors, {"op": "convert", "to": "rec2020"}), linear ** (1 / 2.4), 1e-5)


def test_a_shader_that_the_compiler_refuses_falls_back_with_a_notice(studio, monkeypatch, tmp_path):
    real = processors.ShaderText
    monkeypatch.setattr(
        processors,
        "ShaderText",
        lambda kind, name, text: real(kind, name + "x", "#error\n" + text),
    )
    (path := tmp_path / "curve.cube").write_text("LUT_1D_SIZE 3\n0 0 0\n0.2 0.3 0.4\n1 1 1\n")
    op = {"op": "lut", "path": path, "space": "working"}
    found = studio.after(unit_cube(), op, {"op": "exposure", "stops": 1}, options={"tile": 20})
    assert_close(found, 2 * through(unit_cube(), ocio.FileTransform(str(path))), 1e-6)
    assert any("falls back" in notice for notice in studio.report.notices)


CUSTOM_CONFIG = """\
ocio_profile_version: 1
roles: {scene_linear: lin, default: lin}
displays:
  monitor: [!<View> {name: film, colorspace: gamma}]
colorspaces:
  - !<ColorSpace> {name: lin}
  - !<ColorSpace>
    name: gamma
    to_reference: !<ExponentTransform> {value: [2, 2, 2, 1]}
"""


@pytest.mark.parametrize("through_environment", [False, True])
def test_a_config_of_the_users_own(cpu, monkeypatch, through_environment):
    (path := cpu.path("ocio")).write_text(CUSTOM_CONFIG)
    job = {} if through_environment else {"color": {"config": path}}
    if through_environment:
        monkeypatch.setenv("OCIO", str(path))
    assert_close(cpu.after(unit_cube(), {"op": "view"}, **job), np.sqrt(unit_cube()), 1e-6)
    grey = cpu.pixels({"fill": "solid", "color": "#808080"}, size=[1, 1], **job)
    assert_close(grey, 0.215861, 1e-6)
    assert any("assumed" in notice for notice in cpu.report.notices)
