"""The transform op."""

import numpy as np
import pytest
from scipy import ndimage
from tensor_render.pipeline import api
from tensor_render.pipeline.api import JobError

from ..support import assert_close, random_picture, read_image, write_image
from .warp_reference import (
    assert_no_aliasing,
    centres,
    grey,
    interpolated,
    needs_oiiotool,
    oiiotool,
    sources,
    zone_plate,
)

PIXELS = random_picture(45, 26, 4)
# None of these shrinks the picture in any direction.
MATRICES = {
    "upright": [[1.7, 0, -9.3], [0, 1.2, 2.6], [0, 0, 1]],
    "turned": [[1.1, -0.7, 9.1], [0.6, 1.3, -14.2], [0, 0, 1]],
    "perspective": [[1.9, 0.2, -6.4], [-0.1, 1.7, 3.3], [0.004, -0.003, 1]],
}


def transform(**keys):
    return {"op": "transform", **keys}


@pytest.mark.parametrize("name", MATRICES)
def test_a_triangle_filter_is_bilinear_interpolation(studio, name):
    found = studio.after(PIXELS, transform(matrix=MATRICES[name], filter="bilinear"))
    assert_close(found, interpolated(PIXELS, *sources(MATRICES[name], 45, 26)), 1e-5)


@needs_oiiotool
@pytest.mark.parametrize("name", MATRICES)
def test_it_equals_oiiotools_warp(studio, name):
    layer, numbers = studio.image(PIXELS), ",".join(map(str, np.transpose(MATRICES[name]).flat))
    expected = oiiotool(studio, layer["path"], "--warp:filter=lanczos3", numbers)
    op = transform(matrix=MATRICES[name], filter="lanczos3")
    assert_close(studio.pixels(layer, output={"ops": [op]}), expected, 1e-4)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, PIXELS),
        ({"translate": [3, -2]}, np.pad(PIXELS[2:, :-3], [(0, 2), (3, 0), (0, 0)])),
        ({"scale": [-1, 1]}, PIXELS[:, ::-1]),
        ({"rotate": 180}, PIXELS[::-1, ::-1]),
        ({"corners": [[0, 26], [45, 26], [0, 0], [45, 0]]}, PIXELS[::-1]),
        (
            {"rotate": 90, "pivot": [13, 13]},
            np.pad(np.rot90(PIXELS, -1)[:26], [(0, 0), (0, 19), (0, 0)]),
        ),
    ],
)
def test_whole_pixels_move_exactly(cpu, keys, expected):
    assert np.array_equal(cpu.after(PIXELS, transform(**keys)), expected)


def test_a_picture_zooms_from_nothing_with_one_set_of_kernels(studio):
    output = {"ops": [transform(scale={"keys": [[0, 0], [1, 0.1], [2, 1]]})]}
    settings = {"size": [45, 26], "output": output}
    assert not studio.frames(studio.image(PIXELS), frames="0", **settings)[0].any()
    frames = studio.frames(studio.image(PIXELS), frames="1-2", **settings)
    assert studio.report.kernels_compiled == 0
    assert frames[1].sum() == pytest.approx(PIXELS.sum() / 100, rel=0.1)
    assert np.array_equal(frames[2], PIXELS)


def test_keyframed_corners_go_into_perspective_with_one_set_of_kernels(cpu):
    box, floor = [[0, 0], [45, 0], [0, 26], [45, 26]], [[20, 5], [24, 5], [0, 26], [45, 26]]
    output = {"ops": [transform(corners={"keys": [[0, box], [1, floor]]})]}
    settings = {"size": [45, 26], "output": output}
    assert_close(cpu.frames(cpu.image(PIXELS), frames="0", **settings)[0], PIXELS, 1e-5)
    found = cpu.frames(cpu.image(PIXELS), frames="1", **settings)[1]
    assert cpu.report.kernels_compiled == 0
    assert_close(found, cpu.after(PIXELS, transform(corners=floor)), 1e-6)


@pytest.mark.parametrize(
    "filter", ["box", "catmull-rom", "mitchell", "blackman-harris", "gaussian", "nearest"]
)
def test_each_filter_is_the_same_upright_and_keyframed(cpu, filter):
    """One has its weights from the host, and the other works them out in the kernel."""
    keys = {"translate": [0.37, 0.21], "filter": filter}
    still = cpu.after(PIXELS, transform(scale=[0.61371, 1.41737], **keys))
    moving = transform(scale={"keys": [[0, [0.61371, 1.41737]], [1, [1, 1]]]}, **keys)
    assert_close(cpu.after(PIXELS, moving), still, 2e-5)


def test_an_upright_shrink_is_a_resize(cpu):
    pixels = random_picture(200, 120, 4)
    found = cpu.after(pixels, transform(scale=0.2, pivot=[0, 0]))
    assert_close(
        found[3:21, 3:37], cpu.after(pixels, {"op": "resize", "scale": 0.2})[3:21, 3:37], 1e-6
    )


