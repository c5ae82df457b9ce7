"""Colour ops against their definitions, and the rules for alpha."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tensor_render.pipeline.api import JobError

from ..support import assert_close, one_pixel, random_picture, read_image

LUMA = np.array([0.2126, 0.7152, 0.0722])
MATRIX = np.array([[0.9, 0.2, -0.1, 0.05], [0.1, 0.7, 0.2, 0], [0, 0.3, 1.1, -0.02]])


def saturated(c, amount):
    return (c @ LUMA)[..., None] * (1 - amount) + c * amount


def graded(c):
    c = c * [1.1, 0.9, 1.3] + [0.02, -0.1, 0]
    return saturated(np.where(c > 0, np.abs(c) ** [1.2, 0.8, 1], c), 0.7)


def about_grey(degrees):
    return Rotation.from_rotvec(degrees * np.ones(3) / 3**0.5, degrees=True).as_matrix()


CDL = {
    "slope": [1.1, 0.9, 1.3],
    "offset": [0.02, -0.1, 0],
    "power": [1.2, 0.8, 1],
    "saturation": 0.7,
}
DEFINITIONS = [
    ({"op": "exposure", "stops": -1.5}, lambda c: c * 2**-1.5),
    ({"op": "saturation", "amount": 1.4}, lambda c: saturated(c, 1.4)),
    (
        {"op": "contrast", "amount": 1.3},
        lambda c: np.where(c > 0, 0.18 * np.abs(c / 0.18) ** 1.3, c),
    ),
    ({"op": "clamp"}, lambda c: c.clip(0, 1)),
    ({"op": "clamp", "min": 0.25}, lambda c: c.clip(0.25)),
    ({"op": "matrix", "rows": MATRIX[:, :3].tolist()}, lambda c: c @ MATRIX[:, :3].T),
    ({"op": "matrix", "rows": MATRIX.tolist()}, lambda c: c @ MATRIX[:, :3].T + MATRIX[:, 3]),
    ({"op": "cdl", **CDL}, graded),
    ({"op": "grade", "lift": 0.1, "gain": [2, 1, 0.5]}, lambda c: 0.1 * (1 - c) + c * [2, 1, 0.5]),
    (
        {"op": "grade", "gamma": [2.2, 1, 0.7], "gain": 1.5},
        lambda c: np.where(c > 0, np.abs(1.5 * c) ** (1 / np.array([2.2, 1, 0.7])), 1.5 * c),
    ),
    ({"op": "hue", "degrees": 120}, lambda c: c[..., [2, 0, 1]]),
    ({"op": "hue", "degrees": -37}, lambda c: c @ about_grey(-37).T),
    ({"op": "invert"}, lambda c: 1 - c),
    (
        {"op": "ramp", "stops": [[0.2, [1, 0, 0]], [0.5, [0, 2, 0]], [3, [0, 0, 1]]]},
        lambda c: np.dstack([np.interp(c @ LUMA, [0.2, 0.5, 3], y) for y in np.diag([1, 2, 1])]),
    ),
]


@pytest.mark.parametrize(("op", "definition"), DEFINITIONS)
def test_op_works_on_unpremultiplied_colour(studio, op, definition):
    color = 4 * random_picture(37, 9).astype(np.float64) - 0.5
    alpha = 0.1 + 0.9 * random_picture(37, 9, 1, seed=1)
    found = studio.after(np.dstack([color * alpha, alpha]), op)
    assert_close(found[..., :3], definition(color) * alpha, 3e-6)
    assert np.array_equal(found[..., 3:], alpha)


@pytest.mark.parametrize("mix", ["linear", "srgb", "oklab"])
def test_a_ramp_of_a_grey_wedge_is_the_gradient(studio, mix):
    stops, wedge = ["#f00", "#0f08", "#24f"], (np.arange(32, dtype=np.float32) + 0.5) / 32
    op = {"op": "ramp", "stops": stops, "interpolation": mix}
    found = studio.after(np.tile(wedge[:, None], (1, 1, 3)), op)
    gradient = {"fill": "gradient", "stops": stops, "mix": mix, "angle": 90}
    assert_close(found, studio.pixels(gradient, size=[32, 1]), 3e-6)


def test_a_ramp_reads_luminance_in_its_space_and_leaves_empty_pixels_empty(cpu):
    op = {"op": "ramp", "stops": [[1, 0, 0], [0, 0, 1]], "space": "srgb"}
    found = cpu.after(np.array([[[0.18, 0.18, 0.18, 1], [0, 0, 0, 0]]], np.float32), op)
    assert_close(found, [[[1 - 0.461356, 0, 0.461356, 1], [0, 0, 0, 0]]], 1e-4)


def test_a_4x4_matrix_can_change_alpha(studio):
    rows = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]
    found = studio.after(one_pixel(0.5, 1, 0.2), {"op": "matrix", "rows": rows})
    assert_close(found, [0.25, 0.5, 0.1, 0.5], 1e-6)


@pytest.mark.parametrize(("clamp", "expected"), [(False, [-0.25, 0.25, 4]), (True, [0, 0.25, 1])])
def test_cdl_clamps_only_when_told(studio, clamp, expected):
    op = {"op": "cdl", "power": 2, "clamp": clamp}
    assert_close(studio.after(one_pixel(-0.25, 0.5, 2), op), expected, 1e-6)


def test_an_ops_space_is_entered_and_left(studio):
    found = studio.after(
        one_pixel(0.18, 0.18, 0.18), {"op": "exposure", "stops": 1, "space": "srgb"}
    )
    assert_close(found, ((2 * 0.461356 + 0.055) / 1.055) ** 2.4, 1e-5)


def test_an_empty_pixel_stays_empty_and_a_glow_is_graded(studio):
    pixels = np.array([[[0, 0, 0, 0], [0.5, 0.25, 0.125, 0]]], np.float32)
    found = studio.after(pixels, {"op": "cdl", "offset": 0.1})
    assert_close(found, [[[0, 0, 0, 0], [0.6, 0.35, 0.225, 0]]], 1e-7)
    path = studio.file("exr", studio.image(pixels), output={"space": "srgb"})
    assert_close(read_image(path)[0][0, 1], [0.73536, 0.53710, 0.38857, 0], 1e-5)


def test_an_infinity_stays_in_its_channel_through_an_exposure(studio):
    found = studio.after(one_pixel(np.inf, 1, 2), {"op": "exposure", "stops": 1})
    assert found.ravel().tolist() == [np.inf, 2, 4]


def cube(size, domain=""):
    steps = np.linspace(0, 1, size)
    rows = (f"{r:.6f} {g:.6f} {b:.6f}" for b in steps for g in steps for r in steps)
    return f"LUT_3D_SIZE {size}\n{domain}" + "\n".join(rows) + "\n"


def lut(studio, data):
    (path := studio.path("cube")).write_bytes(data if isinstance(data, bytes) else data.encode())
    return {"op": "lut", "path": path, "space": "working"}


def test_lut_domain_order_and_centres(studio):
    domain = lut(studio, cube(2, "DOMAIN_MIN 0 0 0\nDOMAIN_MAX 2 2 2\n"))
    assert_close(studio.after(one_pixel(1, 0.5, 3), domain), [0.5, 0.25, 1], 1e-6)
    assert_close(studio.after(one_pixel(1, 0.5, 0.1), lut(studio, cube(33))), [1, 0.5, 0.1], 1e-6)


def test_an_inverse_lut_undoes_it(studio):
    op = lut(studio, "LUT_1D_SIZE 3\n0 0 0\n0.2 0.3 0.4\n1 1 1\n")
    pixels = random_picture(9, 9)
    assert_close(studio.after(pixels, op, op | {"inverse": True}), pixels, 1e-3)


CLEAN = cube(2, "LUT_3D_INPUT_RANGE 0 2\n")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        'TITLE "été, 1,5"\n'.encode("latin-1") + CLEAN.encode(),
        CLEAN + "# the end\n",
    ],
    ids=range(5),
)
def test_a_lut_as_editors_save_it(cpu, data):
    assert_close(cpu.after(one_pixel(1, 0.5, 3), lut(cpu, data)), [0.5, 0.25, 1], 1e-6)


def test_decimal_commas_in_a_lut_are_refused(cpu):
    with pytest.raises(JobError, match=r"\.cube:2: a comma"):
        cpu.after(one_pixel(1, 1, 1), lut(cpu, cube(2).replace(".", ",")))


def test_an_edited_lut_is_read_again(cpu):
    op = lut(cpu, "LUT_1D_SIZE 2\n0 0 0\n0.5 0.5 0.5\n")
    assert_close(cpu.after(one_pixel(1, 1, 1), op), 0.5, 1e-6)
    op["path"].write_text("LUT_1D_SIZE 2\n0 0 0\n0.25 0.25 0.25\n")
    assert_close(cpu.after(one_pixel(1, 1, 1), op), 0.25, 1e-6)


def test_a_lut_from_a_log_space_must_say_where_it_leads(cpu):
    op = lut(cpu, cube(2)) | {"space": "ACEScct"}
    with pytest.raises(JobError, match="to is required"):
        cpu.after(one_pixel(0.18, 0.18, 0.18), op)
    path = cpu.file(
        "png", cpu.image(one_pixel(0.18, 0.18, 0.18)), output={"ops": [op | {"to": "srgb"}]}
    )
    assert read_image(path)[0].ravel().tolist() == [round(255 * 0.4135884)] * 3


def test_a_cdl_collection_needs_a_right_id(cpu):
    grade = (
        '<ColorCorrection id="{}"><SOPNode><Slope>{} 1 1</Slope><Offset>0 0 0</Offset>'
        "<Power>1 1 1</Power></SOPNode></ColorCorrection>"
    )
    (path := cpu.path("ccc")).write_text(
        f"<ColorCorrectionCollection>{grade.format('a', 2)}{grade.format('b', 3)}"
        "</ColorCorrectionCollection>"
    )
    op = {"op": "cdl", "path": path, "space": "working"}
    assert_close(cpu.after(one_pixel(1, 1, 1), op | {"id": "b"}), [3, 1, 1], 1e-6)
    for wrong in (op, op | {"id": "c"}, op | {"op": "lut"}):
        with pytest.raises(JobError, match="one of a, b"):
            cpu.after(one_pixel(1, 1, 1), wrong)
