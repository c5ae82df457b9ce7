"""NumPy arrays as inputs."""

import numpy as np
import pytest
from tensor_render.pipeline.base.errors import JobError, RenderError
from tensor_render.pipeline.images.read.npy import NpyInput

from ..support import assert_close, random_picture

PIXELS = random_picture(7, 9, 4)


def saved(studio, array, **keys):
    np.save(path := studio.path("npy"), array)
    return {"fill": "image", "path": path, **keys}


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_an_output_reads_back_to_the_bit(studio, layout):
    path = studio.file("npy", studio.image(PIXELS), output={"layout": layout})
    assert np.array_equal(studio.pixels({"fill": "image", "path": path}), PIXELS)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_any_rows_are_read_from_any_order(cpu, order, axes):
    path = saved(cpu, np.array(PIXELS.transpose(axes)[np.newaxis], ">f8", order=order))["path"]
    rows = NpyInput(path).read_scanlines(0, 0, 2, 6, 0, 1, 4, "float")
    assert np.array_equal(rows, PIXELS[2:6, :, 1:])


@pytest.mark.parametrize(("type", "top"), [("u1", 255), ("u2", 65535), ("f2", 1), ("?", 1)])
def test_two_axes_are_grey_and_integers_run_to_1(cpu, type, top):
    grey = (PIXELS[..., 0] * top * (PIXELS[..., 1] > 0.3)).astype(type)
    found = cpu.pixels(saved(cpu, grey, space="raw"))
    assert_close(found[..., :3], grey[..., np.newaxis] / top, 1e-6)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((4, 4), np.int64), "it holds int64"),
        (np.array([[None]]), "it holds object"),
        (np.zeros((2, 4, 4, 3)), r"its shape is \(2, 4, 4, 3\)"),
        (np.zeros((5, 5, 5)), "its shape is"),
        (np.zeros((0, 5)), "its shape is"),
    ],
)
def test_what_is_no_picture_is_refused(cpu, array, message):
    with pytest.raises((JobError, RenderError), match=message):
        cpu.pixels(saved(cpu, array))


@pytest.mark.parametrize("end", [-1, 40, 7])
def test_a_cut_file_is_refused(cpu, end):
    layer = saved(cpu, PIXELS)
    layer["path"].write_bytes(layer["path"].read_bytes()[:end])
    with pytest.raises((JobError, RenderError), match="cannot read"):
        cpu.pixels(layer)