def test_the_default_filter_does_not_ring(studio):
    pixels = np.zeros((20, 20, 3), np.float32)
    pixels[10, 10] = 1000
    found = studio.after(pixels, transform(rotate=20, scale=1.5))[..., 0]
    assert found.min() == 0
    assert 500 < found.max() <= 1000


def test_scale_then_rotate_about_the_pivot_then_translate(cpu):
    op = transform(
        scale=[2, 1.5], rotate=30, pivot=[10, "50%"], translate=[4, -1], filter="triangle"
    )
    x, y = centres(45, 26)
    turned = ((x - 14) + 1j * (y - 12)) * np.exp(-1j * np.radians(30))
    expected = interpolated(PIXELS, turned.real / 2 + 10, turned.imag / 1.5 + 13)
    assert_close(cpu.after(PIXELS, op), expected, 1e-5)


def test_corners_are_pinned(cpu):
    matrix = np.array(MATRICES["perspective"])
    corners = matrix @ [[0, 45, 0, 45], [0, 0, 26, 26], [1, 1, 1, 1]]
    op = transform(corners=(corners[:2] / corners[2]).T.tolist(), filter="triangle")
    assert_close(cpu.after(PIXELS, op), interpolated(PIXELS, *sources(matrix, 45, 26)), 1e-5)


def test_a_turn_allows_for_the_pixel_aspect_as_rotate_does(cpu):
    smooth = ndimage.gaussian_filter(random_picture(60, 90), (6, 3, 0))
    layer = cpu.image(smooth, header={"PixelAspectRatio": 2.0})
    ops = {"op": "rotate", "degrees": 25}, transform(rotate=25)
    expected, found = (cpu.pixels(layer, output={"ops": [op]})[30:60, 20:40] for op in ops)
    assert_close(found, expected, 1e-3)


SHRINKS = {
    "upright": [[0.21, 0, 0], [0, 0.13, 0], [0, 0, 1]],
    "turned": [[0.15, -0.12, 70], [0.12, 0.15, 0], [0, 0, 1]],
    "squashed": [[0.3, 0.2, 0], [0.2, 0.3, 0], [0, 0, 1]],
    "perspective": [[1, 0.9, 0], [0, 2, 0], [0, 0.009, 1]],
}


@pytest.mark.parametrize("name", SHRINKS)
def test_shrinking_does_not_alias(studio, name):
    plate = grey(zone_plate(*centres(512, 512), 512))
    found = studio.after(plate, transform(matrix=SHRINKS[name]))[:180, :300]
    assert_no_aliasing(found, *sources(SHRINKS[name], 300, 180), 512)


@pytest.mark.parametrize("name", SHRINKS)
def test_shrinking_keeps_what_is_coarse_in_its_place(cpu, name):
    x, y = centres(512, 512)
    found = cpu.after(np.dstack([x, y, x * 0]).astype(np.float32), transform(matrix=SHRINKS[name]))
    x, y = sources(SHRINKS[name], 512, 512)
    inside = (np.minimum(x, y) > 0) & (np.maximum(x, y) < 512) & (found[..., 3] > 0)
    inside = ndimage.binary_erosion(inside, iterations=8)
    # As a share of the distance between neighbours.
    for channel, position in enumerate((x, y)):
        step = np.maximum(np.hypot(*np.gradient(position)), 1)
        assert (np.abs(found[..., channel] - position) / step)[inside].max() < 0.1


@pytest.mark.parametrize("scale", [0.01, 0.001, [1, 0.002]])
def test_a_speck_keeps_its_light(cpu, scale):
    found = cpu.after(
        np.ones((100, 100, 3), np.float32), transform(scale=scale, rotate=20, filter="triangle")
    )
    assert found[..., 3].sum() == pytest.approx(1e4 * np.prod(scale * np.ones(2)), rel=0.1)


@pytest.mark.parametrize("name", ["squashed", "perspective"])
def test_tiles_and_memory_change_no_bit(studio, name):
    layer = studio.image(random_picture(300, 280, 4))
    settings = {
        "output": {
            "ops": [
                transform(matrix=SHRINKS[name]),
                {"op": "crop", "size": [150, 130], "at": [0, 0]},
            ]
        }
    }
    expected = studio.pixels(layer, **settings)
    for options in ({"tile": 23}, {"memory": "2MB"}):
        assert np.array_equal(studio.pixels(layer, **settings, options=options), expected)


