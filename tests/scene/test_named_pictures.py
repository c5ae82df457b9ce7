"""`[picture.NAME]`, and `"@NAME"` as a fill."""

import numpy as np
import pytest
from tensor_render import JobError, render
from tensor_render.pipeline.images.read.exr import PlaneReader

from ..support import assert_close, random_picture, read_image, write_image

GROUND = {"fill": "solid", "color": [0, 0, 1]}
DOUBLE = [{"op": "exposure", "stops": 1}]


def test_a_picture_comes_with_its_ops_opacity_and_place(studio):
    pixels = random_picture(4, 3)
    picture = {"Card": studio.image(pixels, ops=DOUBLE, opacity=0.5, at=[1, 2])}
    moved = {"fill": "@Card", "at": [6, 0], "ops": DOUBLE, "opacity": 0.5}
    found = studio.pixels(GROUND, {"fill": "@Card"}, moved, size=[10, 5], picture=picture)
    expected = np.zeros((5, 10, 3)) + np.array([0, 0, 1])
    expected[2:, 1:5] = pixels + 0.5 * expected[2:, 1:5]
    expected[:3, 6:] = pixels + 0.75 * expected[:3, 6:]
    assert_close(found, expected, 1e-6)


def test_a_hidden_layer_moves_as_it_would_itself_in_any_order(cpu):
    dot = {"fill": "solid", "size": [2, 2], "at": {"keys": [[0, [0, 0]], [2, [5, 1]]]}}
    job = {"size": [8, 4], "frames": "0-2"}
    hidden = dot | {"name": "dot", "visible": False}
    found = cpu.frames(GROUND, {"fill": "@a"}, hidden, picture={"a": {"fill": "@dot"}}, **job)
    for frame, pixels in cpu.frames(GROUND, dot, **job).items():
        assert np.array_equal(found[frame], pixels)


def test_size_stretches_a_picture(cpu):
    image = cpu.image(random_picture(6, 4))
    named = cpu.pixels({"fill": "@p", "size": [9, 9]}, picture={"p": image})
    assert np.array_equal(named, cpu.pixels(image | {"size": [9, 9]}))


def test_the_canvas_frames_and_metadata_come_through_names_from_one_read(cpu, monkeypatch):
    for frame in (7, 8):
        write_image(cpu.folder / f"p.{frame}.exr", random_picture(5, 3, seed=frame), note="kept")
    reads, real = [], PlaneReader.fill
    monkeypatch.setattr(PlaneReader, "fill", lambda *args: reads.append(real(*args)))
    pictures = {
        "unused": {"fill": "image", "path": cpu.folder / "absent.#.exr"},
        "plate": {"fill": "image", "path": cpu.folder / "p.#.exr"},
    }
    layers = [{"fill": "@plate"}, {"fill": "@plate", "blend": "add"}]
    report = cpu.run(
        {"picture": pictures, "layer": layers, "output": {"path": cpu.folder / "o.#.exr"}}
    )
    assert [record.frame for record in report.outputs] == [7, 8] and len(reads) == 2
    pixels, header = read_image(report.outputs[1].path)
    assert header["note"] == "kept"
    assert_close(pixels, 2 * random_picture(5, 3, seed=8), 1e-6)


def test_an_edit_to_a_picture_reaches_its_layer(cpu):
    for level in (0.25, 0.5):
        options = {"overrides": {"picture.Card.color": [level, 0, 0]}}
        found = cpu.pixels(
            {"fill": "@Card"}, size=[1, 1], picture={"Card": GROUND}, options=options
        )
        assert found.max() == level


CHAIN = (
    "".join(f'picture.p{i}.fill = "@p{i + 1}"\n' for i in range(31))
    + 'picture.p31.fill = "solid"\n'
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'picture.plate.fill = "solid"\nlayer.fill = "@plates"',
            "job:2: layer.fill: no picture or layer is called plates: did you mean plate?",
        ),
        (
            'layer.fill = "@b"\npicture.b.fill = "@a"\npicture.a.fill = "@b"',
            "job:3: picture.a.fill: these use each other in a circle: a > b > a",
        ),
        (
            'layer = { name = "a", fill = "@a" }',
            "job:1: layer.fill: these use each other in a circle: a > a",
        ),
        (
            'layer.fill = "solid"\npicture.unused = { fill = "solid", colr = 1 }',
            "job:2: picture.unused.colr: did you mean color?",
        ),
        (
            'picture.a.fill = "none"\nlayer = [{ fill = "@a" }, { name = "a", fill = "none" }]',
            "job:2: layer[1].fill: layer[2] and picture.a are both called a",
        ),
        (
            'layer = { fill = "solid", visible = false }',
            "job:1: layer.visible: no layer is visible",
        ),
        (
            CHAIN + 'picture.q.fill = "@p0"\nlayer.fill = "@q"',
            "job:34: layer.fill: names may lead through at most 32 pictures",
        ),
    ],
)
def test_a_mistake_is_named_once_with_its_line(text, message):
    with pytest.raises(JobError) as raised:
        render(f'{text}\nviewport.size = [1, 1]\noutput.path = "a.png"'.encode(), backend="cpu")
    assert str(raised.value) == message


def test_the_longest_chain_of_names(cpu):
    job = f'{CHAIN}layer.fill = "@p0"\nviewport.size = [1, 1]\noutput.path = "{cpu.folder}/a.npy"'
    assert np.load(cpu.run(job.encode()).outputs[0].path).shape == (1, 1, 1, 3)