def test_neighbours_resample_once(cpu):
    ops = (
        transform(scale=0.1),
        transform(rotate=33, translate=[1.5, 0]),
        transform(translate=[-1.5, 0]),
    )
    ops += (transform(rotate=-33, scale=10),)
    assert np.array_equal(cpu.after(PIXELS, *ops), PIXELS)
    job = {"layer": cpu.image(PIXELS), "output": {"path": cpu.path("exr"), "ops": ops}}
    assert "merged 4 transforms into one" in api.plan(job, backend="cpu")["rewrites"]


def test_the_data_window_follows_and_the_display_window_stays(cpu):
    layer = cpu.image(PIXELS, header={"origin": (3, 1), "display": (-2, -4, 60, 40)})
    pixels, spec = read_image(
        cpu.file("exr", layer, output={"ops": [transform(translate=[70, -9])], "depth": "float"})
    )
    assert (spec.x, spec.y, spec.width, spec.height) == (73, -8, 45, 26)
    assert (spec.full_x, spec.full_y, spec.full_width, spec.full_height) == (-2, -4, 60, 40)
    assert np.array_equal(pixels, PIXELS)


@pytest.mark.parametrize(
    "keys", [{"scale": 3}, {"scale": 0.3, "rotate": 45}, {"scale": [4, 0.5], "rotate": 10}]
)
@pytest.mark.parametrize("filter", ["auto", "triangle"])
def test_the_data_window_cuts_nothing_off(cpu, keys, filter):
    output = {"ops": [transform(**keys, filter=filter)], "depth": "float"}
    alone, spec = read_image(cpu.file("exr", cpu.image(PIXELS), output=output))
    roomy = cpu.image(
        np.pad(PIXELS, [(30, 30), (30, 30), (0, 0)]),
        header={"origin": (-30, -30), "display": (0, 0, 45, 26)},
    )
    padded, wide = read_image(cpu.file("exr", roomy, output=output))
    padded[spec.y - wide.y :, spec.x - wide.x :][: spec.height, : spec.width] -= alone
    assert np.abs(padded).max() < 2e-3


def test_a_sliver_beside_the_horizon_may_miss_every_pixel(cpu):
    layer = cpu.image(PIXELS[:, :1], header={"origin": (0, 3), "display": (0, 0, 60, 50)})
    op = transform(matrix=[[0.006, 1, 5], [-0.16, 1, 9], [0.1, -13.6, 1]], filter="nearest")
    assert not cpu.pixels(layer, output={"ops": [op]}).any()


def test_a_layers_own_scale_merges_with_its_last_transform(cpu):
    layer = cpu.image(PIXELS, ops=[transform(scale=0.125, rotate=20)], scale=8, rotate=-20)
    assert np.array_equal(cpu.pixels(layer), PIXELS)


def test_data_channels_move_and_are_never_mixed(cpu):
    depth = np.arange(45 * 26, dtype=np.float32).reshape(26, 45, 1)
    layer = cpu.image(np.dstack([PIXELS, depth]), header={"names": [*"RGBA", "Z"]})
    output = {"ops": [transform(matrix=MATRICES["turned"])], "depth": "float", "channels": "all"}
    found, spec = read_image(cpu.file("exr", layer, output=output))
    expected = interpolated(depth, *sources(MATRICES["turned"], 45, 26), order=0)
    moved = found[-spec.y :, -spec.x :, spec.channelnames.index("Z")][:26, :45]
    assert (moved == expected[..., 0]).mean() > 0.998
    assert np.isin(moved, depth).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("scale = 0", "singular"),
        ("scale = [1, 0]", "singular"),
        ("matrix = [[1, 2, 0], [2, 4, 0], [0, 0, 1]]", "singular"),
        ("matrix = [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]", "singular"),
        ("corners = [[0, 0], [9, 0], [0, 9], [18, 0]]", "singular"),
        ("corners = [[0, 0], [9, 0], [9, 9], [0, 9]]", "horizon"),
        ("matrix = [[1, 0, 0], [0, 1, 0], [0, -0.1, 1]]", "horizon"),
        ("scale = 60000", "each side may be 1048576"),
        ("matrix = [[1, 0, 1e9], [0, 1, 0], [0, 0, 1]]", "pixels away"),
        ("matrix = [[1, 0, 1e38], [0, 1, 0], [0, 0, 1e-38]]", "the transform"),
        ("scale = 2, matrix = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]", "or matrix; or corners"),
    ],
)
def test_a_transform_that_cannot_be_is_named_with_its_line(cpu, keys, message):
    write_image(cpu.folder / "in.exr", PIXELS)
    (job := cpu.folder / "job.toml").write_text(
        '[[layer]]\nfill = "image"\npath = "in.exr"\n'
        f'ops = [{{ op = "transform", {keys} }}]\n[[output]]\npath = "out.exr"\n'
    )
    with pytest.raises(JobError, match=rf"job.toml:4: layer\[1\].ops\[1\]: .*{message}"):
        cpu.run(job)
    assert not (cpu.folder / "out.exr").exists()
